"""Finding the plugins, and the files that define skills, commands, subagents and output styles."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.claude import Since
from heeded.agents.claude.config import PLUGIN_FOLDERS, Settings, read_json
from heeded.agents.claude.markup import alphabetical, read_header
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import Definition, FileHeader, SourceFolder
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import Fault, json_object, tables
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import ancestors, inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.text.lines import BOM, line_of
from heeded.text.settings import SettingsError, lookup, strings

MARKETPLACES = "known_marketplaces.json"
INSTALLED = "installed_plugins.json"
CATALOGUE = ".claude-plugin/marketplace.json"
MANIFEST = ".claude-plugin/plugin.json"

MAX_SKILL_BYTES = 1_000_000
MAX_OTHER_BYTES = 1024 * 1024
_KINDS: dict[str, Kind] = {
    "skills": "skill",
    "commands": "command",
    "agents": "subagent",
    "output-styles": "instructions",
}


class Plugin(Struct, frozen=True):
    name: str
    folder: str
    manifest: dict[str, Any]
    fault: Fault | None = None
    """What in its manifest makes Claude Code drop all of it."""

    def places(self, component: str) -> list[str]:
        """Return a component's paths. The manifest's add to the usual folder for skills, and else replace it."""
        listed = [join(self.folder, path) for path in strings(self.manifest.get(component))]
        usual = [join(self.folder, component)] if component == "skills" or not listed else []
        return [path for path in dict.fromkeys(usual + listed) if inside(path, self.folder)]


def enabled_plugins(config: Settings) -> list[Plugin]:
    return [plugin for plugin in chosen_plugins(config) if not plugin.fault]


def chosen_plugins(config: Settings) -> list[Plugin]:
    """Return those that are installed and turned on, lie among the user's skills, or are given with --plugin-dir."""
    world = config.world
    if config.stripped:
        return []
    given = [join(world.cwd, path) for path in arguments.values(world.args, "--plugin-dir")]
    if world.at_least(Since.PLUGIN_FOLDERS_BY_VARIABLE):
        listed = config.env.get(PLUGIN_FOLDERS, "").split(os.pathsep)
        given += [world.expand(path) for path in listed if path.startswith("~") or os.path.isabs(path)]
    found = [_plugin(config, os.path.basename(folder), folder, {}) for folder in given]
    switches = {name: on for layer in config.layers for name, on in layer.values.get("enabledPlugins", {}).items()}
    skills = join(config.folder, "skills")
    for name in world.disk.names(skills) if "user" in config.sources else ():
        if world.disk.is_file(join(skills, name, MANIFEST)):
            among_skills = _plugin(config, name, join(skills, name), {})
            found += [among_skills] if switches.get(f"{among_skills.name}@skills-dir", True) else []
    for name, on in switches.items():
        plugin = _installed(config, name) if on and not name.endswith("@builtin") else None
        if plugin and all(plugin.name != other.name for other in found):
            found.append(plugin)
    return found


def marketplace_folders(config: Settings) -> dict[str, str]:
    known = read_json(config.world.disk, join(config.plugin_store, MARKETPLACES))
    return {name: folder for name in known for folder in strings(lookup(known, name, "installLocation"))}


def _installed(config: Settings, identifier: str) -> Plugin | None:
    disk, store = config.world.disk, config.plugin_store
    name, _, marketplace = identifier.partition("@")
    location = marketplace_folders(config).get(marketplace)
    if location is None:
        return None
    offered = tables(read_json(disk, join(location, CATALOGUE)).get("plugins"))
    entry = next((each for each in offered if each.get("name") == name), None)
    if entry is None:
        return None
    installs = tables(lookup(read_json(disk, join(store, INSTALLED)), "plugins", identifier))
    folders = [path for install in installs for path in strings(install.get("installPath"))]
    in_marketplace = [join(location, path) for path in strings(entry.get("source"))]
    # A marketplace that is a local folder is used in place.
    is_local = lookup(read_json(disk, join(store, MARKETPLACES)), marketplace, "source", "source") == "directory"
    options = in_marketplace + folders if is_local else folders + in_marketplace
    return next((_plugin(config, name, folder, entry) for folder in options if disk.is_folder(folder)), None)


def _plugin(config: Settings, name: str, folder: str, entry: dict[str, Any]) -> Plugin:
    manifest = entry | read_json(config.world.disk, join(folder, MANIFEST))
    return Plugin(
        next(iter(strings(manifest.get("name"))), name),
        folder,
        manifest,
        config.world.disk.memo(_manifest_fault, join(folder, MANIFEST)),
    )


def _manifest_fault(disk: Disk, path: str) -> Fault | None:
    if disk.problem(path):
        return None
    text = disk.text(path).removeprefix(BOM)
    manifest = json_object(text)
    if isinstance(manifest, SettingsError):
        return Fault(path, manifest.line, f"it is {manifest}")

    def fault(key: str, cause: str, fix: str) -> Fault:
        return Fault(path, line_of(text, f'"{key}"'), cause, fix)

    if not isinstance(name := manifest.get("name"), str) or not name or " " in name:
        return fault("name", "it needs a name without spaces", "Give it a name such as my-plugin.")
    if not isinstance(manifest.get("version", ""), str):
        return fault("version", "its version is not text", "Put the version in quotes.")
    for key in ("skills", "commands", "agents", "outputStyles", "hooks"):
        if key == "skills" and tables(manifest.get(key)):
            return fault(key, "skills holds something other than paths", "List folders, such as ./skills.")
        for entry in strings(manifest.get(key)):
            if not entry.startswith("./") and (key, entry) != ("skills", "."):
                return fault(
                    key, f"a path under {key} lacks the leading ./ that it needs", "Put ./ before each path there."
                )
            if key == "agents" and not entry.endswith(".md"):
                fix = "List each .md file, or remove the key: the agents folder is searched without it."
                return fault(key, "agents names something other than a .md file", fix)
    return None


def source_folders(config: Settings, component: str) -> list[SourceFolder]:
    """Return the folders of a component: managed, user, the project's from the start folder up, then added ones."""
    world = config.world
    folders = ancestors(world.cwd, config.git_root)
    folders = folders[: folders.index(world.home)] if world.home in folders else folders
    if config.git_root and not world.disk.exists(join(config.git_root, ".claude", component)):
        folders += [config.project] if config.project != config.git_root else []
    places = [(join(config.managed_folder, ".claude"), "managed"), (config.folder, "user")]
    places += [(join(folder, ".claude"), "project") for folder in folders]
    places += [(join(folder, ".claude"), "added") for folder in config.added]
    return [
        SourceFolder(join(place, component), origin, _KINDS[component], off=folder_off(config, component, origin))
        for place, origin in places
    ]


def folder_off(config: Settings, component: str, source: str) -> Skip | None:
    if source == "managed":
        variable = "CLAUDE_CODE_DISABLE_POLICY_SKILLS"
        return Skip("disabled_by_env", variable) if component == "skills" and config.is_on(variable) else None
    lock = config.setter("strictPluginOnlyCustomization", sources=("managed",))
    locked = lock.values["strictPluginOnlyCustomization"] if lock else False
    if lock and (locked is True or (isinstance(locked, list) and component.replace("commands", "skills") in locked)):
        return Skip("excluded", lock.path)
    return config.source_off("user" if source == "user" else "project")


def hooks_off(config: Settings, source: str) -> tuple[str, str] | None:
    """Return the key that keeps the hooks of one source of settings from running, and its file."""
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
    lock = folder_off(config, "hooks", "user")
    return ("strictPluginOnlyCustomization", lock.by) if lock and lock.by and lock.reason == "excluded" else None


def plugin_folders(config: Settings, component: str) -> list[SourceFolder]:
    return [
        SourceFolder(place, "plugin", _KINDS[component], plugin=plugin.name)
        for plugin in enabled_plugins(config)
        for place in plugin.places(component)
    ]


def skills_in(config: Settings, source: SourceFolder) -> list[Definition]:
    """Return a folder's skills, each named after its own folder."""
    disk = config.world.disk
    paths = [join(source.path, name, SKILL_FILE) for name in disk.names(source.path) if name != "synced"]
    if source.plugin and disk.exists(join(source.path, SKILL_FILE)):
        paths = [join(source.path, SKILL_FILE)]
    found = [_definition(config, path.split(os.sep)[-2], path, source) for path in filter(disk.exists, paths)]
    return sorted(found, key=lambda skill: alphabetical(skill.name))


def documents_in(config: Settings, source: SourceFolder) -> Iterator[Definition]:
    """Yield the Markdown files at any depth, each named after its path with `:` between the parts."""
    disk = config.world.disk
    top = os.path.dirname(source.path) if disk.is_file(source.path) else source.path
    paths = [path for path in disk.walk(top) if path.endswith(".md")] if top == source.path else [source.path]
    # Among commands, a skill file stands for its whole folder.
    skill_files = [path for path in reversed(paths) if os.path.basename(path).lower() == SKILL_FILE.lower()]
    skills = {os.path.dirname(path): path for path in skill_files} if source.kind == "command" else {}
    for path in paths:
        folder = os.path.dirname(path)
        name = relative(folder, top) if folder in skills else relative(path, top).removesuffix(".md")
        winner = skills.get(folder, path)
        own = source if winner == path else replace(source, off=Skip("shadowed_by_same_name", winner))
        yield _definition(config, os.path.basename(top) if name == "." else name.replace("/", ":"), path, own)


def _definition(config: Settings, name: str, path: str, source: SourceFolder) -> Definition:
    disk = config.world.disk
    too_large = disk.size(path) > (MAX_SKILL_BYTES if source.kind == "skill" else MAX_OTHER_BYTES)
    if not too_large:
        disk.require_whole(path)
    problem = "too_large" if too_large else disk.problem(path)
    header = FileHeader(rejected=Skip(problem)) if problem else read_header(config.world, path)
    return Definition(f"{source.plugin}:{name}" if source.plugin else name, path, source, header)
