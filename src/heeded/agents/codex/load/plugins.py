"""Installed plugins, and the prefix that a plugin's manifest gives to the skills below it."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from heeded.agents.codex.load.config import Config
from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.system.world import World, version_key
from heeded.text.settings import SettingsError, lookup, parse_json, strings

MANIFEST = os.path.join(".codex-plugin", "plugin.json")
_MANIFESTS = (MANIFEST, os.path.join(".claude-plugin", "plugin.json"), os.path.join(".cursor-plugin", "plugin.json"))


class Plugin(Struct, frozen=True):
    name: str
    folder: str
    skill_folders: tuple[str, ...]
    enabled: bool


def plugins(world: World, config: Config) -> Iterator[Plugin]:
    """Yield each `[plugins."NAME@MARKETPLACE"]` that is in the cache, in its `local` or else its newest version."""
    disk = world.disk
    for key, entry in sorted(config.get("plugins", default={}).items()):
        name, _, marketplace = key.rpartition("@")
        cache = os.path.join(config.home, "plugins", "cache")
        base = join(cache, marketplace, name)
        versions = [each for each in disk.names(base) if disk.is_folder(os.path.join(base, each))]
        if not (name and versions and inside(base, cache)):
            continue
        folder = os.path.join(base, max(versions, key=lambda each: (each == "local", version_key(each), each)))
        manifest = disk.memo(_manifest, folder)
        if manifest is not None:
            named = [join(folder, path) for path in strings(manifest.get("skills")) if path.startswith("./")]
            folders = [path for path in named if inside(path, folder)] or [os.path.join(folder, "skills")]
            enabled = lookup(entry, "enabled") is not False and config.feature("plugins", True)
            yield Plugin(_name(manifest, folder), folder, tuple(folders), enabled)


def namespace(disk: Disk, folder: str) -> str | None:
    """Return the name in the nearest manifest at or above a folder, whether or not that plugin is installed."""
    manifest = disk.memo(_manifest, folder)
    if manifest is not None:
        return _name(manifest, folder)
    parent = os.path.dirname(folder)
    return disk.memo(namespace, parent) if parent != folder else None


def _name(manifest: dict[str, Any], folder: str) -> str:
    name = manifest.get("name")
    return name if isinstance(name, str) and name.strip() else os.path.basename(folder)


def _manifest(disk: Disk, folder: str) -> dict[str, Any] | None:
    path = next(filter(disk.is_file, (os.path.join(folder, name) for name in _MANIFESTS)), None)
    try:
        manifest = parse_json(disk.text_or_empty(path)) if path else None
    except SettingsError:
        return None
    return manifest if isinstance(manifest, dict) else None
