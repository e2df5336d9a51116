"""OpenCode's additions to a tool's result."""

import re

from heeded.agents.shared.results import CUT
from heeded.model.events import Call

_INSTRUCTIONS = r"(?s)\n\n<system-reminder>\nInstructions from: .*"
_NOTES = (
    r"\A(?:\(no output\)|No files found|Found \d+ matches.*)$"
    r"|\n+\((?:\d+ entries|End of file - total \d+ lines)\)$"
)
_CUT = r"\A\.\.\.output truncated\.\.\.\s+Full output saved to: .*"


def bare(call: Call, text: str) -> str:
    return re.sub(_NOTES, "", re.sub(_CUT, CUT, re.sub(_INSTRUCTIONS, "", text)), flags=re.MULTILINE)
