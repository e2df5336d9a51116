"""Copilot CLI without tools."""

# An empty list would mean all of them.
ARGS = ("--available-tools=none",)
ENV: dict[str, str] = {}
FILES = ()
