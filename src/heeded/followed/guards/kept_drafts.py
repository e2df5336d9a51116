"""The hook's drafts, kept from one call to the next. A damaged or missing file only costs time."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.rules.drafts import confident_drafts
from heeded.followed.rules.suggest import Draft
from heeded.model.errors import InputError
from heeded.model.release import READING
from heeded.on_disk.files import InstructionFile
from heeded.system.disk import Disk, Unreadable
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, cache_folder, write_atomically
from heeded.text.secrets import redact_all

KEPT_DRAFTS_VERSION = 1


class KeptDrafts(Struct, frozen=True, kw_only=True):
    version: int = KEPT_DRAFTS_VERSION
    looked_at: tuple[str, ...]
    read: tuple[str, ...]
    """The paths that drafting asked the disk about, and the files whose text it took."""
    drafts: list[Draft]
    stamp: str = ""


def kept_path(world: World) -> str:
    name = hashlib.sha256(os.fsencode(world.root)).hexdigest()[:16]
    return os.path.join(cache_folder(world.env), "drafts", f"{name}.v{KEPT_DRAFTS_VERSION}.json")


def kept_drafts(world: World, files: Sequence[InstructionFile]) -> list[Draft]:
    """Return what `confident_drafts` does. They are drafted anew if anything that went into them has changed."""
    if not files:
        return []
    with contextlib.suppress(Unreadable, InputError, msgspec.DecodeError, UnicodeError):
        kept = msgspec.json.decode(world.disk.read(kept_path(world)), type=KeptDrafts)
        if kept.stamp == _stamp(world, files, kept):
            return kept.drafts
    # A disk of their own shows what they depend on.
    own = replace(world, disk=Disk())
    drafts = confident_drafts(own, files)
    kept = KeptDrafts(looked_at=own.disk.looked_at(), read=own.disk.files_read(), drafts=drafts)
    with contextlib.suppress(InputError, UnicodeError):
        if redact_all(kept, world.to_mask) == kept:
            data = msgspec.json.encode(replace(kept, stamp=_stamp(own, files, kept)))
            write_atomically(kept_path(world), data, OWNER_ONLY)
    return drafts


def _stamp(world: World, files: Sequence[InstructionFile], kept: KeptDrafts) -> str:
    """Return a digest of the drafts, and of all that they depend on as it is on the world's disk."""
    disk = world.disk
    places = [(path, disk.real(path), disk.kind(path)) for path in kept.looked_at]
    texts = [(path, _content_of(disk, path)) for path in kept.read]
    facts = [READING, world.root, world.home, list(files), world.inventory.files, places, texts, kept.drafts]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _content_of(disk: Disk, path: str) -> str:
    """Return a digest of what can be read of a file, or why nothing can."""
    try:
        return hashlib.sha256(disk.head(path)).hexdigest()
    except Unreadable as error:
        return error.reason
