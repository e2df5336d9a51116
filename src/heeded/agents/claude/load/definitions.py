"""Finding the files that define skills, commands, subagents and output styles."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from heeded.agents.claude.load.config import Cause, Config
from heeded.agents.claude.load.headers import Header, read_header
from heeded.agents.claude.load.measures import alphabetical
from heeded.agents.claude.load.plugins import Plugin, enabled_plugins
from heeded.model.record import Kind
from heeded.system.paths import ancestors, join, relative
from heeded.system.places import SKILL_FILE

MAX_SKILL_BYTES = 1_000_000
MAX_OTHER_BYTES = 1024 * 1024


class Shelf(Struct, frozen=True):
    """A folder of definitions."""

    folder: str
    source: str
    off: Cause | None = None
    plugin: Plugin | None = None


class Definition(NamedTuple):
    name: str
    path: str
    kind: Kind
    shelf: Shelf
    header: Header
    off: Cause | None

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)


def shelves(config: Config, component: str) -> list[Shelf]:
    """Managed, user, the project's from the start folder up to its root, then added folders."""
    world = config.world
    folders = ancestors(world.cwd, config.git_root)
    folders = folders[: folders.index(world.home)] if world.home in folders else folders
    if config.git_root and not world.disk.exists(join(config.git_root, ".claude", component)):
        folders += [config.project] if config.project != config.git_root else []
    places = [(join(config.managed_folder, ".claude"), "managed"), (config.folder, "user")]
    places += [(join(folder, ".claude"), "project") for folder in folders]
    places += [(join(folder, ".claude"), "added") for folder in config.added]
    found = [(join(place, component), source) for place, source in places]
    return [Shelf(folder, source, shelf_off(config, component, source)) for folder, source in found]


def shelf_off(config: Config, component: str, source: str) -> Cause | None:
    if source == "managed":
        variable = "CLAUDE_CODE_DISABLE_POLICY_SKILLS"
        return Cause("disabled_by_env", variable) if component == "skills" and config.is_on(variable) else None
    lock = config.setter("strictPluginOnlyCustomization", sources=("managed",))
    locked = lock.values["strictPluginOnlyCustomization"] if lock else False
    if lock and (locked is True or (isinstance(locked, list) and component.replace("commands", "skills") in locked)):
        return Cause("excluded", lock.path)
    return config.source_off("user" if source == "user" else "project")


def hooks_off(config: Config, source: str) -> tuple[str, str] | None:
    """The key that keeps the hooks of one source of settings from running, and its file."""
    for layer in reversed(config.layers):
        value = layer.values.get("disableAllHooks")
        if value:
            return "disableAllHooks", layer.path
        # A project's shared file cannot turn hooks back on.
        if value is False and layer.source != "project":
            break
    if source == "managed":
        return None
    only = config.setter("allowManagedHooksOnly", sources=("managed",))
    if only and only.values["allowManagedHooksOnly"] is True:
        return "allowManagedHooksOnly", only.path
    lock = shelf_off(config, "hooks", "user")
    return ("strictPluginOnlyCustomization", lock.by) if lock and lock.by and lock.reason == "excluded" else None


def plugin_shelves(config: Config, component: str) -> list[Shelf]:
    plugins = enabled_plugins(config)
    return [Shelf(place, "plugin", None, plugin) for plugin in plugins for place in plugin.places(component)]


def skills_on(config: Config, shelf: Shelf) -> list[Definition]:
    """A skill is called by its folder's name."""
    disk = config.world.disk
    paths = [join(shelf.folder, name, SKILL_FILE) for name in disk.names(shelf.folder) if name != "synced"]
    if shelf.plugin and disk.exists(join(shelf.folder, SKILL_FILE)):
        paths = [join(shelf.folder, SKILL_FILE)]
    found = [
        _definition(config, os.path.basename(os.path.dirname(path)), path, "skill", shelf)
        for path in paths
        if disk.exists(path)
    ]
    return sorted(found, key=lambda skill: alphabetical(skill.name))


def documents_on(config: Config, shelf: Shelf, kind: Kind) -> Iterator[Definition]:
    """Markdown files at any depth, called by their path with `:` between its parts."""
    disk = config.world.disk
    top = os.path.dirname(shelf.folder) if disk.is_file(shelf.folder) else shelf.folder
    paths = [path for path in disk.walk(top) if path.endswith(".md")] if top == shelf.folder else [shelf.folder]
    # Among commands, a skill file stands for its whole folder.
    skills = {os.path.dirname(path): path for path in reversed(paths) if kind == "command" and _is_skill_file(path)}
    for path in paths:
        folder = os.path.dirname(path)
        name = relative(folder, top) if folder in skills else relative(path, top).removesuffix(".md")
        found = _definition(config, os.path.basename(top) if name == "." else name.replace("/", ":"), path, kind, shelf)
        winner = skills.get(folder, path)
        yield found if winner == path else found._replace(off=Cause("shadowed_by_same_name", winner))


def _is_skill_file(path: str) -> bool:
    return os.path.basename(path).lower() == SKILL_FILE.lower()


def _definition(config: Config, name: str, path: str, kind: Kind, shelf: Shelf) -> Definition:
    disk = config.world.disk
    too_large = disk.size(path) > (MAX_SKILL_BYTES if kind == "skill" else MAX_OTHER_BYTES)
    if not too_large:
        disk.require_whole(path)
    problem = "too_large" if too_large else disk.problem(path)
    header = Header({}, "") if problem else read_header(config.world, path)
    name = f"{shelf.plugin.name}:{name}" if shelf.plugin else name
    return Definition(name, path, kind, shelf, header, shelf.off or (Cause(problem) if problem else None))
