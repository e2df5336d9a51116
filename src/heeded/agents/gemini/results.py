"""Gemini CLI's additions to a tool's result."""

import os
import re

from heeded.agents.gemini.load.wrapping import NESTED
from heeded.model.events import Call

_WRAPPING = r"\A<untrusted_context>\n|\n</untrusted_context>\s*\Z"
_OF_THE_SHELL = r"\AOutput: (?:\(empty\))?|^(?:Exit Code|Process Group PGID): \d+$"
_OF_A_SEARCH = r"\A(?:Found \d+ |No (?:files|matches) found).*|^\(\d+ ignored\)$"


def bare(call: Call, text: str) -> str:
    # The output says itself where its middle was left out.
    text = re.sub(r"\AOutput too large\. Showing .*\n", "", text)
    text = re.sub(_WRAPPING, "", text.partition(NESTED)[0])
    text = re.sub(_OF_THE_SHELL if call.kind == "shell" else _OF_A_SEARCH, "", text, flags=re.MULTILINE)
    if call.kind == "search":
        # As ripgrep groups its matches: the file, its lines, and an empty line.
        # A skill adds a folder to search, and then each path starts with its own folder's name.
        own = re.escape(os.path.basename(call.cwd or ""))
        text = re.sub(r"(?m)^---$", "", re.sub(rf"(?m)^File: (?:{own}/)?(.+)", r"\1:", text))
    return text
