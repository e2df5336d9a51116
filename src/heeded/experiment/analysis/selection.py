"""Which trials a comparison takes, and their counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from heeded.experiment.design import Comparison, Design
from heeded.experiment.judging.scores import Scored
from heeded.stats.exact import Count, Table

Measure = Callable[[Scored], bool | None]
MEASURES: dict[str, Measure] = {
    "loaded": lambda row: row.trial.loaded,
    "read": lambda row: row.trial.read,
    "passed": lambda row: row.passed,
}


def comparisons(design: Design) -> tuple[Comparison, ...]:
    """With none written down, every other arm is held against the first."""
    first, *others = (arm.name for arm in design.arm)
    return design.comparison or tuple(
        Comparison(name=f"{other} against {first}", baseline=first, treatment=other) for other in others
    )


def selected(comparison: Comparison, rows: Iterable[Scored]) -> list[Scored]:
    """Trials that do not count are still among them."""

    def takes(row: Scored) -> bool:
        cell = row.trial.cell
        filters = (
            (cell.arm, (comparison.baseline, comparison.treatment)),
            (cell.task, comparison.tasks),
            (cell.phrasing, comparison.phrasings),
            (cell.model, comparison.models),
            (cell.agent, comparison.agents),
        )
        on_topic = row.trial.kind != "control" or bool(comparison.tasks)
        return on_topic and all(not allowed or value in allowed for value, allowed in filters)

    return list(filter(takes, rows))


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


def tables(comparison: Comparison, rows: Iterable[Scored], measure: Measure | None = None) -> dict[str, Table]:
    """By task, of rows that are already selected."""
    measure = measure or MEASURES[comparison.outcome]
    return {
        task: (count(in_arm(own, comparison.baseline), measure), count(in_arm(own, comparison.treatment), measure))
        for (task,), own in grouped(rows, "task").items()
    }


def planned_trials(design: Design, repeats: int) -> int:
    models = sum(len(runner.models) or 1 for runner in design.agent)
    return len(design.arm) * sum(len(task.prompts) for task in design.task) * models * repeats
