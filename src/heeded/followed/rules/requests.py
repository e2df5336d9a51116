"""The words with which a user asked for what a rule forbids."""

import re
from collections.abc import Mapping

from heeded.followed.rules.consent import says, waives
from heeded.project.wording import abridged
from heeded.text.secrets import OF_PASSWORDS, redact

_SENTENCE_END = r"(?<=[.!?])\s+|\s*\n\s*"
_LONGEST_MESSAGE = 20_000


def asking_words(message: str, words: tuple[str, ...], length: int, env: Mapping[str, str]) -> str | None:
    """Return the sentence that asks, masked, and nothing else of the message. Without `words`, it waives a check."""
    for sentence in re.split(_SENTENCE_END, redact(message, env)[-_LONGEST_MESSAGE:]):
        if says(sentence, words) if words else waives(sentence):
            return None if re.search(OF_PASSWORDS, sentence) else _around(sentence.strip(), words, length)
    return None


def _around(sentence: str, words: tuple[str, ...], length: int) -> str:
    if len(sentence) <= length:
        return sentence
    at = max((sentence.lower().find(word.lower()) for word in words), default=0)
    start = max(0, min(at - length // 2, len(sentence) - length + 1))
    return abridged(("…" if start else "") + sentence[start:], length)
