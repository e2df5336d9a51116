"""The two reasons to delete a section: it repeats other loaded text, or is only about things that are gone."""

import re
from collections.abc import Iterator, Sequence

from heeded.followed.drafting.directives import is_directive
from heeded.followed.drafting.statements import sentences
from heeded.followed.drafting.vocabulary import LANGUAGES
from heeded.loaded.findings.stale import Stale, stale_references
from heeded.loaded.survey import Project, View
from heeded.on_disk.files import ParsedInstruction, is_personal_file
from heeded.project.wording import counted, listed
from heeded.text.lines import covers
from heeded.text.references import references
from heeded.text.words import plain, terms
from heeded.trim.parts import FilePart, StandingFile

_LEAST_WORDS = 5
"""Fewer words than this may mean something else under another heading."""
_CONDITIONS = frozenset(
    "before after when if unless only never not don avoid bad wrong incorrect forbidden ask".split()  # noqa: SIM905
)
_REFERS_BACK = re.compile(r"\b(?:it|its|they|them|their|this|these|those|there|that (?:script|file|folder)|then)\b")
_COPIES_KEPT, _WORDS_OF_A_LONG_SENTENCE = 8, 8
_FOR_ALL_WORK = re.compile(r"\b(?:never|not|don['’]t|no|avoid|always|all|any|every)\b")
_SHORTEST_NAME = 4


def sentences_of(instruction: ParsedInstruction) -> Iterator[str]:
    """Yield an instruction's sentences, each as its terms. The last one has the code that follows it."""
    *earlier, last = sentences(instruction.text) if instruction.form in ("item", "paragraph") else [instruction.text]
    # A very long one is split only at its start.
    is_whole = terms(" ".join([*earlier, last])) == terms(instruction.text)
    yield from map(terms, earlier if is_whole else ())
    yield f"{terms(last if is_whole else instruction.text)}|{terms(instruction.code)}".removesuffix("|")


class Repeats:
    """The sentences of the sections that stay. Of two copies, the later one goes."""

    def __init__(self, files: Sequence[StandingFile]) -> None:
        self._holders: dict[str, list[FilePart]] = {}
        self.origins: dict[FilePart, list[FilePart]] = {}
        """For each section that only repeats others, those others."""
        self.shares: dict[FilePart, tuple[int, FilePart]] = {}
        """For each that repeats some: how many of its sentences, and where the first stands."""
        # The copy that stays is the one that most people and agents have. The user's own files have other projects.
        own = [file for file in files if file.is_the_projects]
        own.sort(key=lambda file: (is_personal_file(file.path), -len(file.readers), not file.is_a_document))
        for section in (section for file in own for section in file.sections):
            self._add(section)

    def _add(self, section: FilePart) -> None:
        said = [each for instruction in section.instructions for each in sentences_of(instruction) if each]
        found = [next((one for one in self._holders.get(each, ()) if _covers(one, section)), None) for each in said]
        origins = list(dict.fromkeys(filter(None, found)))
        is_telling = sum(len(each.split()) for each in said) >= _LEAST_WORDS
        if said and all(found) and (is_telling or all(_titles(one) == _titles(section) for one in origins)):
            self.origins[section] = origins
            return
        long = [
            one for one, each in zip(found, said, strict=True) if one and len(each.split()) >= _WORDS_OF_A_LONG_SENTENCE
        ]
        if long:
            self.shares[section] = len(long), long[0]
        for each in said:
            # The first few copies are enough, and keep the time linear.
            if len(holders := self._holders.setdefault(each, [])) < _COPIES_KEPT:
                holders.append(section)


def _titles(section: FilePart) -> set[str]:
    """Return the words of its headings, but for the file's title."""
    has_title = section.file.sections[0].level == 1 and section.first > 1
    return set(plain(" ".join([*section.above[has_title:], section.heading])).split())


def _covers(origin: FilePart, copy: FilePart) -> bool:
    """Return whether all who get the copy get the origin, under headings that do not change its meaning."""
    with_text = {line for each in origin.instructions for first, last in each.lines for line in (first, last)}
    if not all(with_text <= origin.file.sent.get(view.name, set()) for view in copy.file.readers):
        return False
    # An agent that also reads another's file may have an editor or a review bot that does not.
    if any(_is_for(view, copy.file) and not _is_for(view, origin.file) for view in copy.file.readers):
        return False
    ours, theirs = _titles(copy), _titles(origin)
    is_narrower = any(word in LANGUAGES or _names_a_package(origin, word) for word in theirs - ours)
    return not is_narrower and _CONDITIONS.isdisjoint(ours ^ theirs)


def _is_for(view: View, file: StandingFile) -> bool:
    """Return whether a file has one of the agent's own names or places, or is imported."""
    load = view.loads[file.path]
    return load.kind == "import" or any(f"/{sign}/" in f"/{load.link or load.path}/" for sign in view.agent.spec.signs)


def _names_a_package(section: FilePart, word: str) -> bool:
    return not word.startswith(("test", "doc", "script")) and bool(section.file.paths.folders_named(word))


class GoneThings:
    def __init__(self, project: Project) -> None:
        self._by_file: dict[str, list[tuple[int, Stale]]] = {}
        for stale in stale_references(project):
            self._by_file.setdefault(stale.missing.source, []).append((stale.missing.line(project), stale))

    def _named_by(self, part: FilePart) -> list[tuple[int, Stale]]:
        return [(line, stale) for line, stale in self._by_file.get(part.file.path, ()) if part.holds(line)]

    def remark(self, section: FilePart) -> str | None:
        """Say which things are gone, of a section that is about others too."""
        names = _names([stale for _, stale in self._named_by(section) if stale.severity != "info"])
        return f"It names {listed(names)}, which `heeded scan` reports as missing." if names else None

    def evidence(self, section: FilePart) -> str | None:
        """Say why a section is only about things that are gone, if it is."""
        named = self._named_by(section)
        # What has a new name needs correcting. What git never had may be made on each machine.
        removed = [stale for _, stale in named if stale.is_removed]
        if not removed or any(stale.successor or stale.is_renamed for _, stale in named):
            return None
        missing = {stale.missing.reference.target for _, stale in named}
        has_a_task = any(each.form == "task" and each.target not in missing for each in references(section.text))
        if has_a_task or any(not each.path.endswith("/") or "/" not in "".join(missing) for each in section.named):
            return None
        if not _is_all_about(section, {line for line, _ in named}, missing):
            return None
        facts = dict.fromkeys(f"{stale.missing.reference.target}, {stale.fact.rstrip('.')}" for stale in removed)
        first, *others = facts
        more = f", and {counted(len(others), 'more such thing')}" if others else ""
        return f"It is only about things that are gone: {first}{more}."


def _names(stale: Sequence[Stale]) -> list[str]:
    return list(dict.fromkeys(each.missing.reference.target for each in stale))


def _is_all_about(section: FilePart, lines: set[int], names: set[str]) -> bool:
    """Return whether each sentence that gives an order names one of the things, or speaks of what they are."""
    naming = [each for each in section.instructions if any(covers(each.lines, line) for line in lines)]
    is_in_heading = section.first in lines
    if not is_in_heading and 3 * len(naming) < len(section.instructions):
        return False
    words = {word[: _SHORTEST_NAME + 1] for word in plain(" ".join(names)).split() if len(word) >= _SHORTEST_NAME}
    topic = {word[: _SHORTEST_NAME + 1] for word in plain(section.heading).split()} & words
    for statement in filter(is_directive, section.statements):
        said = " ".join([statement.text, *statement.code])
        is_on_topic = any(word[: _SHORTEST_NAME + 1] in topic for word in plain(said).split())
        # A next step, or a sentence in the same paragraph, is about the same unless it speaks of all work.
        is_a_step = section.file.lines[statement.line - 1].lstrip()[:1].isdecimal()
        goes_on = is_a_step or any(covers(each.lines, statement.line) for each in naming)
        is_about_it = _REFERS_BACK.search(said.lower()) or (goes_on and not _FOR_ALL_WORK.search(said.lower()))
        follows = is_about_it and (is_in_heading or statement.line >= naming[0].lines[0][0])
        if not (any(name in said for name in names) or is_on_topic or follows):
            return False
    return True
