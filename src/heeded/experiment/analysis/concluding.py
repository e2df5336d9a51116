"""Each comparison's test and conclusion, and the decision rule."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from heeded.experiment.analysis.describing import mean
from heeded.experiment.analysis.results import Conclusion, ConditionResult, Contrast, Decided, Decision, Needed, Variant
from heeded.experiment.analysis.selection import MEASURES, by_arm, count, grouped, in_arm, selected, tables
from heeded.experiment.analysis.sentences import Grounds, Split, sentence
from heeded.experiment.analysis.sequential import course, looks
from heeded.experiment.design import Condition, Design, PlannedComparison
from heeded.experiment.judging.scores import Scored
from heeded.stats import comparison as stats
from heeded.stats.across_tasks import disagreement, fewest_tasks, tasks_for_a_mean
from heeded.stats.exact import Count, Table, holm
from heeded.stats.power import power, trials_needed
from heeded.stats.wording import points, points_range

_SPLITS = {"models": ("agent", "model"), "phrasings": ("phrasing",)}


class _Estimate(NamedTuple):
    p: float
    difference: float
    interval: tuple[float, float]


def contrasts(design: Design, rows: Sequence[Scored], repeats_done: int) -> Iterator[Contrast]:
    planned, alpha, arms = design.comparisons, design.analysis.alpha, by_arm(_with_verdicts(design, rows))
    results = [stats.compare(tables(one, selected(one, arms)), alpha) for one in planned]
    # A comparison without data stays in the family: it was planned.
    adjusted = holm([_claimed(design, result).p if result else 1.0 for result in results])
    by_tasks = holm([_p_for_more_tasks(design, result) for result in results])
    for one, result, p, more_tasks_p in zip(planned, results, adjusted, by_tasks, strict=True):
        own, decided_at, sign = selected(one, arms), None, 0
        if looks(design):
            ending, taken = course(design, one, own, repeats_done, futility=False)
            sign = {"higher": 1, "lower": -1}.get(ending, 0)
            decided_at = looks(design)[taken - 1] if sign else None
        elif result and min(p, more_tasks_p) <= alpha:
            sign = 1 if result.difference > 0 else -1
        only_more_tasks = more_tasks_p <= alpha < p
        evidence = _evidence(one, own, result, sign, alpha)
        conclusion = _conclusion(design, evidence, only_more_tasks)
        needed = _needed(design, own, result) if result and conclusion == "inconclusive" else None
        parts = [part for split in evidence.splits for part in split.parts]
        yield Contrast(
            name=one.name,
            baseline=one.baseline,
            treatment=one.treatment,
            measure=one.outcome,
            conclusion=conclusion,
            sentence=sentence(design, evidence, conclusion, needed),
            claim=design.analysis.claim,
            result=result,
            adjusted_p=p if result and not looks(design) else None,
            significant=bool(sign) and not only_more_tasks,
            decided_at=decided_at,
            needed=needed,
            sides=(*parts, *_sides(design, one, own, result)) if result else (),
            disagreeing=tuple(_disagreeing(evidence)),
        )


def _with_verdicts(design: Design, rows: Sequence[Scored]) -> Iterator[Scored]:
    """A cap is a failure at once, and a pass waits for the judge. Until then a task's caps would count alone."""
    judged = {task.name for task in design.task if task.judge}
    unseen = (row for row in rows if row.trial.scorable and row.passed is None and row.ruling is None)
    waiting = judged & {row.trial.cell.task for row in unseen}
    return (replace(row, passed=None) if row.trial.cell.task in waiting else row for row in rows)


def decide(design: Design, found: Sequence[Contrast], finished: bool) -> Decision | None:
    """The rule as written: on the observed lead, and on significance only where it asks for that."""
    by_name = {contrast.name: contrast for contrast in found}
    tests = tuple(_test(design, condition, by_name[condition.comparison], finished) for condition in design.decision)
    order: tuple[Decided, ...] = ("not_met", "inconclusive", "met")
    return Decision(verdict=min((test.verdict for test in tests), key=order.index), conditions=tests) if tests else None


def _claimed(design: Design, result: stats.RateComparison) -> _Estimate:
    found = result if design.analysis.claim == "these_tasks" else result.general
    if found is None:
        return _Estimate(1.0, result.difference, (-1.0, 1.0))
    return _Estimate(found.p, found.difference, found.interval)


def _p_for_more_tasks(design: Design, result: stats.RateComparison | None) -> float:
    """For the weaker claim about tasks in general, that one arm wins on more of them. It needs both tests."""
    if design.analysis.claim == "these_tasks" or result is None or result.general is None:
        return 1.0
    agrees = (result.general.wins - result.general.losses) * result.difference > 0
    return max(result.general.sign_p, result.p) if agrees else 1.0


def _evidence(
    one: PlannedComparison, rows: Sequence[Scored], result: stats.RateComparison | None, sign: int, alpha: float
) -> Grounds:
    baseline, treated = in_arm(rows, one.baseline), in_arm(rows, one.treatment)
    return Grounds(
        planned=one,
        result=result,
        sign=sign,
        loaded=count(treated, MEASURES["loaded"]),
        read=count(treated, MEASURES["read"]),
        capped=(_capped(baseline), _capped(treated)) if one.outcome == "passed" else (0, 0),
        splits=list(_splits(one, rows, alpha)),
    )


def _capped(rows: Sequence[Scored]) -> int:
    return sum(row.trial.counts and row.trial.capped for row in rows)


def _splits(one: PlannedComparison, rows: Sequence[Scored], alpha: float) -> Iterator[Split]:
    for noun, fields in _SPLITS.items():
        groups = grouped(rows, *fields)
        if len(groups) < 2:
            continue
        # Of agent and model, the name has what differs.
        varying = [index for index in range(len(fields)) if len({key[index] for key in groups}) > 1]
        parts = [
            Variant(" ".join(filter(None, (key[index] for index in varying))) or "the default model", result)
            for key, own in groups.items()
            if (result := stats.compare(tables(one, own), alpha))
        ]
        if len(parts) > 1:
            yield Split(noun, tuple(parts), disagreement([_table(part.result) for part in parts]) <= alpha)


def _table(counts: stats.RateComparison | stats.Stratum) -> Table:
    return Count(counts.first.passes, counts.first.trials), Count(counts.second.passes, counts.second.trials)


def _disagreeing(evidence: Grounds) -> Iterator[str]:
    if evidence.result and evidence.result.tasks_disagree:
        yield "tasks"
    yield from (split.noun for split in evidence.splits if split.disagree)


def _conclusion(design: Design, evidence: Grounds, only_more_tasks: bool) -> Conclusion:
    result, sign, missed = evidence.result, evidence.sign, evidence.missed_stage
    disagreeing = list(_disagreeing(evidence))
    # Where effects cancel out, the treatment has some, whatever arrived.
    if "models" in disagreeing or (missed and disagreeing and not sign):
        return "mixed"
    # A pointer can help or hurt by its own words, though what it points to stays unread. Harm is never hidden.
    if missed and (sign == 0 or (sign > 0 and missed == "loaded")):
        return "never_arrived"
    if result is None:
        return "untestable"
    if only_more_tasks:
        return "wins_more_tasks" if sign > 0 else "loses_more_tasks"
    if sign:
        return "helps" if sign > 0 else "hurts"
    if max(map(abs, _claimed(design, result).interval)) > design.analysis.equivalence_margin:
        return "inconclusive"
    # Effects that cancel out are not the same as none.
    return "mixed" if disagreeing else "equivalent"


def _needed(design: Design, rows: Sequence[Scored], result: stats.RateComparison) -> Needed:
    """For the observed difference, or for the equivalence margin if that is larger."""
    plan, observed = design.analysis, _claimed(design, result).difference
    alpha, gap = design.alpha_each, max(abs(observed), plan.equivalence_margin)
    if plan.claim == "tasks_in_general":
        tasks = tasks_for_a_mean([*map(_table, result.tasks)] or [_table(result)], alpha)
        return Needed(difference=observed, tasks=tasks and max(tasks, fewest_tasks(alpha)))
    lower = max(0.0, min(result.first.rate or 0, result.second.rate or 0, 1 - gap))
    rates, have = (lower, min(1.0, lower + gap)), min(result.first.trials, result.second.trials)
    trials, each = trials_needed(*rates, alpha, plan.power), mean(row.trial.cost for row in rows)
    more = None if trials is None else max(1, trials - have)
    return Needed(
        difference=gap,
        power_now=power(*rates, have, alpha),
        trials=more and have + more,
        more=more,
        cost=None if more is None or each is None else 2 * more * each,
    )


def _sides(
    design: Design, one: PlannedComparison, rows: Sequence[Scored], result: stats.RateComparison
) -> Iterator[Variant]:
    counts = tables(one, rows)
    others = {}
    if one.outcome == "passed" and _capped(rows):
        others["completed trials only"] = tables(one, (row for row in rows if not row.trial.capped))
    if one.outcome == "passed" and any(row.rescored for row in rows):
        others["as first scored"] = tables(one, rows, lambda row: row.originally)
    kinds = {task.name: task.measures for task in design.task if task.name in counts}
    for kind in sorted(set(kinds.values())) if len(set(kinds.values())) > 1 else ():
        others[f"{kind} tasks"] = {name: table for name, table in counts.items() if kinds[name] == kind}
    if result.tasks and result.difference:
        leads = {task.name: ((task.second.rate or 0) - (task.first.rate or 0)) for task in result.tasks}
        strongest = max(leads, key=lambda name: leads[name] * result.difference)
        others[f"without {strongest}"] = {name: table for name, table in counts.items() if name != strongest}
    for name, other in others.items():
        if found := stats.compare(other, design.analysis.alpha):
            yield Variant(name, found)


def _test(design: Design, condition: Condition, contrast: Contrast, finished: bool) -> ConditionResult:
    verdict: Decided = "inconclusive"
    claimed = _claimed(design, contrast.result) if contrast.result else None
    why = "there is nothing to compare"
    if claimed:
        why = f"the lead is {points(claimed.difference)}, and the rule asks for {points(condition.margin)}"
        if not finished:
            why += "; the run is not finished"
        elif not stats.reaches(claimed.difference, condition.margin):
            verdict = "not_met"
        elif condition.significant and not (contrast.significant and claimed.difference > 0):
            why += "; it also asks for significance, which was not reached"
        else:
            verdict = "met"
        if contrast.disagreeing:
            why += f"; that pools {' and '.join(contrast.disagreeing)} that disagree"
        if verdict != "inconclusive" and claimed.interval[0] < condition.margin < claimed.interval[1]:
            why += f"; the true lead ({points_range(claimed.interval)}) may lie on either side"
    difference = claimed.difference if claimed else None
    return ConditionResult(
        comparison=contrast.name, margin=condition.margin, difference=difference, verdict=verdict, why=why
    )
