"""A sample as a CSV sheet, and its labels read back after a spreadsheet has saved it."""

from collections.abc import Mapping

from heeded.experiment.labelling.labels import Label, Mark
from heeded.experiment.labelling.sample import Sample
from heeded.model.errors import InputError
from heeded.runner.storage import now
from heeded.stats.sheets import as_flag, is_missing, normalised, read_sheet, unmarked, write_sheet
from heeded.system.writing import OWNER_ONLY, write_atomically
from heeded.text.secrets import redact_all

# Excel keeps 32,767 UTF-16 units of a cell, and a character can take two.
_CELL = 16_000
_PARTS = ("task", "rule", "facts", "work")
_UNSURE = ("unsure", "u", "?")


def export_sheet(sample: Sample, labels: dict[str, Label], path: str, env: Mapping[str, str]) -> None:
    """Long text goes on in further columns, so that nothing the judge saw is cut."""
    items = {one.id: redact_all(one.item, env) for one in sample.drawn}
    longest = {part: max(len(getattr(item, part)) for item in items.values()) for part in _PARTS}
    columns = [(part, start) for part in _PARTS for start in range(0, longest[part] or 1, _CELL)]
    rows = [["item", "label", "note", *(f"{part} (continued)" if start else part for part, start in columns)]]
    for identity, item in items.items():
        label = labels.get(identity)
        texts = (getattr(item, part)[start : start + _CELL] for part, start in columns)
        rows.append([identity, (label and label.mark) or "", label.note if label else "", *texts])
    write_atomically(path, write_sheet(rows), OWNER_ONLY)


def import_sheet(samples: list[Sample], path: str, earlier: Mapping[str, Label]) -> dict[str, Label]:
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
