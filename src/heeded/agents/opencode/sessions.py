"""OpenCode's exported sessions and its `run --format json` output."""

import re
from collections.abc import Iterator
from typing import Any

from heeded.agents.logs import Lines, Row, each_row, iso_time, patch_changes
from heeded.documents.settings import lookup
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.events import Call, CallKind, Compaction, Event, Header, Injected, Message, Result

_TOOLS: dict[str, tuple[CallKind, str]] = {
    "read": ("read", "filePath"),
    "bash": ("shell", "command"),
    "write": ("edit", "filePath"),
    "edit": ("edit", "filePath"),
    "apply_patch": ("edit", ""),
    "grep": ("search", "path"),
    "skill": ("skill", "name"),
    "task": ("subagent", "subagent_type"),
}


def log_files(world: World) -> Iterator[str]:
    data = world.env.get("XDG_DATA_HOME") or join(world.home, ".local", "share")
    if world.disk.is_file(path := join(data, "opencode", "opencode.db")):
        yield path


def recognises(row: Row) -> bool:
    return {"info", "messages"} <= row.keys() or ("sessionID" in row and ("part" in row or "error" in row))


def events(header: Header, lines: Lines) -> Iterator[Event]:
    def row_events(line: int, row: Row) -> Iterator[Event]:
        if "messages" not in row:
            header.id, header.format = row["sessionID"], "headless"
            yield from _part(row.get("part") or {}, "assistant", {"line": line, "time": iso_time(row.get("timestamp"))})
            return
        info = row["info"]
        header.id, header.parent, header.version = info["id"], info.get("parentID"), info.get("version")
        header.cwd, header.started = info.get("directory"), iso_time(lookup(info, "time", "created"))
        for number, message in enumerate(row["messages"], 1):
            about = message["info"]
            header.saw_model(about.get("modelID"))
            for part in message["parts"]:
                at = {"line": number, "time": iso_time(lookup(about, "time", "created")), "key": part.get("id")}
                yield from _part(part, about["role"], at)

    return each_row(lines, row_events)


def _part(part: Row, role: str, at: dict[str, Any]) -> Iterator[Event]:
    if part.get("type") == "text" and part.get("synthetic"):
        yield Injected(kind="other", text=part["text"], **at)
    elif part.get("type") == "text":
        yield Message(role="user" if role == "user" else "assistant", text=part["text"], **at)
    elif part.get("type") == "compaction":
        yield Compaction(**at)
    elif part.get("type") == "tool":
        name, state = part["tool"], part["state"]
        given = state.get("input") or {}
        kind, field = _TOOLS.get(name, ("other", ""))
        target = str(given.get(field) or "")
        changes: tuple[tuple[str, str], ...] = (
            ((target, given.get("newString") or given.get("content") or ""),) if kind == "edit" else ()
        )
        if name == "apply_patch":
            changes = patch_changes(str(given.get("patchText")))
        cwd = given.get("workdir")
        yield Call(
            id=part["callID"],
            tool=name,
            kind=kind,
            input=given,
            target=target,
            cwd=cwd,
            changes=changes,
            replaced=given.get("oldString") or "",
            **at,
        )
        if state["status"] in ("completed", "error"):
            failure, code = state.get("error"), lookup(state, "metadata", "exit")
            refused = bool(failure) and re.search(r"rejected permission|rule which prevents", failure[:500]) is not None
            text = failure or state.get("output") or ""
            yield Result(
                id=part["callID"], text=text, error=bool(failure or code), exit_code=code, refused=refused, **at
            )
