"""Users' text in Markdown, where it must stay text."""

import re
from collections.abc import Sequence

from heeded.render.style import safe

Row = Sequence[object]


def markdown_text(text: str) -> str:
    """Escape the text. A word with @ becomes code, which notifies nobody and can be copied as it is."""
    pieces = re.split(r"(@(?:[\w@./~-]*[\w@])?)", safe(text))
    return "".join(
        f"`{piece}`" if piece.startswith("@") else re.sub(r"[\\`*_\[\]#|~<>&$]|:(?=//)", r"\\\g<0>", piece)
        for piece in pieces
    )


def markdown_table(rows: Sequence[Row]) -> list[str]:
    """The first row is the heading."""
    lines = [f"| {' | '.join(markdown_text(str(cell)) for cell in row)} |" for row in rows]
    return [lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""]
