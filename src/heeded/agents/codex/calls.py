"""Codex's tool calls and their results as events, with the calls that the scripts of its `exec` tool make."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.codex.javascript import Outline, Returned, outline
from heeded.agents.codex.script_output import share_out
from heeded.agents.shared import logs
from heeded.agents.shared.logs import Row
from heeded.model.events import Call, CallKind, Event, Header, Result
from heeded.text.settings import lookup

_SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "local_shell_call", "container.exec")
_HARMLESS = logs.names(
    """exec wait update_plan view_image web_search web_search_call web__run tool_search tool_search_call
    image_generation_call image_gen__imagegen get_goal create_goal update_goal list_agents list_agent_models wait_agent
    send_message send_input followup_task interrupt_agent close_agent resume_agent send_message_to_user_async
    request_user_input_async request_permissions sleep clock__curr_time list_mcp_resources list_mcp_resource_templates
    read_mcp_resource load_workspace_dependencies list_dir grep_files read_file"""
)
"""The tools that run no command and change no file. The calls of a script are judged one by one."""
_EXIT = re.compile(r'(?:Process exited with code |Exit code: |"exit_code":)(-?\d{1,9})')
_PATCH_COMMAND = re.compile(
    r"""(?:cd (['"]?)(?P<folder>[^'"&\n]{1,4096})\1 && )?apply_?patch (?:'|<< ?['"]?\w+['"]?\n)\*\*\* Begin Patch"""
)
_FAILURES = ("apply_patch verification failed", "exec_command failed")
_REFUSALS = r"(?i)rejected|blocked by|forbids|aborted by user"
_REJECTION = r".{0,400}?rejected by user()"
_SCRIPT_STATE = re.compile(r"Script (\w+)(?: with cell ID (\w+))?[^\n]*\nWall time [^\n]*\nOutput:\n?")
_SCRIPT_ERROR = "Script error:\n"
_MAX_AWAITED = 200
_USUAL_WAIT, _SHORTEST_POLL = 10_000, 5_000
"""In milliseconds."""


class _FileChange(Struct):
    type: str = ""
    path: str = ""
    content: str | None = None
    unified_diff: str | None = None


class _Item(Struct):
    """A finished step, as the user is shown it."""

    id: str
    status: str | None = None
    command: list[str] | str | None = None
    cwd: str | None = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    changes: dict[str, _FileChange] | list[_FileChange] = []


@dataclass
class _ScriptStep:
    """A call in a script. Its event is held back until the log shows whether the script got that far."""

    call: Call
    certain: bool
    polled: Any = None
    """For a poll, the process: its id, or the `Returned` that holds it."""
    announced: bool = False
    recorded: Result | None = None
    """How it ended, where the log has a record of its own for that."""
    answered: bool = False


@dataclass
class _ScriptRun:
    call: Call
    outline: Outline
    steps: list[_ScriptStep]
    parts: list[str] = field(default_factory=list)
    is_held: bool = True


class CallReader:
    def __init__(self, header: Header) -> None:
        self._header = header
        self.has_records = False
        """Whether the log has a record of each command and patch, beside the script that made it."""
        self._scripts: dict[str, _ScriptRun] = {}
        """Those that have not ended, by the id of the call that waits for them, or else of their cell."""
        self._latest: _ScriptRun | None = None
        self._awaited: list[_ScriptStep] = []
        """The commands of scripts whose record has not come."""
        self._processes: dict[object, str] = {}
        self._polls: dict[str, object] = {}

    def call(self, name: str, given: Row, identity: str, **at: Any) -> Iterator[Event]:
        call = self._call(name, given, identity, **at)
        if name == "wait":
            if script := self._scripts.pop(f"cell {given.get('cell_id')}", None):
                self._scripts[identity] = script
        else:
            yield from self.held_calls()
        if name == "exec":
            found = outline(logs.text_at(given, ("input", "code")))
            steps = [self._step(call, number, *each) for number, each in enumerate(found.calls, 1)]
            self._latest = self._scripts[identity] = _ScriptRun(call, found, steps)
            if self.has_records:
                self._awaited = [*self._awaited[-_MAX_AWAITED:], *(each for each in steps if each.call.kind == "shell")]
            # The events may be changed by whoever takes them.
            call = replace(call, input=dict(given), kind="other" if found.complete or self.has_records else "unknown")
        elif name == "write_stdin":
            self._polls[identity] = str(given.get("session_id"))
        yield call

    def _call(self, name: str, given: Row, identity: str, **at: Any) -> Call:
        kind: CallKind = "other" if name in _HARMLESS else "unknown"
        changes: tuple[tuple[str, str], ...] = ()
        target = patch = ""
        if name in _SHELLS and (target := _command(given.get("cmd") or given.get("command"))):
            kind, changes = "shell", _patched_by(target)
            patch = target if changes else ""
        elif name == "apply_patch" and (changes := logs.patch_changes(patch := logs.text_at(given, ("input",)))):
            kind, target = "edit", changes[0][0]
        elif name == "request_user_input":
            kind, target = "question", logs.questions_in(given)
        elif name.endswith("spawn_agent"):
            kind, target = "subagent", logs.text_at(given, ("agent_type",)) or "default"
        elif name == "write_stdin" and len(logs.text_at(given, ("chars",)).split(maxsplit=1)) < 2:
            # More than a key or an answer may be a command, typed into a shell.
            kind = "other"
        return Call(
            id=identity,
            tool=name,
            kind=kind,
            input=given,
            target=target,
            cwd=logs.text_at(given, ("workdir", "working_directory")) or self._header.cwd,
            changes=changes,
            replaced=logs.removed_lines(patch) if patch else "",
            overwrites=logs.only_adds_files(patch),
            added=logs.added_files(patch),
            server=logs.server_named(name, given) if kind == "other" else None,
            **at,
        )

    def _step(self, script: Call, number: int, tool: str, argument: Any, certain: bool) -> _ScriptStep:
        given = argument if isinstance(argument, dict) else {"input": argument}
        known = {name: value if isinstance(value, str | int) else None for name, value in given.items()}
        at = {"line": script.line, "time": script.time, "key": script.key and f"{script.key}.{number}"}
        call = self._call(tool, known, f"{script.id}.{number}", within=script.id, **at)
        return _ScriptStep(call, certain, given.get("session_id") if tool == "write_stdin" else None)

    def held_calls(self) -> Iterator[Event]:
        """Yield the calls of a script that is still running, before the session goes on without it."""
        if (script := self._latest) and script.is_held:
            script.is_held = False
            for step in script.steps:
                yield from self._announce(step)
                if step.recorded and not step.answered:
                    yield step.recorded

    def _announce(self, step: _ScriptStep) -> Iterator[Call]:
        call = step.call
        if step.announced:
            return
        if not step.recorded and (not step.certain or call.kind == "unknown"):
            if self.has_records and call.tool in (*_SHELLS, "apply_patch"):
                # If it ran, a record says what it was.
                return
            if call.kind in ("shell", "edit"):
                call = step.call = replace(call, kind="unknown", target="", changes=())
        step.announced = True
        yield replace(call, input=dict(call.input))

    def output(self, identity: str, output: Any, **at: Any) -> Iterator[Event]:
        """Yield a call's result. What a poll brings is also a result of the command that it polls."""
        if script := self._scripts.pop(identity, None):
            yield from self._script_output(script, identity, output, at)
            return
        text = logs.text_of(output)
        if text.startswith('{"output"'):
            wrapped = logs.as_object(text)
            text, code = str(wrapped.get("output", text)), lookup(wrapped, "metadata", "exit_code")
            code = code if type(code) is int else None
        else:
            found = _EXIT.search(text[:200].partition("Output:")[0])
            code = int(found[1]) if found else None
        start = text[:200]
        if "Process running" in start and (found := re.search(r"Process running with session ID (\d{1,9})", start)):
            self._processes.setdefault(found[1], identity)
        refused = code is None and "Output:" not in start and re.search(_REFUSALS, text[:500]) is not None
        error = refused or bool(code) or start.startswith(_FAILURES)
        said = logs.rejection_in(text, _REJECTION) if refused else None
        yield Result(id=identity, text=text, error=error, exit_code=code, refused=refused, rejection=said, **at)
        if self._polls and "Output:" in start:
            yield from self._later(self._polls.pop(identity, None), text.partition("Output:\n")[2], code, at)

    def _later(self, process: object, text: str, code: int | None, at: Row) -> Iterator[Result]:
        if (started := self._processes.get(process)) and (text or code is not None or at.get("ended")):
            yield Result(id=started, text=text, error=bool(code), exit_code=code, **at)
        if code is not None:
            self._processes.pop(process, None)

    def _script_output(self, script: _ScriptRun, identity: str, output: Any, at: Row) -> Iterator[Event]:
        """Yield the results of a script and its calls. Each part of the output is in the result of one of them."""
        first, *parts = [logs.text_of([part]) for part in output] if output and isinstance(output, list) else [output]
        first = logs.text_of(first)
        found = _SCRIPT_STATE.match(first)
        state, head = (found[1], found[0]) if found else ("", first)
        if first != head:
            # The parts were joined into one text.
            printed, mark, cause = first[len(head) :].removeprefix("\n").partition(_SCRIPT_ERROR)
            parts = [*filter(None, (printed, mark + cause)), *parts]
        if found and state == "running":
            script.parts += parts
            self._scripts[f"cell {found[2]}"] = script
            yield Result(id=identity, text="\n".join([head, *parts]), **at)
            return
        error = parts.pop() if state == "failed" and parts and parts[-1].startswith(_SCRIPT_ERROR) else ""
        steps = script.steps
        fields, rest = share_out(script.outline, script.parts + parts, _only_command(steps))
        culprit = None
        if state != "completed":
            shown = [number for number, step in enumerate(steps) if step.recorded or any(fields[number].values())]
            unproven = steps[max(shown, default=-1) + 1 :]
            steps, culprit = _stopped(steps, unproven, error or head, "Promise.all" in str(script.call.input))
        script.is_held = False
        for number, step in enumerate(steps):
            step.certain |= fields[number].get("exit_code") is not None
            yield from self._announce(step)
            if step.announced:
                ended = len(steps) == 1 and identity == script.call.id and _returned_early(step.call, head)
                own_error = error if step is culprit else ""
                yield from self._step_results(script, step, fields[number], own_error, {**at, "ended": ended})
            elif fields[number].get("output"):
                rest.append(fields[number]["output"])
        text = "\n".join([head, *rest, *([error] if error and not culprit else [])])
        is_refused = state != "completed" and not steps and "SyntaxError" in error
        yield Result(id=identity, text=text, error=state != "completed", refused=is_refused, **at)

    def _step_results(self, script: _ScriptRun, step: _ScriptStep, got: Row, error: str, at: Row) -> Iterator[Result]:
        identity, text, code = step.call.id, got.get("output", ""), got.get("exit_code")
        step.answered = True
        if step.recorded:
            yield replace(step.recorded, text=text, **at)
        elif error:
            refused, said = bool(re.search(_REFUSALS, error[:200])), logs.rejection_in(error, _REJECTION)
            yield Result(id=identity, text=error, error=True, refused=refused, rejection=said, **at)
        else:
            yield Result(id=identity, text=text, error=bool(code), exit_code=code, **at)
        if step.call.tool != "write_stdin":
            if "session_id" in got:
                self._processes[str(got["session_id"])] = identity
        elif not isinstance(step.polled, Returned):
            yield from self._later(str(step.polled), text, code, at)
        elif text or code is not None:
            yield Result(id=script.steps[step.polled.call].call.id, text=text, error=bool(code), exit_code=code, **at)

    def record(self, fields: Row, **at: Any) -> Iterator[Event]:
        """Yield the events of a log's record of a finished command or patch, if a script made it."""
        if not (script := self._latest) or not str(fields.get("id")).startswith("exec-"):
            return
        if not (finished := finished_step(fields, **at)):
            return
        call, result = finished[0], replace(finished[1], text="", as_sent=True)
        unrecorded = [step for step in (script.steps if script.is_held else ()) if not step.recorded]
        if call.kind == "shell":
            command = fields.get("command")
            spellings = [call.target, *(command[-1:] if isinstance(command, list) else ())]
            same = [each for each in (*unrecorded, *self._awaited) if each.call.target in spellings]
        else:
            names = _file_names(call)
            same = [each for each in unrecorded if names & _file_names(each.call)]
        unread = [each for each in unrecorded if each.call.tool == call.tool and each.call.kind == "unknown"]
        step = next((each for each in (*same, *unread) if not each.recorded), None)
        if step is None:
            # It is from a loop, or from a part of the script that was not made out.
            for earlier in script.steps if script.is_held else ():
                if earlier.recorded:
                    yield from self._announce(earlier)
            announced = [each.call for each in script.steps if each.announced and not each.recorded]
            if not any(_file_names(each) & _file_names(call) for each in announced):
                yield from (replace(call, within=script.call.id), result)
            return
        step.recorded = replace(result, id=step.call.id)
        if not step.announced and (step.call.kind == "unknown" or call.kind == "edit"):
            step.call = replace(call, id=step.call.id, line=step.call.line, within=step.call.within)
        if step.answered or not any(step is each for each in unrecorded):
            yield from self._announce(step)
            yield step.recorded


def _returned_early(call: Call, head: str) -> bool:
    """Return whether a command or a poll returned before its time was up, as it does only when the process ends."""
    waited, asked = re.search(r"Wall time (\d{1,9}\.\d+) seconds", head), call.input.get("yield_time_ms", _USUAL_WAIT)
    if not waited or not isinstance(asked, int) or call.tool not in ("exec_command", "write_stdin"):
        return False
    is_poll = call.tool == "write_stdin"
    if is_poll and (call.input.get("chars") or "yield_time_ms" not in call.input):
        return False
    return 1000 * float(waited[1]) < 0.9 * min(max(asked, _SHORTEST_POLL if is_poll else 0), _USUAL_WAIT)


def _file_names(call: Call) -> set[str]:
    return {re.split(r"[/\\]", file)[-1] for file, _ in call.changes}


def _only_command(steps: list[_ScriptStep]) -> int | None:
    """Return the number of the one call that a script's output can come from. Its polls count as it."""
    speaking = [number for number, step in enumerate(steps) if step.call.tool not in ("apply_patch", "update_plan")]
    if not speaking or steps[speaking[0]].call.tool not in (*_SHELLS, "write_stdin"):
        return None
    first, *others = (steps[number] for number in speaking)
    for step in others:
        if step.call.tool != "write_stdin" or (isinstance(step.polled, int) and step.polled != first.polled):
            return None
    return speaking[0]


def _stopped(
    steps: list[_ScriptStep], unproven: list[_ScriptStep], error: str, is_parallel: bool
) -> tuple[list[_ScriptStep], _ScriptStep | None]:
    """Return the calls that a script may have made before it failed or was stopped, and the one that failed it."""
    cause = error.removeprefix(_SCRIPT_ERROR)[:200]
    if cause.startswith("SyntaxError") and len(unproven) == len(steps) and "JSON" not in cause:
        return [], None
    suspects = [step for step in unproven if cause.startswith(step.call.tool)]
    if not suspects and re.search(_REFUSALS, cause):
        suspects = [step for step in unproven if step.call.kind in ("shell", "edit")]
    if len(suspects) == 1:
        end = next(number for number, step in enumerate(steps, 1) if step is suspects[0])
        return steps if is_parallel else steps[:end], suspects[0]
    # Unless the script itself went wrong, it got as far as its next call.
    for step in unproven if error.startswith(_SCRIPT_ERROR) and not suspects else unproven[1:]:
        step.certain = False
    return steps, None


def finished_step(fields: Row, **at: Any) -> tuple[Call, Result] | None:
    """Return a record of a command or patch as events. Its output is whole, before it was cut down for the model."""
    kind = fields["type"].lower().replace("_", "")
    if kind not in ("commandexecution", "filechange"):
        return None
    item = msgspec.convert(fields, _Item)
    at["id"], refused = item.id, item.status == "declined"
    if kind == "commandexecution":
        cwd, command = (item.cwd or "").removeprefix("file://") or None, _command(item.command)
        text, code = item.aggregated_output or "", item.exit_code
        return (
            Call(tool="exec_command", kind="shell", input={"cmd": command}, target=command, cwd=cwd, **at),
            Result(text=text, error=code != 0, exit_code=code, refused=refused, as_sent=False, **at),
        )
    files = item.changes if isinstance(item.changes, dict) else {one.path: one for one in item.changes}
    changes = tuple((path, _written(one)) for path, one in files.items())
    call = Call(
        tool="apply_patch",
        kind="edit",
        input={},
        target=changes[0][0],
        changes=changes,
        replaced="\n".join(logs.removed_lines(one.unified_diff or "") for one in files.values()),
        overwrites=not any(one.unified_diff for one in files.values()),
        added=tuple(path for path, one in files.items() if not one.unified_diff and _written(one)),
        **at,
    )
    return call, Result(text="", error=item.status not in (None, "completed"), refused=refused, **at)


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
