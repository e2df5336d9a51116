"""The MCP servers and hooks in Cursor's files. Its plugins, and which servers are switched off, are in no such file."""

from collections.abc import Iterator
from typing import Any

from heeded.agents.shared.add_ons import Part, last_of_each_name, read_part, servers, start_hooks
from heeded.model.add_ons import AddOn
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup

_HOOK_FILES = {
    ".cursor/hooks.json": "sessionStart",
    ".claude/settings.json": "SessionStart",
    ".claude/settings.local.json": "SessionStart",
}


def add_ons(world: World) -> Iterator[AddOn]:
    files = _read(world, ".cursor/mcp.json")
    yield from last_of_each_name(each for path, values in files for each in servers(path, lookup(values, "mcpServers")))
    for name, event in _HOOK_FILES.items():
        for path, values in _read(world, name):
            yield from (
                AddOn(kind="hook", name=event, path=path) for _ in start_hooks(lookup(values, "hooks"), [event])
            )


def secret_sources(world: World) -> list[Any]:
    return [values for _, values in _read(world, ".cursor/mcp.json")]


def _read(world: World, name: str) -> list[Part]:
    """Return the user's file of this name, then the project's."""
    folders = dict.fromkeys((world.home, world.root))
    return [read_part(world.disk, join(folder, name), comments=True) for folder in folders]
