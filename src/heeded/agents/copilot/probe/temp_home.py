"""A stand-in for ~/.copilot, which holds the instructions and settings, and nothing that runs or signs in."""

import json
import os
from typing import Any

from heeded.agents.copilot.load.layout import SETTINGS_FILE, STATE_FILE, Layout, read_settings
from heeded.agents.copilot.load.plugins import PARTS, Plugin, plugins
from heeded.agents.shared.launching import Run, copy_in, link_in, write_private
from heeded.system.paths import inside, join, relative
from heeded.system.world import World
from heeded.text.settings import lookup

_LINKED = ("skills", "agents")
_RUNNABLE = ("hooks", "extensions", "mcp-config.json", "lsp-config.json")
_STATE = ("session-state", "history-session-state", "logs", "pkg", "installed-plugins", "marketplace-cache")
_TEXT = (".md", ".mdc", ".markdown", ".txt", ".rst")
_SETTINGS_THAT_RUN = ("hooks", "statusLine", "extraKnownMarketplaces")


def build_mirror(run: Run, layout: Layout, home: str) -> list[str]:
    """Returns the stand-ins for the folders given with --plugin-dir."""
    world = run.world
    os.makedirs(home)
    _copy_text(world, layout.home, home)
    for name in _LINKED:
        link_in(world, os.path.join(layout.home, name), os.path.join(home, name))
    for name in _RUNNABLE if run.run_hooks else ():
        copy_in(world, os.path.join(layout.home, name), os.path.join(home, name))
    settings = {key: value for key, value in layout.settings.items() if key != "proxyUrl"}
    state: dict[str, Any] = {"installedPlugins": []}
    if run.run_hooks:
        trusted = lookup(read_settings(world.disk, os.path.join(layout.home, STATE_FILE)), "trustedFolders")
        state["trustedFolders"] = trusted or []
    else:
        settings = {key: value for key, value in settings.items() if key not in _SETTINGS_THAT_RUN}
        settings["disableAllHooks"] = True
    named = []
    for number, plugin in enumerate(plugins(world, layout)):
        folder = join(run.scratch, "plugins", str(number), os.path.basename(plugin.folder))
        _mirror_plugin(run, plugin, folder)
        if plugin.entry is None:
            named.append(folder)
        else:
            state["installedPlugins"].append(plugin.entry | {"cache_path": folder})
    for name, values in ((SETTINGS_FILE, settings), (STATE_FILE, state)):
        write_private(os.path.join(home, name), json.dumps(values))
    return named


def _copy_text(world: World, source: str, target: str) -> None:
    """Copied, not linked, because an import must really lie in the folder. Links keep to their side of its edge."""
    disk = world.disk
    passed_over = {os.path.join(source, name) for name in (*_LINKED, *_RUNNABLE, *_STATE, ".git")}
    for path in disk.walk(source, links=False, enter=lambda folder: folder not in passed_over):
        copy = join(target, relative(path, source))
        if path in passed_over or not (path.lower().endswith(_TEXT) or disk.is_folder(path)):
            continue
        if not disk.is_link(path):
            copy_in(world, path, copy)
            continue
        real, edge = disk.real(path), disk.real(source)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        os.symlink(join(target, relative(real, edge)) if inside(real, edge) else real, copy)


def _mirror_plugin(run: Run, plugin: Plugin, target: str) -> None:
    """Its skills, agents and commands, without its hooks, servers and extensions."""
    world = run.world
    if run.run_hooks:
        copy_in(world, plugin.folder, target)
        return
    manifest = {key: value for key, value in plugin.manifest.items() if key in ("name", "version", *PARTS)}
    write_private(os.path.join(target, "plugin.json"), json.dumps({"name": plugin.name} | manifest))
    paths = {path for part in PARTS for path in plugin.paths(part)}
    if plugin.folder in paths:
        names = (name for name in world.disk.names(plugin.folder) if name not in _RUNNABLE and name[0] != ".")
        paths = {os.path.join(plugin.folder, name) for name in names if not name.endswith(".json")}
    for path in paths:
        if not any(inside(path, other) for other in paths - {path}):
            link_in(world, path, join(target, relative(path, plugin.folder)))
