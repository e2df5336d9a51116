"""The one way in which heeded changes a file: write aside, then rename."""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from heeded.model.errors import InputError
from heeded.model.findings import Link
from heeded.system.paths import ancestors

OWNER_ONLY = 0o600
_ASIDE = r"\.heeded-[0-9a-f]{12}\.tmp"
_OWN_STREAM = r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+"


def write_atomically(path: str, content: bytes | BinaryIO | Link, mode: int | None = None) -> None:
    """The file keeps its permissions unless `mode` is given. With `OWNER_ONLY`, new folders are private too.

    A link is replaced, never followed, since a repository may aim it anywhere: resolve one that is the user's own.
    """
    with _worded(f"{path} could not be written"):
        folder = os.path.dirname(os.path.abspath(path))
        before = os.lstat(path) if os.path.lexists(path) else None
        if isinstance(content, bytes) and before and is_stream(path):
            with open(path, "ab") as stream:
                stream.write(content)
            return
        _make_folder(folder, 0o700 if mode == OWNER_ONLY else 0o777)
        _remove_stale_asides(folder)
        if isinstance(content, Link):
            with _aside(folder) as aside:
                os.symlink(content.target, aside, os.path.isdir(os.path.join(folder, content.target)))
                os.replace(aside, path)
        else:
            _replace(path, folder, content, mode, before if before and stat.S_ISREG(before.st_mode) else None)


def private_folder(path: str) -> str:
    """Make a folder that its owner alone can enter, or take others' access from one that is there."""
    with _worded(f"{path} could not be made a private folder"):
        _make_folder(os.path.abspath(path), 0o700)
        if sys.platform != "win32" and os.stat(path).st_mode & 0o077:
            os.chmod(path, 0o700)
    return path


@contextlib.contextmanager
def locked(folder: str) -> Iterator[None]:
    """Hold this while reading a file of the folder, changing it and writing it back. The folder is made if need be.

    It waits for other processes and threads, leaves no file, and ends with its process. Do not nest it on one folder.
    """
    made = [each for each in ancestors(os.path.abspath(folder)) if not os.path.lexists(each)]
    with _worded(f"{folder} could not be opened"):
        descriptor = _locked_folder(folder)
    try:
        yield
    except BaseException:
        # A failed command leaves no empty folder.
        with contextlib.suppress(OSError):
            for each in made:
                os.rmdir(each)
        raise
    finally:
        os.close(descriptor)


def _locked_folder(folder: str) -> int:
    """Open the folder and wait for its lock. The holder before may remove it, and then it is made again."""
    while True:
        _make_folder(os.path.abspath(folder), 0o777)
        descriptor = os.open(os.devnull if sys.platform == "win32" else folder, os.O_RDONLY)
        if not claim(descriptor, wait=True) or os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)


def claim(descriptor: int, *, wait: bool = False) -> bool:
    """Lock an open file or folder until it is closed. False if another holds it, or the system has no such locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def abandoned(folder: str, pattern: str) -> Iterator[str]:
    """This user's files and folders with fitting names that no process claims. Each is claimed while it is yielded."""
    try:
        names = [name for name in os.listdir(folder) if sys.platform != "win32" and re.fullmatch(pattern, name)]
    except OSError:
        return
    for path in (os.path.join(folder, name) for name in names):
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            continue
        try:
            if os.fstat(descriptor).st_uid == os.getuid() and claim(descriptor):
                yield path
        finally:
            os.close(descriptor)


def _replace(
    path: str, folder: str, content: bytes | BinaryIO, mode: int | None, before: os.stat_result | None
) -> None:
    if mode is None and before:
        mode = stat.S_IMODE(before.st_mode)
    while True:
        with _aside(folder) as aside, _created(aside, 0o666 if mode is None else OWNER_ONLY) as file:
            # Until it is claimed, another writer may take it for stale and remove it.
            if claim(file.fileno(), wait=True) and not os.path.lexists(aside):
                continue
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
            elif before:
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), before.st_uid, before.st_gid)
            if mode is not None:
                os.chmod(aside, mode)
            os.replace(aside, path)
            return


def _created(path: str, mode: int) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


@contextlib.contextmanager
def _aside(folder: str) -> Iterator[str]:
    path = os.path.join(folder, f".heeded-{os.urandom(6).hex()}.tmp")
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            os.unlink(path)


@lru_cache(maxsize=1 << 10)
def _remove_stale_asides(folder: str) -> None:
    """What a killed writer left. Once a folder, or filling a large one would take quadratic time."""
    for path in abandoned(folder, _ASIDE):
        with contextlib.suppress(OSError):
            os.unlink(path)


def is_stream(path: str) -> bool:
    """Whether an existing path is such as /dev/null or /dev/stdout, which renaming onto it would destroy."""
    mode = os.lstat(path).st_mode
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or re.fullmatch(_OWN_STREAM, path) is not None


def _make_folder(folder: str, mode: int) -> None:
    """`os.makedirs` gives the mode to the last folder alone."""
    for each in () if os.path.isdir(folder) else reversed(ancestors(folder)):
        if not os.path.exists(each):
            with contextlib.suppress(FileExistsError):
                os.mkdir(each, mode)


@contextlib.contextmanager
def _worded(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"{failure}: {getattr(error, 'strerror', None) or error}") from None
