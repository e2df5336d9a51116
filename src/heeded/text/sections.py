"""A Markdown text's sections: each heading with the lines up to the next."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from heeded.text.lines import split
from heeded.text.outline import blocks

MAX_SECTIONS = 2000
_HEADING_MARK = tuple("#" * level + space for level in range(1, 7) for space in " \t\xa0")


class TextSection(NamedTuple):
    first: int
    last: int
    level: int
    """0 for what stands before the first heading."""
    heading: str
    above: tuple[str, ...] = ()
    """The headings that it stands under, outermost first."""


@lru_cache(maxsize=512)
def sections(text: str) -> tuple[TextSection, ...]:
    """Return sections that cover every line once. A section ends where its first subsection begins."""
    lines = split(text)
    headings = {1: (0, "")} if lines else {}
    for block in blocks(text):
        line = lines[block.first - 1].lstrip("\ufeff")
        # Lone carriage returns can put several blocks in one line.
        if "\r" in line.rstrip("\r"):
            continue
        if block.form == "underlined":
            headings[block.first] = 1 if block.text.endswith("=") else 2, block.title or ""
        elif block.form == "heading" and line.lstrip(" ").startswith(_HEADING_MARK) and not line.startswith("    "):
            headings[block.first] = line.split()[0].count("#"), block.text
    found: list[TextSection] = []
    open_ones: list[TextSection] = []
    ends = [*(first - 1 for first in headings), len(lines)][1:]
    for (first, (level, heading)), last in zip(headings.items(), ends, strict=True):
        open_ones = [each for each in open_ones if 0 < each.level < level]
        found.append(TextSection(first, last, level, heading, tuple(each.heading for each in open_ones)))
        open_ones.append(found[-1])
    return tuple(found)


def with_subsections(every: Sequence[TextSection], index: int) -> Sequence[TextSection]:
    """Return a section and those that stand under it."""
    level, end = every[index].level, index + 1
    while level and end < len(every) and every[end].level > level:
        end += 1
    return every[index:end]
