"""Grading a stored trial, and trying graders on a known conduct."""

import contextlib
from collections.abc import Iterable, Sequence

import msgspec

from heeded.experiment.design import Grader, Task, with_inner
from heeded.experiment.grading.graders import Evidence, StoredLayout, check, combined, found_outside_answer
from heeded.experiment.store import GRADING_LOGIC, Grade, GraderCheck, Results, is_outdated
from heeded.experiment.study import Study
from heeded.model.errors import HeededError
from heeded.model.events import Call, Event, Message, Result
from heeded.runner.changes import Changes, FolderState
from heeded.runner.files import digest, read_file
from heeded.runner.masking import Masker
from heeded.runner.scripted_model import NO_WORDS
from heeded.runner.specs import Conduct, Layout, Trial, TrialCell
from heeded.runner.storage import now, read_record, write_record
from heeded.runner.trial import CHANGES_FILE
from heeded.runner.trial_log import TrialLog, stored_log
from heeded.runner.workspace import Workspace

_FACT_LENGTH = 2000


def keep_layouts(study: Study, store: Results) -> None:
    for name, layout in study.layouts.items():
        if not (path := store.folder / "layouts" / f"{name}.json").exists():
            masked = Masker([study.variables], {}).layout(layout)
            write_record(path, StoredLayout(layout=masked, is_whole=masked == layout))


def grading_version(study: Study, task: Task) -> str:
    files = [each.file_and_name[0] for each in task.graders if each.function]
    sources = [read_file(study.folder / file).text.replace("\r\n", "\n") for file in files]
    # msgspec sizes a struct's header by the fields that it declares, so a new one would change every stored version.
    graders = msgspec.msgpack.encode(msgspec.msgpack.decode(msgspec.msgpack.encode(task.grader)))
    return digest(msgspec.Raw(graders), task.facts, sources)[:12]


def update_grades(study: Study, store: Results) -> None:
    """Bring the grades of an earlier logic up to date, where that takes the logs alone and runs none of the design."""
    affected = {task.name: _reading_every_turn(task) for task in study.design.task}
    run_code = {name for name, own in affected.items() if any(one.run or one.function for one in with_inner(own))}
    versions = {
        name: grading_version(study, study.tasks[name]) for name in affected.keys() - run_code if affected[name]
    }
    for trial, grade in store.graded() if versions else ():
        if grade is None or grade.version != versions.get(trial.cell.task):
            continue
        task = study.tasks[trial.cell.task]
        if not (trial.scorable and is_outdated(task, grade)):
            continue
        evidence = _stored_evidence(study, store, trial)
        checks = [
            check(grader, evidence) if grader in affected[task.name] else earlier
            for grader, earlier in zip(task.grader, grade.checks, strict=True)
        ]
        # In a folder that cannot be written the grade stays outdated, and the analysis says so.
        with contextlib.suppress(HeededError):
            store.add_grade(_grade(study, trial, checks, grade.facts, evidence.log))


def _reading_every_turn(task: Task) -> list[Grader]:
    return [each for each in task.grader if any(inner.reads_every_turn for inner in with_inner([each]))]


def grade_trial(study: Study, store: Results, trial: Trial) -> Grade:
    task = study.tasks[trial.cell.task]
    if trial.ending == "completed":
        evidence = _stored_evidence(study, store, trial)
        checks = [check(grader, evidence) for grader in task.grader]
        grade = _grade(study, trial, checks, _facts(task, evidence), evidence.log)
    else:
        grade = _grade(study, trial, [GraderCheck(grader="ending", outcome="not_graded", why=trial.ending)], {}, None)
    store.add_grade(grade)
    return grade


def _stored_evidence(study: Study, store: Results, trial: Trial) -> Evidence:
    if trial.layout in study.layouts:
        start: StoredLayout | None = StoredLayout(layout=study.layouts[trial.layout], is_whole=True)
    else:
        start = read_record(store.folder / "layouts" / f"{trial.layout}.json", StoredLayout)
    folder = store.path(trial.id)
    changes = read_record(folder / CHANGES_FILE, Changes) or Changes(unkept=(CHANGES_FILE,))
    return Evidence(study, trial, stored_log(folder, trial.workspace), start or StoredLayout(is_whole=False), changes)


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
        return any(found_outside_answer(inner, log) is not None for inner in with_inner(failed))
    except HeededError:
        # A pattern ran out of time, so the judge is not known to have seen all that matters.
        return True


def try_conduct(study: Study, task: Task, layout: Layout, conduct: Conduct) -> list[GraderCheck]:
    """Grade a known conduct. Its commands really run, in a workspace of their own, with no agent."""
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
    evidence = Evidence(study, trial, log, StoredLayout(layout=layout, is_whole=True), changes)
    return [check(grader, evidence) for grader in task.grader]


def observed_facts(commands: Iterable[tuple[str, int | None]], changed: Iterable[str]) -> dict[str, str]:
    """Return the facts that every trial has."""
    lines = (f"{line[:200]} (exit code {'unknown' if code is None else code})" for line, code in commands)
    return {"commands run": "\n".join(lines) or "none", "files changed": "\n".join(changed) or "none"}


def _facts(task: Task, evidence: Evidence) -> dict[str, str]:
    facts = observed_facts(evidence.trial.commands, evidence.trial.changed)
    for name, command in task.facts.items():
        facts[name] = "not measured"
        with contextlib.suppress(HeededError), evidence.workspace() as workspace:
            code, said = workspace.shell(command)
            if code is not None:
                facts[name] = f"{evidence.masked(said)[-_FACT_LENGTH:].strip()} (exit code {code})"
    return facts
