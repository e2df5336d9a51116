"""The files that a text names: Markdown documents by link or in prose, and anything after an @."""

import re
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from heeded.model.errors import OverLimit

MAX_MENTIONS = 5000
MAX_AT_SIGNS = 10_000

_SUFFIX = re.compile(r"\.(?:[mM][dD][xc]?|markdown|rst)(?![\w/-]|\.\w)")
_STOPS = frozenset(" \t\r\n`\"'()[]|,;=\ufeff")
_LONGEST_PATH = 300


class Mention(Struct, frozen=True):
    target: str
    line: int
    start: int
    end: int


@lru_cache(maxsize=4096)
def mentions(text: str) -> tuple[Mention, ...]:
    """Return every word that ends like a document's name and is neither a URL nor a pattern."""
    found = []
    line, counted = 1, 0
    for suffix in islice(_SUFFIX.finditer(text), 2 * MAX_MENTIONS):
        start, floor = suffix.start(), max(counted, suffix.start() - _LONGEST_PATH)
        while start > floor and text[start - 1] not in _STOPS:
            start -= 1
        word = text[start : suffix.end()]
        if text.startswith(("**", ">"), suffix.end()) or word.startswith("<"):
            word = word.removeprefix("**").removeprefix("<")
        line += text.count("\n", counted, suffix.end())
        counted = suffix.end()
        if len(word) > len(suffix[0]) and not re.search(r"[:*?<>{}$]|\.\.\.|…|/\.\w+$", word):
            found.append(Mention(word, line, suffix.end() - len(word), suffix.end()))
    return tuple(found[:MAX_MENTIONS])


def may_import(text: str) -> bool:
    """Return whether it has an @. Each can cost a search of the disk, so their number is limited."""
    signs = text.count("@")
    if signs > MAX_AT_SIGNS:
        raise OverLimit(f"it has over {MAX_AT_SIGNS:,} @ signs, each of which may be an import", text)
    return signs > 0
