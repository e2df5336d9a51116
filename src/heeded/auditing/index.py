"""A cache of what each log gave. The logs are the record: a damaged or missing index only costs time."""

import contextlib
import hashlib
import os
import sqlite3
from typing import Self, TypeVar

import msgspec

from heeded.machine.folders import cache_folder
from heeded.machine.world import World

INDEX_VERSION = 1
T = TypeVar("T")


class Index:
    def __init__(self, world: World, enabled: bool = True) -> None:
        name = hashlib.sha256(os.fsencode(world.root)).hexdigest()[:16]
        self._path = os.path.join(cache_folder(world.env), "audit", f"{name}-v{INDEX_VERSION}.sqlite")
        self._connection: sqlite3.Connection | None = None
        self._rows: dict[str, tuple[str, bytes]] = {}
        self._unsaved: list[tuple[str, str, bytes]] = []
        for _ in range(2 if enabled else 0):
            try:
                self._open()
                break
            except (sqlite3.OperationalError, OSError):
                # Locked, full or read-only: the audit goes on without it.
                break
            except sqlite3.DatabaseError:
                with contextlib.suppress(OSError):
                    os.unlink(self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()
        if self._connection:
            self._connection.close()

    def get(self, key: str, stamp: str, shape: type[T]) -> T | None:
        stored_stamp, data = self._rows.get(key, ("", b""))
        try:
            return msgspec.msgpack.decode(data, type=shape) if stored_stamp == stamp else None
        except (msgspec.DecodeError, TypeError):
            return None

    def put(self, key: str, stamp: str, value: object) -> None:
        with contextlib.suppress(UnicodeEncodeError):
            key.encode()
            self._unsaved.append((key, stamp, msgspec.msgpack.encode(value)))
        if len(self._unsaved) >= 500:
            self._save()

    def _open(self) -> None:
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
        connection = sqlite3.connect(self._path, timeout=5)
        try:
            connection.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, stamp TEXT, value BLOB)")
            self._rows = {key: (stamp, value) for key, stamp, value in connection.execute("SELECT * FROM entries")}
        except sqlite3.Error:
            connection.close()
            raise
        self._connection = connection

    def _save(self) -> None:
        rows, self._unsaved = self._unsaved, []
        if self._connection and rows:
            with contextlib.suppress(sqlite3.Error), self._connection:
                self._connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
