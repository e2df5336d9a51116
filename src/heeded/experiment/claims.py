"""Guards for what a trial costs: no two runners take one, and there is room to store it."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from heeded.experiment.store import Store

RESERVE_BYTES = 8 * 1024 * 1024


@contextlib.contextmanager
def claimed(store: Store, identity: str) -> Iterator[bool]:
    """False if another runner holds the trial. The system frees the claim of one that is killed."""
    import fcntl

    path = store.folder / ".claims" / identity
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have removed the file that was opened here.
            is_ours = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        try:
            yield is_ours
        finally:
            if is_ours:
                path.unlink()


class Reserve:
    """Space held back, to be given up for the trials that are running when the disk fills."""

    def __init__(self, store: Store) -> None:
        self._folder = store.folder
        self._path = store.folder / ".reserve"

    def take(self) -> None:
        # Random bytes, as some file systems compress zeros away.
        self._path.write_bytes(os.urandom(RESERVE_BYTES))

    def give_up(self) -> None:
        self._path.unlink(missing_ok=True)

    def is_room(self) -> bool:
        return shutil.disk_usage(self._folder).free >= RESERVE_BYTES // 8
