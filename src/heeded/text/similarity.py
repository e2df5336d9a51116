"""Telling whether two texts say much the same."""

import re
from functools import lru_cache

_SHARE_OF_A_NEAR_COPY = 0.3


def is_near_copy(first: str, second: str) -> bool:
    """Return whether much of the shorter text stands in the longer, however it is wrapped or marked up."""
    ours, theirs = _phrases(first), _phrases(second)
    return len(ours & theirs) > _SHARE_OF_A_NEAR_COPY * min(len(ours), len(theirs))


@lru_cache(maxsize=256)
def _phrases(text: str) -> frozenset[tuple[str, str, str]]:
    """Return every run of three words."""
    words = re.findall(r"\w+", text.casefold())
    return frozenset(zip(words, words[1:], words[2:], strict=False))
