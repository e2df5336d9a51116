"""Reading one of heeded's own TOML files, however it was saved."""

import os
import re
from typing import Any

from heeded.model.errors import InputError, OverLimit
from heeded.system.disk import FILE_LIMIT, Disk, Unreadable
from heeded.system.paths import in_work_tree
from heeded.text.encodings import decode_saved
from heeded.text.lines import line_of
from heeded.text.settings import SettingsError, T, convert, parse_toml

_MIXED = "it is partly UTF-16, which PowerShell's `>>` writes, or no text; write this part anew as UTF-8"


def read_versioned(disk: Disk, path: str, shape: type[T], newest: int) -> T:
    return convert(read_table(disk, path, newest), shape, os.path.basename(path))


def read_table(disk: Disk, path: str, newest: int) -> dict[str, Any]:
    name = os.path.basename(path)
    # An error would quote it.
    if not in_work_tree(disk.real(path), disk.real(os.path.dirname(path))):
        raise InputError(f"{name} is a link that leads out of the project")
    try:
        text = decode_saved(disk.read(path))
        if "\0" in text:
            raise SettingsError(_MIXED, line_of(text, "\0"))
        data = parse_toml(re.sub("\r\n?", "\n", text))
    except Unreadable as error:
        cause = f"heeded reads {FILE_LIMIT}" if error.reason == "too_large" else error.reason.replace("_", " ")
        raise InputError(f"{name} cannot be read: {cause}") from None
    except OverLimit as error:
        raise OverLimit(error.cause, file=name) from None
    except SettingsError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None
    if isinstance(data.get("version"), int) and data["version"] > newest:
        raise InputError(f"{name} is of version {data['version']}, which needs a newer heeded")
    return data
