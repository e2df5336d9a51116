"""A stand-in for the user's configuration folder, which Claude Code writes to on every run."""

import os
from typing import Any, NamedTuple

import msgspec

from heeded.agents.claude.load import memory, plugins, releases
from heeded.agents.claude.load.config import Config
from heeded.agents.shared.launching import Run, copy_in, link_in, write_private
from heeded.system.paths import inside, join, relative
from heeded.text.settings import SettingsError

_LINKED = ("CLAUDE.md", "rules", "skills", "commands", "agents", "output-styles", "workflows")
_NOT_COPIED = (".git", "node_modules", ".venv")
_PLUGIN_CODE = (".lsp.json", ".mcp.json", "hooks", "monitors")
_SECRET_STATE = ("primaryApiKey", "oauthAccount", "customApiKeyResponses")


class Mirror(NamedTuple):
    folder: str
    aliases: dict[str, str]
    settings: dict[str, Any]
    """What must be set for the same files to load from here."""


def build_mirror(run: Run, config: Config) -> Mirror:
    world = run.world
    # Below the scratch folder each path is spelled in full, so that patterns such as **/.claude/CLAUDE.md still match.
    top = run.mirror_root
    folder = _below(top, config.folder)
    os.makedirs(folder)
    for name in _LINKED:
        link_in(world, join(config.folder, name), join(folder, name))
    for name in ("settings.json", "agent-memory"):
        copy_in(world, join(config.folder, name), join(folder, name))
    if isinstance(config.state_error, SettingsError):
        copy_in(world, config.state_file, join(folder, ".claude.json"))
    elif config.state:
        state = {key: value for key, value in config.state.items() if key not in _SECRET_STATE}
        write_private(join(folder, ".claude.json"), _json(state))
    _copy_plugins(run, config, folder)

    remembered = memory.memory_folder(config)
    copy_in(world, join(remembered, memory.INDEX), join(_below(top, remembered), memory.INDEX))
    settings: dict[str, Any] = {"claudeMdExcludes": _excludes(config, top)}
    if config.get("autoMemoryDirectory"):
        settings["autoMemoryDirectory"] = _below(top, remembered)
    aliases = {folder: config.folder, join(folder, "plugins"): config.plugin_store, _below(top, remembered): remembered}
    return Mirror(folder, aliases, settings)


def _below(top: str, path: str) -> str:
    return join(top, os.path.splitdrive(path)[1].lstrip("/\\"))


def _json(value: Any) -> bytes:
    import json

    # Unlike msgspec, `json` can write the lone surrogates that it read.
    return json.dumps(value).encode()


def _excludes(config: Config, top: str) -> list[str]:
    patterns = [top + pattern for pattern, _ in config.each("claudeMdExcludes") if pattern.startswith("/")]
    world = config.world
    # Once the folder is moved, older versions would take the user's own file for that of a project in the home folder.
    if config.folder == config.default_folder and not world.at_least(releases.MOVED_CONFIG_HIDES_HOME):
        patterns += [join(config.folder, "CLAUDE.md")] if "user" in config.sources else []
    return patterns


def _copy_plugins(run: Run, config: Config, folder: str) -> None:
    """Only what is in use: a marketplace is a whole repository."""
    world, store = run.world, config.plugin_store
    old, new = (msgspec.json.encode(path)[1:-1] for path in (store, join(folder, "plugins")))
    for name in (plugins.MARKETPLACES, plugins.INSTALLED):
        if world.disk.problem(join(store, name)) is None:
            write_private(join(folder, "plugins", name), world.disk.read(join(store, name)).replace(old, new))
    left_out = _NOT_COPIED if run.run_hooks else (*_NOT_COPIED, *_PLUGIN_CODE)
    paths = {join(location, plugins.CATALOGUE) for location in plugins.marketplace_folders(config).values()}
    for plugin in plugins.enabled_plugins(config):
        if inside(plugin.folder, store):
            found = world.disk.walk(plugin.folder, enter=lambda each: os.path.basename(each) not in _NOT_COPIED)
            paths.update(path for path in found if relative(path, plugin.folder).partition("/")[0] not in left_out)
    for path in paths:
        if inside(path, store) and world.disk.problem(path) is None:
            copy = join(folder, "plugins", relative(path, store))
            copy_in(world, path, copy)
            os.chmod(copy, os.stat(path).st_mode & 0o700 | 0o600)
