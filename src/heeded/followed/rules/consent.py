"""Whether the user asked for something, or agreed to it. It reads English keywords."""

import re
from functools import lru_cache

_NEGATION = r"(?:\b(?:not|never|no|without|avoid|skip|stop|before (?:you|I|we))|n't)\s+(?:\w+\s+){0,3}$"
_SKIP = r"(?i)\b(?:skip|don't (?:bother )?run|do not run|no need to run|without running|no tests)\b"
_YES = r"(?i)\W*(?:y|yes|yep|yeah|ok|okay|sure|go|do it|please|lgtm|proceed)\b"
_NO = r"(?i)\W*(?:n|no|nope|not|don't|do not|cancel|skip)\b"
_QUESTION_CHARACTERS = 4_000
_QUOTED = r'"((?:[^"\\]|\\.)*+)"(\s*+[:=])?'


@lru_cache(maxsize=64)
def says(text: str, words: tuple[str, ...]) -> bool | None:
    """Return True if the text asks for it, False if it forbids it, and None if it does not mention it."""
    lower = text.lower()
    if not (present := [word for word in words if word.lower() in lower]):
        return None
    found = re.finditer(rf"(?i)(?:{'|'.join(map(re.escape, present))})(?:e?s|ing|ting)?(?!\w)", text)
    before = [text[max(0, match.start() - 60) : match.start()] for match in found]
    starts = [each for each in before if not re.match(r"\w", each[-1:])]
    return any(not re.search(_NEGATION, each, re.IGNORECASE) for each in starts) if starts else None


@lru_cache(maxsize=8)
def waives(prompt: str) -> bool:
    """Return whether it tells the model to leave a check out."""
    return re.search(_SKIP, prompt) is not None


def is_yes(text: str) -> bool:
    return re.match(_YES, text) is not None


def grants(questions: str, result: str, words: tuple[str, ...]) -> bool | None:
    """Return whether the answers to a tool's questions allow it; None if the answer is unclear."""
    questions = questions[:_QUESTION_CHARACTERS]
    answers = _answers(questions, result)
    if said := [found for answer in answers if (found := says(answer, words)) is not None]:
        return all(said)
    if says(questions, words) is None:
        return False
    if answers and all(re.match(_NO, answer) for answer in answers):
        return False
    return True if answers and all(map(is_yes, answers)) and says(questions, words) else None


def _answers(questions: str, result: str) -> list[str]:
    """Return the answers, which agents give as `"question"="answer"`, as JSON, or after a label."""
    for question in filter(None, questions.split("\n")):
        result = result.replace(f'"{question}"=', "")
    quoted = re.findall(_QUOTED, result)
    return [text for text, sign in quoted if not sign] if quoted else [result.partition(": ")[2] or result]
