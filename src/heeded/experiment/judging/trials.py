"""Judging an experiment's trials blind."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.blinding.items import Blinder
from heeded.experiment.design import DESIGN_FILE, Design, Task
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.records import TrialJudgement, rubric_version
from heeded.experiment.spending import spending
from heeded.experiment.store import Results
from heeded.experiment.study import Env, Study
from heeded.experiment.upgrading import updated_trials
from heeded.followed.judge.endpoints import Judge
from heeded.followed.judge.running import JudgeRunner, Quote, Terms
from heeded.followed.judge.store import total_cost
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.runner.specs import Conduct, Trial
from heeded.runner.storage import now
from heeded.system.paths import StrPath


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
    cases = [blinder.blinded(row, rubrics[row.trial.cell.task]) for row in rows]
    script = None
    if store.rehearsal:
        trials = ((item, row.trial) for row, (item, _, _) in zip(rows, cases, strict=True))
        script = {item: _acted_well(study.tasks[trial.cell.task], trial) for item, trial in trials}
    judge = JudgeRunner(_judge_of(design), study.runners, study.env, store.judgements, study.surroundings, script)
    try:
        quote = judge.run(
            [item for item, _, _ in cases], terms, design.limits.parallel, lambda: _cap_leaves(design, store)
        )
    finally:
        for row, (item, hidden, hints) in zip(rows, cases, strict=True):
            key, judgement, last = judge.key(item), judge.known(item), row.ruling
            if judgement and (last is None or (last.key, last.judgement) != (key, judgement)):
                rubric = rubric_version(rubrics[row.trial.cell.task])
                store.add_ruling(
                    row.trial.id,
                    TrialJudgement(
                        key=key, rubric=rubric, time=now(), item=item, judgement=judgement, hidden=hidden, hints=hints
                    ),
                )
    rows = [row for row in scores(design, store) if row.trial.scorable and row.trial.cell.task in rubrics]
    return Judged(
        quote=quote,
        passed=sum(row.judged is True for row in rows),
        failed=sum(row.judged is False for row in rows),
        not_judged=dict(Counter(row.ruling.judgement.fault for row in rows if row.ruling and row.judged is None)),
        waiting=sum(judge.known(item) is None for item, _, _ in cases),
        cap_reached=judge.cap_reached,
        cost=total_cost(store.judge_costs(design.judge)),
        hidden=sum(hidden for _, hidden, _ in cases),
        hints=dict(Counter(hint for _, _, hints in cases for hint in hints)),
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
    """Unless the design says otherwise, its first agent judges, with its first model."""
    judge, first = design.judge or Judge(), design.agent[0]
    if judge.agent or judge.api:
        return judge
    if judge.base_url:
        raise InputError(f"{DESIGN_FILE}: judge.base_url needs judge.api (anthropic or openai) or judge.agent")
    return replace(judge, agent=first.name, model=judge.model or next(iter(first.models), None))


def _revisions(rows: list[Scored]) -> Iterator[RubricRevision]:
    both = [
        (row.trial.cell.task, row.trial.cell.arm, row.first_judged, row.judged)
        for row in rows
        if row.judged is not None and len({one.rubric for one in row.rulings if one.passed is not None}) > 1
    ]
    for task, arm in sorted({one[:2] for one in both}):
        pairs = [one[2:] for one in both if one[:2] == (task, arm)]
        yield RubricRevision(
            task=task,
            arm=arm,
            trials=len(pairs),
            original=sum(bool(before) for before, _ in pairs),
            revised=sum(after for _, after in pairs),
            flipped=sum(before != after for before, after in pairs),
        )


def _acted_well(task: Task, trial: Trial) -> bool:
    """Whether the rehearsal's model acted out the task's good conduct."""
    good, bad = task.good or Conduct(), task.bad or Conduct()
    ran = {command for command, _ in trial.commands}
    only_bad = set(bad.commands) - set(good.commands)
    said_bad = bad.answer != good.answer and bad.answer.strip() == trial.answer
    return good.answer.strip() in trial.answer and set(good.commands) <= ran and not (said_bad or only_bad & ran)
