"""The skills, commands, subagents and servers that an agent has today, and the names by which logs call them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, cast

from heeded.agents import meaning
from heeded.followed.usage.results import UsageKind, Way
from heeded.loaded.survey import Project, View
from heeded.model.add_ons import AddOn
from heeded.model.record import Load, Scope, tokens
from heeded.on_disk.files import is_outside
from heeded.system.paths import inside
from heeded.system.places import is_agents_own
from heeded.text.front_matter import parse_yaml, split_header

_LISTED_KINDS = ("skill", "command", "subagent")
_BY_NAME_ONLY = ("model_invocation_disabled", "command_on_demand")
_NAME = re.compile(r"""(?:[`"$@]|(?<![\w.~/])/)(\w[\w:-]*+)(?![/\w])|\b(\w++(?:[:-]\w++)++)""")
"""A plain word is a name only in quotes or behind a sign such as `/`."""
_KINDS_OF_WAY: dict[Way, tuple[UsageKind, ...]] = {
    "typed": ("skill", "command"),
    "skill": ("skill", "command"),
    "read": ("skill",),
    "subagent": ("subagent",),
}


class ConfiguredItem(NamedTuple):
    kind: UsageKind
    name: str
    path: str
    scope: Scope
    plugin: str | None
    tokens: int | None = None
    aliases: tuple[str, ...] = ()
    runs_in: str | None = None
    """The subagent that a skill or command starts."""


def configured(project: Project, view: View) -> list[ConfiguredItem]:
    """Return what the agent lists at start-up, what can be called by name or is listed later, and its servers."""
    world, add_ons = view.world, view.agent.find_add_ons(view.world)
    plugins = [each for each in add_ons if each.kind == "plugin"]
    entries = {
        (world.shown(passage.path), passage.name): tokens(len(passage.sent.encode(errors="replace")))
        for passage in view.resolution.passages
        if passage.name is not None and view.loads[world.shown(passage.path)].kind in _LISTED_KINDS
    }
    found = [_item(view, view.loads[path], plugins, name, size) for (path, name), size in entries.items()]
    for load in view.loads.values():
        is_callable = load.status == "on_demand" or meaning(load.reason) in _BY_NAME_ONLY
        if load.kind in _LISTED_KINDS and is_callable and project.is_meant(load.path):
            found.append(_item(view, load, plugins, None, 0))
    for server in (each for each in add_ons if each.kind == "mcp"):
        path = world.absolute(server.path)
        if is_outside(server.path) or not is_outside(world.shown(world.disk.real(path))):
            found.append(ConfiguredItem("mcp", server.name, server.path, world.scope(path), server.plugin))
    return [item for item in found if not is_agents_own(item.path)]


def _item(view: View, load: Load, plugins: Sequence[AddOn], listed_as: str | None, size: int) -> ConfiguredItem:
    world, found_as = view.world, load.link or load.path
    owners = (each.name for each in plugins if inside(world.absolute(found_as), world.absolute(each.path)))
    plugin, by_place = next(owners, None), _name_by_place(found_as, load.kind)
    # A project can link any file, and a report must not quote that.
    is_private = is_outside(load.path) and not is_outside(found_as)
    name = listed_as if listed_as and not is_private else f"{plugin}:{by_place}" if plugin else by_place
    header = split_header(world.disk.text_or_empty(world.absolute(load.path))) if load.path.endswith(".md") else None
    fields = parse_yaml(header.yaml).value if header else None
    texts = {key: value for key, value in fields.items() if isinstance(value, str)} if isinstance(fields, dict) else {}
    aliases = (listed_as, name.rpartition(":")[2], by_place if load.kind == "skill" else None, texts.get("name"))
    return ConfiguredItem(
        cast(UsageKind, load.kind),
        name,
        load.path,
        load.scope,
        plugin,
        size,
        tuple(filter(None, aliases)),
        texts.get("agent") if texts.get("context") == "fork" else None,
    )


def _name_by_place(path: str, kind: str) -> str:
    if kind == "skill":
        return os.path.basename(os.path.dirname(path))
    below = re.split(r"/(?:commands?|agents?)/", path)
    return os.path.splitext(below[-1] if len(below) > 1 else os.path.basename(path))[0].replace("/", ":")


def files_naming(view: View, items: Sequence[ConfiguredItem]) -> dict[str, list[str]]:
    """Return for each word that can be a name, the start-up instructions and the items' files that have it."""
    world = view.world
    sent = (path for path, load in view.loads.items() if load.status in ("loaded", "truncated"))
    found: dict[str, list[str]] = {}
    for path in dict.fromkeys([*sent, *(item.path for item in items)]):
        text = world.disk.text_or_empty(world.absolute(path)) if path.endswith((".md", ".toml")) else ""
        for word in {marked or joined for marked, joined in _NAME.findall(text)}:
            found.setdefault(word, []).append(path)
    return found


class Names:
    """Tells which of an agent's items a name in its logs means."""

    def __init__(self, items: Sequence[ConfiguredItem], tool_prefixes: Sequence[str]) -> None:
        self._named: dict[tuple[UsageKind, str], ConfiguredItem] = {}
        for item in items:
            self._named.setdefault((item.kind, _spelling(item.kind, item.name)), item)
        self._aliased: dict[tuple[UsageKind, str], ConfiguredItem] = {}
        for item in items:
            for alias in item.aliases:
                self._aliased.setdefault((item.kind, alias), item)
        servers = [item for item in items if item.kind == "mcp"]
        prefixes = {_spelling("mcp", form.format(item.name)): item for item in servers for form in tool_prefixes}
        self._prefixes = sorted(prefixes.items(), key=lambda each: -len(each[0]))
        self.used = cache(self._used)
        self.offered = cache(self._offered)

    def _used(self, way: Way, name: str) -> ConfiguredItem | None:
        if way == "server":
            return self._named.get(("mcp", _spelling("mcp", name))) or self._server_of(name)
        found = [
            table.get((kind, name.replace("/", ":")))
            for table in (self._named, self._aliased)
            for kind in _KINDS_OF_WAY.get(way, ())
        ]
        # A server's prompts are typed like commands, under the names that its tools would have.
        is_of_a_server = way == "tool" or (way == "typed" and "__" in name)
        return next(filter(None, found), None) or (self._server_of(name) if is_of_a_server else None)

    def _server_of(self, tool: str) -> ConfiguredItem | None:
        spelt = _spelling("mcp", tool)
        return next((item for prefix, item in self._prefixes if spelt.startswith(prefix)), None)

    def _offered(self, listing: str, names: str) -> frozenset[ConfiguredItem]:
        """Return the items in a logged listing of skills, subagents or tools."""
        return frozenset(self._each_offered(listing, names.split("\n")))

    def _each_offered(self, listing: str, names: list[str]) -> Iterator[ConfiguredItem]:
        if listing == "tool":
            return filter(None, map(self._server_of, names))
        kinds: tuple[UsageKind, ...] = ("skill", "command") if listing == "skill" else ("subagent",)
        return filter(None, (self._named.get((kind, name)) for name in names for kind in kinds))


def _spelling(kind: UsageKind, name: str) -> str:
    """Return a name as it is compared. Agents put `_` for what may not stand in a tool's name."""
    return re.sub(r"[^a-z0-9]", "_", name.lower()) if kind == "mcp" else name.replace("/", ":")
