"""Reading one of heeded's own TOML files, however it was saved."""

import os
import re

from heeded.documents.encodings import decode_saved
from heeded.documents.settings import SettingsError, parse_toml
from heeded.documents.shapes import T, convert
from heeded.machine.disk import Disk, Unreadable
from heeded.machine.paths import in_work_tree
from heeded.model.errors import InputError, OverLimit


def read_versioned(disk: Disk, path: str, shape: type[T], newest: int) -> T:
    name = os.path.basename(path)
    # An error would quote it.
    if not in_work_tree(disk.real(path), disk.real(os.path.dirname(path))):
        raise InputError(f"{name} is a link that leads out of the project")
    try:
        data = parse_toml(re.sub("\r\n?", "\n", decode_saved(disk.read(path))))
    except Unreadable as error:
        raise InputError(f"{name} cannot be read: {error.reason.replace('_', ' ')}") from None
    except OverLimit as error:
        raise OverLimit(error.cause, file=name) from None
    except SettingsError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None
    if isinstance(data.get("version"), int) and data["version"] > newest:
        raise InputError(f"{name} is of version {data['version']}, which needs a newer heeded")
    return convert(data, shape, name)
