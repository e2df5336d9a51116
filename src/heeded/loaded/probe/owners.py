"""Naming the origins of a request's parts as the user knows them: files, servers, hooks and plugins."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from heeded.agents.shared.origins import UNEXPLAINED, Origin
from heeded.loaded.probe.printers import Printers
from heeded.model.add_ons import AddOn
from heeded.model.record import Passage, Source
from heeded.system.paths import inside, relative
from heeded.system.world import World

Owner = tuple[Source, str]
SHARED_BY_SERVERS = "shared by all servers"
_MAX_WORDS = 20


class Fragment(NamedTuple):
    text: str
    origin: Origin


def spelt(name: str) -> str:
    """Return a server's name as far as it survives in the names of tools, whichever agent makes them."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def owner_of(add_on: AddOn) -> Owner:
    if add_on.plugin or add_on.kind == "plugin":
        return "plugin", add_on.plugin or add_on.name
    if add_on.kind == "hook" and add_on.command:
        return "hook", f"{add_on.name}: {' '.join(add_on.command.split())}"
    return add_on.kind, add_on.name


class Owners:
    def __init__(
        self,
        world: World,
        add_ons: Sequence[AddOn],
        passages: Sequence[Passage],
        locate: Callable[[str], str],
        printers: Printers,
    ) -> None:
        self.passages = passages
        self._world = world
        self._locate = locate
        self._printers = printers
        self._servers = {spelt(each.name): owner_of(each) for each in add_ons if each.kind == "mcp"}
        self._in_request: set[str] = set()
        self._bundles = {
            world.disk.real(world.absolute(each.path)): each.name
            for each in add_ons
            if each.kind == "plugin" and not each.runs
        }
        self._kinds = {passage.path: passage.kind for passage in passages if passage.name is None}
        self._entries: dict[tuple[str, str], list[Passage]] = {}
        for passage in passages:
            if passage.name is not None:
                kind = "subagent" if passage.kind == "subagent" else "entry"
                self._entries.setdefault((kind, passage.name), []).append(passage)
        self._printed: dict[str, Owner] = {}

    def learn(self, origins: Sequence[Origin]) -> None:
        """Note the servers that the request surely has. A sign-in can bring some that are in no settings."""
        for origin in dict.fromkeys(origins):
            if origin.kind in ("server", "tool") and origin.name and not origin.is_doubtful:
                if origin.kind == "server" and self._server(origin.name) is None:
                    self._servers[spelt(origin.name)] = ("mcp", origin.name)
                if (server := self._server(origin.name)) is not None:
                    self._in_request.add(server)
        self._in_request.update(spelt(each.name) for each in origins if each.kind == "server" and self.is_known(each))

    def has(self, server: AddOn) -> bool:
        """Return whether anything in the request is a server's."""
        return spelt(server.name) in self._in_request

    def holds(self, origin: Origin) -> bool:
        if origin.kind == "file" and (origin.path or "").startswith("<"):
            # It is a label, and the text is searched for as a setting's.
            return False
        return not origin.is_doubtful or self.is_known(origin)

    def is_known(self, origin: Origin) -> bool:
        if origin.kind == "server":
            return spelt(origin.name) in self._servers
        if origin.kind in ("entry", "subagent"):
            return (origin.kind, origin.name) in self._entries
        if origin.kind == "file":
            return self.file(origin) in self._kinds
        return bool(self._printers.candidates(origin))

    def file(self, origin: Origin) -> str:
        """Return the file that holds a text. For one that was found by its text, that is the origin's name."""
        if origin.path is None or "://" in origin.path:
            return origin.path or origin.name
        return self._world.disk.real(self._locate(origin.path))

    def with_printers(self, split: list[list[Fragment]]) -> list[list[Fragment]]:
        """Divide the text of hooks, and of plugins that run code, among those that printed it."""
        printed = [(text, origin) for each in split for text, origin in each if origin.kind in ("hook", "code")]
        divided = self._printers.divide(printed)

        def pieces(fragment: Fragment) -> Iterator[Fragment]:
            if fragment.origin.kind not in ("hook", "code"):
                yield fragment
                return
            for add_ons, lines in groupby(next(divided), key=lambda line: line[1]):
                owner = self._one_of(add_ons, fragment.origin)
                self._printed[name := repr(owner)] = owner
                yield Fragment("".join(text for text, _ in lines), Origin("code", name))

        return [[new for old in each for new in pieces(old)] for each in split]

    def of(self, origin: Origin, text: str = "") -> Owner:
        if origin.kind == "own":
            return "agent", origin.name
        if origin.kind == "file":
            return self._of_file(self.file(origin))
        if origin.kind in ("entry", "subagent"):
            return self._of_entry(origin, text)
        if origin.kind == "server" and not origin.name:
            sharing = {self._servers[server] for server in self._in_request}
            return sharing.pop() if len(sharing) == 1 else ("mcp", SHARED_BY_SERVERS)
        if origin.kind in ("server", "tool"):
            if (server := self._server(origin.name)) is not None:
                return self._servers[server]
            plugin = self._printers.maker_of(origin.name)
            return owner_of(plugin) if plugin else ("other", f"the tool {origin.name}")
        return self._printed[origin.name] if origin.kind == "code" else ("other", origin.name)

    def _server(self, name: str) -> str | None:
        """Return the spelling of the server of this name, or with whose name it starts."""
        words = spelt(name).split("_", _MAX_WORDS)
        starts = ("_".join(words[:count]) for count in range(len(words), 0, -1))
        return next((start for start in starts if start in self._servers), None)

    def _of_file(self, path: str) -> Owner:
        kind = self._kinds.get(path)
        if plugin := self._plugin_with(path, is_listed=False):
            return "plugin", plugin
        source: Source = "memory" if kind == "memory" else "other" if kind == "document" else "instructions"
        return source, path if "://" in path else self._world.shown(path)

    def _of_entry(self, origin: Origin, text: str) -> Owner:
        # Several files can have one name. The entry's path tells them apart, or else its description.
        named = self._entries.get((origin.kind, origin.name), [])
        fitting = sorted(named, key=lambda each: (each.text not in text, -len(each.text)))
        if text and fitting:
            # Of files that are copies, the next entry goes to the next.
            named.append(named.pop(named.index(fitting[0])))
        paths = [each.path for each in fitting]
        given = self.file(origin) if origin.path else None
        ending = f"{os.sep}{origin.path}"
        path = next((each for each in paths if each == given or each.endswith(ending)), paths[0] if paths else given)
        plugin = self._plugin_with(path, is_listed=True) if path else None
        prefix = origin.name.partition(":")[0]
        if plugin or (path is None and ":" in origin.name and prefix in self._bundles.values()):
            return "plugin", plugin or prefix
        return "listing", self._world.shown(path) if path else origin.name

    def _plugin_with(self, path: str, is_listed: bool) -> str | None:
        for folder in sorted(self._bundles, key=len, reverse=True):
            # A project that is itself a plugin also has instructions of its own.
            is_project = inside(self._world.disk.real(self._world.cwd), folder)
            if inside(path, folder) and not (is_project and (not is_listed or relative(path, folder)[0] == ".")):
                return self._bundles[folder]
        return None

    def _one_of(self, add_ons: Sequence[AddOn], origin: Origin) -> Owner:
        owners = list(dict.fromkeys(map(owner_of, add_ons)))
        if len(owners) == 1:
            return owners[0]
        if origin.kind == "code":
            return ("plugin", " or ".join(name for _, name in owners)) if owners else self.of(UNEXPLAINED)
        event = add_ons[0].name if add_ons else origin.name
        names = (f"plugin {name}" if source == "plugin" else name.partition(": ")[2] for source, name in owners)
        return "hook", f"{event}, one of {len(owners)}: {' or '.join(names)}" if owners else event
