"""Seeded, stratified samples of the trials that have a verdict, and each person's labels, stored and as CSV."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count, cycle, takewhile
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.blinding.items import Blinder
from heeded.experiment.design import SAMPLE_SIZE, Grader, Rubric, Task
from heeded.experiment.grading.grades import updated_trials
from heeded.experiment.scores import Scored, scores
from heeded.experiment.store import Results, rubric_version, stored_trials
from heeded.experiment.study import Env, Study
from heeded.followed.judge.prompt import JudgeItem
from heeded.model.errors import InputError
from heeded.runner.files import digest
from heeded.runner.specs import Conduct
from heeded.runner.storage import now, read_record, write_record
from heeded.stats.sheets import as_flag, is_missing, normalised, read_sheet, unmarked, write_sheet
from heeded.system.paths import StrPath
from heeded.system.writing import OWNER_ONLY, locked, private_folder, write_atomically
from heeded.text.secrets import redact_all

LABELS_FORMAT = 2
UNNAMED = "unnamed"
Mark = Literal["pass", "fail", "unsure"]
_OTHER_RATERS = ("judge", "grader")
SAMPLE_FORMAT = 2
Stratum = Literal["disputed", "passed", "failed"]
# Disputes teach most, so they get every second place while they last.
_TURNS: tuple[Stratum, ...] = ("disputed", "passed", "disputed", "failed")
# Excel keeps 32,767 UTF-16 units of a cell, and a character can take two.
_CELL = 16_000
_PARTS = ("task", "rule", "facts", "work")
_UNSURE = ("unsure", "u", "?")


class Label(Struct, frozen=True, kw_only=True):
    mark: Mark | None
    """None for a note on an item that has no label yet."""
    note: str = ""
    by: str = ""
    time: str = ""


class _Stored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    people: dict[str, dict[str, Label]] = {}
    """By name, then by item."""
    labels: dict[str, Label] = {}
    """Format 1 had one label for an item, whoever gave it."""


class Labels:
    """The labels of one sample."""

    def __init__(self, store: Results, sample: int) -> None:
        self._path = Path(store.folder, "labels", f"labels-{sample}.json")

    def by_person(self) -> dict[str, dict[str, Label]]:
        stored = read_record(self._path, _Stored, LABELS_FORMAT) or _Stored(format=LABELS_FORMAT)
        people = dict(stored.people)
        for item, label in stored.labels.items():
            people.setdefault(_spelt(label.by, people) or UNNAMED, {})[item] = label
        return people

    def of(self, name: str) -> dict[str, Label]:
        """Return one person's labels. Someone without a name has none yet."""
        people = self.by_person()
        return people.get(_spelt(name, people), {})

    def add(self, name: str, labels: Mapping[str, Label]) -> str:
        """Store one person's labels, and return the name that they are under.

        Without a name they go to a new labeller, since nothing shows that it is the same person as before.
        """
        with locked(str(self._path.parent)):
            people = self.by_person()
            name = _spelt(name, people) or _unnamed(people, labels)
            if name.casefold() in _OTHER_RATERS and name not in people:
                raise InputError(f"--by {name} could be taken for the {name.casefold()} in a report; give another name")
            people[name] = people.get(name, {}) | {item: replace(one, by=name) for item, one in labels.items()}
            write_record(self._path, _Stored(format=LABELS_FORMAT, people=people))
        return name


def is_unnamed(name: str) -> bool:
    return name.rstrip("-0123456789") == UNNAMED


def _spelt(name: str, people: Mapping[str, object]) -> str:
    """Return a name as it was first spelt, whatever its case and spaces."""
    name = " ".join(name.split())
    return next((known for known in people if known.casefold() == name.casefold()), name)


def _unnamed(people: Mapping[str, Mapping[str, Label]], labels: Mapping[str, Label]) -> str:
    """Return a free name. A sheet that is imported twice is not a second person."""

    def content(own: Mapping[str, Label]) -> dict[str, tuple[Mark | None, str]]:
        return {item: (label.mark, label.note) for item, label in own.items()}

    for name, own in people.items():
        if labels and is_unnamed(name) and content(own) == content(labels):
            return name
    names = (UNNAMED if number == 1 else f"{UNNAMED}-{number}" for number in count(1))
    return next(name for name in names if name not in people)


class Drawn(Struct, frozen=True, kw_only=True):
    """One item of a sample. Only `id` and `item` may be shown; the rest is the key."""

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
        marked = {item for own in self.labels(sample).by_person().values() for item, label in own.items() if label.mark}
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
            one = Drawn(
                id=identity,
                item=blinder.blinded(row, _rubric_for(study, task)).item,
                trial=row.trial.id,
                task=task.name,
                stratum=_stratum(row),
                rubric=rubric_version(task.judge),
                graded=row.graded,
                judged=row.judged,
            )
            drawn.append(one)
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


def label_sample(
    folder: StrPath = ".",
    *,
    fresh: bool = False,
    size: int | None = None,
    seed: int | None = None,
    rehearse: bool = False,
    env: Env = None,
) -> Sample:
    """Return the newest sample. One is drawn if there is none, or with `fresh`, from the trials without a label."""
    study = Study(folder, env)
    return Samples(updated_trials(study, folder, rehearse)).choose(study, fresh, size, seed)


def _rubric_for(study: Study, task: Task) -> Rubric:
    """Return the task's rubric. A task with graders alone gets one from its needle, its examples or those graders."""
    if task.judge:
        return task.judge
    rules = [study.needles[task.needle]] if task.needle else []
    rules += [grader.rule.text for grader in task.graders if grader.rule]
    lines = ["Pass if the work does the task as intended."]
    lines += [f"It keeps to this rule: {rule}" for rule in dict.fromkeys(rules)]
    for kind, conduct in (("good", task.good), ("bad", task.bad)):
        if conduct:
            lines.append(f"\nAn example of {kind} work:\n{_example(conduct)}")
    if len(lines) == 1:
        lines += ["\nIts graders look for this:", *map(_described, task.grader)]
    return Rubric(rubric="\n".join(lines), sees="transcript")


def _example(conduct: Conduct) -> str:
    return "\n".join([*(f"$ {command}" for command in conduct.commands), conduct.answer]).strip()


def _described(grader: Grader) -> str:
    if grader.of:
        return f"{grader.kind} of ({'; '.join(map(_described, grader.of))})"
    given = {key: getattr(grader, key) for key in grader.__struct_fields__ if key != "kind"}
    keys = [
        f"{key} = {', '.join(value) if isinstance(value, tuple) else value}"
        for key, value in given.items()
        if value is not None and value is not False and value != ()
    ]
    return f"{grader.kind}: {'; '.join(keys)}"


def export_labels(
    folder: StrPath,
    path: StrPath,
    *,
    fresh: bool = False,
    size: int | None = None,
    seed: int | None = None,
    by: str = "",
    rehearse: bool = False,
    env: Env = None,
) -> int:
    """Write the newest blind sample, or with `fresh` a new one, as a CSV sheet, and return how many items it has.

    The sheet holds the labels that `by` has given so far, and no one else's.
    """
    if os.path.lexists(path):
        raise InputError(f"{path} exists and may hold labels; import it, or name another file")
    sample = label_sample(folder, fresh=fresh, size=size, seed=seed, rehearse=rehearse, env=env)
    labels = Samples(stored_trials(folder, rehearse=rehearse)).labels(sample).of(by)
    write_atomically(os.fspath(path), _sheet(sample, labels, os.environ if env is None else env), OWNER_ONLY)
    return len(sample.drawn)


def import_labels(folder: StrPath, path: StrPath, *, by: str = "", rehearse: bool = False) -> int:
    """Store a filled sheet's labels, all or none, and return how many there were.

    Without `by` they are a new labeller's.
    """
    samples = Samples(stored_trials(folder, rehearse=rehearse))
    drawn = samples.all()
    earlier = {item: label for sample in drawn for item, label in samples.labels(sample).of(by).items()}
    labels = _labels_in(drawn, os.fspath(path), earlier)
    for sample in drawn:
        if own := {one.id: labels[one.id] for one in sample.drawn if one.id in labels}:
            samples.labels(sample).add(by, own)
    return sum(label.mark is not None for label in labels.values())


def _sheet(sample: Sample, labels: dict[str, Label], env: Mapping[str, str]) -> bytes:
    """Return the sample as CSV. Long text goes on in further columns, so that nothing the judge saw is cut."""
    items = {one.id: redact_all(one.item, env) for one in sample.drawn}
    longest = {part: max(len(getattr(item, part)) for item in items.values()) for part in _PARTS}
    columns = [(part, start) for part in _PARTS for start in range(0, longest[part] or 1, _CELL)]
    rows = [["item", "label", "note", *(f"{part} (continued)" if start else part for part, start in columns)]]
    for identity, item in items.items():
        label = labels.get(identity)
        texts = (getattr(item, part)[start : start + _CELL] for part, start in columns)
        rows.append([identity, (label and label.mark) or "", label.note if label else "", *texts])
    return write_sheet(rows)


def _labels_in(samples: list[Sample], path: str, earlier: Mapping[str, Label]) -> dict[str, Label]:
    """Return the labels and notes by item. Rows may be in any order, and an empty cell takes nothing away."""
    known = {one.id for sample in samples for one in sample.drawn}
    labels: dict[str, Label] = {}
    marks: dict[str, Mark] = {}
    for row in read_sheet(path, ["item", "label"], ["note"]).rows:
        identity, note = normalised(row.cells["item"]), unmarked(row.cells.get("note", ""))
        mark = _mark(row.cells["label"], f"{path}:{row.line}")
        if mark is None and not (note.strip() and identity in known):
            continue
        if identity not in known:
            raise InputError(f"{path}:{row.line}: {identity[:40]!r} is in none of this experiment's samples")
        if mark and marks.setdefault(identity, mark) != mark:
            raise InputError(f"{path}:{row.line}: {identity} has another label further up; keep one")
        before = labels.get(identity) or earlier.get(identity) or Label(mark=None)
        labels[identity] = Label(mark=mark or before.mark, note=note or before.note, time=now())
    if not marks:
        raise InputError(f"{path} has no labels; write pass, fail or unsure in the column named label")
    return labels


def _mark(text: str, place: str) -> Mark | None:
    if normalised(text) in _UNSURE:
        return "unsure"
    if is_missing(text):
        return None
    if (passed := as_flag(text)) is None:
        raise InputError(f"{place}: the label is {text[:40]!r}; write pass, fail or unsure")
    return "pass" if passed else "fail"
