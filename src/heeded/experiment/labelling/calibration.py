"""How far the graders, the judge and the people who labelled agree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.design import Design
from heeded.experiment.labelling.sample import Drawn, Label, Sample, Samples
from heeded.experiment.reading import read_design
from heeded.experiment.scores import Scored, scores
from heeded.experiment.store import rubric_version, stored_trials, verdict_of
from heeded.stats.agreement import Agreement, agreement
from heeded.system.paths import StrPath
from heeded.text.secrets import redact

_Marks = Mapping[str, bool | None]
"""One rater's verdicts, by item."""
_Ratings = Sequence[tuple[bool | None, bool | None, float]]


class Pair(Struct, frozen=True):
    raters: tuple[str, str]
    """A sample's only labeller is "person" here; several go by their names."""
    agreement: Agreement
    by: tuple[str, ...] = ()
    """The people among the raters."""


class Labeller(Struct, frozen=True, kw_only=True):
    name: str
    labelled: int
    unsure: int
    unsampled: tuple[str, ...]


class LabelConflict(Struct, frozen=True, kw_only=True):
    """A trial on which a person's label differs from the graders, the judge or another person."""

    trial: str
    task: str
    graded: bool | None
    judged: bool | None
    labels: tuple[Label, ...]


class SampleResult(Struct, frozen=True, kw_only=True):
    number: int
    size: int
    labelled: int
    """Items that have anyone's label."""
    unsure: int
    """Those of them of which no one was sure."""
    by: tuple[str, ...]
    pairs: tuple[Pair, ...]
    revised: tuple[str, ...]
    """Tasks whose rubric has changed since, so that these labels do not validate it."""
    unsampled: tuple[str, ...]
    """Strata without a label. The weighted figures leave them out."""
    labellers: tuple[Labeller, ...] = ()
    disagreements: tuple[LabelConflict, ...] = ()


class Calibration(Struct, frozen=True, kw_only=True):
    pairs: tuple[Pair, ...]
    """Over all judged trials: the first pass, and today's if it differs."""
    samples: tuple[SampleResult, ...]

    @property
    def validated(self) -> bool:
        """Return whether a person's labels have checked the judge under today's rubrics."""
        unrevised = (sample for sample in self.samples if not sample.revised)
        return any(pair.raters[0] == "judge" for sample in unrevised for pair in sample.pairs)


def calibration(folder: StrPath = ".", *, rehearse: bool = False) -> Calibration:
    """Return the agreement of graders, judge and the people who labelled."""
    design, store = read_design(folder), stored_trials(folder, rehearse=rehearse)
    return calibrate(design, list(scores(design, store)), Samples(store))


def calibrate(design: Design, rows: Sequence[Scored], samples: Samples) -> Calibration:
    first = [(verdict_of(row.grades[0]), row.first_judged, 1.0) for row in rows if row.grades]
    today = [(row.graded, row.judged, 1.0) for row in rows if row.grades]
    pairs = _pair("grader", "judge", first)
    if any(row.rescored for row in rows):
        pairs += _pair("grader now", "judge now", today)
    by_trial = {row.trial.id: row for row in rows}
    results = (_of_sample(design, sample, samples.labels(sample).by_person(), by_trial) for sample in samples.all())
    return Calibration(pairs=tuple(pairs), samples=tuple(results))


def _of_sample(
    design: Design, sample: Sample, people: dict[str, dict[str, Label]], rows: dict[str, Scored]
) -> SampleResult:
    drawn = [_with_later_judgement(one, rows.get(one.trial)) for one in sample.drawn]
    versions = {task.name: rubric_version(task.judge) for task in design.task}
    revised = sorted({one.task for one in drawn if one.rubric != versions.get(one.task, one.rubric)})
    today = {one.id: rows[one.trial] for one in drawn if one.trial in rows}
    scorers: dict[str, _Marks] = {
        "judge": {one.id: one.judged for one in drawn},
        "grader": {one.id: one.graded for one in drawn},
    }
    if revised:
        scorers["revised judge"] = {item: row.judged for item, row in today.items()}
    if any(row.graded != scorers["grader"][item] for item, row in today.items()):
        scorers["revised grader"] = {item: row.graded for item, row in today.items()}
    labelled = {name: {item for item, label in own.items() if label.mark} for name, own in sorted(people.items())}
    sure = {name: _sure(people[name]) for name, items in labelled.items() if items}
    pairs = [
        pair
        for name, marks in sure.items()
        for scorer, verdicts in scorers.items()
        for pair in _pair(scorer, name if len(sure) > 1 else "person", _ratings(sample, verdicts, marks), (name,))
    ]
    for first, second in combinations(sure, 2):
        pairs += _pair(first, second, _ratings(sample, sure[first], sure[second]), (first, second))
    by_anyone = {item for items in labelled.values() for item in items}
    sure_to_anyone = {item for marks in sure.values() for item in marks}
    return SampleResult(
        number=sample.number,
        size=len(drawn),
        labelled=len(by_anyone),
        unsure=len(by_anyone - sure_to_anyone),
        by=tuple(sure),
        pairs=tuple(pairs),
        revised=tuple(revised),
        unsampled=_unsampled(sample, sure_to_anyone),
        labellers=tuple(
            Labeller(
                name=name,
                labelled=len(labelled[name]),
                unsure=len(labelled[name]) - len(marks),
                unsampled=_unsampled(sample, set(marks)),
            )
            for name, marks in sure.items()
        ),
        disagreements=tuple(_disagreements(drawn, people)),
    )


def _with_later_judgement(one: Drawn, row: Scored | None) -> Drawn:
    """Add the judge's verdict, since a sample can be drawn before it was given."""
    if one.judged is None and row and row.ruling and row.ruling.rubric == one.rubric:
        return replace(one, judged=row.judged)
    return one


def _sure(labels: Mapping[str, Label]) -> dict[str, bool]:
    return {item: label.mark == "pass" for item, label in labels.items() if label.mark in ("pass", "fail")}


def _ratings(sample: Sample, first: _Marks, second: _Marks) -> _Ratings:
    """Return two raters' verdicts on each item, with the number of its stratum's trials that it stands for."""
    rated = [one for one in sample.drawn if one.id in first and one.id in second]
    taken = Counter(one.stratum for one in rated)
    return [(first[one.id], second[one.id], sample.sizes[one.stratum] / taken[one.stratum]) for one in rated]


def _unsampled(sample: Sample, items: set[str]) -> tuple[str, ...]:
    taken = {one.stratum for one in sample.drawn if one.id in items}
    return tuple(stratum for stratum in sample.sizes if stratum not in taken)


def _disagreements(drawn: Sequence[Drawn], people: dict[str, dict[str, Label]]) -> Iterator[LabelConflict]:
    for one in drawn:
        labels = {name: own[one.id] for name, own in sorted(people.items()) if one.id in own}
        marks = set(_sure(labels).values())
        if marks and len((marks | {one.graded, one.judged}) - {None}) > 1:
            shown = (replace(label, by=name, note=redact(label.note, {})) for name, label in labels.items())
            yield LabelConflict(
                trial=one.trial, task=one.task, graded=one.graded, judged=one.judged, labels=tuple(shown)
            )


def _pair(first: str, second: str, ratings: _Ratings, by: tuple[str, ...] = ()) -> list[Pair]:
    words = {True: "pass", False: "fail"}
    found = agreement((words[a], words[b], weight) for a, b, weight in ratings if a is not None and b is not None)
    return [Pair((first, second), found, by)] if found else []
