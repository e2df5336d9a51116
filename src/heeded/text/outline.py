"""A quick line-by-line reading of Markdown, for checks that run on every file of every scan."""

import re
from collections.abc import Iterator
from functools import lru_cache

_FENCE = re.compile(r"[ \t>]*+(?:[-*+] ++|\d++\. ++)?(`{3,}+(?![^\n]*`)|~{3,}+)[^\n]*")
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*\S)", re.MULTILINE)
_PUBLISHED_ITEM = re.compile(r"^[^\S\n]*(?:\d+\.|[-*]|#{1,3})[^\S\n]+\S", re.MULTILINE)

_SENTENCE_EDGE = re.compile(r"[.!?][*_\"')]*\s+(?=[A-Z`*\[])|\n\s*(?:\n|[-*+|#]|\d+[.)] )")
_LONGEST_SENTENCE = 400


@lru_cache(maxsize=4096)
def code_blocks(text: str) -> tuple[tuple[int, int], ...]:
    """The offsets at which each fenced block starts and ends."""
    blocks = []
    opening = None
    for fence in _fences(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and fence[0].rstrip().endswith(fence[1]):
            blocks.append((opening.start(), fence.end()))
            opening = None
    return (*blocks, (opening.start(), len(text))) if opening else tuple(blocks)


def _fences(text: str) -> Iterator[re.Match[str]]:
    """Searching for the marks first is ten times as fast as trying each line."""
    starts = set()
    for mark in ("```", "~~~"):
        found = text.find(mark)
        while found >= 0:
            starts.add(text.rfind("\n", 0, found) + 1)
            end = text.find("\n", found)
            found = text.find(mark, end) if end >= 0 else -1
    return filter(None, (_FENCE.match(text, start) for start in sorted(starts)))


@lru_cache(maxsize=4096)
def prose(text: str) -> str:
    """The text with its fenced blocks blanked. Every offset and line number stays."""
    parts, position = [], 0
    for start, end in code_blocks(text):
        parts += [text[position:start], "\n".join(" " * len(line) for line in text[start:end].split("\n"))]
        position = end
    return "".join([*parts, text[position:]])


def headings_around(text: str, line: int) -> tuple[str | None, list[str]]:
    """The heading of the section that a line lies in, unless it starts one; and the headings from that line on."""
    text = prose(text)
    rest = text.split("\n", line - 1)[-1]
    before, after = (
        [title.rstrip("# ") for title in _HEADING.findall(part)] for part in (text.removesuffix(rest), rest)
    )
    return before[-1] if before and not _HEADING.match(rest.lstrip()) else None, after


@lru_cache(maxsize=1024)
def count_as_published(text: str) -> int:
    """The leanharness study's count: lines that open with a number, a bullet, or a heading of level 1 to 3."""
    return len(_PUBLISHED_ITEM.findall(text))


def sentence_around(text: str, start: int, end: int) -> tuple[str, str]:
    """The words before and after a stretch of text, to the edges of its sentence, list item or table row."""
    first = max(0, start - _LONGEST_SENTENCE)
    line = text.rfind("\n", first, start)
    if line >= 0 and _SENTENCE_EDGE.match(text, line, start):
        first = line
    before = _SENTENCE_EDGE.split(text[first:start].replace("e.g.", "e.g"))[-1]
    return before, _SENTENCE_EDGE.split(text[end : end + _LONGEST_SENTENCE], maxsplit=1)[0]
