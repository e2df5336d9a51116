"""Running the real Gemini CLI against the recorder, or behind a proxy."""

from heeded.agents.gemini.probe.launch import command, step, tool_call
from heeded.agents.gemini.probe.relay import endpoint
from heeded.agents.gemini.probe.requests import excerpts

__all__ = ["command", "endpoint", "excerpts", "step", "tool_call"]
