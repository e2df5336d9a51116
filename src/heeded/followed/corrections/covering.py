"""Whether an instruction already says what users keep correcting, and at which stage it failed them."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from heeded.followed.audit.targets import AuditScope
from heeded.followed.corrections.behaviours import BY_ID
from heeded.followed.corrections.grouping import Said
from heeded.followed.corrections.results import CoveringInstruction, FailedStage, Subject
from heeded.followed.corrections.stances import stems
from heeded.followed.drafting.directives import is_directive
from heeded.followed.drafting.statements import Statement, statements
from heeded.model.instructions import Instruction
from heeded.on_disk.files import STANDING_KINDS, is_outside
from heeded.on_disk.history import seconds
from heeded.project.wording import abridged
from heeded.system.paths import inside
from heeded.text.lines import numbers, split
from heeded.text.secrets import masked_file
from heeded.text.words import plain

_NEGATION = (
    r"\b(?:never|not|no|avoid|without|forbid\w*|prohibit\w*|ban(?:ned|s)?|ask|only (?:when|if|after|where)|instead of"
    r"|unless|read-only)\b|n['’]t\b|❌"
)
_WISH = r"(?<!not )(?<!n't )(?<!never )\b(?:uses?|using|prefer|manager\W*(?:is)?|always run)\W+(?:only\W+)?{}(?![\w-])"
_BAN = r"(?:\b(?:not|never|no|instead of|over)|n't)\W+(?:(?:use|run)\W+)?{}(?![\w-])(?! (?!or|and|in|for)[a-z])"
_LONGEST_QUOTED, _WORDS_TO_A_TERM = 200, 4


class Says(NamedTuple):
    """Whether an instruction file says what the users did."""

    may_be_in: Callable[[str], object]
    """A quick test of a whole text in lower case, which spares the parser."""
    is_in: Callable[[Statement], bool]


def matcher(subject: Subject) -> Says:
    name = re.escape(subject.name.lower().rstrip("/"))
    if subject.kind == "words":
        terms, fewest = subject.terms, max(min(2, len(subject.terms)), 2 * len(subject.terms) // 3 + 1)
        return Says(
            lambda text: sum(term[:-1] in text for term in terms) >= fewest,
            lambda said: _has_terms(said, terms, fewest) and (_is_ban if subject.is_ban else is_directive)(said),
        )
    is_ban, pattern = True, rf"(?<![\w-]){name}(?![\w:-])"
    if subject.kind == "tool":
        is_ban, pattern = False, f"{_WISH.format(name)}|{_BAN.format(re.escape(subject.instead_of))}"
    elif subject.kind == "behaviour":
        behaviour = BY_ID[subject.name]
        is_ban, pattern = behaviour.is_ban, behaviour.written or behaviour.said
    elif subject.kind == "file":
        pattern += rf"|(?<![\w-]){re.escape(subject.name.lower().rstrip('/').rpartition('/')[2])}[/`]"
    return Says(
        re.compile(re.sub(r"(?<![\[\\])[$^]", "", pattern)).search,
        lambda said: bool(found := re.search(pattern, said.text.lower())) and (not is_ban or _is_ban(said, found)),
    )


def word_for_word(sentence: str) -> Says:
    words = plain(sentence)
    return Says(lambda text: words in plain(text), lambda said: words in plain(said.text))


def _has_terms(said: Statement, terms: Sequence[str], fewest: int) -> bool:
    """Return whether a sentence is about the terms. A long one may only name them in passing."""
    own = stems(said.text)
    shared = len(set(own) & set(terms))
    return shared >= fewest and len(own) <= _WORDS_TO_A_TERM * (shared + 1)


def _is_ban(said: Statement, found: re.Match[str] | None = None) -> bool:
    """Return whether a negation stands close to the words, or above the list that they are in."""
    text = said.text.lower()
    near = text[max(0, found.start() - 50) : found.end() + 25] if found else text
    above = (*said.lead_ins[-1:], *said.headings[-1:]) if said.is_item else ()
    return any(re.search(_NEGATION, each.lower()) for each in (near, *above))


class CoverFinder:
    def __init__(self, scope: AuditScope) -> None:
        self._scope = scope
        self._found: dict[tuple[str, Says], list[Statement]] = {}

    def _saying(self, text: str, says: Says) -> list[Statement]:
        if (text, says) not in self._found:
            may_say = says.may_be_in(" ".join(text.lower().split()))
            self._found[text, says] = list(filter(says.is_in, statements(text))) if may_say else []
        return self._found[text, says]

    @cached_property
    def _paths(self) -> list[str]:
        """Return the files that can cover a correction, those that hold for all work first."""
        files = self._scope.instructions.files.values()
        standing = sorted((each for each in files if each.kind in STANDING_KINDS), key=lambda each: len(each.scope))
        return [each.path for each in (*standing, *(each for each in files if each.kind in ("document", "skill")))]

    def instructions_for(self, says: Says, said: Sequence[Said]) -> list[Instruction]:
        """Return today's instructions that say it, and that are for the work of those sessions."""
        scope, found = self._scope, {}
        for path in self._paths:
            file = scope.instructions.files[path]
            is_for_all = file.scope in ("", "~") and file.kind != "skill"
            is_near = file.kind != "skill" and any(inside(f"/{one.objection.folder}", f"/{file.scope}") for one in said)
            got = numbers(tuple(lines for one in said for lines in one.session.lines.get(path, ())))
            if is_for_all or is_near or got:
                for each in self._saying(scope.world.ungarbled(path), says):
                    at = scope.instructions.below if each.is_heading else scope.instructions.at
                    if (is_for_all or is_near or each.line in got) and (instruction := at(path, each.line)):
                        found[instruction.id] = instruction
        return list(found.values())

    def stage(self, instruction: Instruction, says: Says, said: Said) -> FailedStage:
        """Return the first stage at which an instruction failed, when the user spoke."""
        scope, session, later = self._scope, said.session, said.objection.read_later
        paths = [place.path for place in instruction.places]
        for path, lines in ((place.path, numbers(place.lines)) for place in instruction.places):
            if lines <= numbers(session.lines.get(path, ())) - numbers(later.get(path, ())):
                return "not_followed"
        if instruction.id in session.earlier and later.keys().isdisjoint(paths):
            return "not_followed"
        time = seconds(session.started)
        if time is None or any(scope.history.doubt(path, time) or not scope.history.of(path) for path in paths):
            return "unknown"
        # It may have been moved and reworded since, past what its id can follow.
        then = [path for path in dict.fromkeys([*paths, *session.loaded]) if self._held(path, time, instruction, says)]
        if not then:
            return "written_later"
        if any(path in session.loaded and not self._held(path, time, instruction) for path in then):
            return "not_followed"
        if any(path in session.unsure for path in paths):
            return "unknown"
        if scope.instructions.file(instruction.path).kind in STANDING_KINDS:
            is_pointed_to = any(use.offered for use in session.uses if use.path in paths)
            return "not_read" if is_pointed_to else "not_loaded"
        return "not_read" if all(use.offered for use in session.uses if use.path in paths) else "not_loaded"

    def _held(self, path: str, time: float, instruction: Instruction, says: Says | None = None) -> bool:
        """Return whether a file had the instruction at a time, or with `says` one like it."""
        text = self._scope.history.text_at(path, time) or ""
        own = self._scope.instructions.in_version(path, text)
        return any(each.id == instruction.id for each, _, _ in own) or bool(says and self._saying(text, says))

    def prescribing(self, command: str) -> CoveringInstruction | None:
        """Return an instruction that tells the agent to run a command."""
        scope = self._scope
        places = (each for each in scope.targets.prescribed if each.command == command)
        found: Iterable[Instruction | None] = (scope.instructions.at(each.file, each.line) for each in places)
        return next(map(self.shown, filter(None, found)), None)

    def shown(self, instruction: Instruction) -> CoveringInstruction:
        world, path, (first, last) = self._scope.world, instruction.path, instruction.lines[0]
        # Other lines of its file can show what is secret in it.
        lines = [] if is_outside(path) else split(masked_file(path, world.readable(path), world.to_mask))
        text = re.sub(r"^(?:[-*+]|\d+[.)]) ", "", " ".join(" ".join(lines[first - 1 : last]).split()))
        text = abridged(text, _LONGEST_QUOTED)
        return CoveringInstruction(instruction=instruction.id, file=path, line=first, text=text)
