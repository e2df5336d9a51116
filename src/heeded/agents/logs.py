"""What an adapter provides so that sessions can be audited (`sessions.py`, optional), and helpers for it."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import msgspec

from heeded.machine.world import World
from heeded.model.events import Event, Header, Unparsed

Row = dict[str, Any]
Lines = Iterable[tuple[int, bytes]]
T = TypeVar("T")
_SHAPE_ERRORS = (KeyError, TypeError, AttributeError, IndexError, ValueError)
_ANY_OBJECT = msgspec.json.Decoder(Row)


class SessionReader(Protocol):
    def log_files(self, world: World) -> Iterator[str]:
        """The logs that may be of this repository. The caller checks each one's `cwd`."""

    def recognises(self, row: Row) -> bool:
        """Whether a record near the start of a file, or a whole JSON file, can only be this agent's."""

    def events(self, header: Header, lines: Lines) -> Iterator[Event]:
        """A file that is one JSON document arrives as a single line."""


class SessionDatabase(Protocol):
    """`database.py`, for an agent that keeps all sessions in one SQLite file."""

    def sessions(self, path: str) -> Iterator[tuple[str, str | None, str]]:
        """Each session's id, its parent's, and a stamp that changes when it does; none if it is another's file."""

    def export(self, path: str, session: str) -> bytes:
        """One session, as a document that the agent's `events` reads."""


def each_row(
    lines: Lines, handle: Callable[[int, T], Iterable[Event]], decoder: "msgspec.json.Decoder[Any]" = _ANY_OBJECT
) -> Iterator[Event]:
    """An odd record costs that record alone."""
    for number, line in lines:
        try:
            try:
                row = decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                if not line.strip():
                    continue
                mended = _mended(line)
                if mended is None:
                    yield Unparsed(line=number, cause="not a JSON object", malformed=True)
                    continue
                row = decoder.decode(mended)
            yield from handle(number, row)
        except (*_SHAPE_ERRORS, msgspec.DecodeError, RecursionError):
            yield Unparsed(line=number, cause="a record of an unknown shape")


def _mended(line: bytes) -> bytes | None:
    """JavaScript writes lone surrogates, which only `json` reads."""
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
    except ValueError:
        return None
    return json.dumps(value, ensure_ascii=False).encode(errors="replace") if isinstance(value, dict) else None


def text_of(content: Any) -> str:
    """A string, or the text parts of a list."""
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else ()
    return "\n".join(part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str))


def as_object(arguments: Any) -> Row:
    """A tool's arguments, which some logs hold as a string of JSON."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            return {"input": arguments}
    return arguments if isinstance(arguments, dict) else {}


def number_after(pattern: str, text: str) -> int | None:
    found = re.search(rf"{pattern}(-?\d{{1,9}})", text)
    return int(found[1]) if found else None


def iso_time(milliseconds: Any) -> str | None:
    is_time = isinstance(milliseconds, int | float)
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(milliseconds / 1000)) if is_time else None


def patch_changes(patch: str) -> tuple[tuple[str, str], ...]:
    """The files and added text of a patch in the `*** Begin Patch` format, which several agents use."""
    parts = re.split(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch)
    added = ("\n".join(line[1:] for line in body.split("\n") if line.startswith("+")) for body in parts[2::2])
    return tuple(zip(map(str.strip, parts[1::2]), added, strict=True))
