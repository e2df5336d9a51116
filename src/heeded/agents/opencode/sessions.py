"""OpenCode's session database, opened read-only, its exported sessions and its `run --format json` output."""

import contextlib
import hashlib
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct, field

from heeded.agents.opencode.config import log_store
from heeded.agents.shared.logs import (
    Lines,
    LogFolder,
    Row,
    StoredSession,
    Tools,
    each_row,
    iso_time,
    names,
    rejection_in,
    text_at,
)
from heeded.agents.shared.trajectories import TrajectoryStep
from heeded.model.errors import InputError
from heeded.model.events import MAIN, Compacted, Event, Header, Injected, Message, Result
from heeded.system.paths import join
from heeded.system.world import World

_TOOLS = Tools(
    {
        "read": ("read", ("filePath",)),
        "bash": ("shell", ("command",)),
        "write": ("edit", ("filePath",)),
        "edit": ("edit", ("filePath",)),
        "multiedit": ("edit", ("filePath",)),
        "patch": ("edit", ()),
        "apply_patch": ("edit", ()),
        "grep": ("search", ("path",)),
        "skill": ("skill", ("name",)),
        "task": ("subagent", ("subagent_type",)),
        "question": ("question", ()),
    },
    written=("newString", "content"),
    replaced="oldString",
    patch="patchText",
    harmless=names("glob list lsp webfetch websearch codesearch todoread todowrite plan_enter plan_exit invalid batch"),
)
_REFUSALS = ("rejected permission", "rule which prevents")
_REJECTION = r"(?:Error: )?The user rejected permission to use this specific tool call(?: with [\w ]+ feedback:(.*))?"

_TABLES = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('session', 'message', 'part')"
_SESSIONS = """
SELECT id, project_id, parent_id, version, directory, time_created, time_updated || '-' || (
    SELECT count(*) || '-' || ifnull(max(time_updated), 0) FROM part WHERE session_id = session.id
) FROM session"""
# A row that holds no JSON object stands as one that the reader counts as odd.
_OBJECT = "CASE WHEN json_valid(data) AND substr(data, 1, 1) = '{' THEN json_set(data, '$.id', id) ELSE '0' END"
_Session = tuple[str, str | None, str | None, str | None, str | None, float | None, str]
TRAJECTORY_NAMES: tuple[str, ...] = ()


class _Time(Struct, gc=False):
    created: float | None = None


class _Info(Struct, gc=False):
    """The facts of a session or of a message."""

    id: str | None = None
    parentID: str | None = None
    version: str | None = None
    directory: str | None = None
    role: str | None = None
    modelID: str | None = None
    summary: object = None
    """True on the summary that replaces a conversation. A user's message has a table here."""
    time: _Time = field(default_factory=_Time)


class _Metadata(Struct, gc=False):
    exit: Any = None


class _State(Struct, gc=False):
    status: str
    input: Row | None = None
    output: str | None = None
    error: str | None = None
    metadata: _Metadata | None = None


class _Part(Struct, gc=False):
    type: str | None = None
    id: str | None = None
    text: str = ""
    synthetic: bool | None = None
    tool: str = ""
    callID: str = ""
    state: _State | None = None


class _LoggedMessage(Struct, gc=False):
    info: _Info
    parts: list[_Part]


class _Row(Struct, gc=False):
    info: _Info | None = None
    messages: list[Raw] | None = None
    sessionID: str | None = None
    timestamp: float | None = None
    part: _Part | None = None
    # A step of a trajectory.
    parts: list[_Part] | None = None
    time: str | None = None


def log_folders(world: World) -> Iterator[LogFolder]:
    return iter(())


def log_files(world: World) -> Iterator[str]:
    folder = log_store(world)
    # Each release channel but the usual ones has a database of its own.
    names = [name for name in world.disk.names(folder) if re.fullmatch(r"opencode(-[\w.-]+)?\.db", name)]
    paths = dict.fromkeys(join(folder, name) for name in (*names, world.env.get("OPENCODE_DB", "")))
    return filter(world.disk.is_file, paths)


def recognises(row: Row) -> bool:
    return {"info", "messages"} <= row.keys() or ("sessionID" in row and ("part" in row or "error" in row))


def events(header: Header, lines: Lines) -> Iterator[Event]:
    header.logs_commands = False

    def of_message(number: int, message: _LoggedMessage) -> Iterator[Event]:
        header.saw_model(message.info.modelID)
        time = iso_time(message.info.time.created)
        for part in message.parts:
            if message.info.summary is True and part.type == "text":
                yield Injected(line=number, time=time, key=part.id, kind="summary", text=part.text)
            else:
                yield from _part(part, message.info.role, number, time, part.id)

    def of_row(line: int, row: _Row) -> Iterable[Event]:
        if row.messages is not None and (info := row.info):
            header.id, header.parent, header.version = info.id, info.parentID, info.version
            header.cwd, header.started = info.directory, iso_time(info.time.created)
            if info.parentID and info.id:
                header.subagents[info.id] = "instructions"
            return each_row(enumerate(map(bytes, row.messages), 1), _LoggedMessage, of_message)
        if row.parts is not None and (info := row.info):
            return [event for part in row.parts for event in _part(part, info.role, line, row.time, None)]
        if row.sessionID is None:
            raise ValueError
        header.id, header.format = row.sessionID, "headless"
        return _part(row.part or _Part(), "assistant", line, iso_time(row.timestamp), None)

    return each_row(lines, _Row, of_row)


def _part(part: _Part, role: str | None, line: int, time: str | None, key: str | None) -> Iterator[Event]:
    if part.type == "text" and part.synthetic:
        # A file that the user names arrives as the read tool's output.
        path = found[1] if (found := re.match(r"<path>(.+)</path>\n", part.text)) else None
        yield Injected(line=line, time=time, key=key, kind="attachment" if path else "other", text=part.text, path=path)
    elif part.type == "text":
        yield Message(line=line, time=time, key=key, role="user" if role == "user" else "assistant", text=part.text)
    elif part.type == "compaction":
        yield Compacted(line=line, time=time, key=key)
    elif part.type == "tool" and (state := part.state):
        given = state.input or {}
        yield _TOOLS.call(part.callID, part.tool, given, text_at(given, ("workdir",)) or None, line, MAIN, time, key)
        if state.status in ("completed", "error"):
            code = state.metadata.exit if state.metadata and type(state.metadata.exit) is int else None
            text = state.error or state.output or ""
            yield Result(
                line=line,
                time=time,
                key=key,
                id=part.callID,
                text=text,
                error=bool(state.error or code),
                exit_code=code,
                refused=any(words in text[:500] for words in _REFUSALS) if state.error else False,
                rejection=rejection_in(text, _REJECTION) if state.error else None,
                adds_instructions="Instructions from: " in text,
            )


@contextlib.contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(os.fsencode(path))}?mode=ro", uri=True)) as connection:
            # A view in the place of a table could run for ever.
            if connection.execute(_TABLES).fetchone() != (3,):
                raise ValueError("it lacks their tables")
            yield connection
    except (sqlite3.Error, ValueError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} cannot be read as OpenCode's sessions: {error}") from None


def sessions(path: str) -> list[StoredSession]:
    with _opened(path) as connection:
        rows = msgspec.convert(connection.execute(_SESSIONS).fetchall(), list[_Session])
    return [
        StoredSession(
            Header(path=path, id=own, project=project, parent=parent, version=version, cwd=cwd, started=iso_time(time)),
            stamp,
        )
        for own, project, parent, version, cwd, time, stamp in rows
    ]


def project_id(address: str) -> str:
    # Older versions, and a repository without a remote, have its first commit instead.
    return hashlib.sha1(f"git-remote:{address}".encode(errors="replace"), usedforsecurity=False).hexdigest()


def export(path: str, session: str) -> bytes:
    with _opened(path) as connection:
        about = "SELECT parent_id, version, directory, time_created FROM session WHERE id = ?"
        parent, version, directory, created = connection.execute(about, (session,)).fetchone()
        connection.text_factory = bytes
        parts: dict[bytes, list[msgspec.Raw]] = {}
        listed = f"SELECT message_id, {_OBJECT} FROM part WHERE session_id = ? ORDER BY id"
        for message, data in connection.execute(listed, (session,)):
            parts.setdefault(message, []).append(msgspec.Raw(data))
        listed = f"SELECT id, {_OBJECT} FROM message WHERE session_id = ? ORDER BY time_created, id"
        rows = connection.execute(listed, (session,))
        messages = [{"info": msgspec.Raw(data), "parts": parts.get(message, [])} for message, data in rows]
    info = {"id": session, "parentID": parent, "version": version, "directory": directory, "time": {"created": created}}
    return msgspec.json.encode({"info": info, "messages": messages})


def trajectory_rows(step: TrajectoryStep) -> Iterator[Row]:
    said: Row = {"type": "text", "text": step.text, "synthetic": step.source == "system"}
    parts = [said] if step.text and step.text != "(tool use)" else []
    results = {result.source_call_id: result for result in step.results}
    for call in step.calls:
        state: Row = {"status": "running", "input": call.arguments}
        if result := results.get(call.tool_call_id):
            error = text_at(result.extra or {}, ("error",)) or None
            state |= {"status": "completed", "output": result.text, "error": error}
        parts.append({"type": "tool", "tool": call.function_name, "callID": call.tool_call_id, "state": state})
    role = "assistant" if step.source == "agent" else "user"
    yield {"info": {"role": role}, "parts": parts, "time": step.timestamp}
