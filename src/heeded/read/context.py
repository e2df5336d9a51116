"""What a session had in its context: the words of a rule at some point, and which of today's lines in all."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from heeded.agents import agent_names
from heeded.model.events import MAIN, Header, Inheritance, Injected
from heeded.model.instructions import Instruction
from heeded.model.record import Ranges
from heeded.on_disk.files import as_listed
from heeded.on_disk.history import History
from heeded.on_disk.instructions import InstructionSet
from heeded.read.compaction import dropped_at
from heeded.read.line_matching import prepared
from heeded.read.loads import SessionLoads
from heeded.read.reads import Read, text_sha
from heeded.read.timeline import Timeline
from heeded.text.lines import covers, numbers, to_ranges

Presence = Literal["yes", "no", "unknown"]


class Sought(NamedTuple):
    """Some words of an instruction, and where they stood at the session's time."""

    file: str
    words: str
    """As `plain` gives them."""
    line: int | None
    only_in_others: bool = False
    """The words stood in other instructions alone, so to find them shows nothing."""


class _Stay(NamedTuple):
    """The entries of the timeline between which some words were in a context."""

    start: int
    end: int | None
    is_from_start_up: bool = False


class Context:
    """The log is believed. What the agent does not log comes from `loads`.

    `doubts` says for some files why their text of that time is unknown. `sought` has what can be asked for, by an id.
    """

    def __init__(
        self,
        timeline: Timeline,
        header: Header,
        loads: SessionLoads,
        doubts: Mapping[str, str],
        subagents: Mapping[str, Inheritance],
        sought: Mapping[str, Sought],
    ) -> None:
        self.sought = sought
        self._timeline, self._header, self._loads = timeline, header, loads
        self._doubts = {} if header.logs_instructions else doubts
        self._subagents = subagents
        self._stays: dict[tuple[str, str], list[_Stay]] = {}
        self._doubts_about: dict[tuple[str, bool], str | None] = {}

    def presence(self, identity: str, thread: str, index: int) -> Presence:
        """Return whether a thread had the words at an entry of the timeline."""
        for start, end, _ in self._stays.get((identity, thread)) or self._of(identity, thread):
            if start <= index and (end is None or index < end):
                return "yes"
        inherited = "instructions" if thread == MAIN else self._subagents.get(thread)
        if inherited is None or (inherited != "nothing" and self.doubt(identity)):
            return "unknown"
        may_be_unlogged = not self._header.logs_nested and self.sought[identity].words in self._loads.on_demand_words
        return "unknown" if may_be_unlogged else "no"

    def doubt(self, identity: str) -> str | None:
        """Return why it is unknown whether the start-up instructions held the words, if it is."""
        sought = self.sought[identity]
        return self.doubt_about(sought.file, with_deciding=sought.line is not None)

    def doubt_about(self, file: str, with_deciding: bool = True) -> str | None:
        """Return why it is unknown what a file brought at start-up. Files that import it or keep it out count too."""
        if (key := (file, with_deciding)) not in self._doubts_about:
            self._doubts_about[key] = self._find_doubt(*key)
        return self._doubts_about[key]

    def _find_doubt(self, file: str, with_deciding: bool) -> str | None:
        if self._header.agent not in agent_names():
            return f"what {self._header.agent} loads is unknown"
        doubts = self._doubts
        paths = self._loads.basis(file) if doubts and with_deciding and file not in doubts else [file]
        return next((f"what {path} held then is unknown: {doubts[path]}" for path in paths if path in doubts), None)

    def _of(self, identity: str, thread: str) -> list[_Stay]:
        if (identity, thread) not in self._stays:
            stays = () if self.sought[identity].only_in_others else self._find(identity, thread)
            self._stays[identity, thread] = list(stays)
        return self._stays[identity, thread]

    def _find(self, identity: str, thread: str) -> Iterator[_Stay]:
        """Yield each time that the words were in a thread's context: loaded, inherited or read."""
        sought, timeline = self.sought[identity], self._timeline
        is_predicted = thread == MAIN and not self._header.logs_instructions
        if is_predicted and _holds(self._loads.start_words, sought.words) and not self.doubt(identity):
            yield _Stay(0, None, True)
            return
        if thread != MAIN and self._subagents.get(thread, "nothing") != "nothing":
            yield from self._inherited(identity, thread)
        for index, words in timeline.injected.get(thread, ()):
            if _holds(words, sought.words) and isinstance(event := timeline.entries[index].event, Injected):
                if event.kind == "instructions" and not event.on_demand:
                    yield _Stay(index, None, True)
                    break
                yield _Stay(index, dropped_at(timeline, timeline.entries[index]))
        for entry, read in timeline.reads.get(sought.file, ()):
            if read.thread == thread and read.via != "import" and covers(read.lines, sought.line or 0):
                yield _Stay(entry.index, dropped_at(timeline, entry))

    def _inherited(self, identity: str, thread: str) -> Iterator[_Stay]:
        stays = self._of(identity, MAIN)
        yield from (stay for stay in stays if stay.is_from_start_up)
        if stays and self._subagents[thread] == "conversation":
            first = next((entry for entry in self._timeline.entries if entry.event.thread == thread), None)
            if first and self.presence(identity, MAIN, first.index) == "yes":
                yield _Stay(first.index, dropped_at(self._timeline, first))


@lru_cache(maxsize=4096)
def _holds(text: str, words: str) -> bool:
    """Return whether a text has the words. Most sessions have the same texts."""
    return words in text


class Seen(NamedTuple):
    lines: dict[str, Ranges]
    """An instruction that arrived whole counts wherever it stands today, however it has been wrapped or moved."""
    earlier: tuple[str, ...]
    """The ids of the instructions that arrived only in an earlier wording."""

    def has(self, instruction: Instruction) -> bool:
        return numbers(instruction.lines) <= numbers(self.lines.get(instruction.path, ()))


class _Arrival(NamedTuple):
    path: str
    sha: str
    lines: Ranges
    today: Ranges


class SeenFinder:
    """Most sessions get the same lines, so answers are cached."""

    def __init__(self, instructions: InstructionSet, history: History) -> None:
        self._instructions, self._history = instructions, history
        self._descriptions = [(one, as_listed(one.text)) for one in instructions if one.form == "description"]
        self.has_descriptions = bool(self._descriptions)
        self._seen = lru_cache(maxsize=64)(self._find)
        self._versions = lru_cache(maxsize=1024)(self._versions_by_sha)

    def seen(self, reads: Iterable[Read], listings: tuple[str, ...]) -> Seen:
        """Return what came by `reads`, and by the listings of skills, which are given as `plain` words."""
        return self._seen(frozenset(_Arrival(one.document, one.sha, one.lines, one.today) for one in reads), listings)

    def _find(self, arrivals: frozenset[_Arrival], listings: tuple[str, ...]) -> Seen:
        today: dict[str, set[int]] = {}
        by_version: dict[tuple[str, str], set[int]] = {}
        for arrival in arrivals:
            today.setdefault(arrival.path, set()).update(numbers(arrival.today))
            by_version.setdefault((arrival.path, arrival.sha), set()).update(numbers(arrival.lines))
        whole = [each for version, lines in by_version.items() for each in self._whole(*version, lines)]
        current = [instruction for instruction, is_current in whole if is_current]
        current += [
            one for one, words in self._descriptions if any(each in text for each in words for text in listings)
        ]
        for place in (place for instruction in current for place in instruction.places):
            today.setdefault(place.path, set()).update(numbers(place.lines))
        earlier = {instruction.id for instruction, _ in whole} - {instruction.id for instruction in current}
        return Seen({path: to_ranges(today[path]) for path in sorted(today) if today[path]}, tuple(sorted(earlier)))

    def _whole(self, path: str, sha: str, got: set[int]) -> Iterator[tuple[Instruction, bool]]:
        """Yield the instructions of a file's version of which every line came, and whether worded as today."""
        text = self._versions(path)[sha]
        with_text = prepared(text).with_text
        for instruction, lines, is_current in self._instructions.in_version(path, text):
            if numbers(lines) & with_text <= got:
                yield instruction, is_current

    def _versions_by_sha(self, path: str) -> dict[str, str]:
        return {text_sha(version.text): version.text for version in self._history.of(path) if version.text}
