"""Matching the text in requests to the files on disk.

The prediction only ever breaks a tie between files that hold the same text; it never stands in for the request.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from heeded.agents.shared.launching import Excerpt
from heeded.model.resolution import Passage, Resolution
from heeded.system.world import World
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.lines import cut_line, squeeze, trim

_LISTED_KINDS = ("skill", "command", "subagent", "rule")
_MATCHED_START = 40


class Match(Struct, frozen=True, kw_only=True):
    passage: Passage
    found_as: str
    cut: bool = False
    twins: tuple[str, ...] = ()
    """Other files with the same text, where nothing says which was sent."""


class Attribution:
    def __init__(self, world: World, predicted: Resolution) -> None:
        self.matches: list[Match] = []
        self.unattributed: list[str] = []
        self._world = world
        self._earlier: Counter[Excerpt] = Counter()
        self._files: dict[Excerpt, list[str]] = {}
        self._expected = list(predicted.passages)
        paths = (world.absolute(load.path) for load in predicted.record.loads)
        self._pool = [path for path in paths if not path.startswith("<") and world.disk.is_file(path)]

    def add_turn(self, excerpts: Sequence[Excerpt], step: int) -> None:
        """Match a request's new excerpts to files. Each request repeats the ones before it."""
        now: Counter[Excerpt] = Counter()
        for excerpt in excerpts:
            now[excerpt] += 1
            repeats_a_listing = excerpt.name is not None and self._earlier[excerpt]
            if now[excerpt] > self._earlier[excerpt] and not repeats_a_listing:
                known = len(self.matches)
                self._add(excerpt, step)
                self._files[excerpt] = [match.passage.path for match in self.matches[known:]]
        self._earlier |= now

    def files_in(self, excerpts: Sequence[Excerpt]) -> set[str]:
        """Return the files that excerpts of an added turn came from."""
        return {path for excerpt in excerpts for path in self._files.get(excerpt, ())}

    def add_embedded(self, texts: Sequence[str], step: int) -> None:
        """Search for the predicted values of settings and arguments, which are part of the agent's own prompt."""
        for passage in list(self._expected):
            is_value = passage.kind in ("settings", "prompt") and passage.name is None and passage.step <= step
            if is_value and any(trim(passage.text) in text for text in texts):
                self._take(passage, passage.text, step)

    def _add(self, excerpt: Excerpt, step: int) -> None:
        if excerpt.name is not None:
            paths = [excerpt.path] if excerpt.path else self._listed_files(excerpt, excerpt.name)
            if paths:
                self._found(paths, excerpt, excerpt.text, step)
        elif excerpt.path is not None:
            self._found([excerpt.path], excerpt, excerpt.text, step)
        elif not self._split_as_expected(excerpt, step):
            self._split_by_longest_match(excerpt, step)

    def _found(self, paths: Sequence[str], excerpt: Excerpt, text: str, step: int) -> None:
        real = paths[0] if paths[0].startswith("<") else self._world.disk.real(paths[0])
        is_listing = excerpt.name is not None
        same_file = [one for one in self._expected if one.path == real and (one.name is not None) == is_listing]
        expected = min(same_file, key=lambda one: trim(one.text) != trim(text), default=None)
        if expected:
            self._expected.remove(expected)
        kind = expected.kind if expected else excerpt.kind
        passage = Passage(path=real, kind=kind, text=text, name=excerpt.name, step=step)
        cut = not is_listing and (excerpt.cut or self._ends_early(passage, expected))
        self.matches.append(Match(passage=passage, found_as=paths[0], cut=cut, twins=tuple(paths[1:])))

    def _ends_early(self, passage: Passage, expected: Passage | None) -> bool:
        if passage.path.startswith("<") or (expected and trim(expected.text) == trim(passage.text)):
            return False
        return cut_line(self._world.disk.text_or_empty(passage.path), passage.text) is not None

    def _take(self, expected: Passage, text: str, step: int) -> None:
        self._found([expected.path], Excerpt(text=text, kind=expected.kind), text, step)

    def _split_as_expected(self, excerpt: Excerpt, step: int) -> bool:
        """Match the text to predicted passages, if in their order they make up all of it. Return whether they do."""
        waiting = [passage for passage in self._expected if passage.name is None and trim(passage.text)]
        whole = trim(excerpt.text)
        for first in range(len(waiting)):
            rest, used = whole, []
            for passage in waiting[first:]:
                if not rest or not _starts_with_lines(rest, trim(passage.text)):
                    break
                used.append(passage)
                rest = trim(rest[len(trim(passage.text)) :])
            if not rest:
                for passage in used:
                    self._take(passage, passage.text, step)
                return True
        return not whole

    def _split_by_longest_match(self, excerpt: Excerpt, step: int) -> None:
        rest = trim(excerpt.text)
        stray: list[str] = []
        while rest:
            options = list(self._options(rest))
            length = max((size for size, _, _ in options), default=0)
            if length:
                best = [(path, expected) for size, path, expected in options if size == length]
                paths = [path for path, expected in best if expected][:1] or [*dict.fromkeys(path for path, _ in best)]
                # White space before a cut is the file's own.
                ending = excerpt.text[len(excerpt.text.rstrip()) :] if length == len(rest) else ""
                is_own = rest[:length] + ending in self._world.disk.text_or_empty(paths[0])
                self._found(paths, excerpt, rest[:length] + (ending if is_own else ""), step)
            else:
                length = len(rest.partition("\n")[0])
                stray.append(rest[:length])
            rest = trim(rest[length:])
        if stray:
            self.unattributed.append("\n".join(stray))

    def _options(self, rest: str) -> Iterator[tuple[int, str, bool]]:
        """Yield (length, path, whether predicted) for each text that `rest` starts with, or is the cut-off start of."""
        expected = [(trim(one.text), one.path, True) for one in self._expected if one.name is None]
        whole = [(trim(self._world.disk.text_or_empty(path)), path, False) for path in self._pool]
        for text, path, is_expected in (*expected, *whole):
            if text and _starts_with_lines(rest, text):
                yield len(text), path, is_expected
            elif text.startswith(rest.removesuffix("\ufffd") or rest):
                yield len(rest), path, is_expected

    def _listed_files(self, excerpt: Excerpt, name: str) -> list[str]:
        for passage in self._expected:
            if passage.name == name and squeeze(passage.text) == squeeze(excerpt.text):
                return [passage.path]
        named = [path for path in self._pool if self._may_be_named(path, name)]
        start = squeeze(excerpt.text)[:_MATCHED_START].rstrip(".…")
        fitting = [path for path in named if start in squeeze(self._world.disk.text_or_empty(path))]
        expected = [passage.path for passage in self._expected if passage.name == name]
        return [path for path in expected if path in fitting or not fitting][:1] or fitting

    def _may_be_named(self, path: str, name: str) -> bool:
        if self._world.places.kind_of(path) not in _LISTED_KINDS:
            return False
        header = split_header(self._world.disk.text_or_empty(path))
        fields = parse_yaml(header.yaml).value if header else None
        folder, file = os.path.split(path)
        declared = fields.get("name") if isinstance(fields, dict) else None
        return declared == name or name.rpartition(":")[2] in (os.path.basename(folder), file.partition(".")[0])


def _starts_with_lines(text: str, start: str) -> bool:
    return text.startswith(start) and not trim(text[len(start) :].partition("\n")[0])
