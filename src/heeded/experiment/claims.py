"""Claims on work that costs money, so that no two processes pay for the same."""

import contextlib
import os
from collections.abc import Iterator

from heeded.experiment.store import Store
from heeded.model.errors import MeasureError


@contextlib.contextmanager
def claimed(store: Store, identity: str) -> Iterator[bool]:
    """False if another process holds it. The system frees the claim of one that is killed."""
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
