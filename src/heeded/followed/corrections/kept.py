"""What a model has made of a project's corrections, kept for later audits. It holds no quotation."""

import hashlib
import os

import msgspec
from msgspec import Struct

from heeded.model.errors import Announce
from heeded.model.rules import Rule
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, locked, private_folder, state_folder, write_atomically

KEPT_ANSWERS_VERSION = 1


class KeptGroup(Struct, frozen=True, kw_only=True, omit_defaults=True):
    messages: tuple[str, ...]
    """The ids of objections."""
    line: str
    instruction: str = ""
    """The id of the one that covers it."""
    section: str = ""
    folder: str = ""
    check: Rule | None = None


class KeptAnswers(Struct, frozen=True, kw_only=True):
    version: int = KEPT_ANSWERS_VERSION
    groups: tuple[KeptGroup, ...] = ()
    not_corrections: frozenset[str] = frozenset()


def answers_path(world: World) -> str:
    name = hashlib.sha256(os.fsencode(world.root)).hexdigest()[:16]
    return os.path.join(state_folder(world.env), "corrections", f"{name}.v{KEPT_ANSWERS_VERSION}.json")


def kept_answers(world: World, announce: Announce | None = None) -> KeptAnswers:
    """Return what is kept. A file that cannot be read counts as none."""
    path = answers_path(world)
    try:
        with open(path, "rb") as file:
            return msgspec.json.decode(file.read(), type=KeptAnswers)
    except (FileNotFoundError, NotADirectoryError):
        return KeptAnswers()
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        if announce:
            announce(f"{world.shown(path)} cannot be read ({error}), so corrections are grouped by keywords alone")
        return KeptAnswers()


def keep(world: World, new: KeptAnswers) -> KeptAnswers:
    """Add an answer to what is kept, and return the whole. It takes the place of the groups whose messages it names."""
    path = answers_path(world)
    grouped = {message for group in new.groups for message in group.messages}
    with locked(private_folder(os.path.dirname(path))):
        old = kept_answers(world)
        groups = (group for group in old.groups if grouped.isdisjoint(group.messages))
        dismissed = (old.not_corrections | new.not_corrections) - grouped
        whole = KeptAnswers(groups=(*groups, *new.groups), not_corrections=dismissed)
        write_atomically(path, msgspec.json.encode(whole, order="deterministic"), OWNER_ONLY)
    return whole
