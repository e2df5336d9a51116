"""Guards for what a trial costs: no two runners take one, and there is room to store it."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from heeded.experiment.store import Store
from heeded.model.errors import MeasureError

RESERVE_BYTES = 8 * 1024 * 1024


@contextlib.contextmanager
def claimed(store: Store, identity: str) -> Iterator[bool]:
    """False if another runner holds the trial. The system frees the claim of one that is killed."""
    import fcntl

    path = store.folder / ".claims" / identity
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(0o700, exist_ok=True)
            file = stack.enter_context(open(path, "ab"))
        except OSError as error:
            raise MeasureError(f"{store.folder} cannot be written to: {error.strerror}") from None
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
        try:
            # Random bytes, as some file systems compress zeros away.
            self._path.write_bytes(os.urandom(RESERVE_BYTES))
        except OSError as error:
            raise MeasureError(f"{self._folder} has no room for trials: {error.strerror}") from None

    def give_up(self) -> None:
        self._path.unlink(missing_ok=True)

    def is_room(self) -> bool:
        return shutil.disk_usage(self._folder).free >= RESERVE_BYTES // 8
