"""Claude Code's session logs and its stream-json output."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from heeded.agents.claude.config import Config
from heeded.agents.logs import Lines, Row, each_row, number_after, text_of
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.events import MAIN, Call, CallKind, Compaction, Event, Header, Injected, Message, Result, Unparsed

_TOOLS: dict[str, tuple[CallKind, str]] = {
    "Read": ("read", "file_path"),
    "Bash": ("shell", "command"),
    "PowerShell": ("shell", "command"),
    "Edit": ("edit", "file_path"),
    "MultiEdit": ("edit", "file_path"),
    "Write": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "Grep": ("search", "path"),
    "Skill": ("skill", "skill"),
    "Task": ("subagent", "subagent_type"),
    "Agent": ("subagent", "subagent_type"),
}
_BOOKKEEPING = (
    *("progress", "summary", "file-history-", "queue-operation", "api-request", "call-started", "tools-used", "atis-"),
    *("last-prompt", "cost-state", "permission-mode", "ai-title", "custom-title", "agent-", "pr-link", "tag", "mode"),
    *("stream_event", "rate_limit_event", "tool_progress", "worktree-state", "attribution-"),
)
_NOT_THE_USER = ("<system-reminder>", "<local-command", "<task-notification", "[Request interrupted", "<bash-std")
_REFUSALS = (
    r"denied by your permission|has been denied|requested permissions|doesn't want to proceed|requires approval"
    r"|PreToolUse\S* hook|blocked by|was blocked"
)
_SKILL_START = "Base directory for this skill: "


class _Message(msgspec.Struct, gc=False):
    content: Any = None
    model: str | None = None


class _Row(msgspec.Struct, gc=False):
    """Only these fields are decoded: the rest of a row, often a second copy of its text, is skipped."""

    type: str = ""
    subtype: str | None = None
    message: _Message | str | None = None
    attachment: Any = None
    result: Any = None
    uuid: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    version: Any = None
    claude_code_version: str | None = None
    gitBranch: str | None = None
    sessionId: str | None = None
    session_id: str | None = None
    agentId: str | None = None
    parent_tool_use_id: str | None = None
    isSidechain: bool | None = None
    isMeta: bool | None = None
    isSynthetic: bool | None = None
    isCompactSummary: bool | None = None


_DECODER = msgspec.json.Decoder(_Row)


def log_files(world: World) -> Iterator[str]:
    projects = join(Config(world).folder, "projects")
    # A project's folder is named after its start folder, so sub-folders and inner worktrees share the prefix.
    prefix = re.sub(r"[^A-Za-z0-9]", "-", world.root)[:200]
    for name in world.disk.names(projects):
        if name.startswith(prefix):
            yield from (path for path in world.disk.walk(join(projects, name), depth=4) if ".jsonl" in path)


def recognises(row: Row) -> bool:
    return "isSidechain" in row or "claude_code_version" in row or {"total_cost_usd", "session_id"} <= row.keys()


def events(header: Header, lines: Lines) -> Iterator[Event]:
    return each_row(lines, _Reader(header).row, _DECODER)


class _Reader:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._own_file = os.path.basename(header.path).startswith("agent-")
        self._shell_calls: set[str] = set()
        self._replied = False

    def row(self, line: int, row: _Row) -> Iterable[Event]:
        if self._header.cwd is None and row.cwd:
            self._describe(row)
        if row.type.startswith(_BOOKKEEPING):
            return ()
        return self._events(line, row)

    def _events(self, line: int, row: _Row) -> Iterator[Event]:
        header = self._header
        sidechain = (row.agentId or "sidechain") if row.isSidechain else None
        at: dict[str, Any] = {
            "line": line,
            "thread": row.parent_tool_use_id or sidechain or MAIN,
            "time": row.timestamp,
        }
        at["key"] = row.uuid
        if row.type in ("assistant", "user") and isinstance(row.message, _Message):
            content = row.message.content
            header.saw_model(row.message.model)
            for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
                if event := self._block(row, block, at):
                    yield event
        elif row.type == "attachment":
            yield from self._attachment(row.attachment, at)
        elif row.subtype == "compact_boundary":
            yield Compaction(**at)
        elif row.type == "result":
            header.format = "headless"
            if not self._replied and isinstance(row.result, str):
                yield Message(role="assistant", text=row.result, **at)
        elif row.type != "system":
            yield Unparsed(line=line, cause=f"a record of the type {row.type[:40]!r}")

    def _describe(self, row: _Row) -> None:
        header = self._header
        header.cwd, header.branch, header.started = row.cwd, row.gitBranch or None, row.timestamp
        header.version = row.claude_code_version or (str(row.version) if row.version else None)
        header.format = "headless" if row.claude_code_version else "log"
        header.id = row.sessionId or row.session_id
        if row.isSidechain and self._own_file:
            header.parent, header.id = header.id, row.agentId

    def _block(self, row: _Row, block: Row, at: dict[str, Any]) -> Event | None:
        kind = block["type"]
        if kind == "tool_use":
            return self._call(block, row.cwd, at)
        if kind == "tool_result":
            return self._result(block, at)
        if kind != "text" or not (text := block["text"]):
            return None
        if row.type == "assistant":
            self._replied = True
            return Message(role="assistant", text=text, **at)
        if text.startswith(_SKILL_START):
            folder, _, body = text.removeprefix(_SKILL_START).partition("\n")
            return Injected(kind="skill", text=body, path=f"{folder}/SKILL.md", name=os.path.basename(folder), **at)
        if row.isCompactSummary or row.isMeta or row.isSynthetic or text.startswith(_NOT_THE_USER):
            return Injected(kind="summary" if row.isCompactSummary else "other", text=text, **at)
        return Message(role="user", text=text, **at)

    def _call(self, block: Row, cwd: str | None, at: dict[str, Any]) -> Call:
        name, given = block["name"], block["input"]
        kind, field = _TOOLS.get(name, ("other", ""))
        target = str(given.get(field) or (given.get("command") if kind == "skill" else None) or "")
        changes: tuple[tuple[str, str], ...] = ()
        if kind == "edit":
            parts = given.get("edits") or [given]
            written = (part.get("new_string") or part.get("content") or part.get("new_source") or "" for part in parts)
            changes = ((target, "\n".join(written)),)
        elif kind == "shell" and not given.get("run_in_background"):
            self._shell_calls.add(block["id"])
        return Call(
            id=block["id"],
            tool=name,
            kind=kind,
            input=given,
            target=target,
            cwd=cwd,
            changes=changes,
            replaced=given.get("old_string") or "",
            **at,
        )

    def _result(self, block: Row, at: dict[str, Any]) -> Result:
        identity, text, error = block["tool_use_id"], text_of(block.get("content")), bool(block.get("is_error"))
        code = None
        if identity in self._shell_calls:
            self._shell_calls.remove(identity)
            code = number_after(r"\A(?:Error: )?Exit code ", text[:40]) if error else 0
        refused = error and code is None and re.search(_REFUSALS, text[:2000]) is not None
        return Result(id=identity, text=text, error=error, exit_code=code, refused=refused, **at)

    def _attachment(self, attachment: Row, at: dict[str, Any]) -> Iterator[Event]:
        kind, content = attachment.get("type"), attachment.get("content")
        if kind == "instructions":
            self._header.logs_instructions = self._header.logs_nested = True
            for file in attachment["files"]:
                yield Injected(kind="instructions", text=file["content"], path=file["path"], **at)
        elif kind == "nested_memory" and content:
            yield Injected(kind="instructions", text=content["content"], path=attachment["path"], **at)
        elif kind == "skill_listing":
            yield Injected(kind="listing", text=str(content), **at)
        elif kind == "file" and content and "content" in (file := content.get("file", {})):
            yield Injected(kind="attachment", text=file["content"], path=file["filePath"], **at)
        elif kind == "hook_additional_context" and content:
            yield Injected(kind="other", text="\n".join(content), **at)
        elif kind == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
            yield Message(role="user", text=text_of(attachment.get("prompt")), **at)
