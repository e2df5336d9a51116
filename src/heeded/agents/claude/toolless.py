"""Claude Code without tools."""

ARGS = ("--tools", "", "--disable-slash-commands", "--strict-mcp-config")
ENV: dict[str, str] = {}
FILES = ()
