"""The plugins that are installed and turned on, lie among the user's skills, or are given with --plugin-dir."""

import os
from typing import Any

from msgspec import Struct

from heeded.agents.claude import Since
from heeded.agents.claude.load.config import PLUGIN_FOLDERS, Config, read_json
from heeded.agents.shared import arguments
from heeded.agents.shared.settings import tables
from heeded.system.paths import inside, join
from heeded.text.settings import lookup, strings

MARKETPLACES = "known_marketplaces.json"
INSTALLED = "installed_plugins.json"
CATALOGUE = ".claude-plugin/marketplace.json"
_MANIFEST = ".claude-plugin/plugin.json"


class Plugin(Struct, frozen=True):
    name: str
    folder: str
    manifest: dict[str, Any]

    def places(self, component: str) -> list[str]:
        """Return a component's paths. The manifest's add to the usual folder for skills, and else replace it."""
        listed = [join(self.folder, path) for path in strings(self.manifest.get(component))]
        usual = [join(self.folder, component)] if component == "skills" or not listed else []
        return [path for path in dict.fromkeys(usual + listed) if inside(path, self.folder)]


def enabled_plugins(config: Config) -> list[Plugin]:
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
        if world.disk.is_file(join(skills, name, _MANIFEST)):
            among_skills = _plugin(config, name, join(skills, name), {})
            found += [among_skills] if switches.get(f"{among_skills.name}@skills-dir", True) else []
    for name, on in switches.items():
        plugin = _installed(config, name) if on and not name.endswith("@builtin") else None
        if plugin and all(plugin.name != other.name for other in found):
            found.append(plugin)
    return found


def marketplace_folders(config: Config) -> dict[str, str]:
    known = read_json(config.world.disk, join(config.plugin_store, MARKETPLACES))
    return {name: folder for name in known for folder in strings(lookup(known, name, "installLocation"))}


def _installed(config: Config, identifier: str) -> Plugin | None:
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


def _plugin(config: Config, name: str, folder: str, entry: dict[str, Any]) -> Plugin:
    manifest = entry | read_json(config.world.disk, join(folder, _MANIFEST))
    return Plugin(next(iter(strings(manifest.get("name"))), name), folder, manifest)
