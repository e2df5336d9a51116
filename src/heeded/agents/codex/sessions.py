"""Codex's rollout files and its `exec --json` output."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from heeded.agents.codex.config import codex_home
from heeded.agents.shared import logs
from heeded.agents.shared.logs import Lines, Row, SampleSession
from heeded.model.events import Call, CallKind, Compacted, Event, Header, Injected, Message, Result
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "local_shell_call", "container.exec")
_BOOKKEEPING = (
    *("world_state", "token_usage_record", "turn.", "item.", "error", "inter_agent", "retained_"),
    *("dynamic_tools_updated", "security_risk_score", "realtime_item"),
)
_SKILL = r"<skill>\n<name>(.{0,200})</name>\n<path>(.{0,4096})</path>\n((?s:.*))</skill>"
_EXIT = re.compile(r'(?:Process exited with code |Exit code: |"exit_code":)(-?\d{1,9})')
_PATCH_COMMAND = re.compile(
    r"""(?:cd (['"]?)(?P<folder>[^'"&\n]{1,4096})\1 && )?apply_?patch (?:'|<< ?['"]?\w+['"]?\n)\*\*\* Begin Patch"""
)
_FAILURES = ("apply_patch verification failed", "exec_command failed")
_REFUSALS = r"(?i)rejected|blocked by|forbids|aborted by user"


class _Git(Struct, gc=False):
    branch: str | None = None


class _Payload(Struct, gc=False):
    """The fields that are read, of every type of record."""

    type: str = ""
    id: str | None = None
    call_id: str | None = None
    role: str = ""
    content: Any = None
    name: str | None = None
    arguments: Any = None
    action: Any = None
    input: Any = None
    output: Any = None
    item: Any = None
    model: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    timestamp: str | None = None
    source: Any = None
    git: _Git | None = None


class _Row(Struct, gc=False):
    type: str
    timestamp: str | None = None
    payload: _Payload = msgspec.field(default_factory=_Payload)
    thread_id: str | None = None
    item: Any = None


class _FileChange(Struct):
    type: str = ""
    path: str = ""
    content: str | None = None
    unified_diff: str | None = None


class _Item(Struct):
    """A finished step, as the user is shown it."""

    id: str
    status: str | None = None
    text: str = ""
    command: list[str] | str | None = None
    cwd: str | None = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    changes: dict[str, _FileChange] | list[_FileChange] = []


def log_files(world: World) -> Iterator[str]:
    for folder in ("sessions", "archived_sessions"):
        yield from logs.logs_below(join(codex_home(world), folder), 4)


def recognises(row: Row) -> bool:
    return row.get("type") in ("session_meta", "response_item", "thread.started")


def events(header: Header, lines: Lines) -> Iterator[Event]:
    return logs.each_row(lines, _Row, _Reader(header).row, lambda kind: kind.startswith((*_BOOKKEEPING, "event_msg")))


def _command(command: Any) -> str:
    """Return a command without the shell that Codex wraps it in."""
    if isinstance(command, list):
        return str(command[2]) if len(command) == 3 and command[1] in ("-lc", "-c") else shlex.join(command)
    if not isinstance(command, str):
        return ""
    # Splitting takes quadratic time on a very long word.
    is_wrapped = "sh -" in command[:200] and len(command) < 200_000 and re.match(r"\S*/\w*sh -l?c ", command[:200])
    return _command(shlex.split(command)) if is_wrapped else command


def _written(change: _FileChange) -> str:
    """Return the text that a change put into its file. A deletion has the old text as its content."""
    return "" if change.type == "delete" else change.content or logs.added_lines(change.unified_diff or "")


def _patched_by(command: str) -> tuple[tuple[str, str], ...]:
    """Return the changes of a command that is only `apply_patch`, which Codex applies without a shell."""
    if not (found := _PATCH_COMMAND.match(command)):
        return ()
    patch = command[found.end() :].rpartition("*** End Patch")[0]
    return tuple((os.path.join(found["folder"] or "", file), text) for file, text in logs.patch_changes(patch))


class _Reader:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._script: str | None = None
        """The running `exec` call, whose JavaScript makes the real calls."""
        self._processes: dict[object, str] = {}
        self._polls: dict[str, object] = {}

    def row(self, line: int, row: _Row) -> Iterable[Event]:
        header, kind, payload = self._header, row.type, row.payload
        if kind == "event_msg":
            if self._script and payload.type == "item_completed":
                return self._finished(payload.item, line, row.timestamp, self._script)
        elif kind == "response_item":
            return self._item(payload, line, row.timestamp)
        elif kind == "session_meta":
            self._describe(payload)
        elif kind == "turn_context":
            header.saw_model(payload.model)
        elif kind == "compacted":
            return (Compacted(line=line, time=row.timestamp),)
        elif kind == "thread.started":
            header.id, header.format = row.thread_id, "headless"
        elif kind == "item.completed":
            return self._finished(row.item, line, row.timestamp, None)
        elif not kind.startswith(_BOOKKEEPING):
            return (logs.unknown_record(line, kind),)
        return ()

    def _describe(self, meta: _Payload) -> None:
        header = self._header
        # A fork repeats its parent's first record after its own.
        if header.id is None:
            header.id, header.version, header.cwd = meta.id, meta.cli_version, meta.cwd
            parent = lookup(meta.source, "subagent", "thread_spawn", "parent_thread_id")
            header.parent = parent if isinstance(parent, str) else None
            header.branch = meta.git.branch if meta.git else None
            header.started, header.logs_instructions = meta.timestamp, True

    def _item(self, item: _Payload, line: int, time: str | None) -> Iterable[Event]:
        kind, identity = item.type, item.call_id or item.id
        key = identity and f"{self._header.parent or self._header.id}:{kind}:{identity}"
        if kind == "message":
            texts = [logs.text_at(part, ("text",)) for part in item.content]
            return [_said(item.role, text, line, time, key) for text in texts if text]
        if kind.endswith("_call"):
            return (self._call(item, line, time, key),)
        if not kind or (kind.endswith("_call_output") and not identity):
            raise ValueError
        if identity and "_call_" in kind:
            return self._results(identity, logs.text_of(item.output), line, time, key)
        return ()

    def _call(self, item: _Payload, line: int, time: str | None, key: str | None) -> Call:
        name = item.name or item.type
        given = logs.as_object(item.arguments or item.action or {"input": item.input})
        identity = item.call_id or item.id or f"line-{line}"
        kind: CallKind = "other"
        changes: tuple[tuple[str, str], ...] = ()
        target = patch = ""
        if name in _SHELLS:
            kind, target = "shell", _command(given.get("cmd") or given.get("command"))
            changes = _patched_by(target)
            patch = target if changes else ""
        elif name == "apply_patch":
            changes = logs.patch_changes(patch := logs.text_at(given, ("input",)))
            kind, target = "edit", changes[0][0] if changes else ""
        elif name == "request_user_input":
            kind, target = "question", logs.questions_in(given)
        elif name == "spawn_agent":
            kind, target = "subagent", logs.text_at(given, ("agent_type",)) or "default"
        elif name == "write_stdin":
            self._polls[identity] = given.get("session_id")
        self._script = identity if name == "exec" else None
        return Call(
            line=line,
            time=time,
            key=key,
            id=identity,
            tool=name,
            kind=kind,
            input=given,
            target=target,
            cwd=logs.text_at(given, ("workdir", "working_directory")) or self._header.cwd,
            changes=changes,
            replaced=logs.removed_lines(patch) if patch else "",
            overwrites=logs.only_adds_files(patch),
        )

    def _results(self, identity: str, text: str, line: int, time: str | None, key: str | None) -> list[Event]:
        """Return a call's result. A poll that brings a long command's exit code is also a result of that command."""
        self._script = None
        if text.startswith('{"output"'):
            wrapped = logs.as_object(text)
            text, code = str(wrapped.get("output", text)), lookup(wrapped, "metadata", "exit_code")
            code = code if type(code) is int else None
        else:
            found = _EXIT.search(text[:200].partition("Output:")[0])
            code = int(found[1]) if found else None
        start = text[:200]
        if "Process running" in start and (found := re.search(r"Process running with session ID (\d{1,9})", start)):
            self._processes.setdefault(int(found[1]), identity)
        refused = code is None and "Output:" not in start and re.search(_REFUSALS, text[:500]) is not None
        error = refused or bool(code) or start.startswith(_FAILURES)
        own = Result(
            line=line, time=time, key=key, id=identity, text=text, error=error, exit_code=code, refused=refused
        )
        if code is not None and (started := self._processes.pop(self._polls.pop(identity, None), None)):
            return [own, Result(line=line, time=time, key=key, id=started, text="", error=bool(code), exit_code=code)]
        return [own]

    def _finished(self, fields: Row, line: int, time: str | None, within: str | None) -> Iterator[Event]:
        """Yield the events of a finished step. Its output is whole, before it was cut down for the model."""
        kind = fields["type"].lower().replace("_", "")
        if kind not in ("commandexecution", "filechange") and (within or kind != "agentmessage"):
            return
        item = msgspec.convert(fields, _Item)
        at: dict[str, Any] = {"line": line, "time": time, "id": item.id}
        if kind == "commandexecution":
            cwd, command = (item.cwd or "").removeprefix("file://") or None, _command(item.command)
            given, code = {"cmd": command}, item.exit_code
            yield Call(tool="exec_command", kind="shell", input=given, target=command, cwd=cwd, within=within, **at)
            text, refused = "" if within else item.aggregated_output or "", item.status == "declined"
            yield Result(text=text, error=code != 0, exit_code=code, refused=refused, as_sent=bool(within), **at)
        elif kind == "filechange":
            files = item.changes if isinstance(item.changes, dict) else {one.path: one for one in item.changes}
            changes = tuple((path, _written(one)) for path, one in files.items())
            yield Call(
                tool="apply_patch",
                kind="edit",
                input={},
                target=changes[0][0],
                changes=changes,
                replaced="\n".join(logs.removed_lines(one.unified_diff or "") for one in files.values()),
                overwrites=not any(one.unified_diff for one in files.values()),
                within=within,
                **at,
            )
            yield Result(text="", error=item.status not in (None, "completed"), **at)
        else:
            yield Message(line=line, time=time, role="assistant", text=item.text)


def _said(role: str, text: str, line: int, time: str | None, key: str | None) -> Event:
    if role == "assistant":
        return Message(line=line, time=time, key=key, role="assistant", text=text)
    at: dict[str, Any] = {"line": line, "time": time, "key": key}
    if text.startswith(("# AGENTS.md instructions", "<user_instructions>")):
        return Injected(kind="instructions", text=text, **at)
    if text.startswith("<skill>") and (skill := re.match(_SKILL, text)):
        return Injected(kind="skill", name=skill[1], path=skill[2], text=skill[3], **at)
    if role != "user" or re.match(r"<[a-z]+_[a-z_]+[ >]", text):
        return Injected(kind="listing" if "<skills_instructions>" in text[:40] else "other", text=text, **at)
    return Message(role="user", text=text, **at)


def sample_log(script: SampleSession) -> Iterator[Row]:
    """Yield a scripted session as the records of a log."""
    meta = {"id": script.id, "cwd": script.cwd, "cli_version": script.version, "timestamp": script.time}
    records = [("session_meta", meta), ("turn_context", {"model": script.model})]
    for kind, payload in (*records, *(("response_item", item) for item in _sample_items(script))):
        yield {"timestamp": script.time, "type": kind, "payload": payload}


def _sample_items(script: SampleSession) -> Iterator[Row]:
    def said(role: str, text: str) -> Row:
        return {"type": "message", "role": role, "content": [{"text": text}]}

    yield said("user", "\n\n".join([f"# AGENTS.md instructions for {script.cwd}", *script.instructions.values()]))
    for number, (kind, text, result) in enumerate(script.moves):
        if kind in ("user", "reply"):
            yield said("user" if kind == "user" else "assistant", text)
            continue
        patch = f"*** Begin Patch\n*** Update File: {text}\n+{result}\n*** End Patch"
        name, given = ("exec_command", {"cmd": text}) if kind == "shell" else ("apply_patch", {"input": patch})
        output = f"Process exited with code 0\nOutput:\n{result if kind == 'shell' else 'Done'}"
        yield {"type": "function_call", "call_id": f"call-{number}", "name": name, "arguments": json.dumps(given)}
        yield {"type": "function_call_output", "call_id": f"call-{number}", "output": output}
