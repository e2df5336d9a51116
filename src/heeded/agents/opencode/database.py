"""OpenCode's session database, opened read-only."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from urllib.parse import quote

from heeded.model.errors import InputError


@contextlib.contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(path)}?mode=ro", uri=True)) as connection:
            yield connection
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as OpenCode's sessions: {error}") from None


def sessions(path: str) -> Iterator[tuple[str, str | None, str]]:
    with _opened(path) as connection:
        newest = "SELECT max(time_updated) FROM part WHERE session_id = session.id"
        rows = connection.execute(f"SELECT id, parent_id, time_updated, ({newest}) FROM session").fetchall()
    return ((identity, parent, f"{updated}-{part}") for identity, parent, updated, part in rows)


def export(path: str, session: str) -> bytes:
    with _opened(path) as connection:
        about = "SELECT parent_id, version, directory, time_created FROM session WHERE id = ?"
        parent, version, directory, created = connection.execute(about, (session,)).fetchone()
        parts: dict[str, list[object]] = {}
        listed = "SELECT message_id, id, data FROM part WHERE session_id = ? ORDER BY id"
        for message, identity, data in connection.execute(listed, (session,)):
            parts.setdefault(message, []).append({"id": identity, **json.loads(data)})
        rows = connection.execute(
            "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id", (session,)
        )
        messages = [{"info": json.loads(data), "parts": parts.get(identity, [])} for identity, data in rows]
    info = {"id": session, "parentID": parent, "version": version, "directory": directory, "time": {"created": created}}
    return json.dumps({"info": info, "messages": messages}).encode()
