"""How far the graders, the judge and a person agree."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from heeded.experiment.design import Design
from heeded.experiment.judging.records import version_of
from heeded.experiment.judging.scores import Scored
from heeded.experiment.labelling.sample import Label, Sample, Samples
from heeded.experiment.records import verdict_of
from heeded.stats.agreement import Agreement, agreement


class Pair(Struct, frozen=True):
    raters: tuple[str, str]
    agreement: Agreement


class SampleResult(Struct, frozen=True, kw_only=True):
    number: int
    size: int
    labelled: int
    unsure: int
    by: tuple[str, ...]
    pairs: tuple[Pair, ...]
    revised: tuple[str, ...]
    """Tasks whose rubric has changed since, so that these labels do not validate it."""
    unsampled: tuple[str, ...]
    """Strata without a label. The weighted figures leave them out."""


class Calibration(Struct, frozen=True, kw_only=True):
    pairs: tuple[Pair, ...]
    """Over all judged trials: the first pass, and today's if it differs."""
    samples: tuple[SampleResult, ...]

    @property
    def validated(self) -> bool:
        return any(sample.pairs and not sample.revised for sample in self.samples)


def calibrate(design: Design, rows: Sequence[Scored], samples: Samples) -> Calibration:
    first = [(verdict_of(row.grades[0]), row.first_judged, 1.0) for row in rows if row.grades]
    today = [(row.graded, row.judged, 1.0) for row in rows if row.grades]
    pairs = _pair("grader", "judge", first)
    if any(row.rescored for row in rows):
        pairs += _pair("grader now", "judge now", today)
    by_trial = {row.trial.id: row for row in rows}
    results = (_of_sample(design, sample, samples.labels(sample), by_trial) for sample in samples.all())
    return Calibration(pairs=tuple(pairs), samples=tuple(results))


def _of_sample(design: Design, sample: Sample, labels: dict[str, Label], rows: dict[str, Scored]) -> SampleResult:
    marks = {identity: label.mark == "pass" for identity, label in labels.items() if label.mark != "unsure"}
    sure = [one for one in sample.drawn if one.id in marks]
    taken = Counter(one.stratum for one in sure)
    rated = [(one, marks[one.id], sample.sizes[one.stratum] / taken[one.stratum]) for one in sure]
    versions = {task.name: version_of(task.judge) for task in design.task}
    revised = sorted({one.task for one in sample.drawn if one.rubric != versions.get(one.task, one.rubric)})
    pairs = _pair("judge", "person", ((one.judged, mark, weight) for one, mark, weight in rated))
    pairs += _pair("grader", "person", ((one.graded, mark, weight) for one, mark, weight in rated))
    if revised:
        again = ((rows[one.trial].judged, mark, weight) for one, mark, weight in rated if one.trial in rows)
        pairs += _pair("revised judge", "person", again)
    return SampleResult(
        number=sample.number,
        size=len(sample.drawn),
        labelled=len(labels),
        unsure=len(labels) - len(marks),
        by=tuple(sorted({label.by for label in labels.values() if label.by})),
        pairs=tuple(pairs),
        revised=tuple(revised),
        unsampled=tuple(stratum for stratum in sample.sizes if stratum not in taken),
    )


def _pair(first: str, second: str, ratings: Iterable[tuple[bool | None, bool | None, float]]) -> list[Pair]:
    words = {True: "pass", False: "fail"}
    found = agreement((words[a], words[b], weight) for a, b, weight in ratings if a is not None and b is not None)
    return [Pair((first, second), found)] if found else []
