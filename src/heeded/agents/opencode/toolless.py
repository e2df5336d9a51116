"""OpenCode without tools."""

ARGS = ()
ENV = {"OPENCODE_PERMISSION": '{"*": "deny"}'}
FILES = ()
