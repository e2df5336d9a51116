"""The MCP servers, hooks and plugins that Claude Code starts with."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from heeded.agents.claude.config import Settings, read_json
from heeded.agents.claude.definitions import MANIFEST, Plugin, enabled_plugins, folder_off, hooks_off
from heeded.agents.claude.steps import EVENTS_THAT_SPEAK
from heeded.agents.shared import arguments
from heeded.agents.shared.add_ons import (
    Part,
    command_of,
    last_of_each_name,
    plugin_parts,
    read_part,
    servers,
    start_hooks,
    unwrapped,
)
from heeded.agents.shared.settings import json_object, tables
from heeded.model.add_ons import AddOn
from heeded.system.paths import ancestors, join
from heeded.system.world import World
from heeded.text.settings import lookup, strings

SERVERS_FILE = ".mcp.json"


def add_ons(world: World) -> Iterator[AddOn]:
    config = Settings(world)
    plugins = enabled_plugins(config)
    off = strings(config.state_of(config.project, "disabledMcpServers"))
    for server in last_of_each_name(_servers(config, plugins)):
        if server.name not in off and _policy_allows(config, server.name):
            yield server
    yield from _hooks(config, plugins)
    yield from (AddOn(kind="plugin", name=plugin.name, path=plugin.folder, runs=False) for plugin in plugins)


def _servers(config: Settings, plugins: list[Plugin]) -> Iterator[AddOn]:
    """Yield the servers, weakest first."""
    world = config.world
    managed = join(config.managed_folder, "managed-mcp.json")
    if world.disk.exists(managed):
        yield from servers(managed, read_json(world.disk, managed).get("mcpServers"))
        return
    if not config.stripped and "--strict-mcp-config" not in world.args:
        for plugin in plugins:
            for path, values in _parts(config, plugin, SERVERS_FILE, "mcpServers"):
                for server in servers(path, unwrapped(values, "mcpServers"), plugin.name):
                    yield replace(server, name=f"plugin:{plugin.name}:{server.name}")
        if not folder_off(config, "mcp", "user"):
            yield from servers(config.state_file, config.state.get("mcpServers"))
        if not folder_off(config, "mcp", "project"):
            yield from _project_servers(config)
        if "local" in config.sources:
            yield from servers(config.state_file, config.state_of(config.project, "mcpServers"))
    for given in arguments.values(world.args, "--mcp-config", many=True):
        is_inline = given.lstrip().startswith("{")
        path, values = (
            ("<--mcp-config>", json_object(given)) if is_inline else read_part(world.disk, world.expand(given))
        )
        yield from servers(path, lookup(values, "mcpServers"))


def _project_servers(config: Settings) -> Iterator[AddOn]:
    """Yield those of each .mcp.json down to the start folder. A headless run starts them without asking."""

    def named(key: str) -> list[str]:
        return [*(name for name, _ in config.each(key)), *strings(config.state_of(config.project, key))]

    approved, refused = named("enabledMcpjsonServers"), named("disabledMcpjsonServers")
    approves_all = config.get("enableAllProjectMcpServers") is True
    for folder in reversed(ancestors(config.world.cwd)):
        path = join(folder, SERVERS_FILE)
        for server in servers(path, read_json(config.world.disk, path).get("mcpServers")):
            if server.name not in refused:
                yield replace(server, needs_approval=not approves_all and server.name not in approved)


def _policy_allows(config: Settings, name: str) -> bool:
    """Apply the lists that name servers. An entry that goes by command or address is taken to let the server run."""

    def entries(key: str) -> list[dict[str, Any]]:
        return [entry for layer in config.layers for entry in tables(layer.values.get(key))]

    if any(entry.get("serverName") == name for entry in entries("deniedMcpServers")):
        return False
    allowed = entries("allowedMcpServers")
    return config.get("allowedMcpServers") is None or any(entry.get("serverName", name) == name for entry in allowed)


def _hooks(config: Settings, plugins: list[Plugin]) -> Iterator[AddOn]:
    if config.stripped:
        return
    sources: list[tuple[str, Any, str | None]] = [
        (layer.path, layer.values.get("hooks"), None) for layer in config.layers if not hooks_off(config, layer.source)
    ]
    switch = hooks_off(config, "plugin")
    for plugin in plugins if not switch or switch[0] == "strictPluginOnlyCustomization" else ():
        parts = _parts(config, plugin, "hooks/hooks.json", "hooks")
        sources += [(path, unwrapped(values, "hooks"), plugin.name) for path, values in parts]
    # The same command in several files runs once.
    found = {
        (event, plugin, str(hook.get("command") or hook)): AddOn(
            kind="hook", name=event, path=path, plugin=plugin, command=command_of(hook)
        )
        for path, table, plugin in sources
        for event, hook in start_hooks(table, EVENTS_THAT_SPEAK)
    }
    yield from found.values()


def _parts(config: Settings, plugin: Plugin, usual: str, key: str) -> Iterator[Part]:
    disk = config.world.disk
    yield read_part(disk, join(plugin.folder, usual))
    yield from plugin_parts(disk, plugin.folder, join(plugin.folder, MANIFEST), plugin.manifest.get(key))
