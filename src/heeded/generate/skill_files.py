"""The files beside a skill's SKILL.md: scripts, references and the like."""

import hashlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from heeded.generate.skill import State
from heeded.model.errors import InputError
from heeded.system.disk import MAX_FILE_BYTES, Disk
from heeded.system.paths import inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.system.writing import write_atomically
from heeded.text.lines import BOM

MANIFEST = ".heeded-files.json"
MAX_FILES, MAX_BYTES = 500, 32 * 1024 * 1024
_VERSION = 1
_MADE_BY_TOOLS = ("__pycache__", "node_modules")


class File(NamedTuple):
    content: bytes
    executable: bool


class Beside(NamedTuple):
    """Names are paths from the skill's folder."""

    files: dict[str, File]
    left_out: list[str]


class _Manifest(msgspec.Struct):
    """A hash of each file as it was installed, by which a later install tells whether someone has edited it."""

    version: int
    files: dict[str, str] = {}


def files_beside(world: World, skill_file: str) -> Beside:
    """Hidden and ignored files are left out, since they may be private. What cannot be copied safely is refused."""
    disk, found = world.disk, Beside({}, [])
    folder = disk.real(os.path.dirname(skill_file))
    # A skill that lies loose in a project or a home folder has no folder of its own.
    if os.path.basename(skill_file) != SKILL_FILE or inside(world.root, folder) or inside(world.home, folder):
        return found

    def is_ignored(path: str) -> bool:
        return inside(path, world.root) and world.inventory.ignores(relative(path, world.root))

    def is_private(path: str) -> bool:
        names = relative(path, folder).split("/")
        is_hidden = any(name.startswith(".") or name in _MADE_BY_TOOLS for name in names)
        return is_hidden or (is_ignored(path) and not is_ignored(skill_file))

    def enters(path: str) -> bool:
        if is_private(path):
            found.left_out.append(f"{relative(path, folder)}/")
        return not is_private(path)

    room = MAX_BYTES
    for path in disk.walk(folder, links=False, enter=enters):
        name = relative(path, folder)
        if name in (SKILL_FILE, MANIFEST):
            continue
        if is_private(path):
            found.left_out.append(name)
            continue
        if not inside(real := disk.real(path), folder) or is_private(real):
            raise _refusal(world, path, "is a link to something that is no part of the skill")
        found.files[name] = _read(world, path)
        room -= len(found.files[name].content)
        if room < 0 or len(found.files) > MAX_FILES:
            raise _refusal(world, folder, f"holds over {MAX_FILES} files or {MAX_BYTES >> 20} MiB")
    return found


def installed_hashes(world: World, folder: str) -> dict[str, str]:
    """What an earlier install put into the folder. With a damaged list, every file that differs counts as edited."""
    path = join(folder, MANIFEST)
    try:
        manifest = msgspec.json.decode(Disk().text_or_empty(path).removeprefix(BOM), type=_Manifest)
    except (msgspec.DecodeError, RecursionError):
        return {}
    if manifest.version > _VERSION:
        raise InputError(f"{world.shown(path)} is of version {manifest.version}, which needs a newer heeded")
    return manifest.files


def copy_beside(world: World, files: dict[str, File], folder: str) -> Iterator[tuple[str, State]]:
    """Bring an installed skill's folder up to date, and tell what became of each file."""
    before, after = installed_hashes(world, folder), {}
    for name, file in files.items():
        path, key = join(folder, name), _key(name)
        state = _state_after(path, file, before.get(key))
        if state in ("written", "updated"):
            write_atomically(path, file.content, _mode(file))
        if state != "edited":
            after[key] = _hash(file.content)
        elif key in before:
            after[key] = before[key]
        yield path, state
    # The list is in the repository, so it is trusted with no path: only files that are found here can go.
    for path in list(Disk().walk(folder, links=False)) if before else ():
        name = relative(path, folder)
        if name not in files and _key(name) in before and _hash_of_file(path) == before[_key(name)]:
            os.unlink(path)
            yield path, "removed"
    if after != before:
        manifest = msgspec.json.format(msgspec.json.encode(_Manifest(_VERSION, after)))
        write_atomically(join(folder, MANIFEST), manifest + b"\n")


def _read(world: World, path: str) -> File:
    if not world.disk.is_file(path):
        raise _refusal(world, path, "is no regular file")
    if world.disk.size(path) > MAX_FILE_BYTES:
        raise _refusal(world, path, f"is over {MAX_FILE_BYTES >> 20} MiB")
    try:
        with open(path, "rb") as file:
            return File(file.read(), _is_executable(path))
    except OSError as error:
        raise _refusal(world, path, f"cannot be read: {error.strerror}") from None


def _refusal(world: World, path: str, cause: str) -> InputError:
    return InputError(f"nothing was installed, since {world.shown(path)} {cause}")


def _state_after(path: str, file: File, installed: str | None) -> State:
    if not os.path.lexists(path) and os.path.realpath(path) == path:
        return "written"
    present = _hash_of_file(path)
    if present == _hash(file.content):
        return "updated" if file.executable and not _is_executable(path) else "unchanged"
    return "updated" if present is not None and present == installed else "edited"


def _hash_of_file(path: str) -> str | None:
    """None unless it is a file that an install could have written, with no link on the way to it."""
    if os.path.realpath(path) != path or not os.path.isfile(path) or os.path.getsize(path) > 2 * MAX_FILE_BYTES:
        return None
    try:
        with open(path, "rb") as file:
            return _hash(file.read())
    except OSError:
        return None


def _hash(content: bytes) -> str:
    """In a text, line endings and a BOM come from a checkout or an editor, and are no edit."""
    if b"\0" not in content:
        content = content.removeprefix(BOM.encode()).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:16]


def _key(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _is_executable(path: str) -> bool:
    return bool(os.stat(path).st_mode & 0o100)


def _mode(file: File) -> int | None:
    return 0o755 if file.executable else None
