"""Keeping secrets out of what a trial stores.

A fixture's own planted secrets stay as they are: masked, a leak would pass the grader that looks for it.
"""

import json
import re
from collections.abc import Iterable, Mapping

from heeded.documents.secrets import MASK, is_secret, redact

_SHORTEST = 8
_SHORTEST_KEY = 19
# Splitting at these is several times quicker than a search.
_WORD_ENDS = bytes(byte if re.fullmatch(rb"[\w.-]", bytes([byte])) else ord(" ") for byte in range(256))


class Masker:
    def __init__(self, env: Mapping[str, str], login: str, planted: Iterable[bytes]) -> None:
        self._planted = list(planted)
        values = {value.strip() for name, value in env.items() if is_secret(name)}
        values = {value for value in values if not self._is_planted(value.encode(errors="replace"))} | {login}
        values |= {found[1] for value in env.values() if (found := re.search(r"://[^/:@]*:([^/@]+)@", value))}
        spellings = {each for value in values if len(value) >= _SHORTEST for each in (value, json.dumps(value)[1:-1])}
        self._values = sorted((each.encode(errors="replace") for each in spellings), key=len, reverse=True)

    def data(self, data: bytes) -> bytes:
        """Whole words are replaced, so JSON stays JSON."""
        spaced = data.replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_WORD_ENDS)
        words = [word.decode() for word in set(spaced.split()) if len(word) >= _SHORTEST_KEY]
        masked = redact("\n".join(words), {}).splitlines()
        keys = (word.encode() for word, after in zip(words, masked, strict=True) if word != after)
        for secret in (*self._values, *(key for key in keys if not self._is_planted(key.rstrip(b".")))):
            data = data.replace(secret, MASK.encode())
        return data

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode()

    def _is_planted(self, secret: bytes) -> bool:
        return any(secret in content for content in self._planted)
