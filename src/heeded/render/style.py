"""Width, colour and safety of terminal text."""

import re
from collections.abc import Sequence

from msgspec import Struct

from heeded.render.masking import masked

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CODES = {"bold": 1, "dim": 2, "error": 31, "good": 32, "warning": 33, "info": 36}


def safe(text: str) -> str:
    """One line of the user's text, with control characters spelt out and secrets masked.

    Output is masked again when it is written, but by then wrapping, shortening or escaping may have split a secret.
    """
    return _spelt_out(masked(text))


def safe_lines(text: str) -> str:
    return printable_lines(masked(text))


def printable_lines(text: str) -> str:
    return "\n".join(_spelt_out(line.removesuffix("\r")) for line in text.split("\n"))


def _spelt_out(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    """Both ends of a path tell more than its middle."""
    if len(text) <= width:
        return text
    head = (width - 1) // 4
    return f"{text[:head]}…{text[head + 1 - width :]}"


class Style(Struct, frozen=True):
    width: int = 80
    colour: bool = False

    def paint(self, text: str, tone: str | None) -> str:
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if self.colour and tone and text else text

    def wrap(self, text: str, indent: int = 0, label: str = "", tone: str | None = None) -> list[str]:
        """A paragraph, with `label` in the margin of its first line."""
        room = max(20, self.width - indent)
        lines = [""]
        for word in safe(text).split():
            if lines[-1] and len(lines[-1]) + 1 + len(word) > room:
                lines.append("")
            lines[-1] += f" {word}" if lines[-1] else word
            if len(lines[-1]) > room:
                lines[-1:] = re.findall(rf".{{1,{room}}}$|.{{1,{room - 1}}}/|.{{{room}}}", lines[-1])
        margin = self.paint(label, tone) + " " * (indent - len(label))
        return [(" " * indent if number else margin) + line for number, line in enumerate(lines)]

    def table(self, rows: Sequence[Sequence[str | tuple[str, str | None]]], right: bool = False) -> list[str]:
        """The first row is the heading; the first column gives way. A cell is text, or text and tone."""
        cells = [
            [(safe(cell), None) if isinstance(cell, str) else (safe(cell[0]), cell[1]) for cell in row] for row in rows
        ]
        widths = [max(len(text) for text, _ in column) for column in zip(*cells, strict=True)]
        gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= self.width else 1
        widths[0] = min(widths[0], max(16, self.width - sum(widths[1:]) - gap * (len(widths) - 1)))
        lines = []
        for number, row in enumerate(cells):
            parts = []
            for column, ((text, tone), width) in enumerate(zip(row, widths, strict=True)):
                text = shorten(text, width)
                painted, padding = self.paint(text, tone if number else "bold"), " " * (width - len(text))
                parts.append(padding + painted if right and column else painted + padding)
            lines.append((" " * gap).join(parts).rstrip())
        return lines
