"""What a trial did to its project."""

import difflib
import hashlib
import os
from collections.abc import Iterator

from msgspec import Struct

from heeded.runner.files import MAX_BYTES, Blob, entries, read_or_none
from heeded.runner.storage import FORMAT

_KEPT_FOR_DIFFS = 16 * 1024 * 1024
_LARGEST_DIFFED = 256 * 1024


class Changes(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    files: dict[str, Blob | None] = {}
    """None for a file that was removed. Git's own files are among them, so that commits can be graded."""
    unkept: tuple[str, ...] = ()
    """Changed, but too large or unreadable."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(name for name in (*self.files, *self.unkept) if not name.startswith(".git/")))


class FolderState:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._stamps = {name: _stamp(status) for name, status in _entries(folder)}
        self._hashes: dict[str, bytes | None] = {}
        self.small_files: dict[str, Blob] = {}
        room = _KEPT_FOR_DIFFS
        for name in sorted(self._stamps, key=lambda name: name.count("/")):
            file = None if name.startswith(".git/") else read_or_none(f"{self._folder}/{name}")
            self._hashes[name] = _hash(file)
            if file and len(file.content) <= min(room, _LARGEST_DIFFED):
                self.small_files[name] = file
                room -= len(file.content)

    def changes(self) -> Changes:
        """Return what has changed. A file that was written again with the same content has not."""
        now = dict(_entries(self._folder))
        files: dict[str, Blob | None] = dict.fromkeys(sorted(self._stamps.keys() - now.keys()))
        unkept, room = [], MAX_BYTES
        for name, status in sorted(now.items()):
            if self._stamps.get(name) == _stamp(status):
                continue
            file = read_or_none(f"{self._folder}/{name}") if status.st_size <= room else None
            if file is None:
                unkept.append(name)
            elif _hash(file) != self._hashes.get(name):
                files[name] = file
                room -= status.st_size
        return Changes(files=files, unkept=tuple(unkept))

    def diff(self, changes: Changes) -> str:
        return "".join(line for name in changes.paths for line in self._diff(name, changes))

    def _diff(self, name: str, changes: Changes) -> Iterator[str]:
        before = self.small_files.get(name) if name in self._stamps else Blob(b"")
        after = (changes.files[name] or Blob(b"")) if name in changes.files else None
        if not (before and after) or len(after.content) > _LARGEST_DIFFED or b"\0" in before.content + after.content:
            yield f"Binary or large file {name} differs\n"
            return
        old = f"a/{name}" if name in self._stamps else os.devnull
        new = f"b/{name}" if changes.files[name] else os.devnull
        for line in difflib.unified_diff(before.text.splitlines(True), after.text.splitlines(True), old, new):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _entries(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the entries, with names that are not UTF-8 escaped. A change to such a file is named and not kept."""
    for name, status in entries(folder, any_name=True):
        yield os.fsencode(name).decode(errors="backslashreplace"), status


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _hash(file: Blob | None) -> bytes | None:
    return hashlib.sha256(file.content).digest() + bytes([file.executable, file.link]) if file else None
