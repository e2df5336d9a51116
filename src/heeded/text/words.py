"""A text as its words alone, so that it is found whatever its wrapping, case and markup."""

import re
from functools import lru_cache

_SEPARATORS = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))


def plain(text: str) -> str:
    """Return the text's words in lower case, with one space between them."""
    if not text.isascii():
        from unicodedata import normalize

        # An accent can be a character of its own, as macOS writes it.
        text = normalize("NFC", text)
    words = text.lower().encode(errors="replace").translate(_SEPARATORS).decode().split()
    if not text.isascii():
        words = [part for word in words for part in ((word,) if word.isalnum() else re.findall(r"[^\W_]+", word))]
    return " ".join(words)


# Session after session gets the same instructions.
cached_plain = lru_cache(maxsize=1024)(plain)
