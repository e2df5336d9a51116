"""Gemini CLI's chat files, as JSON lines and as the older single document, and its stream-json output."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from heeded.agents.gemini.settings import Settings
from heeded.agents.logs import Lines, Row, each_row, number_after, text_of
from heeded.documents.settings import lookup
from heeded.machine.paths import inside, join
from heeded.machine.world import World
from heeded.model.events import Call, CallKind, Event, Header, Injected, Message, Result, Unparsed

_TOOLS: dict[str, tuple[CallKind, tuple[str, ...]]] = {
    "read_file": ("read", ("file_path", "absolute_path")),
    "run_shell_command": ("shell", ("command",)),
    "write_file": ("edit", ("file_path",)),
    "replace": ("edit", ("file_path",)),
    "grep_search": ("search", ("dir_path",)),
    "search_file_content": ("search", ("dir_path", "path")),
    "activate_skill": ("skill", ("name",)),
    "invoke_agent": ("subagent", ("agent_name",)),
}
_CONTEXT = r"--- Context from: (.+?) ---\n((?s:.*?))\n--- End of Context from: \1 ---"
_REFUSALS = r"(?i)denied by policy|blocked|not allowed|user denied|did not allow"


def log_files(world: World) -> Iterator[str]:
    store = join(Settings(world).folder, "tmp")
    for name in world.disk.names(store):
        owner = world.disk.text_or_empty(join(store, name, ".project_root")).strip()
        if (owner and inside(owner, world.root)) or name == hashlib.sha256(world.root.encode()).hexdigest():
            yield from (path for path in world.disk.walk(join(store, name, "chats"), depth=2) if ".json" in path)


def recognises(row: Row) -> bool:
    return "projectHash" in row or (row.get("type") == "init" and {"session_id", "model"} <= row.keys())


def events(header: Header, lines: Lines) -> Iterator[Event]:
    return each_row(lines, _Reader(header).row)


class _Reader:
    """A message is written again each time it changes, so each of its parts counts once."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._done: set[tuple[str, str]] = set()
        self._shell_calls: set[str] = set()

    def row(self, line: int, row: Row) -> Iterator[Event]:
        header, kind = self._header, row.get("type")
        at: dict[str, Any] = {"line": line, "time": row.get("timestamp")}
        if "projectHash" in row:
            header.id, header.started = header.id or row.get("sessionId"), header.started or row.get("startTime")
            for number, message in enumerate(row.get("messages") or (), 1):
                yield from self.row(number, message)
        elif kind in ("user", "gemini"):
            yield from self._message(row, at | {"key": f"{header.id}:{row['id']}"})
        elif kind == "init":
            header.id, header.format, header.started = row.get("session_id"), "headless", row.get("timestamp")
            header.saw_model(row.get("model"))
        elif kind == "message":
            yield Message(role="user" if row["role"] == "user" else "assistant", text=row["content"], **at)
        elif kind == "tool_use":
            yield self._call(row["tool_id"], row["tool_name"], row["parameters"], at)
        elif kind == "tool_result":
            text = row.get("output") or lookup(row, "error", "message") or ""
            failed = row["status"] != "success"
            refused = failed and re.search(_REFUSALS, text[:500]) is not None
            yield Result(id=row["tool_id"], text=text, error=failed, refused=refused, as_sent=False, **at)
        elif kind not in ("info", "warning", "error", "result") and not any(key.startswith("$") for key in row):
            yield Unparsed(line=line, cause=f"a record of the type {str(kind)[:40]!r}")

    def _is_new(self, part: str, identity: str) -> bool:
        known = (part, identity) in self._done
        self._done.add((part, identity))
        return not known

    def _message(self, row: Row, at: dict[str, Any]) -> Iterator[Event]:
        header, content = self._header, row.get("content")
        header.saw_model(row.get("model"))
        if (text := text_of(content)) and self._is_new("text", row["id"]):
            if text.startswith("<session_context>"):
                folder = re.search(r"Workspace Directories:\*\*\n +- (.+)", text)
                header.cwd = header.cwd or (folder[1] if folder else None)
                for path, body in re.findall(_CONTEXT, text):
                    header.logs_instructions = True
                    yield Injected(kind="instructions", text=body, path=path, **at)
            else:
                yield Message(role="user" if row["type"] == "user" else "assistant", text=text, **at)
        for call in row.get("toolCalls") or ():
            if self._is_new("call", call["id"]):
                yield self._call(call["id"], call["name"], call.get("args") or {}, at)
            yield from self._results(call.get("result"), call["id"], at)
        yield from self._results(content, None, at)

    def _call(self, identity: str, name: str, given: Row, at: dict[str, Any]) -> Call:
        kind, fields = _TOOLS.get(name, ("other", ()))
        target = next((str(given[field]) for field in fields if given.get(field)), "")
        changes = ((target, given.get("new_string") or given.get("content") or ""),) if kind == "edit" else ()
        if kind == "shell" and not given.get("is_background"):
            self._shell_calls.add(identity)
        cwd = given.get("dir_path") if kind == "shell" else None
        return Call(
            id=identity,
            tool=name,
            kind=kind,
            input=given,
            target=target,
            cwd=cwd,
            changes=changes,
            replaced=given.get("old_string") or "",
            **at,
        )

    def _results(self, parts: Any, identity: str | None, at: dict[str, Any]) -> Iterator[Result]:
        for part in parts if isinstance(parts, list) else ():
            answer = lookup(part, "functionResponse")
            if answer and self._is_new("result", own := identity or answer["id"]):
                failure = lookup(answer, "response", "error")
                text = str(failure or lookup(answer, "response", "output") or "")
                # An exit code of 0 goes unmentioned.
                ran = own in self._shell_calls and not failure and "cancelled" not in text[:200]
                code = (number_after(r"\nExit Code: ", text[-400:]) or 0) if ran else None
                refused = bool(failure) and re.search(_REFUSALS, text[:500]) is not None
                yield Result(id=own, text=text, error=bool(failure or code), exit_code=code, refused=refused, **at)
