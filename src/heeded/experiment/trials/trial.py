"""One trial, from a value to a value. Threads and a cluster run this same function."""

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from heeded.agents import get_agent
from heeded.experiment.records import FLAGS_LOGIC, Trial
from heeded.experiment.specs import Finished, Meter, Routes, Spec
from heeded.experiment.store import (
    CHANGES_FILE,
    DIFF_FILE,
    LOADS_FILE,
    LOGS,
    OUTPUT_FILE,
    TRANSCRIPT_FILE,
    encoded,
    now,
)
from heeded.experiment.trials import sandbox
from heeded.experiment.trials.arrival import Arrival
from heeded.experiment.trials.changes import Snapshot
from heeded.experiment.trials.endings import attributed
from heeded.experiment.trials.happened import Happened, read_happened
from heeded.experiment.trials.installation import install
from heeded.experiment.trials.masking import Masker
from heeded.experiment.trials.rehearsal import ScriptedModel
from heeded.experiment.trials.session import Session, rows_of
from heeded.experiment.trials.workspace import SetupFailed, Workspace
from heeded.loaded.record.watch import Watch
from heeded.model.events import Injected
from heeded.model.record import SCHEMA, LoadRecord, RunNotes

_DETAIL_LENGTH = 600


def run_trial(
    spec: Spec,
    env: Mapping[str, str] | None = None,
    stopped: Callable[[], bool] = lambda: False,
    meter: Meter | None = None,
) -> Finished:
    """The login comes from `env`, by default that of this process. Raises Stopped once `stopped` says so."""
    env = os.environ if env is None else env
    with contextlib.ExitStack() as stack:
        workspace = stack.enter_context(Workspace(spec.surroundings, env, stopped))
        begun = Trial(
            id=spec.id,
            cell=spec.cell,
            repeat=spec.repeat,
            kind=spec.kind,
            ending="setup_failed",
            scripted=spec.script is not None,
            registration=spec.registration,
            prompts=spec.prompts,
            isolation=workspace.isolation,
            started=now(),
            workspace=workspace.project,
            layout=spec.layout_name,
            logic=FLAGS_LOGIC,
        )
        try:
            routes = install(workspace, spec.layout, spec.guidance)
        except SetupFailed as error:
            return Finished(trial=replace(begun, detail=str(error), cost=0.0))
        model = None
        if spec.script:
            script = replace(spec.script, routes=_to_follow(routes, workspace))
            model = stack.enter_context(ScriptedModel(spec.runner.name, script, spec.prompts))
        session = Session(spec, workspace, env, model, meter)
        before = Snapshot(workspace.project)
        watch = Watch(session.world, get_agent(spec.runner.name))
        ending, detail = session.run()

        variables = (env, spec.runner.env, spec.layout.env, {"commands": "\n".join(spec.layout.setup)})
        mask = Masker(variables, spec.layout.files | before.small_files, spec.planted, session.login[1])
        files = {f"{LOGS}/{number}.jsonl": mask.data(log) for number, log in enumerate(session.logs, 1)}
        files[OUTPUT_FILE] = mask.data(session.output)
        happened = _read(files, workspace)
        ending, detail = attributed(ending, detail, session, happened, spec.limits.seconds)
        changes = mask.changes(before.changes())
        record = _load_record(spec, begun, watch, happened)
        files |= {
            TRANSCRIPT_FILE: happened.transcript().encode(errors="replace"),
            LOADS_FILE: mask.data(encoded({"schema": SCHEMA, "records": [record]})),
            CHANGES_FILE: encoded(changes),
            DIFF_FILE: mask.text(before.diff(changes)).encode(),
        }
        trial = _described(spec, replace(begun, ending=ending, changed=changes.paths), session, happened)
        arrival = Arrival(spec.guidance, routes, happened, watch.predicted.passages)
        trial = _with_arrival(spec, trial, arrival, workspace, env)
        return Finished(
            trial=replace(trial, detail=mask.text(detail)[:_DETAIL_LENGTH]),
            files=files,
            near_limit=session.account.near_limit,
            resumes_at=session.account.resumes_at,
            arrivals=model.arrivals if model else {},
            routes=routes if model else None,
            list_price=session.cost if model else None,
        )


def _to_follow(routes: Routes, workspace: Workspace) -> Routes:
    """Return the routes for a scripted model. It runs a command that the arm's text names only in a sandbox."""
    skills = routes.skills if routes.by_skill else ()
    return replace(
        routes,
        skills=tuple(replace(skill, path=workspace.place_of(skill.path)) for skill in skills),
        files={workspace.place_of(path): name for path, name in routes.files.items()},
        commands=routes.commands if workspace.isolation == "bubblewrap" else (),
    )


def stored_happened(folder: Path, project: str) -> Happened:
    """From the session's logs; from what the agent printed where they hold nothing."""
    happened = read_happened(map(str, sorted((folder / LOGS).glob("*.jsonl"))), project)
    has_output = (folder / OUTPUT_FILE).exists()
    return read_happened([str(folder / OUTPUT_FILE)], project) if has_output and not happened.events else happened


def _read(files: Mapping[str, bytes], workspace: Workspace) -> Happened:
    """The masked copies are read, so that a later grade sees just what this one does."""
    folder = Path(workspace.new_output())
    (folder / LOGS).mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return stored_happened(folder, workspace.project)


def _described(spec: Spec, trial: Trial, session: Session, happened: Happened) -> Trial:
    account, first = session.account, session.account.first
    network = ", no network" if session.sandboxed else ", refusing proxy" if spec.script else ""
    return replace(
        trial,
        answer=happened.answer,
        commands=happened.commands,
        refused_calls=sum(result.refused for result in happened.results.values()),
        isolation=trial.isolation + network,
        version=next((header.version for header in happened.headers if header.version), session.version),
        models=tuple(dict.fromkeys(model for header in happened.headers for model in header.models)),
        skills=account.skills,
        seconds=round(session.seconds, 3),
        turns=account.calls or None,
        tokens=session.tokens,
        first_request_tokens=first.sent if first else None,
        cost=0.0 if spec.script else session.cost,
        cost_estimated=not spec.script and session.cost is not None and (session.was_killed or account.unmetered > 0),
    )


def _with_arrival(spec: Spec, trial: Trial, arrival: Arrival, workspace: Workspace, env: Mapping[str, str]) -> Trial:
    unseen = sandbox.hidden_folders(spec.surroundings, env) if workspace.isolation == "bubblewrap" else []
    trial = replace(trial, contamination=tuple(arrival.contamination(workspace.root, spec.surroundings.hidden, unseen)))
    if trial.turns is None and trial.ending != "completed" and not trial.commands:
        return trial
    return replace(
        trial, loaded=arrival.loaded, read=arrival.read, fired=arrival.fired, loads_evidence=arrival.evidence
    )


def _load_record(spec: Spec, trial: Trial, watch: Watch, happened: Happened) -> LoadRecord:
    """From the session's log where the agent logs its loads; else the prediction, and marked as that."""
    agent = get_agent(spec.runner.name)
    notes = RunNotes(id=spec.id, started=trial.started, project=os.path.basename(trial.workspace))
    kinds = {event.kind for event in happened.events if isinstance(event, Injected)}
    if agent.hooks and kinds & {"instructions", "listing"} and happened.headers[0].format == "log":
        rows = rows_of(Path(happened.headers[0].path).read_bytes())
        for request, _ in agent.hooks().logged_requests(rows):
            watch.add(request, only_new=True)
    return watch.record("transcript", notes) if watch.turns else replace(watch.predicted.record, run=notes)
