"""Running the real Codex against the recorder, or behind a proxy."""

from heeded.agents.codex.probe.launch import command, step, tool_call
from heeded.agents.codex.probe.relay import endpoint
from heeded.agents.codex.probe.requests import excerpts

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]
