"""Which of today's lines reached the model in a session. Every count of reads is made from this."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from heeded.model.instructions import Instruction
from heeded.model.record import Ranges
from heeded.on_disk.history import History
from heeded.on_disk.instructions import Instructions
from heeded.read.overlap import prepared
from heeded.read.reads import Read, text_sha
from heeded.text.lines import numbers, to_ranges
from heeded.text.words import plain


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

    def __init__(self, instructions: Instructions, history: History) -> None:
        self._instructions, self._history = instructions, history
        self._descriptions = [(one, plain(one.text)) for one in instructions if one.form == "description"]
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
        current += [one for one, words in self._descriptions if any(words in listing for listing in listings)]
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
