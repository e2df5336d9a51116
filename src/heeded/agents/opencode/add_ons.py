"""The MCP servers and plugins that OpenCode starts with. Its plugins are code, and do what others' hooks do."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.agents.opencode.config import Layer, Settings
from heeded.agents.shared.add_ons import last_of_each_name, server_entries
from heeded.agents.shared.ledger import as_written
from heeded.model.add_ons import AddOn
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup, strings


def add_ons(world: World) -> Iterator[AddOn]:
    config = Settings(world)
    # A name may have been filled in from a variable or a private file.
    return (replace(each, name=as_written(each.name, config.substitutes)) for each in _add_ons(config))


def _add_ons(config: Settings) -> Iterator[AddOn]:
    for name, entry in server_entries(config.values.get("mcp")).items():
        if entry.get("enabled") is not False:
            source = next(each for each in reversed(config.sources) if lookup(each.values, "mcp", name) is not None)
            yield AddOn(kind="mcp", name=name, path=source.path)
    if not config.switch("OPENCODE_PURE") and "--pure" not in config.world.args:
        yield from last_of_each_name(_plugins(config))
    yield from _scripts(config, "tool", "tools")


def _plugins(config: Settings) -> Iterator[AddOn]:
    for source in config.sources:
        yield from (AddOn(kind="plugin", name=name, path=source.path) for name in _named_plugins(source))
    yield from _scripts(config, "plugin", "plugins")


def _named_plugins(source: Layer) -> list[str]:
    """Return the packages and paths under `plugin`. An entry is a name, or a name and its options."""
    return [name for entry in source.values.get("plugin", ()) for name in strings(entry)[:1]]


def _scripts(config: Settings, *names: str) -> Iterator[AddOn]:
    for folder in (join(base, name) for base in config.folders for name in names):
        for name in config.world.disk.names(folder):
            if name.endswith((".js", ".ts")):
                yield AddOn(kind="plugin", name=os.path.splitext(name)[0], path=join(folder, name))
