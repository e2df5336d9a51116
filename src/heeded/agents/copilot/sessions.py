"""Copilot CLI's event logs and its JSON output, which share one shape."""

import re
from collections.abc import Iterator
from typing import Any

from heeded.agents.copilot.layout import find_layout
from heeded.agents.logs import Lines, Row, as_object, each_row, number_after, patch_changes
from heeded.documents.settings import lookup
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.events import MAIN, Call, CallKind, Compaction, Event, Header, Injected, Message, Result, Unparsed

_TOOLS: dict[str, tuple[CallKind, str]] = {
    "view": ("read", "path"),
    "bash": ("shell", "command"),
    "powershell": ("shell", "command"),
    "create": ("edit", "path"),
    "edit": ("edit", "path"),
    "apply_patch": ("edit", ""),
    "grep": ("search", "path"),
    "rg": ("search", "path"),
    "skill": ("skill", "skill"),
    "task": ("subagent", "agent_type"),
}
_FAMILIES = (
    "session.",
    "assistant.",
    "tool.",
    "subagent.",
    "hook.",
    "permission.",
    "system.",
    "model.",
    "result",
    "abort",
)


def log_files(world: World) -> Iterator[str]:
    store = join(find_layout(world).home, "session-state")
    yield from (path for path in world.disk.walk(store, depth=1) if ".jsonl" in path)


def recognises(row: Row) -> bool:
    return "data" in row and str(row.get("type")).startswith(("session.", "user.message", "assistant."))


def events(header: Header, lines: Lines) -> Iterator[Event]:
    header.format = "headless"
    called: set[str] = set()

    def row_events(line: int, row: Row) -> Iterator[Event]:
        kind, data = row["type"], row.get("data") or {}
        thread = row.get("agentId") or data.get("parentToolCallId") or MAIN
        at: dict[str, Any] = {"line": line, "thread": thread, "time": row.get("timestamp"), "key": row.get("id")}
        header.saw_model(data.get("model"))
        if kind == "session.start":
            header.id, header.version, header.started = (
                data["sessionId"],
                data.get("copilotVersion"),
                data.get("startTime"),
            )
            header.cwd, header.branch, header.commit = (
                lookup(data, "context", key) for key in ("cwd", "branch", "headCommit")
            )
            header.format = "log"
        elif kind == "system.message":
            header.logs_instructions = True
            yield Injected(kind="instructions", text=data["content"].rpartition("</tools>")[2], **at)
        elif kind in ("user.message", "assistant.message"):
            if data.get("content") and data.get("source") not in (None, "user"):
                yield Injected(kind="other", text=data["content"], **at)
            elif data.get("content"):
                yield Message(role="user" if kind == "user.message" else "assistant", text=data["content"], **at)
        elif kind == "tool.execution_complete":
            yield _result(data, at)
        elif kind == "skill.invoked":
            yield Injected(kind="skill", text=data.get("content") or "", path=data.get("path"), name=data["name"], **at)
        elif kind == "session.compaction_complete" and data.get("success", True):
            yield Compaction(**at)
        elif not kind.startswith(_FAMILIES):
            yield Unparsed(line=line, cause=f"a record of the type {kind[:40]!r}")
        for call in [data] if kind == "tool.execution_start" else data.get("toolRequests") or ():
            if call["toolCallId"] not in called:
                called.add(call["toolCallId"])
                yield _call(call, at)

    return each_row(lines, row_events)


def _call(call: Row, at: dict[str, Any]) -> Call:
    name, given = call.get("toolName") or call["name"], as_object(call.get("arguments"))
    kind, field = _TOOLS.get(name, ("other", ""))
    target = str(given.get(field) or "")
    changes: tuple[tuple[str, str], ...] = (
        ((target, given.get("new_str") or given.get("file_text") or ""),) if kind == "edit" else ()
    )
    if name == "apply_patch":
        changes = patch_changes(str(given.get("input")))
    return Call(
        id=call["toolCallId"],
        tool=name,
        kind=kind,
        input=given,
        target=target,
        changes=changes,
        replaced=given.get("old_str") or "",
        **at,
    )


def _result(data: Row, at: dict[str, Any]) -> Result:
    text = lookup(data, "result", "content") or lookup(data, "error", "message") or ""
    code = number_after(r"<[^<>\n]*exit code ", text[-200:])
    refused = not data["success"] and re.search(r"(?i)denied|rejected", f"{lookup(data, 'error', 'code')} {text[:300]}")
    failed = not data["success"] or bool(code)
    return Result(id=data["toolCallId"], text=text, error=failed, exit_code=code, refused=bool(refused), **at)
