"""Running the real Claude Code against the recorder, or behind a proxy."""

from heeded.agents.claude.probe.launch import command, step, tool_call
from heeded.agents.claude.probe.requests import endpoint, excerpts

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]
