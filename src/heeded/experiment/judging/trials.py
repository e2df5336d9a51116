"""Judging an experiment's trials blind."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.blinding.items import Blinder
from heeded.experiment.design import DESIGN_FILE, Design, Judge
from heeded.experiment.judging.bench import Bench, Quote, Terms
from heeded.experiment.judging.budget import Allowance
from heeded.experiment.judging.records import Docket, Ruling, total, version_of
from heeded.experiment.judging.rehearsal import acted_well
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.spending import spending
from heeded.experiment.store import Store, now
from heeded.experiment.study import Env, Study
from heeded.experiment.upgrading import updated_trials
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.system.paths import StrPath


class Revision(Struct, frozen=True, kw_only=True):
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
    revisions: tuple[Revision, ...]


def judge_experiment(folder: StrPath, terms: Terms, *, rehearse: bool = False, env: Env = None) -> Judged:
    """Judge what has not been judged under today's rubrics. `terms.consent` sees the price before any call."""
    study = Study(folder, env)
    store = updated_trials(study, folder, rehearse)
    design = study.design
    rubrics = {task.name: task.judge for task in design.task if task.judge}
    if not rubrics:
        raise InputError(f"{DESIGN_FILE} has no [task.judge] with a rubric, so there is nothing to judge")
    docket, blinder = Docket(store), Blinder(study, store)
    rows = [row for row in scores(design, store) if row.trial.scorable and row.trial.cell.task in rubrics]
    if not rows:
        raise MeasureError(f"{store.folder} has no finished trial of a task with a rubric; see `heeded exp run`")
    cases = [blinder.blinded(row, rubrics[row.trial.cell.task]) for row in rows]
    script = None
    if store.rehearsal:
        trials = ((item, row.trial) for row, (item, _, _) in zip(rows, cases, strict=True))
        script = {item: acted_well(study.tasks[trial.cell.task], trial) for item, trial in trials}
    bench = Bench(_judge_of(design), study.runners, study.env, store, study.surroundings, script)
    try:
        quote = bench.hear(
            [item for item, _, _ in cases], terms, design.limits.parallel, lambda: _allowance(design, store)
        )
    finally:
        for row, (item, hidden, hints) in zip(rows, cases, strict=True):
            key, judgement, last = bench.key(item), bench.known(item), row.ruling
            if judgement and (last is None or (last.key, last.judgement) != (key, judgement)):
                rubric = version_of(rubrics[row.trial.cell.task])
                docket.add_ruling(
                    row.trial.id,
                    Ruling(
                        key=key, rubric=rubric, time=now(), item=item, judgement=judgement, hidden=hidden, hints=hints
                    ),
                )
    rows = [row for row in scores(design, store) if row.trial.scorable and row.trial.cell.task in rubrics]
    return Judged(
        quote=quote,
        passed=sum(row.judged is True for row in rows),
        failed=sum(row.judged is False for row in rows),
        not_judged=dict(Counter(row.ruling.judgement.fault for row in rows if row.ruling and row.judged is None)),
        waiting=sum(bench.known(item) is None for item, _, _ in cases),
        cap_reached=bench.cap_reached,
        cost=total(docket.costs(design.judge.prices if design.judge else None)),
        hidden=sum(hidden for _, hidden, _ in cases),
        hints=dict(Counter(hint for _, _, hints in cases for hint in hints)),
        disputes=sum(row.disputed and row.adjudication is None for row in rows),
        revisions=tuple(_revisions(rows)),
    )


def _allowance(design: Design, store: Store) -> Allowance | None:
    """Return the experiment's cap and all that was spent under it. A rehearsal has none."""
    if design.limits.usd is None or store.rehearsal:
        return None
    spent = spending(design, store)
    if spent.unpriced_trials or spent.unknown_judgements:
        what, prices = ("trials", "agent.prices") if spent.unpriced_trials else ("judgements", "judge.prices")
        raise InputError(
            f"{DESIGN_FILE}: limits.usd cannot be kept, as the cost of some earlier {what} is unknown; "
            f"give {prices}, or take limits.usd out and cap the judge alone with --max-usd"
        )
    return Allowance(usd=design.limits.usd, spent=spent.total)


def _judge_of(design: Design) -> Judge:
    """Unless the design says otherwise, its first agent judges, with its first model."""
    judge, first = design.judge or Judge(), design.agent[0]
    if judge.agent or judge.api:
        return judge
    if judge.base_url:
        raise InputError(f"{DESIGN_FILE}: judge.base_url needs judge.api (anthropic or openai) or judge.agent")
    return replace(judge, agent=first.name, model=judge.model or next(iter(first.models), None))


def _revisions(rows: list[Scored]) -> Iterator[Revision]:
    both = [
        (row.trial.cell.task, row.trial.cell.arm, row.first_judged, row.judged)
        for row in rows
        if row.judged is not None and len({one.rubric for one in row.rulings if one.passed is not None}) > 1
    ]
    for task, arm in sorted({one[:2] for one in both}):
        pairs = [one[2:] for one in both if one[:2] == (task, arm)]
        yield Revision(
            task=task,
            arm=arm,
            trials=len(pairs),
            original=sum(bool(before) for before, _ in pairs),
            revised=sum(after for _, after in pairs),
            flipped=sum(before != after for before, after in pairs),
        )
