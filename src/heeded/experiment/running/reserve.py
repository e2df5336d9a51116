"""Room on the disk for the trials that have been paid for."""

import os
import shutil

from heeded.experiment.store import Results
from heeded.model.errors import MeasureError

RESERVE_BYTES = 8 * 1024 * 1024


class Reserve:
    """Space held back, to be given up for the trials that are running when the disk fills."""

    def __init__(self, store: Results) -> None:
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
