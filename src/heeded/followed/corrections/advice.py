"""What to do about one recurring correction: the instruction that failed, or a line to add with its place and check."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from heeded.followed.audit.results import Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.corrections.behaviours import BY_ID
from heeded.followed.corrections.covering import CoverFinder, Says, matcher, word_for_word
from heeded.followed.corrections.grouping import Group, Said, shared_terms
from heeded.followed.corrections.kept import KeptGroup
from heeded.followed.corrections.placing import Placer
from heeded.followed.corrections.results import Correction, DraftedLine, FailedStage, Occurrence, Subject
from heeded.followed.corrections.turns import common_folder
from heeded.followed.drafting.statements import sentences
from heeded.followed.rules.drafts import drafts_for
from heeded.followed.rules.examples import faults
from heeded.followed.rules.suggest import with_examples
from heeded.followed.rules.tables import table_lines
from heeded.followed.rules.wording import in_words
from heeded.model.instructions import Instruction
from heeded.model.rules import Rule
from heeded.on_disk.files import InstructionFile, home_folder
from heeded.on_disk.instructions import InstructionSet
from heeded.project.setup import edited
from heeded.project.wording import listed
from heeded.system.paths import join
from heeded.system.world import World

_FURTHEST_FIRST: tuple[FailedStage, ...] = get_args(FailedStage)
_OF_COMMANDS = r"command|tool|develop|build|workflow|setup"
_OF_GIT = r"\bgit\b|version control"
_POINTING = r"(?i)\b(?:this|that|these|those|it|them|here|there|me|my|i|again)\b"


class Wish(NamedTuple):
    """What the users of some sessions want."""

    line: str
    section: str
    """A pattern for the heading under which it belongs."""
    folder: str
    """The one that it is about; empty for the whole project."""
    says: Says
    commands: Sequence[str] = ()
    """Those that it is against."""
    check: Rule | None = None


class CorrectionAdviser:
    def __init__(self, scope: AuditScope, sessions: Sequence[Session]) -> None:
        """A new line must reach the agents of the `sessions`."""
        self._scope, self._agents = scope, sorted({session.agent for session in sessions})
        self.coverage = CoverFinder(scope)

    @cached_property
    def placer(self) -> Placer:
        return Placer(self._scope, self._agents)

    def of_keywords(self, group: Group) -> Correction:
        said, wish = [each for each, _ in group], wish_of(group)
        return self.correction(said, wish, self.coverage.instructions_for(wish.says, said), "keywords")

    def of_model(self, kept: KeptGroup, said: Sequence[Said]) -> Correction:
        # The model has read the instructions, so only the line itself can overrule it.
        says = word_for_word(sentences(kept.line)[0])
        wish = Wish(kept.line, f"^{re.escape(kept.section.lower())}$", kept.folder, says, check=kept.check)
        named = self._scope.instructions.by_id.get(kept.instruction)
        # The line may have been added since.
        return self.correction(said, wish, [named] if named else self.coverage.instructions_for(says, said), "model")

    def correction(
        self, said: Sequence[Said], wish: Wish, covering: Sequence[Instruction], found_by: Literal["keywords", "model"]
    ) -> Correction:
        # A session's first correction is the one that an instruction could have spared.
        firsts = list({each.conversation: each for each in reversed(said)}.values())
        firsts.sort(key=lambda each: each.objection.time or each.session.started or "", reverse=True)
        stages = {one.id: [self.coverage.stage(one, wish.says, each) for each in firsts] for one in covering}
        best = min(covering, key=lambda one: min(map(_FURTHEST_FIRST.index, stages[one.id])), default=None)
        own: Sequence[FailedStage | None] = stages[best.id] if best else [None] * len(firsts)
        return Correction(
            summary=wish.line,
            sessions=len(firsts),
            found_by=found_by,
            occurrences=tuple(map(_occurrence, firsts, own)),
            covered_by=self.coverage.shown(best) if best else None,
            stage=next((stage for stage in own if stage != "unknown"), "unknown"),
            draft=None if best else self._draft(wish),
        )

    def _draft(self, wish: Wish) -> DraftedLine:
        places = self.placer.places(wish.folder, wish.section)
        is_in_folder = bool(places) and home_folder(places[0].file) == wish.folder
        if wish.folder and not (is_in_folder or wish.check or f"{wish.folder}/" in wish.line):
            wish = wish._replace(line=f"In `{wish.folder}/`, {wish.line[0].lower()}{wish.line[1:]}")
        check = self._check(wish, places[0].file) if places else None
        return DraftedLine(
            line=wish.line,
            places=places,
            check=check,
            check_in_words=in_words(check) if check else "",
            toml="\n".join(table_lines("rule", check)) + "\n" if check else "",
            contradicts=next(filter(None, map(self.coverage.prescribing, wish.commands)), None),
        )

    def _check(self, wish: Wish, path: str) -> Rule | None:
        """Return the check that the line would get in its file, if that passes its examples."""
        if wish.check:
            return replace(wish.check, file=path)
        world = with_only_line(self._scope.world, path, wish.line)
        drafts = drafts_for(world, InstructionSet(world, [InstructionFile(path, "instructions", home_folder(path))]))
        rules = (with_examples(draft.rule) for draft in drafts.drafts if draft.confident)
        return next((rule for rule in rules if not any(faults(rule))), None)


def with_only_line(world: World, path: str, line: str) -> World:
    return edited(world, {world.disk.real(join(world.root, path)): f"- {line}\n".encode()})


def wish_of(group: Group) -> Wish:
    subjects = [subject for _, subject in group]
    subject = next((each for each in subjects if each.kind == "tool"), subjects[0])
    folder, says = _named_folder([each for each, _ in group]), matcher(subject)
    match subject.kind:
        case "behaviour":
            return Wish(BY_ID[subject.name].line, BY_ID[subject.name].section, folder, says)
        case "tool":
            unwanted = list(Counter(each.instead_of for each in subjects if each.instead_of))[:3]
            others = listed([f"`{each}`" for each in unwanted]).replace("` and `", "` or `")
            return Wish(f"Use `{subject.name}`, not {others}.", _OF_COMMANDS, "", says, unwanted)
        case "command":
            section = _OF_GIT if subject.name.startswith(("git ", "gh ")) else _OF_COMMANDS
            return Wish(f"Do not run `{subject.name}` unless the user asks.", section, "", says, [subject.name])
        case "file":
            return Wish(f"Never edit `{subject.name}` by hand.", r"generated|files|structure", "", says)
    terms = shared_terms(group) or subject.terms
    clearest = min(subjects, key=_obscurity)
    section = _OF_GIT if "`git " in clearest.name else "|".join(rf"\b{re.escape(term)}" for term in terms)
    return Wish(clearest.name, section, folder, matcher(replace(subject, terms=terms)))


def _obscurity(subject: Subject) -> tuple[int, bool, int]:
    """Rank a user's sentence as a line of an instruction file. One that points at something cannot stand alone."""
    return len(re.findall(_POINTING, subject.name)), subject.name.startswith(("Avoid", "Keep")), len(subject.name)


def _named_folder(said: Sequence[Said]) -> str:
    """Return the folder in which all those sessions worked, as far as their users name it."""
    parts = common_folder([each.objection.folder for each in said]).split("/")
    for depth in range(len(parts), 0, -1):
        named = rf"(?i)\b(?:in|under|for) (?:the )?[`@]?(?:\S*/)?{re.escape(parts[depth - 1])}\b"
        if parts[0] and 2 * sum(bool(re.search(named, each.objection.quotation)) for each in said) >= len(said):
            return "/".join(parts[:depth])
    return ""


def _occurrence(said: Said, stage: FailedStage | None) -> Occurrence:
    objection = said.objection
    return Occurrence(
        id=objection.id,
        log=said.session.path,
        line=objection.line,
        time=objection.time,
        agent=said.session.agent,
        quotation=objection.quotation,
        prompted=objection.prompted,
        after=objection.after,
        stage=stage,
    )
