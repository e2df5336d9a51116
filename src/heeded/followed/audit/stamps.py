"""When an analysis in the index is out of date."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Callable

import msgspec

from heeded.followed.audit.targets import AuditScope
from heeded.model.release import __version__
from heeded.read.discovery import Family
from heeded.system.folders import state_folder
from heeded.system.world import World

_RECORD_WINDOW_SECONDS = (-600, 12 * 3600)


def stamper(scope: AuditScope) -> Callable[[Family], str]:
    """A stamp covers all that an analysis depends on: logs, rules, documents with their past, and stored records."""
    world, history = scope.world, scope.history
    shared = hashlib.sha256(ascii([__version__, world.root, world.home, scope.targets]).encode())
    for versions in history.versions.values():
        shared.update(msgspec.msgpack.encode(versions))
    digest = shared.hexdigest()[:32]
    recorded = _times_of_records(world)

    def stamp(family: Family) -> str:
        own = family[0]
        near = sum(_around(recorded, own.modified) if recorded and own.modified else recorded)
        return f"{digest} {own.root!a} {near} {' '.join([log.stamp for log in family])}"

    return stamp


def _around(recorded: list[float], end: float) -> list[float]:
    """A run's record is written at about the time when its log ends."""
    first, last = [bisect_left(recorded, end + edge) for edge in _RECORD_WINDOW_SECONDS]
    return recorded[first:last]


def _times_of_records(world: World) -> list[float]:
    if not os.path.isdir(state_folder(world.env)):
        return []
    from heeded.loaded.record.store import Store

    try:
        with os.scandir(Store(world.env).folder) as entries:
            return sorted(entry.stat().st_mtime for entry in entries if entry.name.endswith(".json"))
    except OSError:
        return []
