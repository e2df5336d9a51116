"""Copilot CLI's additions to a tool's result."""

import re

from heeded.agents.shared.results import CUT
from heeded.model.events import Call

_NOTES = r"<shellId: \S+ completed with exit code -?\d+>\s*\Z|\ANo (?:files matched|matches found).*\Z"
_CUT = r"\AOutput too large to read at once .*\s+Consider using .*\s+Preview \(.*"


def bare(call: Call, text: str) -> str:
    return re.sub(_CUT, CUT, re.sub(_NOTES, "", text))
