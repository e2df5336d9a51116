"""Hiding the words that would tell a judge which arm a trial came from."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

HIDDEN = "[...]"
_RUN, _SHORTEST_LINE = 8, 5
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_TELLING = ("playbook", "skill", "instruction", "instructions", "guideline", "guidelines", "guidance")
Words = tuple[str, ...]


class Blindfold:
    """Hides `names` and passages copied from `guidance`; only reports `hints`, which are ordinary words too."""

    def __init__(self, guidance: Iterable[str], names: Iterable[str], hints: Iterable[str]) -> None:
        self._passages = {passage for text in guidance for passage in _passages(text)}
        self._lengths = sorted({len(passage) for passage in self._passages}, reverse=True)
        self._names = sorted({name for name in names if name.strip()}, key=lambda name: (-len(name), name))
        self._hints = {hint: _finder([hint]) for hint in sorted({*hints, *_TELLING})}
        self._finders = lru_cache(self._finder_for)

    def hide(self, text: str, shared: str) -> str:
        """Words in `shared`, the task and the rule, are the same in every arm and stay."""
        # Passages go first, since a hidden name would break the run that it stands in.
        text = self._without_passages(text, shared)
        return finder.sub(HIDDEN, text) if (finder := self._finders(shared)) else text

    def hints_in(self, text: str, shared: str) -> tuple[str, ...]:
        # A plain search first, since there is a hint for each arm.
        folded = " ".join(text.lower().split())
        likely = ((hint, finder) for hint, finder in self._hints.items() if " ".join(hint.lower().split()) in folded)
        return tuple(hint for hint, finder in likely if finder.search(text) and not finder.search(shared))

    def _finder_for(self, shared: str) -> re.Pattern[str] | None:
        names = [name for name in self._names if not _finder([name]).search(shared)]
        return _finder(names) if names else None

    def _without_passages(self, text: str, shared: str) -> str:
        found = [match for match in _WORD.finditer(text) if not match[0].isdecimal()]
        words, common = tuple(match[0].casefold() for match in found), f" {' '.join(_words(shared))} "
        spans: list[list[int]] = []
        for start in range(len(words)):
            runs = (words[start : start + length] for length in self._lengths)
            run = next((run for run in runs if run in self._passages and f" {' '.join(run)} " not in common), None)
            if run and spans and start <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], start + len(run))
            elif run:
                spans.append([start, start + len(run)])
        kept, position = [], 0
        for start, end in spans:
            kept.append(text[position : found[start].start()])
            position = found[end - 1].end()
        return HIDDEN.join([*kept, text[position:]])


def _words(text: str) -> Words:
    """Bare numbers are no words, so that the line numbers of a tool's output do not break a run."""
    return tuple(word.casefold() for word in _WORD.findall(text) if not word.isdecimal())


def _passages(text: str) -> Iterator[Words]:
    words = _words(text)
    yield from (words[start : start + _RUN] for start in range(len(words) - _RUN + 1))
    if 0 < len(words) < _RUN:
        yield words
    yield from (line for line in map(_words, text.splitlines()) if _SHORTEST_LINE <= len(line) < _RUN)


def _finder(names: Iterable[str]) -> re.Pattern[str]:
    spelt = (r"\s+".join(map(re.escape, name.split())) for name in names)
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spelt)})(?![a-z0-9])", re.IGNORECASE)
