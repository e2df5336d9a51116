"""Judging an experiment's trials blind, and deciding those on which judge and grader disagree."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.blinding.items import Blinder
from heeded.experiment.design import DESIGN_FILE, Design, Task
from heeded.experiment.grading.grades import updated_trials
from heeded.experiment.reading import read_design
from heeded.experiment.scores import Scored, grouped, scores
from heeded.experiment.spending import spending
from heeded.experiment.store import Adjudication, Results, TrialJudgement, rubric_version, stored_trials
from heeded.experiment.study import Env, Study
from heeded.followed.judge.endpoints import Judge
from heeded.followed.judge.prompt import JudgeItem, Opinion
from heeded.followed.judge.running import JudgeRunner, Quote, Terms
from heeded.followed.judge.store import total_cost
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.runner.specs import Conduct, Trial
from heeded.runner.storage import now
from heeded.system.paths import StrPath
from heeded.text.secrets import redact, redact_all

_SHORTEST_PREFIX = 4


class RubricRevision(Struct, frozen=True, kw_only=True):
    """The judge's passes in one task and arm, of the trials that both rubrics judged."""

    task: str
    arm: str
    trials: int
    original: int
    revised: int
    flipped: int


class Judged(Struct, frozen=True, kw_only=True):
    """The judge's verdicts on an experiment's trials, counted."""

    schema: int = SCHEMA
    quote: Quote
    passed: int
    failed: int
    not_judged: dict[str, int]
    """By the fault of the last reply."""
    waiting: int
    cap_reached: bool = False
    """Trials are waiting because another call would pass `limits.usd`."""
    cost: float | None
    """Of all judging so far."""
    hidden: int
    """Trials in which the model's own references to the guidance were taken out."""
    hints: dict[str, int]
    disputes: int
    """Those not yet adjudicated."""
    revisions: tuple[RubricRevision, ...]


def judge_experiment(folder: StrPath, terms: Terms, *, rehearse: bool = False, env: Env = None) -> Judged:
    """Judge what has not been judged under today's rubrics. `terms.consent` sees the price before any call."""
    study = Study(folder, env)
    store = updated_trials(study, folder, rehearse)
    design = study.design
    rubrics = {task.name: task.judge for task in design.task if task.judge}
    if not rubrics:
        raise InputError(f"{DESIGN_FILE} has no [task.judge] with a rubric, so there is nothing to judge")
    blinder = Blinder(study, store)
    rows = [row for row in scores(design, store) if row.trial.scorable and row.trial.cell.task in rubrics]
    if not rows:
        raise MeasureError(f"{store.folder} has no finished trial of a task with a rubric; see `heeded exp run`")
    cases = [(row, blinder.blinded(row, rubrics[row.trial.cell.task])) for row in rows]
    items = [shown.item for _, shown in cases]
    script = None
    if store.rehearsal:
        script = {shown.item: _acted_well(study.tasks[row.trial.cell.task], row.trial) for row, shown in cases}
    judge = JudgeRunner(_judge_of(design), study.runners, study.env, store.judgements, study.surroundings, script)
    try:
        quote = judge.run(items, terms, design.limits.parallel, lambda: _cap_leaves(design, store))
    finally:
        for row, (item, hidden, hints) in cases:
            key, found, last = judge.key(item), judge.known(item), row.ruling
            if found and (last is None or (last.key, last.judgement) != (key, found)):
                rubric = rubric_version(rubrics[row.trial.cell.task])
                new = TrialJudgement(
                    key=key, rubric=rubric, time=now(), item=item, judgement=found, hidden=hidden, hints=hints
                )
                store.add_ruling(row.trial.id, new)
    rows = [row for row in scores(design, store) if row.trial.scorable and row.trial.cell.task in rubrics]
    return Judged(
        quote=quote,
        passed=sum(row.judged is True for row in rows),
        failed=sum(row.judged is False for row in rows),
        not_judged=dict(Counter(row.ruling.judgement.fault for row in rows if row.ruling and row.judged is None)),
        waiting=sum(judge.known(item) is None for item in items),
        cap_reached=judge.cap_reached,
        cost=total_cost(store.judge_costs(design.judge)),
        hidden=sum(shown.cited for _, shown in cases),
        hints=dict(Counter(hint for _, shown in cases for hint in shown.hints)),
        disputes=sum(row.disputed and row.adjudication is None for row in rows),
        revisions=tuple(_revisions(rows)),
    )


def _cap_leaves(design: Design, store: Results) -> float | None:
    """Return what the experiment's cap leaves. A rehearsal has no cap."""
    if design.limits.usd is None or store.rehearsal:
        return None
    spent = spending(design, store)
    if spent.unpriced_trials or spent.unknown_judgements:
        what, prices = ("trials", "agent.prices") if spent.unpriced_trials else ("judgements", "judge.prices")
        raise InputError(
            f"{DESIGN_FILE}: limits.usd cannot be kept, as the cost of some earlier {what} is unknown; "
            f"give {prices}, or take limits.usd out and cap the judge alone with --max-usd"
        )
    return design.limits.usd - spent.total


def _judge_of(design: Design) -> Judge:
    """Return the design's judge: by default its first agent, with its first model."""
    judge, first = design.judge or Judge(), design.agent[0]
    if judge.agent or judge.api:
        return judge
    if judge.base_url:
        raise InputError(f"{DESIGN_FILE}: judge.base_url needs judge.api (anthropic or openai) or judge.agent")
    return replace(judge, agent=first.name, model=judge.model or next(iter(first.models), None))


def _revisions(rows: list[Scored]) -> Iterator[RubricRevision]:
    judged = (row for row in rows if row.judged is not None)
    twice = (row for row in judged if len({one.rubric for one in row.rulings if one.passed is not None}) > 1)
    for (task, arm), own in grouped(twice, "task", "arm").items():
        yield RubricRevision(
            task=task,
            arm=arm,
            trials=len(own),
            original=sum(row.first_judged is True for row in own),
            revised=sum(row.judged is True for row in own),
            flipped=sum(row.first_judged != row.judged for row in own),
        )


def _acted_well(task: Task, trial: Trial) -> bool:
    """Return whether the rehearsal's model acted out the task's good conduct."""
    good, bad = task.good or Conduct(), task.bad or Conduct()
    ran = {command for command, _ in trial.commands}
    only_bad = set(bad.commands) - set(good.commands)
    said_bad = bad.answer != good.answer and bad.answer.strip() == trial.answer
    return good.answer.strip() in trial.answer and set(good.commands) <= ran and not (said_bad or only_bad & ran)


class Dispute(Struct, frozen=True, kw_only=True):
    """A trial on which grader and judge disagree. It does not name the arm, so that whoever decides is blind too."""

    trial: str
    task: str
    grader: Literal["pass", "fail"]
    checks: tuple[str, ...]
    judge: Opinion
    item: JudgeItem
    adjudication: Adjudication | None


def disputes(folder: StrPath = ".", *, rehearse: bool = False, env: Env = None) -> list[Dispute]:
    """Return the trials on which grader and judge disagree, decided or not."""
    found = (
        Dispute(
            trial=row.trial.id,
            task=row.trial.cell.task,
            grader="pass" if row.graded else "fail",
            checks=tuple(f"{one.grader} {one.outcome}" + (one.why and f": {one.why}") for one in row.grades[-1].checks),
            judge=row.ruling.judgement.opinion,
            item=row.ruling.item,
            adjudication=row.adjudication,
        )
        for row in scores(read_design(folder), stored_trials(folder, rehearse=rehearse))
        if row.disputed and row.ruling and row.ruling.judgement.opinion
    )
    return [redact_all(each, os.environ if env is None else env) for each in found]


def adjudicate(
    folder: StrPath, trial: str, passed: bool, *, decider: str, reason: str, rehearse: bool = False
) -> Adjudication:
    """Decide one trial, named by its id or the start of it, under today's rubric. Earlier decisions are kept."""
    store, design = stored_trials(folder, rehearse=rehearse), read_design(folder)
    if not decider.strip() or not reason.strip():
        raise InputError("an adjudication needs a decider (--by) and a reason (--reason)")
    found = [row.trial for row in scores(design, store) if row.trial.id.startswith(trial)]
    found = [one for one in found if one.id == trial] or (found if len(trial) >= _SHORTEST_PREFIX else [])
    if len(found) != 1:
        raise InputError(f"{len(found) or 'no'} trials have the id {trial}; `heeded exp judge --queue` lists ids")
    if not found[0].counts:
        raise InputError(f"trial {trial} is excluded, so it can be neither a pass nor a failure")
    if found[0].capped:
        raise InputError(f"trial {trial} ended as {found[0].ending}, which is a failure whatever it did until then")
    task = next(task for task in design.task if task.name == found[0].cell.task)
    adjudication = Adjudication(
        verdict="pass" if passed else "fail",
        decider=decider.strip(),
        reason=redact(reason.strip(), {}),
        rubric=rubric_version(task.judge),
        time=now(),
    )
    store.add_adjudication(found[0].id, adjudication)
    return adjudication
