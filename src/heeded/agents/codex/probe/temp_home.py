"""A temporary CODEX_HOME, since Codex writes databases and its own skills there on every run."""

import json
import os
from copy import deepcopy
from typing import Any

import tomlkit

from heeded.agents.codex.load.agents_md import MAIN, OVERRIDE
from heeded.agents.codex.load.config import CONFIG_FILE, Config, read_toml
from heeded.agents.codex.load.hook_files import HOOKS_FILE
from heeded.agents.codex.load.plugins import MANIFEST, Plugin, plugins
from heeded.agents.codex.load.settings_text import BASE_FILE_KEY, MEMORY_SUMMARY
from heeded.agents.codex.load.skills import BUNDLED_FOLDER
from heeded.agents.shared.launching import ProbeRun
from heeded.agents.shared.temp_home import TempFolder
from heeded.system.paths import join, relative
from heeded.text.settings import lookup

_PATH_KEYS = (BASE_FILE_KEY, "model_catalog_json", "experimental_compact_prompt_file")
# Endpoints with their keys, and sources that Codex would update plugins from.
_LEFT_OUT = ("model_providers", "marketplaces")


def build_home(run: ProbeRun, config: Config) -> tuple[str, dict[str, str]]:
    """Fill a temporary CODEX_HOME. Return its path, and the user's paths that those in it stand for."""
    world = run.world
    home = TempFolder(world, config.home, _as_long_as(run.scratch, "h", world.disk.real(config.home)))
    os.mkdir(home.path)
    for layer in config.active:
        if layer.source == "user":
            _copy_config(TempFolder(world, os.path.dirname(layer.path), home.path), os.path.basename(layer.path))
    home.link(MAIN, OVERRIDE, "agents")
    if run.run_hooks:
        home.link(HOOKS_FILE)
    home.copy(MEMORY_SUMMARY)
    for plugin in plugins(world, config):
        _copy_plugin(run, plugin, home.below(relative(plugin.folder, config.home)))
    skills = home.below("skills")
    if world.disk.is_link(skills.source) and world.disk.is_folder(skills.source):
        link, skills.path = skills.path, _as_long_as(run.scratch, "s", world.disk.real(skills.source))
        os.symlink(skills.path, link)
    _add_skills(skills)
    skills.copy(os.path.basename(BUNDLED_FOLDER))
    return home.path, {each.path: each.source for each in (home, skills)}


def _as_long_as(scratch: str, letter: str, real: str) -> str:
    """Return a path in `scratch` as long as `real` if possible: the skill listing's budget counts bytes of paths."""
    missing = len(os.fsencode(real)) - len(os.fsencode(scratch)) - len(os.sep)
    return os.path.join(scratch, letter * min(max(1, missing), 255))


def _add_skills(skills: TempFolder) -> None:
    """Link the folders and copy the files, because a SKILL.md that is a link does not count."""
    disk = skills.world.disk
    os.makedirs(skills.path, exist_ok=True)
    for name in disk.names(skills.source):
        path = join(skills.source, name)
        if not name.startswith("."):
            put = skills.link if disk.is_folder(path) or disk.is_link(path) else skills.copy
            put(name)


def _copy_plugin(run: ProbeRun, plugin: Plugin, copy: TempFolder) -> None:
    """Copy a plugin's name and skills. Its servers, apps and hooks come only with `run.run_hooks`."""
    if run.run_hooks:
        copy.copy(".")
        return
    names = [relative(folder, plugin.folder) for folder in plugin.skill_folders if folder != plugin.folder]
    copy.write(MANIFEST, json.dumps({"name": plugin.name, "skills": [f"./{name}" for name in names]}))
    for name in sorted(set(names)):
        if not os.path.lexists(join(copy.path, name)):
            _add_skills(copy.below(name))


def _copy_config(copy: TempFolder, name: str) -> None:
    """Copy a settings file, with its relative paths made absolute and without its endpoints."""
    world, folder, home = copy.world, copy.source, copy.path
    values = deepcopy(read_toml(world.disk, join(folder, name)))
    if not isinstance(values, dict):
        copy.copy(name)
        return
    paths: list[tuple[Any, str]] = [(values, key) for key in _PATH_KEYS]
    agents, rules = values.get("agents"), lookup(values, "skills", "config")
    paths += [(table, "config_file") for table in (agents.values() if isinstance(agents, dict) else ())]
    paths += [(rule, "path") for rule in (rules if isinstance(rules, list) else ())]
    for table, key in paths:
        if isinstance(lookup(table, key), str):
            path = world.expand(table[key], folder)
            # Codex tells a declared agent's file from a discovered one by its spelling.
            in_agents = key == "config_file" and relative(path, folder).startswith("agents/")
            table[key] = join(home, relative(path, folder)) if in_agents else path
    if isinstance(reviews := lookup(values, "hooks", "state"), dict):
        own = (os.path.join(folder, f"{HOOKS_FILE}:"), os.path.join(folder, f"{CONFIG_FILE}:"))
        reviews |= {home + key[len(folder) :]: state for key, state in reviews.items() if key.startswith(own)}
    kept = {key: value for key, value in values.items() if key not in _LEFT_OUT}
    copy.write(name, tomlkit.dumps(kept))
