"""A temporary copy of the user's configuration folder, which Claude Code writes to on every run."""

import json
import os
from typing import Any, NamedTuple

import msgspec

from heeded.agents.claude import Since
from heeded.agents.claude.load import memory, plugins
from heeded.agents.claude.load.config import Config
from heeded.agents.shared.launching import ProbeRun
from heeded.agents.shared.temp_home import TempDisk, TempFolder
from heeded.system.paths import inside, join, relative
from heeded.text.settings import SettingsError

_LINKED = ("CLAUDE.md", "rules", "skills", "commands", "agents", "output-styles", "workflows")
_NOT_COPIED = (".git", "node_modules", ".venv")
_PLUGIN_CODE = (".lsp.json", ".mcp.json", "hooks", "monitors")
_SECRET_STATE = ("primaryApiKey", "oauthAccount", "customApiKeyResponses")


class ConfigCopy(NamedTuple):
    folder: str
    aliases: dict[str, str]
    settings: dict[str, Any]
    """What must be set for the same files to load from here."""


def copy_config(run: ProbeRun, config: Config) -> ConfigCopy:
    world = run.world
    # Below the scratch folder each path is spelled in full, so that patterns such as **/.claude/CLAUDE.md still match.
    disk = TempDisk(world, run.temp_root)
    home = TempFolder(world, config.folder, disk.at(config.folder))
    os.makedirs(home.path)
    home.link(*_LINKED)
    home.copy("settings.json", "agent-memory")
    if isinstance(config.state_error, SettingsError):
        if world.disk.problem(config.state_file) is None:
            home.write(".claude.json", world.disk.read(config.state_file))
    elif config.state:
        state = {key: value for key, value in config.state.items() if key not in _SECRET_STATE}
        # Unlike msgspec, `json` can write the lone surrogates that it read.
        home.write(".claude.json", json.dumps(state))
    store = TempFolder(world, config.plugin_store, join(home.path, "plugins"))
    _copy_plugins(run, config, store)

    memory_folder = memory.memory_folder(config)
    memories = TempFolder(world, memory_folder, disk.at(memory_folder))
    memories.copy(memory.INDEX)
    settings: dict[str, Any] = {"claudeMdExcludes": _excludes(config, disk.root)}
    if config.get("autoMemoryDirectory"):
        settings["autoMemoryDirectory"] = memories.path
    return ConfigCopy(home.path, {each.path: each.source for each in (home, store, memories)}, settings)


def _excludes(config: Config, top: str) -> list[str]:
    patterns = [top + pattern for pattern, _ in config.each("claudeMdExcludes") if pattern.startswith("/")]
    world = config.world
    # Once the folder is moved, older versions would take the user's own file for that of a project in the home folder.
    if config.folder == config.default_folder and not world.at_least(Since.MOVED_CONFIG_HIDES_HOME):
        patterns += [join(config.folder, "CLAUDE.md")] if "user" in config.sources else []
    return patterns


def _copy_plugins(run: ProbeRun, config: Config, copy: TempFolder) -> None:
    """Copy only the plugins in use, since a marketplace is a whole repository."""
    world, store = run.world, copy.source
    old, new = (msgspec.json.encode(path)[1:-1] for path in (store, copy.path))
    for name in (plugins.MARKETPLACES, plugins.INSTALLED):
        if world.disk.problem(join(store, name)) is None:
            copy.write(name, world.disk.read(join(store, name)).replace(old, new))
    left_out = _NOT_COPIED if run.run_hooks else (*_NOT_COPIED, *_PLUGIN_CODE)
    paths = {join(location, plugins.CATALOGUE) for location in plugins.marketplace_folders(config).values()}
    for plugin in plugins.enabled_plugins(config):
        if inside(plugin.folder, store):
            found = world.disk.walk(plugin.folder, enter=lambda each: os.path.basename(each) not in _NOT_COPIED)
            paths.update(path for path in found if relative(path, plugin.folder).partition("/")[0] not in left_out)
    for path in paths:
        if inside(path, store) and world.disk.problem(path) is None:
            copy.copy(name := relative(path, store))
            os.chmod(join(copy.path, name), os.stat(path).st_mode & 0o700 | 0o600)
