"""The MCP servers, hooks and plugins that Codex starts with."""

import os
from collections.abc import Iterator
from typing import Any

from heeded.agents.codex.config import HOOKS_FILE, Settings
from heeded.agents.codex.instructions import SPEAKING_EVENTS, hook_sources, is_reviewed
from heeded.agents.codex.skills import MANIFEST, Plugin, plugins, read_manifest
from heeded.agents.shared.add_ons import Part, command_of, plugin_parts, server_entries, start_hooks, unwrapped
from heeded.model.add_ons import AddOn
from heeded.system.world import World
from heeded.text.settings import lookup


def add_ons(world: World) -> Iterator[AddOn]:
    config = Settings(world)
    own = server_entries(config.get("mcp_servers"))
    for name, entry in own.items():
        if entry.get("enabled") is not False:
            yield AddOn(kind="mcp", name=name, path=config.set_by("mcp_servers", name) or "")
    for path, values, off, _ in hook_sources(world, config):
        if off is None:
            yield from _hooks(lookup(values, "hooks"), path)
    for plugin in plugins(world, config):
        if not plugin.enabled:
            continue
        for path, values in _parts(world, plugin, "mcpServers", ".mcp.json"):
            for name, entry in server_entries(unwrapped(values, "mcpServers")).items():
                switch = config.get("plugins", plugin.key, "mcp_servers", name, "enabled")
                if name not in own and False not in (switch, entry.get("enabled")):
                    yield AddOn(kind="mcp", name=name, path=path, plugin=plugin.name)
        if not config.hooks_off_by() and is_reviewed(world, config, plugin.key):
            for path, values in _parts(world, plugin, "hooks", f"hooks/{HOOKS_FILE}"):
                yield from _hooks(unwrapped(values, "hooks"), path, plugin.name)
        yield AddOn(kind="plugin", name=plugin.name, path=plugin.folder, runs=False)


def _hooks(table: Any, path: str, plugin: str | None = None) -> list[AddOn]:
    return [
        AddOn(kind="hook", name=event, path=path, plugin=plugin, command=command_of(hook))
        for event, hook in start_hooks(table, SPEAKING_EVENTS)
    ]


def _parts(world: World, plugin: Plugin, key: str, usual: str) -> Iterator[Part]:
    """Yield what the manifest names, which replaces the usual file."""
    named = lookup(world.disk.memo(read_manifest, plugin.folder), key)
    return plugin_parts(world.disk, plugin.folder, os.path.join(plugin.folder, MANIFEST), named or usual)
