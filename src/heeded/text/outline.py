"""A text's outline: its headings, paragraphs, list items, table rows and code blocks.

It reads line by line, as a model does and a Markdown parser does not: text between XML tags, or indented by four
spaces, is still text. Time is linear, so that it can run on every file of every scan.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from heeded.text.front_matter import split_header
from heeded.text.lines import with_line_feeds

_FENCE = re.compile(r"[ \t>]*+(?:[-*+] ++|\d++\. ++)?(`{3,}+(?![^\n]*`)|~{3,}+)[^\n]*")
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*\S)", re.MULTILINE)
_PUBLISHED_ITEM = re.compile(r"^[^\S\n]*(?:\d+\.|[-*]|#{1,3})[^\S\n]+\S", re.MULTILINE)

_SENTENCE_EDGE = re.compile(r"[.!?][*_\"')]*\s+(?=[A-Z`*\[])|\n\s*(?:\n|[-*+|#]|\d+[.)] )")
_LONGEST_SENTENCE = 400
ITEM_MARK = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_COMMENT = re.compile(r"(?s)<!--.*?(-->|\Z)")
_UNDERLINED = re.compile(r"(.*[^.!:\s]) (?:=+|-{2,})")

Form = Literal["heading", "underlined", "paragraph", "item", "table_head", "row", "code"]


@lru_cache(maxsize=4096)
def code_blocks(text: str) -> tuple[tuple[int, int], ...]:
    """Return the offsets at which each fenced block starts and ends."""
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
    """Yield the fence lines. Searching for the marks first is ten times as fast as trying each line."""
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
    """Return the text with its fenced blocks blanked. Every offset and line number stays."""
    parts, position = [], 0
    for start, end in code_blocks(text):
        parts += [text[position:start], "\n".join(" " * len(line) for line in text[start:end].split("\n"))]
        position = end
    return "".join([*parts, text[position:]])


def headings_around(text: str, line: int) -> tuple[str | None, list[str]]:
    """Return the heading of a line's section, unless the line starts one; and the headings from that line on."""
    text = prose(text)
    rest = text.split("\n", line - 1)[-1]
    before, after = (
        [title.rstrip("# ") for title in _HEADING.findall(part)] for part in (text.removesuffix(rest), rest)
    )
    return before[-1] if before and not _HEADING.match(rest.lstrip()) else None, after


@lru_cache(maxsize=1024)
def count_as_published(text: str) -> int:
    """Count as the leanharness study does: lines that open with a number, a bullet, or a heading of level 1 to 3."""
    return len(_PUBLISHED_ITEM.findall(text))


def sentence_around(text: str, start: int, end: int) -> tuple[str, str]:
    """Return the words before and after a stretch of text, to the edges of its sentence, list item or row."""
    first = max(0, start - _LONGEST_SENTENCE)
    line = text.rfind("\n", first, start)
    if line >= 0 and _SENTENCE_EDGE.match(text, line, start):
        first = line
    before = _SENTENCE_EDGE.split(text[first:start].replace("e.g.", "e.g"))[-1]
    return before, _SENTENCE_EDGE.split(text[end : end + _LONGEST_SENTENCE], maxsplit=1)[0]


class TextBlock(NamedTuple):
    """`text` is its lines joined by spaces, without the mark of an item or a heading, or the fences of code."""

    form: Form
    first: int
    last: int
    text: str

    @property
    def title(self) -> str | None:
        """Return its words if it is a heading of either kind."""
        if self.form == "underlined":
            return self.text.rpartition(" ")[0]
        return self.text if self.form == "heading" else None


@lru_cache(maxsize=512)
def blocks(text: str) -> tuple[TextBlock, ...]:
    """Return the blocks in order. Front matter and HTML comments are in none."""
    if (fed := with_line_feeds(text)) != text:
        # A lone carriage return ends a line of Markdown, though agents do not count it as one.
        ends = re.findall(r"\n|\r(?!\n)", text)
        numbers = [0, *accumulate((int(end == "\n") for end in ends), initial=1)]
        return tuple(each._replace(first=numbers[each.first], last=numbers[each.last]) for each in blocks(fed))
    return tuple(sorted([*_text_blocks(text), *_code_blocks(text)], key=lambda block: block.first))


def _text_blocks(text: str) -> list[TextBlock]:
    found: list[TextBlock] = []
    form: Form = "paragraph"
    parts: list[str] = []
    first = last = 0
    for number, whole in enumerate([*body_text(text).replace("\xa0", " ").split("\n"), ""], 1):
        line = whole.strip().lstrip("\ufeff> ")
        item = ITEM_MARK.match(line)
        is_prose = line[:1] not in ("", "#", "|")
        is_underlined = form == "paragraph" and len(parts) == 2 and _UNDERLINED.fullmatch(" ".join(parts))
        if parts and (item or not is_prose or is_underlined):
            found.append(TextBlock("underlined" if is_underlined else form, first, last, " ".join(parts)))
            parts = []
        if is_prose:
            if not parts:
                form, first = "item" if item else "paragraph", number
            parts.append(line[item.end() :] if item else line)
            last = number
        elif line.startswith("#"):
            found.append(TextBlock("heading", number, number, line.strip("# ")))
        elif line.strip("|:- \t"):
            found.append(TextBlock("row", number, number, line))
        elif "-" in line and found and found[-1][:2] == ("row", number - 1):
            found[-1] = found[-1]._replace(form="table_head")
    return found


@lru_cache(maxsize=512)
def body_text(text: str) -> str:
    """Return the text with its front matter, HTML comments and fenced blocks blanked. Every line number stays."""
    header = split_header(text)
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[1] else match[0], prose(text))
    return "\n" * header.lines + "".join(text.split("\n", header.lines)[header.lines :]) if header else text


def _code_blocks(text: str) -> Iterator[TextBlock]:
    line, position = 1, 0
    for start, end in code_blocks(text):
        first = line + text.count("\n", position, start)
        line, position = first + text.count("\n", start, end), end
        code = text[start:end].partition("\n")[2].rstrip().rstrip("`~")
        yield TextBlock("code", first, line - 1 if text[end - 1] == "\n" else line, " ".join(code.split()))
