"""A text's headings, paragraphs, list items, table rows and code blocks.

It reads line by line, as a model does and a Markdown parser does not: text between XML tags, or indented by four
spaces, is still text. Time is linear, so that it can run on every file of every scan.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from heeded.text.front_matter import split_header
from heeded.text.outline import code_blocks, prose

ITEM_MARK = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_COMMENT = re.compile(r"(?s)<!--.*?(-->|\Z)")
_UNDERLINED = re.compile(r"(.*[^.!:\s]) (?:=+|-{2,})")

Form = Literal["heading", "underlined", "paragraph", "item", "table_head", "row", "code"]


class Block(NamedTuple):
    """`text` is its lines joined by spaces, without the mark of an item or a heading. A code block has none."""

    form: Form
    first: int
    last: int
    text: str = ""

    @property
    def title(self) -> str | None:
        """Return its words if it is a heading of either kind."""
        if self.form == "underlined":
            return self.text.rpartition(" ")[0]
        return self.text if self.form == "heading" else None


@lru_cache(maxsize=512)
def blocks(text: str) -> tuple[Block, ...]:
    """Return the blocks in order. Front matter and HTML comments are in none."""
    return tuple(sorted([*_text_blocks(text), *_code_blocks(text)], key=lambda block: block.first))


def _text_blocks(text: str) -> list[Block]:
    found: list[Block] = []
    form: Form = "paragraph"
    parts: list[str] = []
    first = last = 0
    for number, line in _lines(text):
        item = ITEM_MARK.match(line)
        is_prose = line[:1] not in ("", "#", "|")
        if parts and (item or not is_prose):
            words = " ".join(parts)
            is_underlined = form == "paragraph" and len(parts) == 2 and _UNDERLINED.fullmatch(words)
            found.append(Block("underlined" if is_underlined else form, first, last, words))
            parts = []
        if is_prose:
            if not parts:
                form, first = "item" if item else "paragraph", number
            parts.append(line[item.end() :] if item else line)
            last = number
        elif line.startswith("#"):
            found.append(Block("heading", number, number, line.strip("# ")))
        elif line.strip("|:- \t"):
            found.append(Block("row", number, number, line))
        elif "-" in line and found and found[-1][:2] == ("row", number - 1):
            found[-1] = found[-1]._replace(form="table_head")
    return found


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, stripped, and an empty one at the end."""
    header = split_header(text)
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[1] else match[0], prose(text))
    for number, whole in enumerate([*text.replace("\xa0", " ").split("\n"), ""], 1):
        if header is None or number > header.lines:
            # A lone carriage return ends a line of Markdown, though agents do not count it as one.
            for line in whole.removesuffix("\r").split("\r"):
                yield number, line.strip().lstrip("\ufeff> ")


def _code_blocks(text: str) -> Iterator[Block]:
    line, position = 1, 0
    for start, end in code_blocks(text):
        first = line + text.count("\n", position, start)
        line, position = first + text.count("\n", start, end), end
        yield Block("code", first, line - 1 if text[end - 1] == "\n" else line)
