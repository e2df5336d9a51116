"""Where Copilot CLI looks, and the settings and plugins that add to that."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from heeded.agents.shared import arguments
from heeded.system.disk import Disk
from heeded.system.git import true_root
from heeded.system.paths import ancestors, inside, join
from heeded.system.world import World
from heeded.text.lines import BOM
from heeded.text.settings import SettingsError, lookup, parse_json, strings

SETTINGS_FILE = "settings.json"
STATE_FILE = "config.json"
_LISTS = ("disabledSkills", "skillDirectories")

PLUGIN_PARTS = ("skills", "agents", "commands")
_MANIFESTS = (".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json", ".claude-plugin/plugin.json")


class Locations(Struct, frozen=True, kw_only=True):
    cwd: str
    root: str
    """The repository's root, or `cwd` outside one."""
    home: str
    moved_by: str | None
    """What puts `home` elsewhere than ~/.copilot."""
    inherited: tuple[str, ...]
    """The folders above `cwd` that give skills and agents, nearest first."""
    settings: dict[str, Any]
    settings_error: SettingsError | None

    @property
    def walk(self) -> list[str]:
        return ancestors(self.cwd, self.root)

    @property
    def ends(self) -> list[str]:
        return list(dict.fromkeys((self.root, self.cwd)))


def find_layout(world: World) -> Locations:
    disk = world.disk
    cwd = disk.real(world.expand(arguments.last(world.args, "-C") or "."))
    default = os.path.join(world.home, ".copilot")
    choices = (
        ("--config-dir", arguments.last(world.args, "--config-dir")),
        ("COPILOT_HOME", world.env.get("COPILOT_HOME")),
    )
    moved_by, home = next(((by, join(cwd, path)) for by, path in choices if path), (None, default))
    repository = true_root(disk, cwd, check_pointer=False)
    settings = read_settings(disk, os.path.join(home, SETTINGS_FILE))
    return Locations(
        cwd=cwd,
        root=repository or cwd,
        home=home,
        moved_by=moved_by if home != default else None,
        inherited=tuple(ancestors(cwd, repository or world.home)[1:]),
        settings=settings if isinstance(settings, dict) else {},
        settings_error=None if isinstance(settings, dict) else settings,
    )


def read_settings(disk: Disk, path: str) -> dict[str, Any] | SettingsError:
    """Return a settings file's values or its error. One value of the wrong type voids the whole file."""
    text = disk.text_or_empty(path).removeprefix(BOM)
    try:
        values = parse_json(text, comments=True, trailing_commas=True) if text.strip() else {}
    except SettingsError as error:
        return error
    if not isinstance(values, dict):
        return SettingsError("not a JSON object")
    wrong = next((key for key in _LISTS if key in values and values[key] != strings(values[key])), None)
    return SettingsError(f"wrong in {wrong}, which must be a list of strings") if wrong else values


def listed_folders(world: World, layout: Locations, variable: str) -> list[str]:
    """Return the folders that a variable names between commas. `~` is not expanded."""
    return [join(layout.cwd, path) for part in world.env.get(variable, "").split(",") if (path := part.strip())]


def added_folders(world: World, layout: Locations) -> list[str]:
    return [world.expand(path, layout.cwd) for path in arguments.values(world.args, "--add-dir")]


def project_skill_folders(world: World, layout: Locations) -> tuple[str | None, list[str]]:
    """Return the project's settings file that sets skillDirectories, and those of them that lie in the project."""
    for name in ("settings.local.json", SETTINGS_FILE):
        path = os.path.join(layout.root, ".github", "copilot", name)
        named = lookup(read_settings(world.disk, path), "skillDirectories")
        if named is not None:
            folders = [join(layout.root, folder) for folder in named if not os.path.isabs(folder)]
            return path, [folder for folder in folders if inside(world.disk.real(folder), layout.root)]
    return None, []


def is_trusted(world: World, layout: Locations) -> bool:
    if "--trust-folder" in world.args or world.env.get("COPILOT_ALLOW_ALL") == "true":
        return True
    trusted = lookup(read_settings(world.disk, os.path.join(layout.home, STATE_FILE)), "trustedFolders")
    return any(inside(layout.cwd, world.disk.real(folder)) for folder in strings(trusted) if os.path.isabs(folder))


def tool_switched_off_by(world: World, tool: str) -> str | None:
    def named(option: str) -> list[str]:
        return [name.strip() for value in arguments.values(world.args, option, many=True) for name in value.split(",")]

    if tool in named("--excluded-tools"):
        return "--excluded-tools"
    available = named("--available-tools")
    return "--available-tools" if available and tool not in available else None


class Plugin(Struct, frozen=True):
    name: str
    folder: str
    manifest: dict[str, Any]
    entry: dict[str, Any] | None
    """Its record among the installed plugins."""
    enabled: bool

    def paths(self, part: str) -> list[str]:
        """Return a part's paths. What the manifest names replaces the folder of the part's own name."""
        paths = [join(self.folder, path) for path in strings(self.manifest.get(part)) or [part]]
        return [path for path in paths if inside(path, self.folder)]


def plugins(world: World, layout: Locations) -> Iterator[Plugin]:
    """Yield the plugins. `enabledPlugins` decides if it is set, else a plugin's record. A direct install is on."""
    installed = lookup(read_settings(world.disk, os.path.join(layout.home, STATE_FILE)), "installedPlugins")
    for entry in installed if isinstance(installed, list) else ():
        name, marketplace, folder = (lookup(entry, key) for key in ("name", "marketplace", "cache_path"))
        if isinstance(name, str) and isinstance(folder, str) and os.path.isabs(folder):
            chosen = layout.settings.get("enabledPlugins")
            switch = entry.get("enabled") if chosen is None else lookup(chosen, f"{name}@{marketplace}")
            enabled = not marketplace or switch is True
            yield Plugin(name, join(folder), _manifest(world, folder), entry, enabled)
    for path in arguments.values(world.args, "--plugin-dir"):
        folder = world.expand(path, layout.cwd)
        manifest = _manifest(world, folder)
        yield Plugin(str(manifest.get("name") or os.path.basename(folder)), folder, manifest, None, True)


def _manifest(world: World, folder: str) -> dict[str, Any]:
    path = next(filter(world.disk.is_file, (join(folder, name) for name in _MANIFESTS)), None)
    manifest = read_settings(world.disk, path) if path else None
    return manifest if isinstance(manifest, dict) else {}
