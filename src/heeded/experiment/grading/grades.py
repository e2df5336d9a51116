"""Grading a stored trial, and trying graders on a known conduct."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.design import Grader, Task
from heeded.experiment.grading.graders import Evidence, check, combined, found_outside_answer
from heeded.experiment.grading.layouts import StoredLayout, layout_named
from heeded.experiment.records import GRADING_LOGIC, Grade, GraderCheck, is_outdated
from heeded.experiment.store import Results
from heeded.experiment.study import Study
from heeded.model.errors import HeededError, MeasureError
from heeded.model.events import Call, Event, Message, Result
from heeded.runner.changes import Changes, FolderState
from heeded.runner.files import Blob, digest, read_file, write_files
from heeded.runner.masking import Masker
from heeded.runner.scripted_model import NO_WORDS
from heeded.runner.specs import Conduct, Layout, Trial, TrialCell
from heeded.runner.storage import now, read_record
from heeded.runner.trial import CHANGES_FILE
from heeded.runner.trial_log import TrialLog, stored_log
from heeded.runner.workspace import Workspace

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
    # msgspec sizes a struct's header by the fields that it declares, so a new one would change every stored version.
    graders = msgspec.msgpack.encode(msgspec.msgpack.decode(msgspec.msgpack.encode(task.grader)))
    return digest(msgspec.Raw(graders), task.facts, sources)[:12]


def regrade(study: Study, store: Results, force: bool = False) -> Regraded:
    """Earlier rounds too. A new grade is stored beside the old one."""
    graded, unchanged, flipped = 0, 0, []
    versions = {task.name: grading_version(study, task) for task in study.design.task}
    for trial in store.trials(superseded=True):
        if trial.cell.task not in versions:
            continue
        earlier = next(reversed(store.grades(trial.id)), None)
        task = study.tasks[trial.cell.task]
        if earlier and earlier.version == versions[task.name] and not is_outdated(task, earlier) and not force:
            unchanged += 1
            continue
        grade = grade_trial(study, store, trial)
        graded += 1
        if earlier and earlier.outcome != grade.outcome:
            flipped.append((trial.id, earlier.outcome, grade.outcome))
    return Regraded(graded=graded, unchanged=unchanged, flipped=tuple(flipped))


def update_grades(study: Study, store: Results) -> None:
    """Bring the grades of an earlier logic up to date, where that takes the logs alone and runs none of the design."""
    versions = {
        task.name: grading_version(study, task)
        for task in study.design.task
        if _wordy(task) and not any(inner.run or inner.function for each in _wordy(task) for inner in each.with_inner)
    }
    for trial, grade in store.graded() if versions else ():
        if grade is None or grade.version != versions.get(trial.cell.task):
            continue
        task = study.tasks[trial.cell.task]
        if not (trial.scorable and is_outdated(task, grade)):
            continue
        evidence = _stored_evidence(study, store, trial)
        checks = [
            _masked_check(grader, evidence) if grader in _wordy(task) else earlier
            for grader, earlier in zip(task.grader, grade.checks, strict=True)
        ]
        # In a folder that cannot be written the grade stays outdated, and the analysis says so.
        with contextlib.suppress(HeededError):
            store.add_grade(_grade(study, trial, checks, grade.facts, evidence.log))


def _wordy(task: Task) -> list[Grader]:
    return [each for each in task.grader if any(inner.reads_every_turn for inner in each.with_inner)]


def grade_trial(study: Study, store: Results, trial: Trial) -> Grade:
    task = study.tasks[trial.cell.task]
    if trial.ending == "completed":
        evidence = _stored_evidence(study, store, trial)
        checks = [_masked_check(grader, evidence) for grader in task.grader]
        grade = _grade(study, trial, checks, _facts(task, evidence), evidence.log)
    else:
        grade = _grade(study, trial, [GraderCheck(grader="ending", outcome="not_graded", why=trial.ending)], {}, None)
    store.add_grade(grade)
    return grade


def _stored_evidence(study: Study, store: Results, trial: Trial) -> Evidence:
    folder = store.path(trial.id)
    kept, changes = layout_named(study, store, trial.layout), read_record(folder / CHANGES_FILE, Changes)
    log, task = stored_log(folder, trial.workspace), study.tasks[trial.cell.task]
    return _evidence(study, task, trial, log, kept, changes or Changes(unkept=(CHANGES_FILE,)))


def _masked_check(grader: Grader, evidence: Evidence) -> GraderCheck:
    found = check(grader, evidence)
    return replace(found, why=evidence.masked(found.why))


def _grade(
    study: Study, trial: Trial, checks: Sequence[GraderCheck], facts: dict[str, str], log: TrialLog | None
) -> Grade:
    task = study.tasks[trial.cell.task]
    is_past_judge = log is not None and _fails_unseen(task, checks, log)
    return Grade(
        trial=trial.id,
        version=grading_version(study, task),
        logic=GRADING_LOGIC,
        time=now(),
        outcome=combined(checks),
        checks=tuple(checks),
        rests_on_prose=any(each.reads_prose for each in task.grader) and not is_past_judge,
        facts=facts,
    )


def _fails_unseen(task: Task, checks: Sequence[GraderCheck], log: TrialLog) -> bool:
    """Whether it failed on words that its judge is not shown, and so cannot overrule."""
    if task.judge is None or task.judge.sees != "answer":
        return False
    failed = (grader for grader, found in zip(task.grader, checks, strict=True) if found.outcome == "failed")
    try:
        return any(found_outside_answer(inner, log) is not None for each in failed for inner in each.with_inner)
    except HeededError:
        # A pattern ran out of time, so the judge is not known to have seen all that matters.
        return True


def try_conduct(study: Study, task: Task, layout: Layout, conduct: Conduct) -> list[GraderCheck]:
    """Its commands really run, in a workspace of their own, with no agent."""
    prompts = next(iter(task.prompts.values()))
    # As in a rehearsal, the conduct is that of the last turn.
    events: list[Event] = []
    for prompt in prompts[:-1]:
        events += [Message(line=0, role="user", text=prompt), Message(line=0, role="assistant", text=NO_WORDS)]
    events.append(Message(line=0, role="user", text=prompts[-1]))
    with Workspace(study.surroundings, study.env) as workspace:
        workspace.lay_out(layout)
        before = FolderState(workspace.project)
        for number, command in enumerate(conduct.commands, 1):
            code, said = workspace.shell(command)
            events.append(Call(line=number, id=str(number), tool="shell", kind="shell", input={}, target=command))
            events.append(Result(line=number, id=str(number), text=said, error=code != 0, exit_code=code))
        changes = before.changes()
    events.append(Message(line=len(events), role="assistant", text=conduct.answer))
    log = TrialLog(events, [], workspace.project)
    cell = TrialCell(arm="", task=task.name, phrasing="", agent="", model=None)
    trial = Trial(
        id="",
        cell=cell,
        repeat=1,
        ending="completed",
        prompts=prompts,
        answer=log.answer,
        commands=log.commands,
        changed=changes.paths,
    )
    evidence = _evidence(study, task, trial, log, StoredLayout(layout=layout, is_whole=True), changes)
    return [check(grader, evidence) for grader in task.grader]


def _evidence(study: Study, task: Task, trial: Trial, log: TrialLog, kept: StoredLayout, changes: Changes) -> Evidence:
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
    scripts: Mapping[str, Blob | None] = {
        **layout.files,
        **{name: file for name, file in changes.files.items() if file},
    }
    timeline = log.timeline(documents, scripts)
    mask = Masker([study.variables], layout.files, task.texts)
    return Evidence(
        trial=trial,
        log=log,
        timeline=timeline,
        workspace=rebuilt,
        masked=mask.text,
        experiment=study.folder,
        env=study.env,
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
