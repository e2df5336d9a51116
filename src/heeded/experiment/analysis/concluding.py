"""Each comparison's test and conclusion, and the decision rule."""

from collections.abc import Iterator, Sequence
from math import ceil
from statistics import NormalDist, stdev

from heeded.experiment.analysis.describing import mean
from heeded.experiment.analysis.results import Conclusion, ConditionResult, Contrast, Decided, Decision, Needed, Side
from heeded.experiment.analysis.selection import MEASURES, by_arm, count, in_arm, selected, tables
from heeded.experiment.analysis.sequential import course, looks
from heeded.experiment.design import Condition, Design, PlannedComparison
from heeded.experiment.judging.scores import Scored
from heeded.stats import comparison as stats
from heeded.stats.exact import Count, holm
from heeded.stats.power import power, trials_needed
from heeded.stats.wording import points, points_range

_DID = {"passed": "passed", "loaded": "loaded the guidance in", "read": "read the guidance in"}


def contrasts(design: Design, rows: Sequence[Scored], repeats_done: int) -> Iterator[Contrast]:
    planned, alpha, arms = design.comparisons, design.analysis.alpha, by_arm(rows)
    results = [stats.compare(tables(one, selected(one, arms)), alpha) for one in planned]
    # A comparison without data stays in the family: it was planned.
    adjusted = holm([_claimed(design, result).p if result else 1.0 for result in results])
    for one, result, p in zip(planned, results, adjusted, strict=True):
        own, decided_at = selected(one, arms), None
        sign = 0 if result is None or p > alpha else 1 if _claimed(design, result).difference > 0 else -1
        if looks(design):
            ending, taken = course(design, one, own, repeats_done, futility=False)
            sign = {"higher": 1, "lower": -1}.get(ending, 0)
            decided_at = looks(design)[taken - 1] if sign else None
        conclusion = _conclusion(design, one, own, result, sign)
        needed = _needed(design, own, result) if result and conclusion == "inconclusive" else None
        yield Contrast(
            name=one.name,
            baseline=one.baseline,
            treatment=one.treatment,
            measure=one.outcome,
            conclusion=conclusion,
            sentence=_sentence(design, one, own, result, conclusion, needed),
            claim=design.analysis.claim,
            result=result,
            adjusted_p=p if result and not looks(design) else None,
            significant=bool(sign),
            decided_at=decided_at,
            needed=needed,
            sides=tuple(_sides(design, one, own, result)) if result else (),
        )


def decide(design: Design, found: Sequence[Contrast], finished: bool) -> Decision | None:
    """The rule as written: on the observed lead, and on significance only where it asks for that."""
    by_name = {contrast.name: contrast for contrast in found}
    tests = tuple(_test(design, condition, by_name[condition.comparison], finished) for condition in design.decision)
    order: tuple[Decided, ...] = ("not_met", "inconclusive", "met")
    return Decision(verdict=min((test.verdict for test in tests), key=order.index), conditions=tests) if tests else None


def _claimed(design: Design, result: stats.RateComparison) -> stats.Estimate:
    if design.analysis.claim == "these_tasks":
        return stats.Estimate(result.p, result.difference, result.interval)
    return result.general or stats.Estimate(1.0, result.difference, (-1.0, 1.0))


def _arrival(one: PlannedComparison, rows: Sequence[Scored]) -> tuple[Count, Count]:
    treated = in_arm(rows, one.treatment)
    return count(treated, MEASURES["loaded"]), count(treated, MEASURES["read"])


def _conclusion(
    design: Design, one: PlannedComparison, rows: Sequence[Scored], result: stats.RateComparison | None, sign: int
) -> Conclusion:
    loaded, read = _arrival(one, rows)
    # A pointer that was loaded can help by its own words, though what it points to stays unread.
    missed = (read.trials or loaded.trials) and not (read.passes or (loaded.passes and (sign > 0 or not read.trials)))
    if one.outcome == "passed" and missed:
        return "never_arrived"
    if result is None:
        return "untestable"
    if sign:
        return "helps" if sign > 0 else "hurts"
    is_close = max(map(abs, _claimed(design, result).interval)) <= design.analysis.equivalence_margin
    return "equivalent" if is_close else "inconclusive"


def _sentence(
    design: Design,
    one: PlannedComparison,
    rows: Sequence[Scored],
    result: stats.RateComparison | None,
    conclusion: Conclusion,
    needed: Needed | None,
) -> str:
    loaded, read = _arrival(one, rows)
    if conclusion == "never_arrived":
        stage, trials = ("read", read.trials) if loaded.passes or not loaded.trials else ("loaded", loaded.trials)
        return (
            f"The guidance in {one.treatment} never arrived: it was {stage} in none of {trials} trials, "
            "so they do not show whether it would help."
        )
    if result is None:
        return f"{one.treatment} cannot be compared with {one.baseline}: no task has a known result in both."
    scope = "on this task" if not result.tasks else f"on these {len(result.tasks)} tasks"
    scope = scope if design.analysis.claim == "these_tasks" else "on tasks like these"
    counts = (
        f"{one.treatment} {_DID[one.outcome]} {result.second.passes} of {result.second.trials} trials "
        f"and {one.baseline} {result.first.passes} of {result.first.trials}"
    )
    if conclusion == "equivalent":
        margin = points(design.analysis.equivalence_margin)
        return f"{one.treatment} and {one.baseline} are equivalent to within {margin} {scope}: {counts}."
    if conclusion == "inconclusive":
        return f"Inconclusive: {counts}, which shows neither a difference {scope} nor that there is none{_way(needed)}."
    unread = one.outcome == "passed" and read.trials and not read.passes
    aside = " What it points to was never read, so any gain comes from what was loaded." if unread else ""
    return f"Compared with {one.baseline}, {one.treatment} {conclusion} {scope}: {counts}.{aside}"


def _way(needed: Needed | None) -> str:
    if needed is None or not (needed.tasks or needed.more):
        return ""
    start = f"; to detect a gap of {points(abs(needed.difference))} takes about"
    if needed.tasks:
        return f"{start} {needed.tasks} tasks"
    cost = f" (${needed.cost:,.2f})" if needed.cost and needed.cost >= 0.01 else ""
    return f"{start} {needed.trials:,} trials an arm, {needed.more:,} more than now{cost}"


def _needed(design: Design, rows: Sequence[Scored], result: stats.RateComparison) -> Needed:
    """For the observed difference, or for the equivalence margin if that is larger."""
    plan, observed = design.analysis, _claimed(design, result).difference
    alpha, gap = design.alpha_each, max(abs(observed), plan.equivalence_margin)
    if plan.claim == "tasks_in_general":
        gaps = [(task.second.rate or 0) - (task.first.rate or 0) for task in result.tasks]
        z = NormalDist().inv_cdf(1 - alpha / 2) + NormalDist().inv_cdf(plan.power)
        least = max(stats.fewest_tasks(alpha), len(gaps) + 1)
        return Needed(difference=gap, tasks=max(least, ceil((z * stdev(gaps) / gap) ** 2) + 2 if gaps else 0))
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
) -> Iterator[Side]:
    counts = tables(one, rows)
    others = {}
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
            yield Side(name, found)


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
        if verdict != "inconclusive" and claimed.interval[0] < condition.margin < claimed.interval[1]:
            why += f"; the true lead ({points_range(claimed.interval)}) may lie on either side"
    difference = claimed.difference if claimed else None
    return ConditionResult(
        comparison=contrast.name, margin=condition.margin, difference=difference, verdict=verdict, why=why
    )
