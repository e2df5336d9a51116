"""Seeded, stratified samples of judged trials, and a person's labels for them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count, cycle, takewhile
from typing import Literal

from msgspec import Struct

from heeded.experiment.files import digest
from heeded.experiment.judging.prompt import Item
from heeded.experiment.judging.scores import Scored
from heeded.experiment.records import FORMAT
from heeded.experiment.store import Store, now, read_record, write_record
from heeded.machine.writing import locked, private_folder
from heeded.model.errors import InputError

SAMPLE_SIZE = 20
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

    def all(self) -> list[Sample]:
        found = (read_record(self._folder / f"key-{number}.json", Sample) for number in count(1))
        return list(filter(None, takewhile(bool, found)))

    def choose(
        self, rows: Iterable[Scored], fresh: bool, size: int | None, seed: int | None, usual_seed: int
    ) -> Sample:
        """The newest sample. One is drawn if there is none, or with `fresh`."""
        if size is not None and size < 1:
            raise InputError("--size must be 1 or more")
        with locked(private_folder(str(self._folder))):
            if fresh or not (earlier := self.all()):
                return self._draw(rows, size or SAMPLE_SIZE, usual_seed if seed is None else seed)
        last = earlier[-1]
        if seed not in (None, last.seed) or min(size or len(last.drawn), sum(last.sizes.values())) != len(last.drawn):
            raise InputError(
                f"sample {last.number} is already drawn with another size or seed; --fresh draws a new one"
            )
        return last

    def labels(self, sample: Sample) -> dict[str, Label]:
        return (read_record(self._folder / f"labels-{sample.number}.json", _Labels) or _Labels()).labels

    def add(self, sample: Sample, labels: Mapping[str, Label]) -> None:
        with locked(str(self._folder)):
            write_record(
                self._folder / f"labels-{sample.number}.json", _Labels(labels={**self.labels(sample), **labels})
            )

    def _draw(self, rows: Iterable[Scored], size: int, seed: int) -> Sample:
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
        write_record(self._folder / f"key-{number}.json", sample)
        return sample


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
