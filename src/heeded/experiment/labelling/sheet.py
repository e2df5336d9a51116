"""A sample as a CSV sheet, and its labels read back after a spreadsheet has saved it."""

import os
from collections.abc import Mapping

from heeded.experiment.labelling.sample import Label, Mark, Sample, Samples, label_sample
from heeded.experiment.store import stored_trials
from heeded.experiment.study import Env
from heeded.model.errors import InputError
from heeded.runner.storage import now
from heeded.stats.sheets import as_flag, is_missing, normalised, read_sheet, unmarked, write_sheet
from heeded.system.paths import StrPath
from heeded.system.writing import OWNER_ONLY, write_atomically
from heeded.text.secrets import redact_all

# Excel keeps 32,767 UTF-16 units of a cell, and a character can take two.
_CELL = 16_000
_PARTS = ("task", "rule", "facts", "work")
_UNSURE = ("unsure", "u", "?")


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
