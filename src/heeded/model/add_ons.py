"""What an agent starts or runs before its first request: MCP servers, hooks and plugins."""

from typing import Literal

from msgspec import Struct

OWN_HOOK = " -m heeded hook run "
"""What marks the command of heeded's own hook, which at start-up speaks only to the user."""

AddOnKind = Literal["mcp", "hook", "plugin"]


class AddOn(Struct, frozen=True, kw_only=True):
    """An MCP server, a hook that can add to the first request, or a plugin, as the settings define it."""

    kind: AddOnKind
    name: str
    """A server's name as the agent knows it, a hook's event, or a plugin's name."""
    path: str
    """The file that defines it, or a plugin's folder."""
    plugin: str | None = None
    """The plugin that brings this server or hook."""
    command: str | None = None
    """What a hook runs or calls."""
    runs: bool = True
    """False for a plugin that only bundles files, servers and hooks. What the others add is known only from a run."""
    needs_approval: bool = False
    """The agent asks before its first use, and this user has not answered."""
