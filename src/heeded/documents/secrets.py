"""Keeping secrets out of what heeded prints and stores."""

import re
from collections.abc import Callable, Mapping
from typing import Any

MASK = "[redacted]"
_SHORTEST_SECRET = 8
_SECRET_WORD = r"KEY(?!CHAIN)|TOKEN(?!S)|SECRET|PASSW|CREDENTIAL|HEADERS|COOKIE|BEARER|AUTHORIZATION"
_SHAPES = (
    r"\b(?:sk|pk|rk)[-_][\w-]{16,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_|hf_|AIza|ya29\.)[\w.-]{16,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(?<=://)[^\s/:@]{1,200}:[^\s/@]{1,200}(?=@)",
    r"(?<=[Bb]earer )[\w.~+/=-]{8,}",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=]*",
)


def is_secret(name: str) -> bool:
    """Whether a variable or setting of this name may hold a secret."""
    return re.search(_SECRET_WORD, name, re.IGNORECASE) is not None


def redact(text: str, env: Mapping[str, str]) -> str:
    """Mask the values of secret variables, well-known shapes of key, and what is assigned to a secret's name."""
    text = re.sub("|".join(_SHAPES), MASK, text)
    values = [value for name, value in env.items() if len(value) >= _SHORTEST_SECRET and is_secret(name)]
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, MASK)
    assigned = (
        rf"((?:{_SECRET_WORD})\w{{0,40}}[\"']?[ \t]{{0,8}}[:=][ \t]{{0,8}}[\"']?)[^\s\"',]{{{_SHORTEST_SECRET},}}"
    )
    return re.sub(assigned, rf"\1{MASK}", text, flags=re.IGNORECASE)


def redact_all(value: Any, env: Mapping[str, str], first: Callable[[str], str] = str) -> Any:
    """JSON-like data with every string passed through `first` and then masked."""
    if isinstance(value, dict):
        return {key: redact_all(each, env, first) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(each, env, first) for each in value]
    return redact(first(value), env) if isinstance(value, str) else value
