"""`.env` files."""

import re

_LINE = r"""(?m)^[ \t]*+(?:export[ \t]++)?([\w.-]++)(?:[ \t]*+=|:[ \t])[ \t]*+(?:(["'`])(.*?)\2|([^#\r\n]*))"""


def dotenv(text: str) -> dict[str, str]:
    """References to other variables stay as they are written."""
    lines = re.finditer(_LINE, text.removeprefix("\ufeff"))
    return {line[1]: line[3] if line[2] else line[4].strip() for line in lines}
