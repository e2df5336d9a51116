"""Codex's rollout files and its `exec --json` output."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from heeded.agents.codex.config import codex_home
from heeded.agents.logs import Lines, Row, as_object, each_row, number_after, patch_changes, text_of
from heeded.documents.settings import lookup
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.events import Call, CallKind, Compaction, Event, Header, Injected, Message, Result, Unparsed

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")
_BOOKKEEPING = ("world_state", "token_usage_record", "turn.", "item.", "error", "inter_agent", "retained_")
_SKILL = r"<skill>\n<name>(.*)</name>\n<path>(.*)</path>\n((?s:.*))</skill>"
_EXIT = r'(?:Process exited with code |Exit code: |"exit_code":)'
_REFUSALS = r"rejected|blocked by|forbids|aborted by user"


def log_files(world: World) -> Iterator[str]:
    for folder in ("sessions", "archived_sessions"):
        yield from (path for path in world.disk.walk(join(codex_home(world), folder), depth=4) if ".jsonl" in path)


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "response_item", "thread.started")


def events(header: Header, lines: Lines) -> Iterator[Event]:
    return each_row(lines, _Reader(header).row)


def _command(command: Any) -> str:
    """Without the shell that Codex wraps it in."""
    if isinstance(command, list):
        return str(command[2]) if len(command) == 3 and command[1] in ("-lc", "-c") else shlex.join(command)
    return _command(shlex.split(command)) if re.match(r"\S*/\w*sh -l?c ", command or "") else command or ""


class _Reader:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._script: str | None = None
        """The running `exec` call, whose JavaScript makes the real calls."""
        self._processes: dict[object, str] = {}
        self._polls: dict[str, object] = {}

    def row(self, line: int, row: Row) -> Iterator[Event]:
        header, kind, payload = self._header, row["type"], row.get("payload") or {}
        at: dict[str, Any] = {"line": line, "time": row.get("timestamp")}
        if kind == "response_item":
            identity = payload.get("call_id") or payload.get("id")
            yield from self._item(
                payload, at | {"key": identity and f"{header.parent or header.id}:{payload['type']}:{identity}"}
            )
        elif kind == "event_msg":
            if self._script and payload["type"] == "item_completed":
                yield from self._finished(payload["item"], at, self._script)
        elif kind == "session_meta":
            self._describe(payload)
        elif kind == "turn_context":
            header.saw_model(payload.get("model"))
        elif kind == "compacted":
            yield Compaction(**at)
        elif kind == "thread.started":
            header.id, header.format = row.get("thread_id"), "headless"
        elif kind == "item.completed":
            yield from self._finished(row["item"], at, None)
        elif not kind.startswith(_BOOKKEEPING):
            yield Unparsed(line=line, cause=f"a record of the type {kind[:40]!r}")

    def _describe(self, meta: Row) -> None:
        header = self._header
        # A fork repeats its parent's first record after its own.
        if header.id is None:
            header.id, header.version, header.cwd = meta.get("id"), meta.get("cli_version"), meta.get("cwd")
            header.parent = lookup(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
            header.branch, header.commit = lookup(meta, "git", "branch"), lookup(meta, "git", "commit_hash")
            header.started, header.logs_instructions = meta.get("timestamp"), True

    def _item(self, item: Row, at: dict[str, Any]) -> Iterator[Event]:
        kind = item["type"]
        if kind == "message":
            for part in item["content"]:
                if text := part.get("text"):
                    yield self._said(item["role"], text, at)
        elif kind.endswith("_call"):
            yield self._call(item, at)
        elif kind.endswith("_call_output"):
            yield from self._results(item["call_id"], text_of(item["output"]), at)

    def _said(self, role: str, text: str, at: dict[str, Any]) -> Event:
        if role == "assistant":
            return Message(role="assistant", text=text, **at)
        if text.startswith(("# AGENTS.md instructions", "<user_instructions>")):
            return Injected(kind="instructions", text=text, **at)
        if text.startswith("<skill>") and (skill := re.match(_SKILL, text)):
            return Injected(kind="skill", name=skill[1], path=skill[2], text=skill[3], **at)
        if role != "user" or re.match(r"<[a-z]+_[a-z_]+[ >]", text):
            return Injected(kind="listing" if "<skills_instructions>" in text[:40] else "other", text=text, **at)
        return Message(role="user", text=text, **at)

    def _call(self, item: Row, at: dict[str, Any]) -> Call:
        name = item.get("name") or item["type"]
        given = as_object(item.get("arguments") or item.get("action") or {"input": item.get("input")})
        identity = item.get("call_id") or item.get("id") or f"line-{at['line']}"
        kind: CallKind = "other"
        target, changes = "", patch_changes(str(given.get("input"))) if name == "apply_patch" else ()
        if name in _SHELLS:
            kind, target = "shell", _command(given.get("cmd") or given.get("command"))
        elif name == "apply_patch":
            kind, target = "edit", changes[0][0] if changes else ""
        elif name == "spawn_agent":
            kind, target = "subagent", given.get("agent_type") or "default"
        elif name == "write_stdin":
            self._polls[identity] = given.get("session_id")
        self._script = identity if name == "exec" else None
        cwd = given.get("workdir") or self._header.cwd
        return Call(id=identity, tool=name, kind=kind, input=given, target=target, cwd=cwd, changes=changes, **at)

    def _results(self, identity: str, text: str, at: dict[str, Any]) -> Iterator[Result]:
        """A long command's exit code comes with a later poll, and then counts as a second result of the command."""
        self._script = None
        if text.startswith('{"output"'):
            wrapped = as_object(text)
            text, code = str(wrapped.get("output", text)), lookup(wrapped, "metadata", "exit_code")
        else:
            code = number_after(_EXIT, text[:200].partition("Output:")[0])
        if (process := number_after("Process running with session ID ", text[:200])) is not None:
            self._processes.setdefault(process, identity)
        refused = code is None and "Output:" not in text[:200] and re.search(_REFUSALS, text[:500]) is not None
        yield Result(id=identity, text=text, error=refused or bool(code), exit_code=code, refused=refused, **at)
        if code is not None and (started := self._processes.pop(self._polls.pop(identity, None), None)):
            yield Result(id=started, text="", error=bool(code), exit_code=code, **at)

    def _finished(self, item: Row, at: dict[str, Any], within: str | None) -> Iterator[Event]:
        """The output here is the command's own, before Codex or a script cut it down for the model."""
        kind, identity = item["type"].lower().replace("_", ""), item["id"]
        if kind == "commandexecution":
            cwd = (item.get("cwd") or "").removeprefix("file://") or None
            command, code = _command(item["command"]), item.get("exit_code")
            given = {"cmd": command}
            yield Call(
                id=identity,
                tool="exec_command",
                kind="shell",
                input=given,
                target=command,
                cwd=cwd,
                within=within,
                **at,
            )
            text, refused = "" if within else item.get("aggregated_output") or "", item.get("status") == "declined"
            yield Result(
                id=identity, text=text, error=code != 0, exit_code=code, refused=refused, as_sent=bool(within), **at
            )
        elif kind == "filechange":
            listed = item["changes"]
            files = listed if isinstance(listed, dict) else {change["path"]: change for change in listed}
            changes = tuple((path, _added(change)) for path, change in files.items())
            yield Call(
                id=identity,
                tool="apply_patch",
                kind="edit",
                input={},
                target=changes[0][0],
                changes=changes,
                within=within,
                **at,
            )
            yield Result(id=identity, text="", error=item.get("status") not in (None, "completed"), **at)
        elif kind == "agentmessage" and not within:
            yield Message(role="assistant", text=item["text"], **at)


def _added(change: Row) -> str:
    lines = (change.get("unified_diff") or "").split("\n")
    return change.get("content") or "\n".join(line[1:] for line in lines if line.startswith("+"))
