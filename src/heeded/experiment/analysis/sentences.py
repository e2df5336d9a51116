"""A comparison's conclusion in words."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from heeded.experiment.analysis.results import Conclusion, Needed, Variant
from heeded.experiment.design import Design, PlannedComparison
from heeded.project.wording import listed
from heeded.stats.comparison import RateComparison
from heeded.stats.exact import Count
from heeded.stats.wording import points, task_spread, task_tally

_COUNTED = {
    "passed": "passed",
    "loaded": "loaded the guidance in",
    "read": "read the guidance in",
    "fired": "fired its skill in",
}
_OFTEN = {"loaded": "loads the guidance", "read": "gets the guidance read", "fired": "fires its skill"}


class Split(Struct, frozen=True):
    """A comparison made apart for each model, or for each phrasing."""

    noun: str
    parts: tuple[Variant, ...]
    disagree: bool


class Grounds(Struct, frozen=True, kw_only=True):
    """What a comparison's sentence rests on."""

    planned: PlannedComparison
    result: RateComparison | None
    sign: int
    """1 if the treatment is significantly ahead, -1 if it is behind, else 0."""
    loaded: Count
    read: Count
    """Both in the treatment."""
    capped: tuple[int, int]
    """The trials of baseline and treatment that failed by reaching a cap."""
    splits: Sequence[Split]

    @property
    def missed_stage(self) -> str | None:
        """The stage that the guidance reached in no trial, where it is known and passes are compared."""
        if self.planned.outcome != "passed":
            return None
        if self.loaded.trials and not self.loaded.passes and not self.read.passes:
            return "loaded"
        return "read" if self.loaded.trials and self.read.trials and not self.read.passes else None


def sentence(design: Design, evidence: Grounds, conclusion: Conclusion, needed: Needed | None) -> str:
    """The conclusion and what qualifies it. Among several written comparisons, it starts with its own name."""
    parts = [_verdict(design, evidence, conclusion, needed), *_qualifications(design, evidence, conclusion)]
    name = f"{evidence.planned.name}: " if len(design.comparison) > 1 else ""
    return name + " ".join(parts)


def _verdict(design: Design, evidence: Grounds, conclusion: Conclusion, needed: Needed | None) -> str:
    one, result = evidence.planned, evidence.result
    if conclusion == "never_arrived":
        trials = evidence.read.trials if evidence.missed_stage == "read" else evidence.loaded.trials
        return (
            f"The guidance in {one.treatment} never arrived: it was {evidence.missed_stage} in none of {trials} "
            "trials, so they do not show whether it would help."
        )
    if result is None:
        return f"{one.treatment} cannot be compared with {one.baseline}: no task has a known result in both."
    scope, counts = _scope(design, one, result), _counts(one, result)
    if conclusion == "equivalent":
        margin = points(design.analysis.equivalence_margin)
        return f"{one.treatment} and {one.baseline} are equivalent to within {margin} {scope}: {counts}."
    if conclusion == "inconclusive":
        return f"Inconclusive: {counts}, which shows neither a difference {scope} nor that there is none{_way(needed)}."
    start = f"Compared with {one.baseline}, {one.treatment}"
    if conclusion == "mixed":
        return f"{start} has no single effect {scope}. In all, {counts}."
    if conclusion == "wins_more_tasks":
        return f"{start} wins on more tasks like these than it loses. A mean gain is not shown: {counts}."
    if conclusion == "loses_more_tasks":
        return f"{start} loses on more tasks like these than it wins. A mean loss is not shown: {counts}."
    return f"{start} {_effect(one, evidence.sign)} {scope}: {counts}."


def _qualifications(design: Design, evidence: Grounds, conclusion: Conclusion) -> Iterator[str]:
    one, result = evidence.planned, evidence.result
    if result is None:
        return
    if evidence.missed_stage and (evidence.sign or conclusion == "mixed"):
        yield _without_arrival(evidence, result, conclusion)
    if any(evidence.capped):
        before, after = evidence.capped
        yield f"Trials that reached a cap count as failures: {after} in {one.treatment}, {before} in {one.baseline}."
    for split in evidence.splits:
        alpha = design.analysis.alpha / len(split.parts)
        unshown = [part.name for part in split.parts if part.result.p > alpha]
        if split.disagree:
            yield f"The {split.noun} disagree: {'; '.join(_finding(one, part, alpha) for part in split.parts)}."
        elif split.noun == "models" and conclusion in ("helps", "hurts") and unshown:
            yield f"That pools the models; it is not shown for {listed(unshown)} alone."
    if result.tasks_disagree:
        yield task_spread(result)
    if design.analysis.claim == "tasks_in_general" and result.general and evidence.sign:
        yield f"By task, {task_tally(result.general, one.treatment)}."


def _without_arrival(evidence: Grounds, result: RateComparison, conclusion: Conclusion) -> str:
    """Say that the arms differ, and that the guidance's own text is not why."""
    if conclusion == "never_arrived":
        return f"Yet the arms differ, for some other reason: {_counts(evidence.planned, result)}."
    gap = {"hurts": "harm", "loses_more_tasks": "harm", "mixed": "effect"}.get(conclusion, "gain")
    if evidence.missed_stage == "loaded":
        return f"Its guidance was never loaded, so the {gap} has another cause."
    return f"What it points to was never read, so the {gap} comes from what was loaded."


def _effect(one: PlannedComparison, sign: int) -> str:
    if one.outcome == "passed":
        return "helps" if sign > 0 else "hurts"
    return f"{_OFTEN[one.outcome]} {'more' if sign > 0 else 'less'} often"


def _finding(one: PlannedComparison, part: Variant, alpha: float) -> str:
    result = part.result
    found = "no difference is shown" if result.p > alpha else f"it {_effect(one, 1 if result.difference > 0 else -1)}"
    counts = " against ".join(f"{rate.passes} of {rate.trials}" for rate in (result.second, result.first))
    return f"with {part.name} {found} ({counts})"


def _scope(design: Design, one: PlannedComparison, result: RateComparison) -> str:
    """The tasks that the claim covers, and the filters that narrow it."""
    if design.analysis.claim == "tasks_in_general":
        tasks = "on tasks like these"
    elif one.tasks:
        tasks = f"on {listed(one.tasks)}"
    else:
        tasks = f"on these {len(result.tasks)} tasks" if result.tasks else "on this task"
    filters = [listed(names) for names in (one.agents, one.models) if names]
    filters += [f"the phrasing {listed(one.phrasings)}"] if one.phrasings else []
    return f"{tasks} with {' and '.join(filters)}" if filters else tasks


def _counts(one: PlannedComparison, result: RateComparison) -> str:
    return (
        f"{one.treatment} {_COUNTED[one.outcome]} {result.second.passes} of {result.second.trials} trials "
        f"and {one.baseline} {result.first.passes} of {result.first.trials}"
    )


def _way(needed: Needed | None) -> str:
    if needed is None or not (needed.tasks or needed.more):
        return ""
    if needed.tasks:
        return f"; if further tasks turn out like these, a claim takes about {needed.tasks:,}"
    cost = f" (${needed.cost:,.2f})" if needed.cost and needed.cost >= 0.01 else ""
    return (
        f"; to detect a gap of {points(abs(needed.difference))} takes about {needed.trials:,} trials an arm, "
        f"{needed.more:,} more than now{cost}"
    )
