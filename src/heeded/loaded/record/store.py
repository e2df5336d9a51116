"""The records of this user's runs, in a folder that only they can read."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO

from msgspec import Struct

from heeded.loaded.record.files import read_records, records_text
from heeded.loaded.record.notes import TIME_FORMAT
from heeded.model.errors import Announce, InputError
from heeded.model.record import LoadRecord
from heeded.project.setup import DEFAULT, Setup
from heeded.system.folders import state_folder
from heeded.system.writing import OWNER_ONLY, locked, private_folder, write_atomically


class StoredRecord(Struct, frozen=True):
    path: str
    record: LoadRecord

    @property
    def started(self) -> str:
        return self.record.run.started if self.record.run else ""


class Store:
    """`ID.json` is a record; other files that start with its id belong to it."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.folder = os.path.join(state_folder(env), "records")

    def path(self, identity: str, suffix: str = ".json") -> str:
        return os.path.join(self.folder, identity + suffix)

    def save(self, record: LoadRecord) -> str:
        assert record.run is not None
        with locked(private_folder(self.folder)):
            write_atomically(path := self.path(record.run.id), records_text([record]).encode(), OWNER_ONLY)
        return path

    def attach(self, identity: str, suffix: str, content: bytes | BinaryIO) -> None:
        """Only to a record that is there, so that pruning finds every file."""
        with locked(private_folder(self.folder)):
            if os.path.exists(self.path(identity)):
                write_atomically(self.path(identity, suffix), content, OWNER_ONLY)

    def find(self, start_of_id: str) -> str | None:
        found = [identity for identity in self._ids() if start_of_id and identity.startswith(start_of_id)]
        if len(found) > 1:
            raise InputError(f"{start_of_id} is the start of {len(found)} records' ids")
        return self.path(found[0]) if found else None

    def each(self) -> Iterator[StoredRecord | InputError]:
        for identity in self._ids():
            try:
                yield from (
                    StoredRecord(self.path(identity), one) for one in read_records(self.path(identity)) if one.run
                )
            except InputError as error:
                # Another process may have pruned it.
                if os.path.lexists(self.path(identity)):
                    yield error

    def remove(self, records: Sequence[StoredRecord]) -> None:
        doomed = {os.path.basename(stored.path).partition(".")[0] for stored in records}
        if not doomed:
            return
        with locked(self.folder):
            names = [name for name in os.listdir(self.folder) if name.partition(".")[0] in doomed]
            # A record goes after its attachments, in case this is cut short.
            for name in sorted(names, key=lambda name: name.endswith(".json")):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(self.folder, name))

    def _ids(self) -> list[str]:
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return sorted(name[:-5] for name in names if name.endswith(".json") and name.count(".") == 1)


def records(setup: Setup = DEFAULT, *, announce: Announce | None = None) -> list[StoredRecord]:
    """The stored records of runs, newest first. A damaged one is announced and passed over."""
    found = []
    for entry in Store(setup.variables).each():
        if not isinstance(entry, InputError):
            found += [entry] if not setup.agents or entry.record.agent in setup.agents else []
        elif announce:
            announce(str(entry))
    return sorted(found, key=lambda stored: stored.started, reverse=True)


def prune_records(setup: Setup = DEFAULT, *, keep: int | None = None, days: float | None = None) -> list[StoredRecord]:
    """Remove the records that are beyond the newest `keep` and older than `days`, and return them."""

    if keep is None and days is None:
        raise InputError("say which records stay: --keep N, --days D, or both")
    if (keep or 0) < 0 or not (days or 0) >= 0:
        raise InputError("--keep and --days cannot be negative")
    limit = time.strftime(TIME_FORMAT, time.gmtime(max(0, time.time() - (days or 0) * 86400)))
    doomed = [stored for stored in records(setup)[keep or 0 :] if stored.started <= limit]
    Store(setup.variables).remove(doomed)
    return doomed
