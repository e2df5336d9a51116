"""A temporary ~/.copilot, which holds the instructions and settings, and nothing that runs or signs in."""

import json
import os
from typing import Any

from heeded.agents.copilot.load.layout import SETTINGS_FILE, STATE_FILE, Locations, read_settings
from heeded.agents.copilot.load.plugins import PARTS, Plugin, plugins
from heeded.agents.shared.launching import ProbeRun
from heeded.agents.shared.temp_home import TempFolder
from heeded.system.paths import inside, join, relative
from heeded.text.settings import lookup

_LINKED = ("skills", "agents")
_RUNNABLE = ("hooks", "extensions", "mcp-config.json", "lsp-config.json")
_STATE = ("session-state", "history-session-state", "logs", "pkg", "installed-plugins", "marketplace-cache")
_TEXT = (".md", ".mdc", ".markdown", ".txt", ".rst")
_SETTINGS_THAT_RUN = ("hooks", "statusLine", "extraKnownMarketplaces")


def build_home(run: ProbeRun, layout: Locations, path: str) -> list[str]:
    """Fill the folder at `path`, and return the copies of the folders given with --plugin-dir."""
    world = run.world
    home = TempFolder(world, layout.home, path)
    os.makedirs(path)
    _copy_text(home)
    home.link(*_LINKED)
    settings = {key: value for key, value in layout.settings.items() if key != "proxyUrl"}
    state: dict[str, Any] = {"installedPlugins": []}
    if run.run_hooks:
        home.copy(*_RUNNABLE)
        trusted = lookup(read_settings(world.disk, os.path.join(layout.home, STATE_FILE)), "trustedFolders")
        state["trustedFolders"] = trusted or []
    else:
        settings = {key: value for key, value in settings.items() if key not in _SETTINGS_THAT_RUN}
        settings["disableAllHooks"] = True
    named = []
    for number, plugin in enumerate(plugins(world, layout)):
        folder = join(run.scratch, "plugins", str(number), os.path.basename(plugin.folder))
        _copy_plugin(run, plugin, TempFolder(world, plugin.folder, folder))
        if plugin.entry is None:
            named.append(folder)
        else:
            state["installedPlugins"].append(plugin.entry | {"cache_path": folder})
    home.write(SETTINGS_FILE, json.dumps(settings))
    home.write(STATE_FILE, json.dumps(state))
    return named


def _copy_text(home: TempFolder) -> None:
    """Copy the text files, since an import must really lie in the folder. A link that left the folder still does."""
    disk, source, target = home.world.disk, home.source, home.path
    passed_over = {os.path.join(source, name) for name in (*_LINKED, *_RUNNABLE, *_STATE, ".git")}
    for path in disk.walk(source, links=False, enter=lambda folder: folder not in passed_over):
        copy = join(target, relative(path, source))
        if path in passed_over or not (path.lower().endswith(_TEXT) or disk.is_folder(path)):
            continue
        if not disk.is_link(path):
            home.copy(relative(path, source))
            continue
        real, top = disk.real(path), disk.real(source)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        os.symlink(join(target, relative(real, top)) if inside(real, top) else real, copy)


def _copy_plugin(run: ProbeRun, plugin: Plugin, copy: TempFolder) -> None:
    """Copy a plugin's skills, agents and commands. Its hooks, servers and extensions come only with `run.run_hooks`."""
    if run.run_hooks:
        copy.copy(".")
        return
    manifest = {key: value for key, value in plugin.manifest.items() if key in ("name", "version", *PARTS)}
    copy.write("plugin.json", json.dumps({"name": plugin.name} | manifest))
    paths = {path for part in PARTS for path in plugin.paths(part)}
    if plugin.folder in paths:
        names = (name for name in run.world.disk.names(plugin.folder) if name not in _RUNNABLE and name[0] != ".")
        paths = {os.path.join(plugin.folder, name) for name in names if not name.endswith(".json")}
    for path in paths:
        if not any(inside(path, other) for other in paths - {path}):
            copy.link(relative(path, plugin.folder))
