"""Having a model refine the corrections that keywords find: by a brief and its answer, or by asking directly."""

from collections.abc import Sequence

from msgspec import Struct

from heeded.followed.audit import summary
from heeded.followed.audit.run import analyses_of
from heeded.followed.audit.targets import AuditScope
from heeded.followed.authoring.conversation import (
    Consultation,
    ModelAnswer,
    ModelLine,
    check_model,
    consult,
    model_answer,
)
from heeded.followed.corrections.answers import AnswerReader, VettedAnswer
from heeded.followed.corrections.brief import brief_of
from heeded.followed.corrections.grouping import FEWEST_SESSIONS, session_count
from heeded.followed.corrections.kept import KeptAnswers, answers_path, keep
from heeded.followed.corrections.recurring import all_said, recurring_corrections
from heeded.followed.corrections.results import Correction
from heeded.followed.judge.endpoints import Judge
from heeded.followed.judge.running import Terms
from heeded.loaded.survey import Project
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.project.config import read_config
from heeded.project.setup import DEFAULT, Setup
from heeded.project.wording import counted
from heeded.read.discovery import SessionFilter
from heeded.system.paths import StrPath

_REPLY_TOKENS, _MAX_SENT_BACK = 2000, 8000


class ImportedCorrections(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    accepted: int
    dismissed: int
    """The messages that the answer calls no corrections."""
    refused: tuple[str, ...]
    """Why some parts of it were not taken."""
    kept_in: str
    """The file from which later audits take it."""
    corrections: tuple[Correction, ...]
    """All that an audit shows now."""


class _Material:
    """A project's sessions, with what their users said."""

    def __init__(self, folder: StrPath, setup: Setup, logs: Sequence[StrPath], only: SessionFilter | None) -> None:
        world = setup.open(folder)
        self.scope = AuditScope(Project(world, read_config(world)))
        analyses = analyses_of(self.scope, setup, logs, only).analyses
        self.sessions = summary.joined(analyses)
        self.said = all_said(analyses, self.sessions)
        if session_count(self.said) < FEWEST_SESSIONS:
            found = counted(len(self.sessions), "session")
            raise MeasureError(f"of {found}, fewer than two hold a message that may be a correction")

    def brief(self, announce: Announce | None) -> str:
        text, left_out = brief_of(self.scope, self.said)
        if left_out and announce:
            announce(f"the {left_out:,} least likely of {len(self.said):,} messages do not fit; --since narrows them")
        return text

    def reader(self) -> AnswerReader:
        return AnswerReader(self.scope, self.said, self.sessions)


def corrections_brief(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    announce: Announce | None = None,
) -> str:
    """Return a task by which any assistant groups the users' corrections. It quotes their messages, masked."""
    return _Material(folder, setup, logs, only).brief(announce)


def import_corrections(
    answer: str | bytes,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    source: str = "the answer",
) -> ImportedCorrections:
    """Check an answer to `corrections_brief` against the logs and files, and keep what is valid for later audits."""
    material = _Material(folder, setup, logs, only)
    world, (taken, refused, is_readable) = material.scope.world, material.reader().read(answer, source)
    if not is_readable:
        raise InputError(f"{source}: {refused[0] if refused else 'it holds no JSON object with corrections'}")
    kept = keep(world, taken)
    return ImportedCorrections(
        accepted=len(taken.groups),
        dismissed=len(taken.not_corrections),
        refused=tuple(refused),
        kept_in=world.shown(answers_path(world)),
        corrections=recurring_corrections(material.scope, material.said, material.sessions, kept),
    )


def ask_about_corrections(
    model: Judge,
    terms: Terms,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    announce: Announce | None = None,
) -> ModelAnswer:
    """Have a model answer `corrections_brief`, with no tools. Its replies are stored, so asking again is free."""
    check_model(model)
    material = _Material(folder, setup, logs, only)
    brief, reader = material.brief(announce), material.reader()
    parts, quote = consult(material.scope.world, model, terms, lambda line: [_Grouping(brief, reader, line)])
    return model_answer(parts[0].answer(), parts, quote)


class _Grouping(Consultation):
    def __init__(self, brief: str, reader: AnswerReader, line: ModelLine) -> None:
        self._brief, self._reader = brief, reader
        self._rounds: list[tuple[str, VettedAnswer]] = []
        super().__init__(line, _REPLY_TOKENS)

    def question(self) -> str | None:
        if self.failure or len(self._rounds) > 1 or (self._rounds and not self.is_useless()):
            return None
        if not self._rounds:
            return self._brief
        # Each call starts afresh, so the model is shown what it wrote.
        reply, read = self._rounds[0]
        refusals = "\n".join(f"- {why}" for why in read.refused or ["it held no JSON object in the form of the task"])
        earlier, why = (text.encode()[:_MAX_SENT_BACK].decode(errors="ignore") for text in (reply, refusals))
        return (
            f"{self._brief}\n# Your first answer\n{earlier}\n\nheeded refused this. Give the whole answer again.\n{why}"
        )

    def take(self, reply: str) -> None:
        try:
            self._rounds.append((reply, self._reader.read(reply, "the reply")))
        except InputError as error:
            self._rounds.append((reply, VettedAnswer(KeptAnswers(), [str(error)], False)))

    def answer(self) -> str | None:
        return next((reply for reply, read in reversed(self._rounds) if read.is_readable), None)

    def faults(self) -> list[str]:
        causes = [f"the brief was not answered: {self.failure}"] if self.failure else []
        return causes + (
            ["the reply held no JSON in the form of the task"] if self._rounds and not self.answer() else []
        )

    def is_useless(self) -> bool:
        return any(read.refused or not read.is_readable for _, read in self._rounds[-1:])

    def start_anew(self) -> None:
        self._rounds = []
