"""A parser of `.env` files, as the agents read them."""

import re

_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\]|\\{mark}(?![ \t]*+$|[ \t]++#)|\\)*+{mark}" for mark in "\"'`")
_LINE = (
    r"(?m)^[ \t]*+(?:export[ \t]++)?([\w.-]++)(?:[ \t]*+=|:[ \t])[ \t]*+"
    rf"(?:({_QUOTED})(?=[ \t]*+(?:#|$))|([^#\n]*))"
)


def dotenv(text: str) -> dict[str, str]:
    """Parse a file. A quoted value can span lines. Escapes and references to other variables stay unchanged."""
    lines = re.finditer(_LINE, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    return {line[1]: line[2][1:-1] if line[2] else line[3].strip() for line in lines}
