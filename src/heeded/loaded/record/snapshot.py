"""The instructions as a session found them. It may edit them, and its log has to be matched to the earlier text."""

import hashlib
import json

import msgspec
from msgspec import Struct

from heeded.model.errors import InputError
from heeded.model.resolution import Resolution
from heeded.project.setup import Setup
from heeded.project.worlds import edited
from heeded.system.world import World
from heeded.text.secrets import redact

SNAPSHOT = ".files"
_VERSION = 1


class _File(Struct):
    sha256: str
    text: str
    """With secrets masked, so it is used only if the file has changed."""


class _Snapshot(Struct):
    schema: int
    cwd: str
    files: dict[str, _File]
    log_start: int = 0
    """Where in the log a resumed part begins."""


def take_snapshot(world: World, resolution: Resolution, log_start: int = 0) -> bytes:
    disk = world.disk
    paths = sorted({one.path for one in resolution.passages if one.kind not in ("settings", "prompt")})
    files = {
        path: _File(_hash(world, path), redact(disk.read(path).decode(errors="surrogateescape"), world.to_mask))
        for path in paths
        if disk.problem(path) is None
    }
    # Unlike msgspec, `json` can write the bytes of names and texts that are not UTF-8.
    return json.dumps(msgspec.to_builtins(_Snapshot(_VERSION, world.cwd, files, log_start))).encode()


def restore(path: str, setup: Setup) -> World:
    snapshot = _read(path)
    world = setup.open(snapshot.cwd)
    changed = {name: was for name, was in snapshot.files.items() if _hash(world, name) != was.sha256}
    return edited(world, {name: was.text.encode(errors="surrogateescape") for name, was in changed.items()})


def log_start(path: str) -> int:
    return _read(path).log_start


def _read(path: str) -> _Snapshot:
    with open(path, "rb") as file:
        stored = json.load(file)
    if stored["schema"] > _VERSION:
        raise InputError(f"{path} needs a newer heeded")
    return msgspec.convert(stored, _Snapshot)


def _hash(world: World, path: str) -> str:
    return "" if world.disk.problem(path) else hashlib.sha256(world.disk.read(path)).hexdigest()
