"""A cache of what each log gave. The logs are the record: a damaged or missing index only costs time."""

import contextlib
import os
import sqlite3
from binascii import crc32
from collections.abc import Callable, Iterable
from typing import Literal, Self, TypeVar

import msgspec

from heeded.model.errors import Announce, InputError
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, audit_index, private_folder
from heeded.text.secrets import secret_values

INDEX_VERSION = 1
Kind = Literal["header", "owner", "analysis", "activity"]
T = TypeVar("T")

_BYTES_TO_A_WRITE = 1024 * 1024
# An entry takes a few kilobytes, which would leave pages of the usual size half empty.
_CREATE = f"""PRAGMA page_size = 32768; BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, stamp BLOB, value BLOB, checksum INTEGER);
PRAGMA user_version = {INDEX_VERSION}; COMMIT"""
_ROWS = "SELECT CAST(key AS BLOB), CAST(stamp AS BLOB), CAST(value AS BLOB), checksum FROM entries"
# These say nothing against the file.
_CIRCUMSTANCES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_NOMEM")


def index_path(world: World) -> str:
    return audit_index(world.env, world.root)


class Index:
    """An entry is of one log, and holds for as long as its stamp does."""

    def __init__(self, world: World, enabled: bool = True, announce: Announce | None = None) -> None:
        self._path = index_path(world)
        self._announce = announce or (lambda message: None)
        self._secrets = [value.encode(errors="replace") for value in secret_values(world.to_mask)]
        self._connection: sqlite3.Connection | None = None
        self._unasked: dict[bytes, tuple[bytes, bytes]] = {}
        self._unsaved: list[tuple[bytes, bytes, bytes, int]] = []
        self._unsaved_bytes = 0
        self._obsolete: list[bytes] = []
        if enabled:
            self._attempt(self._open)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()
        self._close()

    def take(self, kind: Kind, log: str, stamp: str, shape: type[T]) -> T | None:
        """Return an entry once, to free its memory. One that holds a secret which is known by now is stale."""
        stored, value = self._unasked.pop(key := _key(kind, log), (None, b""))
        if stored == stamp.encode() and not (self._secrets and any(secret in value for secret in self._secrets)):
            try:
                return msgspec.msgpack.decode(value, type=shape)
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
        self._obsolete += [key] if stored else []
        return None

    def put(self, kind: Kind, log: str, stamp: str, value: bytes) -> None:
        """Store an entry, given as MessagePack."""
        if self._connection:
            row = (_key(kind, log), stamp.encode(), value)
            self._unsaved.append((*row, _checksum(*row)))
            self._unsaved_bytes += len(value)
            if self._unsaved_bytes > _BYTES_TO_A_WRITE:
                self._save()

    def forget(self, is_gone: Callable[[str], bool]) -> None:
        """Drop the entries of logs that are gone, so that no quotation outlives its log."""
        self._obsolete += [key for key in self._unasked if is_gone(os.fsdecode(key.partition(b" ")[2]))]

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            try:
                step()
            except (sqlite3.Error, ValueError) as error:
                if getattr(error, "sqlite_errorname", "").startswith(_CIRCUMSTANCES):
                    raise
                self._close()
                for path in (self._path, f"{self._path}-journal"):
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(path)
                self._open()
                self._announce("the index was damaged, and is being rebuilt")
        except (sqlite3.Error, ValueError, OSError, InputError) as error:
            self._close()
            self._announce(f"the audit goes on without its index {self._path}: {getattr(error, 'strerror', error)}")

    def _open(self) -> None:
        private_folder(os.path.dirname(self._path))
        if not os.path.lexists(self._path):
            os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, OWNER_ONLY))
        if not os.path.isfile(self._path) or os.path.islink(self._path):
            raise InputError("it is not a regular file")
        # SQLite gives its journal the same permissions.
        os.chmod(self._path, OWNER_ONLY)
        connection = self._connection = sqlite3.connect(self._path, timeout=5)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > INDEX_VERSION:
            raise InputError(f"it is of version {version}, which needs a newer heeded")
        # What a power cut leaves half written fails its checksum.
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        if version != INDEX_VERSION:
            connection.executescript(_CREATE)
        self._unasked = dict(_checked(connection.execute(_ROWS)))

    def _save(self) -> None:
        if self._connection and (self._unsaved or self._obsolete):
            self._attempt(self._write)
        self._unsaved, self._unsaved_bytes, self._obsolete = [], 0, []

    def _write(self) -> None:
        assert self._connection
        with self._connection as connection:
            connection.executemany("DELETE FROM entries WHERE key = ?", ((key,) for key in self._obsolete))
            connection.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", self._unsaved)

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _key(kind: Kind, log: str) -> bytes:
    return os.fsencode(f"{kind} {log}")


def _checksum(key: bytes, stamp: bytes, value: bytes) -> int:
    return crc32(value, crc32(key + stamp))


def _checked(rows: Iterable[tuple[bytes, bytes, bytes, int]]) -> Iterable[tuple[bytes, tuple[bytes, bytes]]]:
    for key, stamp, value, checksum in rows:
        if not (key and stamp and value) or _checksum(key, stamp, value) != checksum:
            raise ValueError("an entry fails its checksum")
        yield key, (stamp, value)
