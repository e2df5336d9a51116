"""Running the real OpenCode against the recorder, or behind a proxy."""

from heeded.agents.opencode.probe.launch import command, step, tool_call
from heeded.agents.opencode.probe.relay import endpoint
from heeded.agents.opencode.probe.requests import excerpts

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]
