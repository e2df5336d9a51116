"""Codex's additions to a tool's result."""

import re

from heeded.agents.shared.results import CUT
from heeded.model.events import Call

_HEAD = (
    r"\A(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token count|Total output lines)\b.*\n)+Output:\n?"
)
_SIZES = r"\A(?:Warning: truncated output .*\n)?(?:Total output lines: \d+\n)?"
_CUT = r"…\d+ (?:tokens|chars) truncated…"


def bare(call: Call, text: str) -> str:
    return re.sub(_CUT, f"\n{CUT}\n", re.sub(_SIZES, "", re.sub(_HEAD, "", text)))
