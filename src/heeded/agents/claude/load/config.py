"""What settings, variables, arguments and cached flags add up to for one start folder."""

import os
import re
from typing import Any

from heeded.agents.claude import Since
from heeded.agents.claude.load.settings import Layer, Source, parse_layer, read_layer
from heeded.agents.shared import arguments
from heeded.agents.shared.reasons import Skip
from heeded.model.errors import OverLimit
from heeded.model.record import Flag
from heeded.system.disk import Disk
from heeded.system.git import git_root, main_checkout
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.lines import BOM
from heeded.text.settings import SettingsError, lookup, parse_json, strings

PROVIDERS = tuple(
    f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "GATEWAY")
)
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
_TELEMETRY_OFF = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY")
_FLAGS_OFF = "CLAUDE_CODE_DISABLE_FEATURE_FLAGS"
FLAG_GATES = (*_TELEMETRY_OFF, "DO_NOT_TRACK", "DISABLE_GROWTHBOOK", _FLAGS_OFF)
PLUGIN_FOLDERS, _PLUGIN_STORE = "CLAUDE_CODE_PLUGIN_DIRS", "CLAUDE_CODE_PLUGIN_CACHE_DIR"
"""A project's settings cannot set these."""
FLAG_CACHE = "cachedGrowthBookFeatures"


def is_true(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "true", "yes", "on")


class Config:
    def __init__(self, world: World) -> None:
        self.world = world
        disk, moved = world.disk, world.env.get("CLAUDE_CONFIG_DIR")
        self.default_folder = join(world.home, ".claude")
        self.folder = join(world.cwd, moved) if moved else self.default_folder
        self.managed_folder = world.system(_MANAGED_FOLDERS.get(world.platform, "/etc/claude-code"))
        self.git_root = git_root(disk, world.cwd)
        self.project = main_checkout(disk, self.git_root) if self.git_root else world.cwd
        """The folder under which approvals and memory are kept: all worktrees share it."""
        self.added = [join(world.cwd, path) for path in arguments.values(world.args, "--add-dir", many=True)]
        self.sources = self._sources()
        self.layers = self._layers()
        """Weakest first."""
        legacy = join(self.folder, ".config.json")
        self.state_file = legacy if disk.exists(legacy) else join(self.folder if moved else world.home, ".claude.json")
        self.state, self.state_error = disk.memo(_read_state, self.state_file)
        tables = [("user", self.state.get("env")), *((layer.source, layer.values.get("env")) for layer in self.layers)]
        self.settings_env = {
            name: value if isinstance(value, str) else str(value).lower()
            for source, table in tables
            if isinstance(table, dict)
            for name, value in table.items()
            if source not in ("project", "local") or name not in (PLUGIN_FOLDERS, _PLUGIN_STORE)
        }
        self.env = {**world.env, **self.settings_env}
        self.provider = next((name for name in PROVIDERS if self.is_on(name)), None)
        self.stripped = self._stripped()
        """Set when a mode turns off all that the user wrote."""

    def is_on(self, variable: str) -> bool:
        return is_true(self.env.get(variable))

    def setter(self, *keys: str, sources: tuple[Source, ...] | None = None) -> Layer | None:
        """Return the strongest layer that has a value under these keys."""
        layers = (layer for layer in reversed(self.layers) if sources is None or layer.source in sources)
        return next((layer for layer in layers if lookup(layer.values, *keys) is not None), None)

    def get(self, *keys: str) -> Any:
        layer = self.setter(*keys)
        return layer and lookup(layer.values, *keys)

    def each(self, *keys: str) -> list[tuple[str, Layer]]:
        """Return the items of a list from all layers, each with its layer."""
        return [(item, layer) for layer in self.layers for item in strings(lookup(layer.values, *keys))]

    def source_off(self, source: str) -> Skip | None:
        if source in self.sources:
            return None
        return Skip("setting_source_off", "--restricted" if "--restricted" in self.world.args else "--setting-sources")

    @property
    def instructions_off(self) -> Skip | None:
        if self.is_on("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
            return Skip("disabled_by_env", "CLAUDE_CODE_DISABLE_CLAUDE_MDS")
        bare = self.stripped and self.stripped.reason == "bare_mode"
        return None if bare and self.added and not self.world.at_least(Since.NEWEST_RULES) else self.stripped

    @property
    def attachments_off(self) -> Skip | None:
        """Skill listings and all that loads on demand travel as attachments."""
        variable = "CLAUDE_CODE_DISABLE_ATTACHMENTS"
        return self.stripped or (Skip("disabled_by_env", variable) if self.is_on(variable) else None)

    @property
    def mentions_off(self) -> bool:
        by_variable = self.is_on("CLAUDE_CODE_DISABLE_FILE_MENTIONS") and self.world.at_least(Since.NEWEST_RULES)
        return by_variable or self.attachments_off is not None

    @property
    def plugin_store(self) -> str:
        return self.world.expand(self.env.get(_PLUGIN_STORE) or join(self.folder, "plugins"))

    @property
    def main_agent(self) -> str:
        """The subagent that the main conversation runs as, if any."""
        return arguments.last(self.world.args, "--agent") or self.get("agent") or ""

    def state_of(self, folder: str, key: str) -> Any:
        """Return what the state file remembers of a project's folder."""
        return lookup(self.state, "projects", folder.replace(os.sep, "/"), key)

    @property
    def approves_external(self) -> bool:
        return bool(self.state_of(self.project, "hasClaudeMdExternalIncludesApproved"))

    def in_main_checkout(self, folder: str) -> bool:
        """Return whether the folder belongs to a main checkout that holds the worktree in use."""
        root = self.git_root
        return bool(root and inside(root, self.project) and inside(folder, self.project) and not inside(folder, root))

    def flag(self, name: str) -> Flag:
        if gate := self._flag_gate():
            return Flag(name, "unavailable", gate)
        value = lookup(self.state, FLAG_CACHE, name)
        if value is None:
            return Flag(name, "unavailable", "not cached")
        return Flag(name, "on" if value else "off", self.world.shown(self.state_file))

    def _flag_gate(self) -> str | None:
        if self.provider or self.is_on("DISABLE_GROWTHBOOK"):
            return self.provider or "DISABLE_GROWTHBOOK"
        if self.is_on(_FLAGS_OFF) and self.world.at_least(Since.NEWEST_RULES):
            return _FLAGS_OFF
        if self.is_on("CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF"):
            return None
        # These two count even when set to 0.
        gate = next((name for name in _TELEMETRY_OFF if self.env.get(name)), None)
        return gate or ("DO_NOT_TRACK" if self.is_on("DO_NOT_TRACK") else None)

    def _stripped(self) -> Skip | None:
        args, env = self.world.args, self.world.env
        if "--bare" in args or is_true(env.get("CLAUDE_CODE_SIMPLE")):
            return Skip("bare_mode", "--bare" if "--bare" in args else "CLAUDE_CODE_SIMPLE")
        if "--safe-mode" in args:
            return Skip("disabled_by_flag", "--safe-mode")
        return Skip("disabled_by_env", "CLAUDE_CODE_SAFE_MODE") if is_true(env.get("CLAUDE_CODE_SAFE_MODE")) else None

    def _sources(self) -> set[str]:
        given = "" if "--restricted" in self.world.args else arguments.last(self.world.args, "--setting-sources")
        chosen = ("user", "project", "local") if given is None else re.findall(r"[^,\s]+", given)
        return {*chosen, "flag", "managed"}

    def _layers(self) -> list[Layer]:
        world = self.world
        local_folders = dict.fromkeys([world.cwd, world.cwd if self.project == world.home else self.project])
        files: list[tuple[Source, str]] = [
            ("user", join(self.folder, "settings.json")),
            ("project", join(world.cwd, ".claude", "settings.json")),
        ]
        files += [("local", join(folder, ".claude", "settings.local.json")) for folder in local_folders]
        layers = [world.disk.memo(read_layer, source, path) for source, path in files if source in self.sources]
        if given := arguments.last(world.args, "--settings"):
            inline = given.lstrip().startswith("{")
            path = "<--settings>" if inline else join(world.cwd, given)
            missing = Layer("flag", path, {}, "it does not exist")
            layers.append(
                parse_layer("flag", path, given) if inline else read_layer(world.disk, "flag", path) or missing
            )
        drop_ins = join(self.managed_folder, "managed-settings.d")
        managed = [join(self.managed_folder, "managed-settings.json")]
        managed += [join(drop_ins, name) for name in world.disk.names(drop_ins) if re.fullmatch(r"[^.].*\.json", name)]
        layers += [world.disk.memo(read_layer, "managed", path) for path in managed]
        return [layer for layer in layers if layer]


def read_json(disk: Disk, path: str) -> dict[str, Any]:
    """Return a JSON object; an empty one if the file is missing or broken."""
    values, error = disk.memo(_read_state, path)
    if isinstance(error, OverLimit):
        raise OverLimit(error.cause, file=path)
    return values


def _read_state(disk: Disk, path: str) -> tuple[dict[str, Any], SettingsError | OverLimit | None]:
    """Return a JSON object and its error. The state file grows with use, so a limit that it passes is not raised."""
    try:
        state = parse_json(disk.text_or_empty(path).removeprefix(BOM) or "{}")
    except (SettingsError, OverLimit) as error:
        return {}, error
    return state if isinstance(state, dict) else {}, None
