"""The types and helpers of an agent's `sessions.py`."""

import os
import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar, cast

import msgspec
from msgspec import Struct

from heeded.model.errors import InputError
from heeded.model.events import Call, CallKind, Event, Header, Unparsed
from heeded.shell.windows_shells import POWERSHELL
from heeded.wire.exchange import parse_body

Row = dict[str, Any]
Lines = Iterable[tuple[int, bytes]]
T = TypeVar("T")

MAX_LINES_WITHOUT_JSON = 100_000
TOO_LONG = b"\0too long"
"""Stands in `Lines` for a line that was not read."""
NOT_JSON = "not a JSON object"
_SKIPPED_BYTES = 20_000
_LONGEST_REJECTION = 4_000
_ODD_SHAPE = "a record of an unknown shape"
_SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError, msgspec.DecodeError, RecursionError, MemoryError)


class StoredSession(NamedTuple):
    header: Header
    """Its path is the database's."""
    stamp: str
    """It changes when the session does."""


class LogFolder(NamedTuple):
    """The logs that an agent files under one start folder."""

    cwd: str
    files: Callable[[], Iterator[str]]
    clues: Callable[[str], list[str]] = lambda log: []
    """What a log says of its repository: links to its pull requests, and folders of other checkouts."""


class Move(NamedTuple):
    kind: Literal["user", "reply", "shell", "edit"]
    text: str
    """The message, the command, or the path of the edited file."""
    result: str = ""
    """The command's output, or the text put into the file."""


class SampleSession(NamedTuple):
    id: str
    cwd: str
    version: str
    model: str
    time: str
    instructions: dict[str, str]
    """The text that is loaded at start-up, by its file's path."""
    moves: list[Move]


class Tools(NamedTuple):
    """How to read the calls of an agent's tools."""

    kinds: Mapping[str, tuple[CallKind, tuple[str, ...]]]
    """Each tool's kind, and the arguments that may hold its target."""
    written: tuple[str, ...]
    replaced: str
    """The arguments with an edit's new text and old text."""
    patch: str = ""
    """The argument with the patch of an edit that has no target."""
    harmless: Container[str] = ()
    """The other tools that are known to run no command and change no file."""

    def call(
        self,
        identity: str,
        tool: str,
        given: Row,
        cwd: str | None,
        line: int,
        thread: str,
        time: str | None,
        key: str | None,
        branch: str | None = None,
    ) -> Call:
        kind, fields = self.kinds.get(tool) or ("other" if tool in self.harmless else "unknown", ())
        target, replaced, overwrites = text_at(given, fields), "", False
        changes: tuple[tuple[str, str], ...] = ()
        added: tuple[str, ...] = ()
        hides_text = False
        if not target and fields and kind in ("shell", "edit", "read"):
            kind = "unknown"
        elif kind == "edit" and fields:
            parts = given.get("edits") or [given]
            changes = ((target, "\n".join(text_at(part, self.written) for part in parts)),)
            replaced = "\n".join(text_at(part, (self.replaced,)) for part in parts)
            overwrites = not any(self.replaced in part for part in parts)
            if not changes[0][1] and given.keys().isdisjoint(self.written):
                known = (*fields, self.replaced)
                hides_text = any(name not in known for name in given)
        elif kind == "edit":
            patch = text_at(given, (self.patch,))
            changes, replaced, overwrites = patch_changes(patch), removed_lines(patch), only_adds_files(patch)
            kind, added = "edit" if changes else "unknown", added_files(patch)
        elif kind == "question":
            target = questions_in(given)
        elif kind == "shell" and tool.lower() == "powershell":
            target = POWERSHELL + target
        return Call(
            line=line,
            thread=thread,
            time=time,
            key=key,
            id=identity,
            tool=tool,
            kind=kind,
            input=given,
            target=target,
            cwd=cwd,
            changes=changes,
            replaced=replaced,
            overwrites=overwrites,
            added=added,
            branch=branch,
            hides_text=hides_text,
            server=server_named(tool, given) if kind == "other" else None,
        )


def server_named(tool: str, given: Row) -> str | None:
    """Return the server whose resources one of the agent's own tools lists or reads."""
    return text_at(given, ("server", "serverName")) or None if "mcp" in tool.lower() else None


class _Typed(Struct):
    type: str


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def logs_below(folder: str, depth: int, suffix: str = ".jsonl") -> Iterator[str]:
    """Yield the logs, plain or compressed, in name order, without the backups and half-written copies beside them."""
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except (OSError, ValueError):
        return
    endings = (suffix, f"{suffix}.gz", f"{suffix}.zst")
    for name in sorted(entries):
        entry = entries[name]
        try:
            is_file, is_folder = entry.is_file(), entry.is_dir()
        except OSError:
            continue
        if is_folder and depth:
            yield from logs_below(entry.path, depth - 1, suffix)
        elif is_file and name.endswith(endings) and (name.endswith(suffix) or name.rpartition(".")[0] not in entries):
            yield entry.path


def each_row(
    lines: Lines,
    shape: type[T],
    handle: Callable[[int, T], Iterable[Event]],
    is_bookkeeping: Callable[[str, bytes], bool] = lambda kind, line: False,
) -> Iterator[Event]:
    """Yield the events of each record. A malformed one becomes `Unparsed`, unless it is bookkeeping."""
    decode, without_json = _decoder(cast(type, shape)).decode, 0
    for number, line in lines:
        try:
            try:
                row = decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError):
                if (repaired := _repaired(line)) is None:
                    if (without_json := without_json + 1) > MAX_LINES_WITHOUT_JSON:
                        raise InputError(f"over {MAX_LINES_WITHOUT_JSON:,} of its lines hold no JSON") from None
                    if line.startswith(TOO_LONG):
                        yield Unparsed(line=number, cause="a line over the limit of size")
                    elif line.strip():
                        yield Unparsed(line=number, cause=NOT_JSON, text=_start_of(line))
                    continue
                try:
                    row = decode(repaired)
                except msgspec.ValidationError:
                    if is_bookkeeping(_decoder(_Typed).decode(repaired).type, repaired):
                        continue
                    raise
            for event in handle(number, row):
                if type(event) is Unparsed and event.text is None:
                    event = Unparsed(line=event.line, cause=event.cause, text=_start_of(line))
                yield event
        except _SHAPE_ERRORS:
            yield Unparsed(line=number, cause=_ODD_SHAPE, text=_start_of(line))


def _start_of(line: bytes) -> str:
    return line[:_SKIPPED_BYTES].decode(errors="replace")


def rejection_in(text: str, notice: str) -> str | None:
    """Return the user's reason if a failed call's result has the agent's notice of a rejection. Group 1 holds it."""
    found = re.match(notice, text[:_LONGEST_REJECTION], re.DOTALL)
    return found and (found[1] or "").strip()


def unknown_record(line: int, kind: str | None) -> Unparsed:
    is_name = kind is None or re.fullmatch(r"[\w.:/-]{0,40}", kind)
    return Unparsed(line=line, cause=f"a record of the type {str(kind)!r}" if is_name else _ODD_SHAPE)


@cache
def _decoder(shape: Any) -> "msgspec.json.Decoder[Any]":
    return msgspec.json.Decoder(shape)


def _repaired(line: bytes) -> bytes | None:
    """Return the line as JSON that msgspec reads, or None if it holds no JSON object."""
    row = parse_body(line) if b"{" in line else None
    return msgspec.json.encode(row) if row else None


def as_object(arguments: Any) -> Row:
    """Decode a record, or a tool's arguments, which some logs hold as a string of JSON. Other text becomes `input`."""
    if isinstance(arguments, str | bytes):
        try:
            try:
                arguments = msgspec.json.decode(arguments)
            except (msgspec.DecodeError, UnicodeError):
                data = arguments.encode(errors="replace") if isinstance(arguments, str) else arguments
                arguments = msgspec.json.decode(_repaired(data) or b"")
        except (msgspec.DecodeError, RecursionError, MemoryError):
            return {"input": arguments}
    return arguments if isinstance(arguments, dict) else {}


def of_type(rows: Iterable[Row], *types: str) -> list[Row]:
    return [row for row in rows if row.get("type") in types]


def counts(table: object, *keys: str) -> list[int]:
    """Return whole numbers from a table of token counts, with 0 for each that is missing."""
    values = (table.get(key) if isinstance(table, dict) else None for key in keys)
    return [value if isinstance(value, int) else 0 for value in values]


def text_at(given: Row, fields: tuple[str, ...]) -> str:
    """Return the first of these fields that holds text. A model can put anything into a tool's arguments."""
    for field in fields:
        if (value := given.get(field)) and isinstance(value, str):
            return value
    return ""


def questions_in(given: Row) -> str:
    """Return what a tool puts to the user, a line for each question."""
    asked = listed if isinstance(listed := given.get("questions"), list) else [given]
    return "\n".join(text_at(each, ("question", "message")) for each in asked if isinstance(each, dict))


def text_of(content: Any) -> str:
    """Return a string as it is, or the text parts of a list joined."""
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else ()
    return "\n".join([part["text"] for part in parts if isinstance(part, dict) and isinstance(part.get("text"), str)])


def iso_time(milliseconds: float | None) -> str | None:
    if milliseconds is None or not 0 <= milliseconds < 1e14:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(milliseconds / 1000))


def patch_changes(patch: str) -> tuple[tuple[str, str], ...]:
    """Return the files and added text of a patch in the `*** Begin Patch` format, which several agents use."""
    parts = re.split(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", f"\n{patch}")
    return tuple(zip(map(str.strip, parts[1::2]), map(added_lines, parts[2::2]), strict=True))


def only_adds_files(patch: str) -> bool:
    """Return whether a patch gives whole files. Adding one that exists replaces it."""
    return "*** Add File: " in patch and "*** Update File: " not in patch


def added_files(patch: str) -> tuple[str, ...]:
    return tuple(map(str.strip, re.findall(r"\n\*\*\* Add File: (.+)", patch))) if "*** Add File: " in patch else ()


def removed_lines(diff: str) -> str:
    return "\n".join(re.findall(r"\n-(.*)", diff))


def added_lines(diff: str) -> str:
    lines = ("\n" + diff.strip("\n")).removesuffix("\n*** End Patch")
    # A new file's lines are all added, and need no search.
    whole = lines.replace("\n+", "\n")
    if len(lines) - len(whole) == lines.count("\n"):
        return whole[1:]
    return "\n".join(re.findall(r"\n\+(.*)", lines))
