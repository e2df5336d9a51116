"""OpenCode's session database, opened read-only."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from heeded.agents.shared.logs import StoredSession, iso_time
from heeded.model.errors import InputError
from heeded.model.events import Header

_TABLES = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN ('session', 'message', 'part')"
_SESSIONS = """
SELECT id, parent_id, version, directory, time_created, time_updated || '-' || (
    SELECT count(*) || '-' || ifnull(max(time_updated), 0) FROM part WHERE session_id = session.id
) FROM session"""
# A row that holds no JSON object stands as one that the reader counts as odd.
_OBJECT = "CASE WHEN json_valid(data) AND substr(data, 1, 1) = '{' THEN json_set(data, '$.id', id) ELSE '0' END"
_Session = tuple[str, str | None, str | None, str | None, float | None, str]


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
        StoredSession(Header(path=path, id=own, parent=parent, version=version, cwd=cwd, started=iso_time(time)), stamp)
        for own, parent, version, cwd, time, stamp in rows
    ]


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
