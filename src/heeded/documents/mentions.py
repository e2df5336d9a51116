"""The Markdown documents that a text names, by link or in prose."""

import re
from functools import lru_cache
from typing import NamedTuple

_SUFFIX = re.compile(r"\.(?:[mM][dD][xc]?|markdown|rst)(?![\w/-]|\.\w)")
_STOPS = frozenset(" \t\r\n`\"'()[]|,;=")
_LONGEST_PATH = 300


class Mention(NamedTuple):
    target: str
    line: int
    start: int
    end: int


@lru_cache(maxsize=4096)
def mentions(text: str) -> tuple[Mention, ...]:
    """Every word that ends like a document's name and is neither a URL nor a pattern."""
    found = []
    line, counted = 1, 0
    for suffix in _SUFFIX.finditer(text):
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
    return tuple(found)
