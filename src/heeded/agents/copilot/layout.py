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


class Locations:
    def __init__(self, world: World) -> None:
        self.world = world
        self.cwd = world.disk.real(world.expand(arguments.last(world.args, "-C") or "."))
        default = os.path.join(world.home, ".copilot")
        given = arguments.last(world.args, "--config-dir")
        self.home = join(self.cwd, path) if (path := given or world.env.get("COPILOT_HOME")) else default
        mover = "--config-dir" if given else "COPILOT_HOME"
        self.moved_by = mover if self.home != default else None
        """What puts `home` elsewhere than ~/.copilot."""
        repository = true_root(world.disk, self.cwd, check_pointer=False)
        self.root = repository or self.cwd
        self.walk = ancestors(self.cwd, self.root)
        self.ends = list(dict.fromkeys((self.root, self.cwd)))
        self.inherited = ancestors(self.cwd, repository or world.home)[1:]
        """The folders above `cwd` that give skills and agents, nearest first."""
        settings = read_settings(world.disk, os.path.join(self.home, SETTINGS_FILE))
        self.settings = settings if isinstance(settings, dict) else {}
        self.settings_error = None if isinstance(settings, dict) else settings

    def state(self, key: str) -> Any:
        return lookup(read_settings(self.world.disk, os.path.join(self.home, STATE_FILE)), key)

    def listed_folders(self, variable: str) -> list[str]:
        """Return the folders that a variable names between commas. `~` is not expanded."""
        return [join(self.cwd, path) for part in self.world.env.get(variable, "").split(",") if (path := part.strip())]

    def added_folders(self) -> list[str]:
        return [self.world.expand(path, self.cwd) for path in arguments.values(self.world.args, "--add-dir")]

    def project_skill_folders(self) -> tuple[str | None, list[str]]:
        """Return the project's settings file that sets skillDirectories, and those of them that lie in the project."""
        for name in ("settings.local.json", SETTINGS_FILE):
            path = os.path.join(self.root, ".github", "copilot", name)
            named = lookup(read_settings(self.world.disk, path), "skillDirectories")
            if named is not None:
                folders = [join(self.root, folder) for folder in named if not os.path.isabs(folder)]
                return path, [folder for folder in folders if inside(self.world.disk.real(folder), self.root)]
        return None, []

    def is_trusted(self) -> bool:
        if "--trust-folder" in self.world.args or self.world.env.get("COPILOT_ALLOW_ALL") == "true":
            return True
        trusted = filter(os.path.isabs, strings(self.state("trustedFolders")))
        return any(inside(self.cwd, self.world.disk.real(folder)) for folder in trusted)

    def tool_switched_off_by(self, tool: str) -> str | None:
        def named(option: str) -> list[str]:
            return [
                name.strip()
                for value in arguments.values(self.world.args, option, many=True)
                for name in value.split(",")
            ]

        if tool in named("--excluded-tools"):
            return "--excluded-tools"
        available = named("--available-tools")
        return "--available-tools" if available and tool not in available else None

    def plugins(self) -> Iterator[Plugin]:
        """Yield the plugins. `enabledPlugins` decides if it is set, else a plugin's record. A direct install is on."""
        installed = self.state("installedPlugins")
        for entry in installed if isinstance(installed, list) else ():
            name, marketplace, folder = (lookup(entry, key) for key in ("name", "marketplace", "cache_path"))
            if isinstance(name, str) and isinstance(folder, str) and os.path.isabs(folder):
                chosen = self.settings.get("enabledPlugins")
                switch = entry.get("enabled") if chosen is None else lookup(chosen, f"{name}@{marketplace}")
                enabled = not marketplace or switch is True
                yield Plugin(name, join(folder), _manifest(self.world, folder), entry, enabled)
        for path in arguments.values(self.world.args, "--plugin-dir"):
            folder = self.world.expand(path, self.cwd)
            manifest = _manifest(self.world, folder)
            yield Plugin(str(manifest.get("name") or os.path.basename(folder)), folder, manifest, None, True)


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


def _manifest(world: World, folder: str) -> dict[str, Any]:
    path = next(filter(world.disk.is_file, (join(folder, name) for name in _MANIFESTS)), None)
    manifest = read_settings(world.disk, path) if path else None
    return manifest if isinstance(manifest, dict) else {}


def secret_sources(world: World) -> list[Any]:
    layout = Locations(world)
    return [layout.settings, read_settings(world.disk, join(layout.home, "mcp-config.json"))]


def log_store(world: World) -> str:
    return join(Locations(world).home, "session-state")
