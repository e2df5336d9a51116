"""Seeded, stratified samples of judged trials, and a person's labels for them."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count, cycle, takewhile
from typing import Literal

from msgspec import Struct

from heeded.experiment.files import digest
from heeded.experiment.judging.prompt import Item
from heeded.experiment.judging.records import read_or, save
from heeded.experiment.judging.scores import Scored
from heeded.experiment.records import FORMAT
from heeded.experiment.store import Store, now, read_record
from heeded.model.errors import InputError

Stratum = Literal["disputed", "passed", "failed"]
Mark = Literal["pass", "fail", "unsure"]
# Disputes teach most, so they get every second place while they last.
_TURNS: tuple[Stratum, ...] = ("disputed", "passed", "disputed", "failed")


class Drawn(Struct, frozen=True, kw_only=True):
    """Only `id` and `item` may be shown. The rest is the key."""

    id: str
    item: Item
    trial: str
    task: str
    stratum: Stratum
    rubric: str
    graded: bool | None
    judged: bool


class Sample(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    number: int
    seed: int
    time: str
    sizes: dict[Stratum, int]
    """How many trials each stratum was drawn from."""
    drawn: tuple[Drawn, ...]


class Label(Struct, frozen=True, kw_only=True):
    mark: Mark
    note: str = ""
    by: str = ""
    time: str = ""


class _Labels(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    labels: dict[str, Label] = {}


class Samples:
    def __init__(self, store: Store) -> None:
        self._folder = store.folder / "labels"
        self._lock = threading.Lock()

    def all(self) -> list[Sample]:
        paths = (self._folder / f"key-{number}.json" for number in count(1))
        return [read_record(path, Sample) for path in takewhile(lambda path: path.exists(), paths)]

    def draw(self, rows: Iterable[Scored], size: int, seed: int) -> Sample:
        """Of the judged trials that no one has labelled."""
        earlier = self.all()
        labelled = {identity for sample in earlier for identity in self.labels(sample)}
        seen = {one.trial for sample in earlier for one in sample.drawn if one.id in labelled}
        number = len(earlier) + 1
        judged = [drawn for row in rows if (drawn := _drawn(row, number, seed))]
        if not judged:
            raise InputError("no trial has been judged under today's rubrics; run `heeded exp judge` first")
        pool = sorted((one for one in judged if one.trial not in seen), key=lambda one: one.id)
        if not pool:
            raise InputError("every judged trial has been labelled already; a fresh sample needs more trials")
        left = {stratum: [one for one in pool if one.stratum == stratum] for stratum in _TURNS}
        chosen: list[Drawn] = []
        turns = cycle(_TURNS)
        while len(chosen) < min(size, len(pool)):
            stratum = next(turns)
            chosen += [left[stratum].pop()] if left[stratum] else []
        # The order of the draw would show the strata.
        chosen.sort(key=lambda one: digest("order", one.id))
        sizes = dict(Counter(one.stratum for one in pool))
        sample = Sample(number=number, seed=seed, time=now(), sizes=sizes, drawn=tuple(chosen))
        save(self._folder / f"key-{number}.json", sample)
        return sample

    def labels(self, sample: Sample) -> dict[str, Label]:
        return read_or(self._folder / f"labels-{sample.number}.json", _Labels()).labels

    def add(self, sample: Sample, labels: Mapping[str, Label]) -> None:
        with self._lock:
            save(self._folder / f"labels-{sample.number}.json", _Labels(labels={**self.labels(sample), **labels}))


def _drawn(row: Scored, number: int, seed: int) -> Drawn | None:
    if row.ruling is None or row.judged is None:
        return None
    return Drawn(
        # A spreadsheet takes this for neither a number nor a date.
        id=f"item_{digest(seed, number, row.trial.id)[:10]}",
        item=row.ruling.item,
        trial=row.trial.id,
        task=row.trial.cell.task,
        stratum="disputed" if row.disputed else "passed" if row.judged else "failed",
        rubric=row.ruling.rubric,
        graded=row.graded,
        judged=row.judged,
    )
