"""Claims on work that costs money, so that no two processes pay for the same.

A claim is a lock file among the experiment's results, so it also holds between machines that share that folder.
"""

import contextlib
from collections.abc import Iterator

from heeded.experiment.store import Store
from heeded.model.errors import MeasureError


@contextlib.contextmanager
def claimed(store: Store, identity: str, *, wait: bool = False) -> Iterator[bool]:
    """Hold a claim, and yield False if another holds it. The system frees the claim of a process that is killed."""
    from filelock import FileLock, Timeout

    path = store.folder / ".claims" / identity
    lock = FileLock(path, blocking=wait, thread_local=False)
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(Timeout):
            lock.acquire()
    except OSError as error:
        raise MeasureError(f"{store.folder} cannot be written to: {error.strerror}") from None
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            # Windows cannot remove an open file. There, filelock does so on release.
            with contextlib.suppress(OSError):
                path.unlink()
            lock.release()
