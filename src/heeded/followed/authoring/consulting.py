"""Asking the user's own model to answer the brief: in parts, after consent to the cost, with one second round."""

from collections.abc import Sequence

from heeded.followed.authoring.answers import Proposal, as_answer, read_answer
from heeded.followed.authoring.brief import BriefWriter, Section, second_round
from heeded.followed.authoring.conversation import (
    Consultation,
    ModelAnswer,
    ModelLine,
    check_model,
    consult,
    model_answer,
)
from heeded.followed.authoring.vetting import Refusal, vet
from heeded.followed.judge.endpoints import Judge
from heeded.followed.judge.running import Terms
from heeded.model.errors import InputError
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath

_TOKENS_A_RULE, _FEWEST_TOKENS = 120, 1000
_MAX_SENT_BACK = 40_000
_UNREADABLE = Refusal(why="the answer held no JSON entries; answer again, in the form that the task gives")


def ask_for_rules(
    model: Judge, terms: Terms, folder: StrPath = ".", setup: Setup = DEFAULT, *, files: Sequence[StrPath] = ()
) -> ModelAnswer:
    """Have a model answer the brief, with no tools. Its replies are stored, so asking the same again is free."""
    world = setup.open(folder)
    check_model(model)
    writer = BriefWriter(world, files)
    parts, quote = consult(
        world, model, terms, lambda line: [_RulesPart(writer, each, line) for each in writer.parts()]
    )
    proposals = [proposal for part in parts for proposal in part.proposals()]
    return model_answer(as_answer(proposals) if proposals else None, parts, quote)


class _RulesPart(Consultation):
    """One part of the brief, with the model's replies to it."""

    def __init__(self, writer: BriefWriter, sections: Sequence[Section], line: ModelLine) -> None:
        self._writer = writer
        self._brief = writer.text(sections)
        self._place = f"{sections[0].file}:{sections[0].first}"
        self._rounds: list[tuple[list[Proposal], list[str]]] = []
        self._refused: list[tuple[Proposal, Refusal]] = []
        super().__init__(line, max(_FEWEST_TOKENS, _TOKENS_A_RULE * sum(section.waiting for section in sections)))

    def question(self) -> str | None:
        """Return what is to be sent next: the brief, then once the brief with the refusals."""
        if self.failure or len(self._rounds) > 1:
            return None
        if not self._rounds:
            return self._brief
        proposals, damage = self._rounds[0]
        refusals = [*(Refusal(why=why) for why in damage), *(refusal for _, refusal in self._refused)]
        if proposals and not refusals:
            return None
        # Each call starts afresh, so the model is shown what it wrote.
        shown = proposals if damage else [proposal for proposal, _ in self._refused]
        earlier = as_answer(shown).encode()[:_MAX_SENT_BACK].decode(errors="ignore")
        request = second_round(refusals or [_UNREADABLE]).encode()[: _MAX_SENT_BACK // 2].decode(errors="ignore")
        return f"{self._brief}\n# From your first answer\n{earlier}\n\n{request}"

    def is_useless(self) -> bool:
        world, files = self._writer.world, self._writer.quotable
        return any(self.faults()) or any(isinstance(vet(world, files, one), Refusal) for one in self.proposals())

    def start_anew(self) -> None:
        self._rounds, self._refused = [], []

    def proposals(self) -> list[Proposal]:
        """Return both rounds' proposals, less the refused ones of the instructions that the second answers anew."""
        first, second = ([*(proposals for proposals, _ in self._rounds), [], []])[:2]
        again = {(one.file, one.line) for one in second}
        replaced = [one for one, _ in self._refused if (one.file, one.line) in again]
        return [*(one for one in first if one not in replaced), *second]

    def faults(self) -> list[str]:
        causes = [self.failure] if self.failure else []
        if self._rounds:
            causes += self._rounds[-1][1]
            causes += [] if self.proposals() or causes else ["the reply held no JSON entries"]
        return [f"the part from {self._place}: {cause}" for cause in causes]

    def take(self, reply: str) -> None:
        try:
            self._rounds.append(read_answer(reply, "the reply"))
        except InputError as error:
            self._rounds.append(([], [str(error)]))
        if len(self._rounds) == 1:
            results = ((one, vet(self._writer.world, self._writer.quotable, one)) for one in self._rounds[0][0])
            self._refused = [(one, result) for one, result in results if isinstance(result, Refusal)]
