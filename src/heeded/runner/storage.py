"""Versioned JSON records, and claims on the work that makes them, so that no two processes pay for the same."""

import codecs
import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from heeded.model.errors import InputError, MeasureError
from heeded.system.writing import OWNER_ONLY, write_atomically

FORMAT = 1
T = TypeVar("T")


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def encoded(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


class Versioned(Struct, frozen=True):
    format: int = FORMAT


def decode_record(data: bytes, shape: type[T], path: str | Path, newest: int = FORMAT) -> T:
    # The version alone comes first, since a newer format may have any other shape.
    if (version := msgspec.json.decode(data, type=Versioned).format) > newest:
        raise InputError(f"{path} is of format {version}, which needs a newer heeded")
    return msgspec.json.decode(data, type=shape)


def read_record(path: str | Path, shape: type[T], newest: int = FORMAT) -> T | None:
    """Return the record, or None if there is no such file. `newest` is the last format of its kind."""
    try:
        with open(path, "rb", buffering=0) as file:
            return decode_record(file.read().removeprefix(codecs.BOM_UTF8), shape, path, newest)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or remove it to have it made again") from None


def read_records(folder: str | Path, shape: type[T]) -> list[T]:
    found = (read_record(f"{folder}/{name}", shape) for name in record_names(folder) if name.endswith(".json"))
    return [record for record in found if record is not None]


def write_record(path: str | Path, record: object) -> None:
    write_atomically(str(path), encoded(record), OWNER_ONLY)


def record_names(folder: str | Path) -> list[str]:
    """Return the names in a folder, less what is still being written."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from None


@contextlib.contextmanager
def claimed(folder: Path, identity: str, *, wait: bool = False) -> Iterator[bool]:
    """Hold a claim, and yield False if another holds it. The system frees the claim of a process that is killed.

    A claim is a lock file in the folder, so it also holds between machines that share that folder.
    """
    from filelock import FileLock, Timeout

    path = folder / ".claims" / identity
    lock = FileLock(path, blocking=wait, thread_local=False)
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(Timeout):
            lock.acquire()
    except OSError as error:
        raise MeasureError(f"{folder} cannot be written to: {error.strerror}") from None
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            # Windows cannot remove an open file. There, filelock does so on release.
            with contextlib.suppress(OSError):
                path.unlink()
            lock.release()
