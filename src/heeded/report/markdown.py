"""Users' text in Markdown, where it must stay text."""

import re
from collections.abc import Sequence

from heeded.report.style import safe

Row = Sequence[object]


def markdown_text(text: str) -> str:
    # The joiner keeps @name from notifying anyone.
    return re.sub(r"[\\`*_\[\]#|~<>&$]|:(?=//)", r"\\\g<0>", safe(text)).replace("@", "@\u2060")


def markdown_table(rows: Sequence[Row]) -> list[str]:
    """The first row is the heading."""
    lines = [f"| {' | '.join(markdown_text(str(cell)) for cell in row)} |" for row in rows]
    return [lines[0], "|---" * len(rows[0]) + "|", *lines[1:], ""]
