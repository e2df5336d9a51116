"""Copilot CLI's additions to a tool's result."""

import re

from heeded.model.events import Call

_NOTES = r"<shellId: \S+ completed with exit code -?\d+>\s*\Z|\ANo (?:files matched|matches found).*\Z"


def bare(call: Call, text: str) -> str:
    return re.sub(_NOTES, "", text)
