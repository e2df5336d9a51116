"""The MCP servers, hooks, plugins and extensions that Copilot CLI starts with."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from heeded.agents.copilot.layout import SETTINGS_FILE, Locations, Plugin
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
from heeded.agents.shared.settings import json_object
from heeded.model.add_ons import AddOn
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup, strings

_SPEAKING_EVENTS = ("sessionStart", "SessionStart", "userPromptSubmitted", "UserPromptSubmit")
_SERVER_FILES = (".mcp.json", ".github/mcp.json")
_PROJECT_SETTINGS = tuple(
    f"{folder}/{name}" for folder in (".claude", ".github/copilot") for name in (SETTINGS_FILE, "settings.local.json")
)


def add_ons(world: World) -> Iterator[AddOn]:
    """A project's own count once its folder is trusted, which a terminal session asks for."""
    layout = Locations(world)
    plugins = [plugin for plugin in layout.plugins() if plugin.enabled]
    off = {*strings(layout.settings.get("disabledMcpServers"))} - {*arguments.values(world.args, "--enable-mcp-server")}
    off.update(arguments.values(world.args, "--disable-mcp-server"))
    yield from (server for server in last_of_each_name(_servers(layout, plugins)) if server.name not in off)
    yield from _hooks(layout, plugins)
    yield from (AddOn(kind="plugin", name=plugin.name, path=plugin.folder, runs=False) for plugin in plugins)
    for base, asks in ((layout.home, False), (join(layout.root, ".github"), not layout.is_trusted())):
        for name in world.disk.names(join(base, "extensions")):
            if world.disk.is_file(join(folder := join(base, "extensions", name), "extension.mjs")):
                yield AddOn(kind="plugin", name=name, path=folder, needs_approval=asks)


def _servers(layout: Locations, plugins: list[Plugin]) -> Iterator[AddOn]:
    """Yield the servers, weakest first."""
    world, disk = layout.world, layout.world.disk
    path, values = read_part(disk, join(layout.home, "mcp-config.json"), comments=True)
    yield from servers(path, lookup(values, "mcpServers"))
    for folder in reversed(layout.walk):
        for path in [path for name in _SERVER_FILES if disk.is_file(path := join(folder, name))][:1]:
            found = servers(path, unwrapped(read_part(disk, path, comments=True)[1], "mcpServers"))
            yield from (replace(server, needs_approval=not layout.is_trusted()) for server in found)
    for plugin in plugins:
        for path, values in _parts(layout, plugin, "mcpServers", _SERVER_FILES):
            yield from servers(path, unwrapped(values, "mcpServers"), plugin.name)
    for given in arguments.values(world.args, "--additional-mcp-config"):
        inline = ("<--additional-mcp-config>", json_object(given))
        path, values = read_part(disk, world.expand(given[1:], layout.cwd)) if given.startswith("@") else inline
        yield from servers(path, lookup(values, "mcpServers"))


def _hooks(layout: Locations, plugins: list[Plugin]) -> Iterator[AddOn]:
    disk = layout.world.disk

    def files_in(folder: str) -> list[Part]:
        return [read_part(disk, join(folder, name)) for name in disk.names(folder) if name.endswith(".json")]

    def hooks(parts: list[Part], **fields: Any) -> Iterator[AddOn]:
        for path, values in parts:
            events = () if lookup(values, "disableAllHooks") is True else _SPEAKING_EVENTS
            for event, hook in start_hooks(unwrapped(values, "hooks"), events):
                yield AddOn(kind="hook", name=event, path=path, command=command_of(hook), **fields)

    own = (join(layout.home, SETTINGS_FILE), layout.settings)
    of_project = [read_part(disk, join(layout.root, name), comments=True) for name in _PROJECT_SETTINGS]
    if any(lookup(values, "disableAllHooks") is True for _, values in (own, *of_project)):
        return
    yield from hooks([own, *files_in(join(layout.home, "hooks"))])
    of_project += files_in(join(layout.root, ".github", "hooks"))
    yield from hooks(of_project, needs_approval=not layout.is_trusted())
    for plugin in plugins:
        yield from hooks(_parts(layout, plugin, "hooks", ("hooks.json", "hooks/hooks.json")), plugin=plugin.name)


def _parts(layout: Locations, plugin: Plugin, key: str, usual: tuple[str, ...]) -> list[Part]:
    """Return what the manifest names, or else the first of the usual files."""
    disk = layout.world.disk
    named = plugin.manifest.get(key) or [name for name in usual if disk.is_file(join(plugin.folder, name))][:1]
    return list(plugin_parts(disk, plugin.folder, plugin.folder, named))
