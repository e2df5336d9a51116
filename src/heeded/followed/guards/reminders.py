"""What the end-of-turn check has said in each session, so that it says nothing twice."""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from heeded.system.disk import Disk, Unreadable
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, cache_folder, locked, private_folder, write_atomically

REMINDERS_VERSION = 1
_KEPT_SECONDS = 30 * 24 * 3600


class Reminders(Struct, kw_only=True):
    version: int = REMINDERS_VERSION
    turn: int = 0
    """How many messages the user had written when the agent was last sent back."""
    open: list[str] = []
    """Digests of the checks for which it was sent back, and that it has not met since."""
    warned: list[str] = []
    """Digests of the warnings that the user has had."""


def reminders_path(world: World, log: str) -> str:
    name = hashlib.sha256(os.fsencode(log)).hexdigest()[:16]
    return os.path.join(cache_folder(world.env), "reminders", f"{name}.v{REMINDERS_VERSION}.json")


@contextlib.contextmanager
def reminders_of(world: World, log: str) -> Iterator[Reminders]:
    """Yield a session's record, and save it if it was changed. Raise InputError if that cannot be done."""
    path = reminders_path(world, log)
    with locked(folder := private_folder(os.path.dirname(path))):
        try:
            reminders = msgspec.json.decode(Disk().read(path), type=Reminders)
        except (Unreadable, msgspec.DecodeError, UnicodeError):
            reminders = Reminders()
        before = msgspec.json.encode(reminders)
        yield reminders
        if (after := msgspec.json.encode(reminders)) != before:
            _remove_old(folder)
            write_atomically(path, after, OWNER_ONLY)


def _remove_old(folder: str) -> None:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".json") and entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry.path)
