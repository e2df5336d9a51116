"""Counting, cutting and sorting text the way JavaScript does."""

import re
import unicodedata
from functools import lru_cache

_PUNCTUATION_ORDER = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"


def shortened(text: str, units: int) -> str:
    return text.encode("utf-16-le", "surrogatepass")[: units * 2].decode("utf-16-le", "replace")


@lru_cache(maxsize=4096)
def width(text: str) -> int:
    """Return the width in terminal columns."""
    unusual = re.findall(r"[^ -~]", text)
    return len(text) - len(unusual) + sum(map(_columns, unusual))


@lru_cache(maxsize=4096)
def alphabetical(name: str) -> tuple[list[tuple[int, str]], str]:
    """Return a sort key: punctuation, digits, then letters; lower case first among otherwise equal names."""
    plain = (each for each in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(each))
    last = len(_PUNCTUATION_ORDER)
    return [(_PUNCTUATION_ORDER.find(each) % (last + 1), each) for each in plain], name.swapcase()


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Cc", "Cf", "Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
