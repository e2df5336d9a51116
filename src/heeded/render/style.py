"""Width, colour and safety of terminal text."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from heeded.render.masking import masked

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CODES = {"bold": 1, "dim": 2, "error": 31, "good": 32, "warning": 33, "info": 36}


def safe(text: str) -> str:
    """Return one line of the user's text, with control characters spelt out and secrets masked.

    Output is masked again when it is written, but by then wrapping, shortening or escaping may have split a secret.
    """
    return _spelt_out(masked(text))


def safe_lines(text: str) -> str:
    return printable_lines(masked(text))


def printable_lines(text: str) -> str:
    return "\n".join(_spelt_out(line.removesuffix("\r")) for line in text.split("\n"))


def _spelt_out(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def width_of(text: str) -> int:
    """Return the number of terminal columns that the text takes."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def shorten(text: str, width: int) -> str:
    """Cut out the middle of a text that is too wide, since both ends of a path tell more."""
    if width_of(text) <= width:
        return text
    head_width = (width - 1) // 4
    head, tail = _start_of(text, head_width), _start_of(text[::-1], width - 1 - head_width)[::-1]
    return f"{head}…{tail}"


def _start_of(text: str, width: int) -> str:
    start = text[: max(0, width)]
    while start and width_of(start) > width:
        start = start[:-1]
    return start


class Style(Struct, frozen=True):
    width: int = 80
    colour: bool = False

    def paint(self, text: str, tone: str | None) -> str:
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if self.colour and tone and text else text

    def wrap(self, text: str, indent: int = 0, label: str = "", tone: str | None = None) -> list[str]:
        """Return a paragraph's lines, with `label` in the margin of the first."""
        room = max(20, self.width - indent)
        lines = []
        for line in textwrap.wrap(" ".join(safe(text).split()), room, break_long_words=False, break_on_hyphens=False):
            # A word that is too long is mostly a path, which breaks best after a slash.
            lines += re.findall(rf".{{1,{room}}}$|.{{1,{room - 1}}}/|.{{{room}}}", line)
        margin = self.paint(label, tone) + " " * (indent - len(label))
        return [(" " * indent if number else margin) + line for number, line in enumerate(lines or [""])]

    def table(self, rows: Sequence[Sequence[str | tuple[str, str | None]]], right: bool = False) -> list[str]:
        """Lay out rows under the first as a heading, shortening the first column to fit. A cell may have a tone."""
        cells = [
            [(safe(cell), None) if isinstance(cell, str) else (safe(cell[0]), cell[1]) for cell in row] for row in rows
        ]
        widths = [max(width_of(text) for text, _ in column) for column in zip(*cells, strict=True)]
        gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= self.width else 1
        widths[0] = min(widths[0], max(16, self.width - sum(widths[1:]) - gap * (len(widths) - 1)))
        lines = []
        for number, row in enumerate(cells):
            parts = []
            for column, ((text, tone), width) in enumerate(zip(row, widths, strict=True)):
                text = shorten(text, width)
                painted, padding = self.paint(text, tone if number else "bold"), " " * (width - width_of(text))
                parts.append(padding + painted if right and column else painted + padding)
            lines.append((" " * gap).join(parts).rstrip())
        return lines
