"""Running the real Copilot CLI against the recorder, or behind a proxy."""

from heeded.agents.copilot.probe.launch import command, step, tool_call
from heeded.agents.copilot.probe.relay import endpoint
from heeded.agents.copilot.probe.requests import excerpts

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]
