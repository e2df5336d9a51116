"""Claude Code's additions to a tool's result."""

import re

from heeded.agents.shared.results import CUT
from heeded.model.events import Call

_REMINDER = r"(?s)<system-reminder>\n.*?</system-reminder>"
_OF_THE_SHELL = (
    r"\AExit code \d+$|\A\(\w+ completed with no output\)\Z|^Shell cwd was reset to .*|^</?persisted-output>$"
)
_CUT = r"(?m)^Output too large \(.*\n\nPreview \(.*"
_OF_A_SEARCH = r"\A(?:Found \d+ .*|No (?:files|matches) found)$|^Found \d+ total occurrences? .*"
_OF_A_SUBAGENT = r"(?s:<usage>.*?</usage>)|^agentId: .*"


def bare(call: Call, text: str) -> str:
    notes = {"shell": _OF_THE_SHELL, "subagent": _OF_A_SUBAGENT}.get(call.kind, _OF_A_SEARCH)
    return re.sub(notes, "", re.sub(_CUT, CUT, re.sub(_REMINDER, "", text)), flags=re.MULTILINE)
