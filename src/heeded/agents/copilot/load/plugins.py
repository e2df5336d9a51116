"""Plugins: those installed, and those named with --plugin-dir."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from heeded.agents.copilot.load.layout import STATE_FILE, Locations, read_settings
from heeded.agents.shared import arguments
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.settings import lookup, strings

PARTS = ("skills", "agents", "commands")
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
