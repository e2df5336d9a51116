"""Seeded, stratified samples of the trials that graders or the judge have decided."""

from collections import Counter
from collections.abc import Iterable
from itertools import count, cycle, takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.blinding.items import Blinder
from heeded.experiment.design import Rubric
from heeded.experiment.judging.scores import Scored, scores
from heeded.experiment.labelling.labels import Labels
from heeded.experiment.labelling.rules import rubric_for
from heeded.experiment.records import rubric_version
from heeded.experiment.store import Results
from heeded.experiment.study import Study
from heeded.followed.judge.prompt import JudgeItem
from heeded.model.errors import InputError
from heeded.runner.files import digest
from heeded.runner.storage import now, read_record, write_record
from heeded.system.writing import locked, private_folder

SAMPLE_FORMAT = 2
SAMPLE_SIZE = 20
Stratum = Literal["disputed", "passed", "failed"]
# Disputes teach most, so they get every second place while they last.
_TURNS: tuple[Stratum, ...] = ("disputed", "passed", "disputed", "failed")


class Drawn(Struct, frozen=True, kw_only=True):
    """Only `id` and `item` may be shown. The rest is the key."""

    id: str
    item: JudgeItem
    trial: str
    task: str
    stratum: Stratum
    rubric: str
    graded: bool | None
    judged: bool | None


class Sample(Struct, frozen=True, kw_only=True):
    format: int = SAMPLE_FORMAT
    number: int
    seed: int
    time: str
    sizes: dict[Stratum, int]
    """How many trials each stratum was drawn from."""
    drawn: tuple[Drawn, ...]


class Samples:
    def __init__(self, store: Results) -> None:
        self._store, self._folder = store, store.folder / "labels"

    def all(self) -> list[Sample]:
        found = (read_record(self._folder / f"key-{number}.json", Sample, SAMPLE_FORMAT) for number in count(1))
        return list(filter(None, takewhile(bool, found)))

    def labels(self, sample: Sample) -> Labels:
        return Labels(self._store, sample.number)

    def labelled_trials(self, sample: Sample) -> tuple[str, ...]:
        marked = self.labels(sample).marked_items()
        return tuple(one.trial for one in sample.drawn if one.id in marked)

    def choose(self, study: Study, fresh: bool, size: int | None, seed: int | None) -> Sample:
        """Return the newest sample. One is drawn if there is none, or with `fresh`."""
        if size is not None and size < 1:
            raise InputError("--size must be 1 or more")
        with locked(private_folder(str(self._folder))):
            if fresh or not (earlier := self.all()):
                return self._draw(study, size or SAMPLE_SIZE, study.design.seed if seed is None else seed)
        last = earlier[-1]
        if seed not in (None, last.seed) or min(size or len(last.drawn), sum(last.sizes.values())) != len(last.drawn):
            raise InputError(
                f"sample {last.number} is already drawn with another size or seed; --fresh draws a new one"
            )
        return last if last.format == SAMPLE_FORMAT else self._blinded_again(study, last)

    def _draw(self, study: Study, size: int, seed: int) -> Sample:
        """Draw from the trials with a verdict that no one has labelled."""
        earlier = self.all()
        seen = {trial for sample in earlier for trial in self.labelled_trials(sample)}
        number = len(earlier) + 1
        rows = [row for row in scores(study.design, self._store) if row.trial.scorable]
        decided = [row for row in rows if row.judged is not None or row.graded is not None]
        if not decided:
            step = "judge" if any(study.tasks[row.trial.cell.task].judge for row in rows) else "run"
            raise InputError(f"no trial has a verdict from a grader or the judge; run `heeded exp {step}` first")
        # A spreadsheet takes such an id for neither a number nor a date.
        pool = {f"item_{digest(seed, number, row.trial.id)[:10]}": row for row in decided if row.trial.id not in seen}
        if not pool:
            raise InputError("every trial with a verdict has been labelled already; a fresh sample needs more trials")
        blinder, drawn = Blinder(study, self._store), []
        for identity in _chosen(pool, size):
            row = pool[identity]
            task = study.tasks[row.trial.cell.task]
            drawn.append(
                Drawn(
                    id=identity,
                    item=blinder.blinded(row, rubric_for(study, task)).item,
                    trial=row.trial.id,
                    task=task.name,
                    stratum=_stratum(row),
                    rubric=rubric_version(task.judge),
                    graded=row.graded,
                    judged=row.judged,
                )
            )
        sizes = dict(Counter(map(_stratum, pool.values())))
        sample = Sample(number=number, seed=seed, time=now(), sizes=sizes, drawn=tuple(drawn))
        write_record(self._folder / f"key-{number}.json", sample)
        return sample

    def _blinded_again(self, study: Study, sample: Sample) -> Sample:
        """Return a sample of format 1, whose items may show how the guidance arrived, with items that do not."""
        blinder, rows = Blinder(study, self._store), {row.trial.id: row for row in scores(study.design, self._store)}

        def again(one: Drawn) -> Drawn:
            rubrics = (Rubric(rubric=one.item.rule), Rubric(rubric=one.item.rule, sees="transcript"))
            rubric = next((each for each in rubrics if rubric_version(each) == one.rubric), None)
            return replace(one, item=blinder.blinded(rows[one.trial], rubric).item) if rubric else one

        return replace(sample, drawn=tuple(again(one) if one.trial in rows else one for one in sample.drawn))


def _stratum(row: Scored) -> Stratum:
    if row.disputed:
        return "disputed"
    return "passed" if row.judged or row.graded else "failed"


def _chosen(pool: dict[str, Scored], size: int) -> Iterable[str]:
    left = {stratum: sorted(each for each, row in pool.items() if _stratum(row) == stratum) for stratum in _TURNS}
    chosen: list[str] = []
    turns = cycle(_TURNS)
    while len(chosen) < min(size, len(pool)):
        if own := left[next(turns)]:
            chosen.append(own.pop())
    # The order of the draw would show the strata.
    return sorted(chosen, key=lambda identity: digest("order", identity))
