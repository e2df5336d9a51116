"""The one way in which heeded changes a file: write aside, then rename."""

import contextlib
import os
import secrets

from heeded.model.errors import InputError
from heeded.model.findings import Link


def write_atomically(path: str, content: bytes | Link, mode: int | None = None) -> None:
    """The file keeps its permissions unless `mode` is given."""
    folder = os.path.dirname(os.path.abspath(path))
    aside = os.path.join(folder, f".heeded-{secrets.token_hex(6)}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        if isinstance(content, Link):
            os.symlink(content.target, aside, os.path.isdir(os.path.join(folder, content.target)))
        else:
            if mode is None and os.path.isfile(path):
                mode = os.stat(path).st_mode & 0o7777
            with open(aside, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                os.chmod(aside, mode)
        os.replace(aside, path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(aside)
