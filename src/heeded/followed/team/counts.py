"""The stored counts of sessions. They hold no words of a session or of an instruction, and no path outside a project.

Sessions share most of what is known of them, so that stands once in a table, under its digest.
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from heeded.followed.audit.results import Use
from heeded.model.errors import InputError
from heeded.model.rules import Outcome
from heeded.read.summaries import SUMMARY_FORMAT
from heeded.text.encodings import decode_saved

SUMMARY_VERSION = 1
MAX_BYTES = 64 * 1024 * 1024
LETTERS: dict[str, tuple[Outcome, bool, bool, bool]] = {
    "f": ("followed", False, False, False),
    "v": ("violated", False, False, False),
    "a": ("violated", True, False, False),
    "b": ("violated", False, True, False),
    "c": ("violated", True, True, False),
    "-": ("not_applicable", False, False, False),
    "n": ("not_applicable", False, False, True),
    "?": ("unknown", False, False, False),
}
"""A verdict: its outcome, and whether it was asked for, blocked, and against a rule that was not loaded."""


def key_of(value: object) -> str:
    """Return a short digest that is the same on every machine."""
    text = value.encode(errors="replace") if isinstance(value, str) else msgspec.json.encode(value)
    return hashlib.sha256(text).hexdigest()[:12]


class CountedCheck(Struct, frozen=True, kw_only=True):
    key: str
    """A digest of what it checks. Its id may spell out a command."""
    kind: str
    file: str
    instruction: str | None = None


class Received(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What sessions got of the project's shared files."""

    known: tuple[str, ...] = ()
    """The files of which the log tells."""
    loaded: tuple[str, ...] = ()
    offered: tuple[str, ...] = ()
    """The documents and skills that were offered, and of which there is no more to say."""
    instructions: str = ""
    """A digest of the wording of each that arrived whole, with spaces between them."""


class CountedSession(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    ids: tuple[str, ...]
    """Digests of its own id, and of those of the sessions that resume it."""
    machine: str = ""
    """A digest. It is empty for a session that was stored in the repository, and may be anyone's."""
    agent: str
    version: str | None = None
    model: str | None = None
    day: Annotated[str, Meta(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}\Z")] | None = None
    calls: int = 0
    """Of two copies of a session, the one with more is the later."""
    evidence: Literal["predicted", "recorded", "transcript"] = "predicted"
    received: str = ""
    uses: tuple[Use, ...] = ()
    checks: str = ""
    verdicts: str = ""
    """One of `LETTERS` for each check."""
    own_checks: str = ""
    own_verdicts: str = ""
    """The same for personal rules. They stay on the machine."""


class ProjectCounts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    address: str | None = None
    """A digest of its remote's address."""
    sessions: tuple[CountedSession, ...] = ()
    checks: dict[str, tuple[CountedCheck, ...]] = {}
    received: dict[str, Received] = {}


class SummaryFile(Struct, frozen=True, kw_only=True):
    format: str = SUMMARY_FORMAT
    version: int = SUMMARY_VERSION
    projects: tuple[ProjectCounts, ...]


class _SummaryVersion(Struct):
    version: int


def parse_summary(data: bytes, name: str) -> SummaryFile:
    try:
        text = decode_saved(data)
        if (version := msgspec.json.decode(text, type=_SummaryVersion).version) > SUMMARY_VERSION:
            raise InputError(f"{name} is a summary of version {version}, which needs a newer heeded")
        summary = msgspec.json.decode(text, type=SummaryFile)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{name} is a damaged summary: {error}") from None
    for project in summary.projects:
        for one in project.sessions:
            pairs = ((one.checks, one.verdicts), (one.own_checks, one.own_verdicts))
            fits = all(
                len(project.checks.get(key, ())) == len(said) and set(said) <= LETTERS.keys() for key, said in pairs
            )
            if not (fits and one.ids):
                raise InputError(f"{name} is a damaged summary: a session's verdicts do not match its checks")
    return summary


def read_summary(path: str, name: str) -> SummaryFile:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES >> 20} MiB, which is more than a summary can be")
    return parse_summary(data, name)


def with_sessions(project: ProjectCounts, sessions: Iterable[CountedSession]) -> ProjectCounts:
    """Return the counts of some sessions, with only the tables that they need."""
    own = tuple(sessions)
    needed = {key for one in own for key in (one.checks, one.own_checks, one.received)}
    checks = {key: table for key, table in project.checks.items() if key in needed}
    received = {key: table for key, table in project.received.items() if key in needed}
    return replace(project, sessions=own, checks=checks, received=received)


def added(new: ProjectCounts, old: ProjectCounts) -> ProjectCounts:
    """Return the new counts with those of the old sessions that they lack."""
    known = {identity for one in new.sessions for identity in one.ids}
    tables = replace(new, checks=old.checks | new.checks, received=old.received | new.received)
    return with_sessions(tables, [*(one for one in old.sessions if known.isdisjoint(one.ids)), *new.sessions])


def to_share(project: ProjectCounts) -> ProjectCounts:
    return with_sessions(project, (replace(one, own_checks="", own_verdicts="") for one in project.sessions))
