"""A stand-in for CODEX_HOME: Codex writes databases and its own skills there on every run."""

import os
from typing import Any

import tomlkit

from heeded.agents.codex.load.agents_md import MAIN, OVERRIDE
from heeded.agents.codex.load.config import CONFIG_FILE, Config, read_toml
from heeded.agents.codex.load.hook_files import HOOKS_FILE
from heeded.agents.codex.load.plugins import MANIFEST, Plugin, plugins
from heeded.agents.codex.load.settings_text import BASE_FILE_KEY, MEMORY_SUMMARY
from heeded.agents.codex.load.skills import BUNDLED_FOLDER
from heeded.agents.shared.launching import Run, copy_in, link_in, write_private
from heeded.system.paths import join, relative
from heeded.system.world import World
from heeded.text.settings import lookup

_PATH_KEYS = (BASE_FILE_KEY, "model_catalog_json", "experimental_compact_prompt_file")
# Endpoints with their keys, and sources that Codex would update plugins from.
_LEFT_OUT = ("model_providers", "marketplaces")


def build_mirror(run: Run, config: Config) -> tuple[str, dict[str, str]]:
    """The stand-in's path, and what the paths in it stand for."""
    world = run.world
    home = _as_long_as(run.scratch, "h", world.disk.real(config.home))
    os.mkdir(home)
    for layer in config.active:
        if layer.source == "user":
            _copy_config(world, layer.path, home)
    for name in (MAIN, OVERRIDE, "agents", *((HOOKS_FILE,) if run.run_hooks else ())):
        link_in(world, os.path.join(config.home, name), os.path.join(home, name))
    copy_in(world, os.path.join(config.home, MEMORY_SUMMARY), os.path.join(home, MEMORY_SUMMARY))
    for plugin in plugins(world, config):
        _mirror_plugin(run, plugin, join(home, relative(plugin.folder, config.home)))
    real_skills, skills = os.path.join(config.home, "skills"), os.path.join(home, "skills")
    if world.disk.is_link(real_skills) and world.disk.is_folder(real_skills):
        os.symlink(skills := _as_long_as(run.scratch, "s", world.disk.real(real_skills)), os.path.join(home, "skills"))
    _mirror_skills(world, real_skills, skills)
    copy_in(world, os.path.join(config.home, BUNDLED_FOLDER), os.path.join(skills, os.path.basename(BUNDLED_FOLDER)))
    return home, {home: config.home, skills: real_skills}


def _as_long_as(scratch: str, letter: str, real: str) -> str:
    """The skill listing's budget counts the bytes of paths, so a stand-in is as long as the original if it can be."""
    missing = len(os.fsencode(real)) - len(os.fsencode(scratch)) - len(os.sep)
    return os.path.join(scratch, letter * min(max(1, missing), 255))


def _mirror_skills(world: World, source: str, target: str) -> None:
    """Folders are linked. Files are copied, because a SKILL.md that is a link does not count."""
    os.makedirs(target, exist_ok=True)
    for name in world.disk.names(source):
        path = os.path.join(source, name)
        if not name.startswith("."):
            put = link_in if world.disk.is_folder(path) or world.disk.is_link(path) else copy_in
            put(world, path, os.path.join(target, name))


def _mirror_plugin(run: Run, plugin: Plugin, target: str) -> None:
    """Its name and its skills, without its servers, apps and hooks."""
    import json

    if run.run_hooks:
        copy_in(run.world, plugin.folder, target)
        return
    ways = [relative(folder, plugin.folder) for folder in plugin.skill_folders if folder != plugin.folder]
    manifest = {"name": plugin.name, "skills": [f"./{way}" for way in ways]}
    write_private(os.path.join(target, MANIFEST), json.dumps(manifest))
    for way in sorted(set(ways)):
        if not os.path.lexists(join(target, way)):
            _mirror_skills(run.world, join(plugin.folder, way), join(target, way))


def _copy_config(world: World, source: str, home: str) -> None:
    from copy import deepcopy

    folder, name = os.path.split(source)
    values = deepcopy(read_toml(world.disk, source))
    if not isinstance(values, dict):
        copy_in(world, source, os.path.join(home, name))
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
    write_private(os.path.join(home, name), tomlkit.dumps(kept))
