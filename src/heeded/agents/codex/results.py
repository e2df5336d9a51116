"""Codex's additions to a tool's result."""

import re

from heeded.model.events import Call

_HEAD = (
    r"\A(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token count|Total output lines)\b.*\n)+Output:\n?"
)
_CUT = r"\A(?:Warning: truncated output .*\n)?(?:Total output lines: \d+\n)?"


def bare(call: Call, text: str) -> str:
    return re.sub(_CUT, "", re.sub(_HEAD, "", text))
