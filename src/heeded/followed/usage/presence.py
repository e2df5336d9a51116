"""Whether a session had a skill, command, subagent or server."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from heeded.followed.usage.configured import ConfiguredItem, Names
from heeded.followed.usage.results import SessionUsage, UsageKind
from heeded.on_disk.history import History, history_of, seconds
from heeded.system.world import World

_LISTING_OF = {"skill": "skill", "command": "skill", "subagent": "subagent", "mcp": "tool"}


class Circumstances(NamedTuple):
    """All that decides what a session had. Many sessions share them."""

    time: float | None
    """When the last of the files had changed before it began; None if it is undated."""
    offered: tuple[tuple[str, str], ...]
    unseen: tuple[UsageKind, ...]
    is_local: bool


class Presence:
    def __init__(self, world: World, history: History, items: Sequence[ConfiguredItem], names: Names) -> None:
        paths = {item.path for item in items if not item.path.startswith("<")}
        others = paths - history.versions.keys()
        known = {**(history_of(world, others, follow_moves=False).versions if others else {}), **history.versions}
        self._history = History({path: known[path] for path in paths})
        self._names = names

    def circumstances(self, started: str | None, logged: SessionUsage) -> Circumstances:
        time = seconds(started)
        if time is not None:
            time = self._history.last_change(time)
        return Circumstances(time, tuple(logged.offered.items()), logged.unseen, logged.is_local)

    def had(self, item: ConfiguredItem, given: Circumstances) -> bool | None:
        """Return whether such a session had the item: by its logged listing, else by the files of its time."""
        listing = _LISTING_OF[item.kind]
        names = dict(given.offered).get(listing)
        if names is not None and item in self._names.offered(listing, names):
            return True
        if names is not None and item.tokens and item.kind != "mcp":
            return False
        existed = self._existed(item, given)
        # A server that the listed tools lack may have been off, have failed, or have its tools sent in full.
        return None if existed and names is not None and item.kind == "mcp" else existed

    def _existed(self, item: ConfiguredItem, given: Circumstances) -> bool | None:
        # A plugin's files do not say since when it is on.
        if given.time is None or item.plugin or not (item.scope == "project" or given.is_local):
            return None
        if not self._history.of(item.path) or self._history.doubt(item.path, given.time):
            return None
        text = self._history.text_at(item.path, given.time)
        if text is not None and (item.kind == "mcp" or item.path.endswith((".json", ".jsonc"))):
            return re.search(rf"""["'.]{re.escape(item.name)}["'.\]]""", text) is not None
        return text is not None
