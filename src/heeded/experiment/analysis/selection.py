"""Which trials a comparison takes, and their counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from heeded.experiment.design import PlannedComparison
from heeded.experiment.judging.scores import Scored
from heeded.stats.exact import Count, Table

ByArm = defaultdict[str, list[Scored]]
"""So that a study of many arms is not searched again for each."""
Measure = Callable[[Scored], bool | None]
MEASURES: dict[str, Measure] = {
    "loaded": lambda row: row.trial.loaded,
    "read": lambda row: row.trial.read,
    "fired": lambda row: row.trial.fired,
    "passed": lambda row: row.passed,
}


def by_arm(rows: Iterable[Scored]) -> ByArm:
    arms = defaultdict(list)
    for row in rows:
        arms[row.trial.cell.arm].append(row)
    return arms


def selected(comparison: PlannedComparison, arms: ByArm) -> list[Scored]:
    """Trials that do not count are still among them."""

    def takes(row: Scored) -> bool:
        cell = row.trial.cell
        return comparison.takes(row.trial.kind, cell.task, cell.phrasing, cell.agent, cell.model)

    return list(filter(takes, (*arms[comparison.baseline], *arms[comparison.treatment])))


def count(rows: Iterable[Scored], measure: Measure) -> Count:
    return Count.of(measure(row) for row in rows if row.trial.counts)


def grouped(rows: Iterable[Scored], *fields: str) -> dict[tuple[str, ...], list[Scored]]:
    """By these fields of the cell, in order."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(getattr(row.trial.cell, field) or "" for field in fields)].append(row)
    return dict(sorted(groups.items()))


def in_arm(rows: Iterable[Scored], arm: str) -> list[Scored]:
    return [row for row in rows if row.trial.cell.arm == arm]


def tables(comparison: PlannedComparison, rows: Iterable[Scored], measure: Measure | None = None) -> dict[str, Table]:
    """By task, of rows that are already selected."""
    measure = measure or MEASURES[comparison.outcome]
    return {
        task: (count(in_arm(own, comparison.baseline), measure), count(in_arm(own, comparison.treatment), measure))
        for (task,), own in grouped(rows, "task").items()
    }
