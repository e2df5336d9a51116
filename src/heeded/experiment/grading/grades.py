"""Grading a stored trial, and trying graders on a known conduct."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.design import Conduct, Task
from heeded.experiment.files import File, digest, read_file, write_files
from heeded.experiment.grading.graders import Evidence, check, combined
from heeded.experiment.grading.layouts import Kept, layout_named
from heeded.experiment.records import Cell, Grade, GraderCheck, Trial
from heeded.experiment.specs import Layout
from heeded.experiment.store import CHANGES_FILE, Store, now, read_record
from heeded.experiment.study import Study
from heeded.experiment.trials.changes import Changes, Snapshot
from heeded.experiment.trials.happened import Happened
from heeded.experiment.trials.masking import Masker
from heeded.experiment.trials.trial import stored_happened
from heeded.experiment.trials.workspace import Workspace
from heeded.model.errors import HeededError, MeasureError
from heeded.model.events import Call, Event, Message, Result

_FACT_LENGTH = 2000


class Regraded(Struct, frozen=True, kw_only=True):
    graded: int
    unchanged: int
    """Trials whose newest grade is by today's graders."""
    flipped: tuple[tuple[str, str, str], ...]
    """Each trial with its earlier and its new outcome."""


def grading_version(study: Study, task: Task) -> str:
    files = [each.file_and_name[0] for each in task.graders if each.function]
    sources = [read_file(study.folder / file).text.replace("\r\n", "\n") for file in files]
    return digest(task.grader, task.facts, sources)[:12]


def regrade(study: Study, store: Store, force: bool = False) -> Regraded:
    """Earlier rounds too. A new grade is stored beside the old one."""
    graded, unchanged, flipped = 0, 0, []
    versions = {task.name: grading_version(study, task) for task in study.design.task}
    for trial in store.trials(superseded=True):
        if trial.cell.task not in versions:
            continue
        earlier = next(reversed(store.grades(trial.id)), None)
        if earlier and earlier.version == versions[trial.cell.task] and not force:
            unchanged += 1
            continue
        grade = grade_trial(study, store, trial)
        graded += 1
        if earlier and earlier.outcome != grade.outcome:
            flipped.append((trial.id, earlier.outcome, grade.outcome))
    return Regraded(graded=graded, unchanged=unchanged, flipped=tuple(flipped))


def grade_trial(study: Study, store: Store, trial: Trial) -> Grade:
    task = study.tasks[trial.cell.task]
    checks: tuple[GraderCheck, ...] = ()
    facts: dict[str, str] = {}
    if trial.ending != "completed":
        checks = (GraderCheck(grader="ending", outcome="not_graded", why=trial.ending),)
    else:
        folder = store.path(trial.id)
        kept, changes = layout_named(study, store, trial.layout), read_record(folder / CHANGES_FILE, Changes)
        happened = stored_happened(folder, trial.workspace)
        evidence = _evidence(study, task, trial, happened, kept, changes or Changes(unkept=(CHANGES_FILE,)))
        found = (check(grader, evidence) for grader in task.grader)
        checks = tuple(replace(each, why=evidence.masked(each.why)) for each in found)
        facts = _facts(task, evidence)
    grade = Grade(
        trial=trial.id,
        version=grading_version(study, task),
        time=now(),
        outcome=combined(checks),
        checks=checks,
        rests_on_prose=any(each.reads_prose for each in task.grader),
        facts=facts,
    )
    store.add_grade(grade)
    return grade


def try_conduct(study: Study, task: Task, layout: Layout, conduct: Conduct) -> list[GraderCheck]:
    """Its commands really run, in a workspace of their own, with no agent."""
    prompts = next(iter(task.prompts.values()))
    events: list[Event] = [Message(line=0, role="user", text=prompt) for prompt in prompts]
    with Workspace(study.surroundings, study.env) as workspace:
        workspace.lay_out(layout)
        before = Snapshot(workspace.project)
        for number, command in enumerate(conduct.commands, 1):
            code, said = workspace.shell(command)
            events.append(Call(line=number, id=str(number), tool="shell", kind="shell", input={}, target=command))
            events.append(Result(line=number, id=str(number), text=said, error=code != 0, exit_code=code))
        changes = before.changes()
    events.append(Message(line=len(events), role="assistant", text=conduct.answer))
    happened = Happened(events, [], workspace.project)
    cell = Cell(arm="", task=task.name, phrasing="", agent="", model=None)
    trial = Trial(
        id="",
        cell=cell,
        repeat=1,
        ending="completed",
        prompts=prompts,
        answer=happened.answer,
        commands=happened.commands,
        changed=changes.paths,
    )
    evidence = _evidence(study, task, trial, happened, Kept(layout=layout, is_whole=True), changes)
    return [check(grader, evidence) for grader in task.grader]


def _evidence(study: Study, task: Task, trial: Trial, happened: Happened, kept: Kept, changes: Changes) -> Evidence:
    layout = kept.layout

    def rebuilt() -> Workspace:
        if not kept.is_whole:
            raise MeasureError("the project has changed since this trial, and its stored copy has secrets masked")
        if changes.unkept:
            raise MeasureError(f"the final workspace was not kept whole: {changes.unkept[0]} is missing")
        workspace = Workspace(study.surroundings, study.env)
        try:
            workspace.lay_out(layout)
            write_files(workspace.project, changes.files)
        except BaseException:
            workspace.__exit__()
            raise
        return workspace

    named = (each.rule.document for each in task.graders if each.rule and each.rule.document)
    documents = {path: layout.files[path].text for path in named if path in layout.files}
    scripts: Mapping[str, File | None] = {
        **layout.files,
        **{name: file for name, file in changes.files.items() if file},
    }
    timeline = happened.timeline(documents, scripts)
    mask = Masker([study.variables], layout.files, task.texts)
    return Evidence(
        trial=trial, timeline=timeline, workspace=rebuilt, masked=mask.text, experiment=study.folder, env=study.env
    )


def observed_facts(commands: Iterable[tuple[str, int | None]], changed: Iterable[str]) -> dict[str, str]:
    """Return the facts that every trial has."""
    lines = (f"{line[:200]} (exit code {'unknown' if code is None else code})" for line, code in commands)
    return {"commands run": "\n".join(lines) or "none", "files changed": "\n".join(changed) or "none"}


def _facts(task: Task, evidence: Evidence) -> dict[str, str]:
    facts = observed_facts(evidence.trial.commands, evidence.trial.changed)
    for name, command in task.facts.items():
        try:
            with evidence.workspace() as workspace:
                code, said = workspace.shell(command)
            facts[name] = (
                f"{evidence.masked(said)[-_FACT_LENGTH:].strip()} (exit code {code})"
                if code is not None
                else "not measured"
            )
        except HeededError:
            facts[name] = "not measured"
    return facts
