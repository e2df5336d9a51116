"""Handling an agent's call to heeded's hook. The reply is shown to the user or sent to the model."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent, Hooks
from heeded.loaded.findings import losses
from heeded.loaded.findings.collect import settle
from heeded.loaded.record.files import read_records
from heeded.loaded.record.store import Store, notes_at_start, run_id, shareable
from heeded.loaded.survey import Project, survey
from heeded.model.errors import InputError
from heeded.model.findings import Finding
from heeded.model.record import LoadRecord, Resolution, Resumption
from heeded.project.setup import Setup, edited, for_agent
from heeded.project.wording import because
from heeded.system.world import World
from heeded.text.lines import squeeze
from heeded.text.secrets import redact
from heeded.text.settings import lookup
from heeded.wire.exchange import MAX_BYTES, parse_body

_UNSEEN = "A hook does not see the agent's arguments, so the reasons for skipped files are predicted without them."
_TAIL_BYTES = 8 * 1024 * 1024
SNAPSHOT = ".files"
_VERSION = 1


class _SavedFile(Struct):
    sha256: str
    text: str
    """With secrets masked, so it is used only if the file has changed."""


class _Snapshot(Struct):
    """The instructions as a session found them. It may edit them, and its log is matched to the earlier text."""

    schema: int
    cwd: str
    files: dict[str, _SavedFile]
    log_start: int = 0
    """Where in the log a resumed part begins."""


def handle(agent: Agent, payload: dict[str, Any], setup: Setup) -> dict[str, Any] | None:
    hooks = agent.require_hooks()
    event, session = payload.get("hook_event_name"), str(payload["session_id"])
    log = payload.get("transcript_path")
    setup = replace(setup, agents=[agent.spec.name])
    if event == hooks.EVENTS.end:
        _finish(agent, hooks, session, log, setup)
        return None
    project = survey(setup.open(payload["cwd"]), setup)
    if event == hooks.EVENTS.start:
        # A failure to store must not cost the warning.
        with contextlib.suppress(Exception):
            if not os.path.exists(Store(setup.variables).path(run_id(session))):
                _begin(project, session)
            elif payload.get("source") == "resume":
                _resume(project, hooks, session, log, setup)
        return _warning(project) if payload.get("source") in (None, "startup") else None
    message = _about_edit(project, payload.get("tool_input"))
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": message}} if message else None


def _begin(project: Project, session: str) -> None:
    """Store the prediction, which stands in until the log can be read, and for good if the session is killed."""
    (view,) = project.views
    world, store = view.world, Store(view.world.env)
    notes = replace(notes_at_start(world, session), changed=(_UNSEEN,))
    store.save(shareable(replace(view.resolution.record, run=notes), world))
    store.attach(notes.id, SNAPSHOT, _take_snapshot(world, view.resolution))


def _resume(project: Project, hooks: Hooks, session: str, log: str | None, setup: Setup) -> None:
    """Start a resumed part. The agent reads the files again, so the rest of the log is matched to their new text."""
    (view,) = project.views
    store, identity = Store(setup.variables), run_id(session)
    if os.path.exists(store.path(identity, SNAPSHOT)):
        # The part before was killed.
        _finish(view.agent, hooks, session, log, setup)
    (record,) = read_records(store.path(identity))
    if record.evidence == "predicted":
        _begin(project, session)
        return
    run = record.run
    assert run is not None
    store.save(replace(record, run=replace(run, resumptions=(*run.resumptions, Resumption(run.turns + 1)))))
    if log and (start := _end_of_last_turn(hooks, log)):
        store.attach(identity, SNAPSHOT, _take_snapshot(view.world, view.resolution, start))


def _end_of_last_turn(hooks: Hooks, log: str) -> int:
    """Return where the last turn ends. An agent may log a resumed part's instructions before it calls the hook."""
    with open(log, "rb") as file:
        end = file.seek(max(0, os.path.getsize(log) - _TAIL_BYTES))
        for _ in hooks.logged_requests(_rows(file)):
            end = file.tell()
    return end


def _finish(agent: Agent, hooks: Hooks, session: str, log: str | None, setup: Setup) -> None:
    # The agent kills a hook that takes too long, and the start of the log matters most.
    deadline = time.monotonic() + hooks.EVENTS.end_seconds / 2
    store, identity = Store(setup.variables), run_id(session)
    world, start = restore(store.path(identity, SNAPSHOT), setup)
    try:
        (begun,) = read_records(store.path(identity))
        if not log:
            return
        with open(log, "rb") as file:
            file.seek(start)
            record = _from_log(agent, hooks, world, begun, _rows(file), deadline)
        if record is None:
            return
        if start:
            store.save(shareable(_with_part(begun, record), world))
        # A log that shows none of what was predicted is of a version that does not log it.
        elif any(load.reached for load in record.loads) or not any(load.reached for load in begun.loads):
            store.save(shareable(record, world))
    finally:
        os.unlink(store.path(identity, SNAPSHOT))


def _from_log(
    agent: Agent, hooks: Hooks, world: World, begun: LoadRecord, rows: Iterator[dict[str, Any]], deadline: float
) -> LoadRecord | None:
    from heeded.loaded.record.watch import Watch

    watch: Watch | None = None
    unseen = hooks.EVENTS.unseen
    for request, version in hooks.logged_requests(rows):
        if watch is None:
            own = replace(for_agent(world, agent, version), version_source="installed" if version else "assumed")
            watch = Watch(own, agent)
        elif watch.turns > 1 and time.monotonic() > deadline:
            unseen += (f"There was time to read only the first {watch.turns} turns of the session log.",)
            break
        watch.add(request, only_new=True)
    if watch is None or begun.run is None:
        return None
    return watch.record("transcript", replace(begun.run, changed=(*begun.run.changed, *unseen)))


def _rows(file: BinaryIO) -> Iterator[dict[str, Any]]:
    return map(parse_body, iter(lambda: file.readline(MAX_BYTES), b""))


def _losses(project: Project) -> list[Finding]:
    return settle(project, losses.check(project))[0]


def _warning(project: Project) -> dict[str, Any] | None:
    errors = [finding for finding in _losses(project) if finding.severity == "error"]
    if not errors:
        return None
    more = f" (+{len(errors) - 1} more)" if len(errors) > 1 else ""
    first = "".join(filter(str.isprintable, errors[0].message.partition(". ")[0].rstrip(".")))
    return {"systemMessage": f"heeded predicts: {first}{more}. Run `heeded` for the fix."}


def _about_edit(project: Project, tool_input: Any) -> str | None:
    (view,) = project.views
    world = view.world
    path = world.expand(str(lookup(tool_input, "file_path")))
    shown = world.shown(world.disk.real(path))
    load = view.loads.get(shown)
    if load is None or load.kind in ("document", "settings"):
        return None
    written = squeeze(str(lookup(tool_input, "new_string") or lookup(tool_input, "content") or ""))
    sent = squeeze(" ".join(one.text for one in view.resolution.passages if world.shown(one.path) == shown))
    if written and written in sent:
        return None
    for finding in _losses(project):
        if finding.path == shown and finding.severity != "info":
            return f"heeded predicts that what you wrote will not take effect. {finding.message} {finding.fix}"
    if load.reason == "html_comment" and written.startswith("<!--") and written.endswith("-->"):
        return f"heeded predicts that what you wrote in {shown} will not be sent: {because(view.agent, load)}."
    return None


def _with_part(record: LoadRecord, part: LoadRecord) -> LoadRecord:
    """Add a resumed part to its record. `part` counts its turns from 1, and holds only what was sent anew."""
    run = record.run
    assert run is not None and part.run is not None
    arrived = [replace(load, turn=run.turns + (load.turn or 1)) for load in part.loads if load.reached]
    # `loads` has one entry for a file: its first arrival, else why it never came.
    loads = {load.path: load for load in record.loads if load.reached}
    for load in (*arrived, *sorted((*record.loads, *part.loads), key=lambda load: load.path)):
        loads.setdefault(load.path, load)
    run = replace(
        run,
        turns=run.turns + part.run.turns,
        changed=tuple(dict.fromkeys(part.run.changed)),
        resumptions=(*run.resumptions[:-1], Resumption(run.turns + 1, tuple(arrived))),
    )
    return replace(record, loads=tuple(loads.values()), run=run)


def _take_snapshot(world: World, resolution: Resolution, log_start: int = 0) -> bytes:
    disk = world.disk
    paths = sorted({one.path for one in resolution.passages if one.kind not in ("settings", "prompt")})
    files = {
        path: _SavedFile(_hash(world, path), redact(disk.read(path).decode(errors="surrogateescape"), world.to_mask))
        for path in paths
        if disk.problem(path) is None
    }
    # Unlike msgspec, `json` can write the bytes of names and texts that are not UTF-8.
    return json.dumps(msgspec.to_builtins(_Snapshot(_VERSION, world.cwd, files, log_start))).encode()


def restore(path: str, setup: Setup) -> tuple[World, int]:
    """Return the world as a snapshot has it, and where in the log its part begins."""
    with open(path, "rb") as file:
        stored = json.load(file)
    if stored["schema"] > _VERSION:
        raise InputError(f"{path} needs a newer heeded")
    snapshot = msgspec.convert(stored, _Snapshot)
    world = setup.open(snapshot.cwd)
    changed = {name: was for name, was in snapshot.files.items() if _hash(world, name) != was.sha256}
    earlier = edited(world, {name: was.text.encode(errors="surrogateescape") for name, was in changed.items()})
    return earlier, snapshot.log_start


def _hash(world: World, path: str) -> str:
    return "" if world.disk.problem(path) else hashlib.sha256(world.disk.read(path)).hexdigest()
