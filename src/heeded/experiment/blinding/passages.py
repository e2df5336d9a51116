"""Finding the guidance's text: its lines in a tool's output, and its words in a model's own."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from heeded.text.words import plain

_TELLING_WORDS, _TELLING_LENGTH, _COPIED_WORDS = 4, 30, 8
_MAX_PLACES = 20
_SHORTEST_PREVIEW = 300
_NUMBER = re.compile(r"\s*(?:L|Line )?\d+(?:[:\t→-]|\.(?= |$))")
_CUT_NOTICE = re.compile(r"(?i)truncated|omitted|^\.\.\.$")


class Passages:
    def __init__(self, texts: Iterable[str], ordinary: Iterable[str]) -> None:
        """Return a line that is also in one of the `ordinary` texts proves nothing."""
        self._texts = [[line.strip() for line in text.splitlines()] for text in texts]
        self._own = {line for lines in self._texts for line in lines if line}
        self._own -= self.among(ordinary)
        self.telling = set(filter(_is_telling, self._own))
        self._places: dict[str, list[tuple[list[str], int]]] = {}
        for lines in self._texts:
            for index, line in enumerate(lines):
                if line in self.telling or (line and index == 0):
                    self._places.setdefault(line, []).append((lines, index))
        self._runs = {run for lines in self._texts for run in _runs(" ".join(lines))}

    def among(self, texts: Iterable[str]) -> set[str]:
        """Return the guidance's own lines that these texts hold too."""
        return {line for text in texts for line in self._own.intersection(map(str.strip, text.splitlines()))}

    def are_copied(self, text: str, shared: str) -> bool:
        """Return whether a text has eight words in a row of the guidance that `shared` has not."""
        return bool(self._runs.intersection(_runs(text)).difference(_runs(shared)))

    def without(self, output: Sequence[str], was_opened: bool, of_the_work: Collection[str]) -> list[str]:
        """Return the output's lines less those that print the guidance.

        One line is enough where the command opened it. Otherwise it takes two, or a whole file.
        """
        lines, removed = list(output), set[int]()
        forms = [_forms(line) for line in lines]
        for at in range(len(lines)):
            places = [] if at in removed else [one for form in forms[at] for one in self._places.get(form, ())]
            if not places:
                continue
            runs = ((*_extent(forms, at, text, index), text, index) for text, index in places[:_MAX_PLACES])
            before, after, text, index = max(runs, key=lambda run: run[0] + run[1])
            matched = text[index - before : index + after + 1]
            proof = sum(line in self.telling and line not in of_the_work for line in matched)
            is_whole = [*filter(None, matched)] == [*filter(None, text)]
            if proof >= 2 or (proof and is_whole) or (was_opened and (proof or index == before)):
                removed.update(range(at - before, at + after + 1))
                if rest := text[index + after + 1 :]:
                    _remove_broken_end(lines, removed, at + after + 1, rest, sum(map(len, matched)))
        self._remove_cuts(lines, removed)
        return [line for at, line in enumerate(lines) if at not in removed]

    def without_each(self, output: Sequence[str], of_the_work: Collection[str], short_too: bool) -> list[str]:
        """Return the output less each line that only the guidance has, even one that stands alone."""
        sought = (self._own if short_too else self.telling).difference(of_the_work)
        return [line for line in output if sought.isdisjoint(_forms(line))]

    def length_at_start(self, output: Sequence[str]) -> int:
        """Return how many of the output's first lines are one passage of the guidance."""
        forms = [_forms(line) for line in output]
        starts = ((text, at) for text in self._texts for at, line in enumerate(text) if forms and line in forms[0])
        return max((_extent(forms, 0, text, at)[1] + 1 for text, at in starts), default=0)

    def _remove_cuts(self, lines: list[str], removed: set[int]) -> None:
        """Add the notice and the broken lines that an agent leaves where it cuts the guidance short."""
        for notice in [at for at, line in enumerate(lines) if removed and _CUT_NOTICE.search(line)]:
            ends = []
            for step in (-1, 1):
                at = notice + step
                while 0 <= at < len(lines) and at not in removed and self._is_fragment(lines[at].strip()):
                    at += step
                ends.append(at)
            if not removed.isdisjoint(ends):
                removed.update(range(ends[0] + 1, ends[1]))

    def _is_fragment(self, part: str) -> bool:
        return any(line.startswith(part) or line.endswith(part) for lines in self._texts for line in lines)


def _remove_broken_end(lines: list[str], removed: set[int], at: int, rest: list[str], length: int) -> None:
    """Remove what the line after a passage of this length holds of the text's next line."""
    if at == len(lines) or not (lines[at] and rest[0]):
        return
    if len(rest) == 1 and lines[at].startswith(rest[0]):
        # A file without a last line end runs into the next command's output.
        lines[at] = lines[at].removeprefix(rest[0])
    elif length >= _SHORTEST_PREVIEW and rest[0].startswith(lines[at].strip()):
        removed.add(at)


def _is_telling(line: str) -> bool:
    return len(line) >= _TELLING_LENGTH or len(plain(line).split()) >= _TELLING_WORDS


def _forms(line: str) -> tuple[str, ...]:
    """Return a line as it is, and without the number or the sign that a tool may have put before it."""
    number = _NUMBER.match(line)
    return line.strip(), line[number.end() :].strip() if number else line.removeprefix("+").strip()


def _extent(forms: Sequence[tuple[str, ...]], at: int, text: list[str], index: int) -> tuple[int, int]:
    """Return for how many lines before and after a match the output goes on like the text."""
    before = after = 0
    while before < min(at, index) and text[index - before - 1] in forms[at - before - 1]:
        before += 1
    while after + 1 < min(len(forms) - at, len(text) - index) and text[index + after + 1] in forms[at + after + 1]:
        after += 1
    return before, after


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = plain(text).split()
    return (tuple(words[start : start + _COPIED_WORDS]) for start in range(len(words) - _COPIED_WORDS + 1))
