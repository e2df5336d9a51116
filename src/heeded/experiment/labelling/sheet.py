"""A sample as a CSV sheet, and its labels read back after a spreadsheet has saved it."""

from collections.abc import Mapping

from heeded.documents.secrets import redact_all
from heeded.documents.sheets import as_flag, is_missing, normalised, read_sheet, unmarked, write_sheet
from heeded.experiment.labelling.sample import Label, Mark, Sample
from heeded.experiment.store import now
from heeded.machine.writing import OWNER_ONLY, write_atomically
from heeded.model.errors import InputError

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
        rows.append([identity, label.mark if label else "", label.note if label else "", *texts])
    write_atomically(path, write_sheet(rows), OWNER_ONLY)


def import_sheet(samples: list[Sample], path: str, by: str) -> dict[str, Label]:
    """By item. Rows may be in any order, and those without a label are passed over."""
    known = {one.id for sample in samples for one in sample.drawn}
    labels: dict[str, Label] = {}
    for row in read_sheet(path, ["item", "label"], ["note"]).rows:
        identity, text = normalised(row.cells["item"]), row.cells["label"]
        if is_missing(text) and normalised(text) not in _UNSURE:
            continue
        if identity not in known:
            raise InputError(f"{path}:{row.line}: {identity[:40]!r} is in none of this experiment's samples")
        if as_flag(text) is None and normalised(text) not in _UNSURE:
            raise InputError(f"{path}:{row.line}: the label is {text[:40]!r}; write pass, fail or unsure")
        mark: Mark = "unsure" if normalised(text) in _UNSURE else "pass" if as_flag(text) else "fail"
        if identity in labels and labels[identity].mark != mark:
            raise InputError(f"{path}:{row.line}: {identity} has another label further up; keep one")
        labels[identity] = Label(mark=mark, note=unmarked(row.cells.get("note", "")), by=by, time=now())
    if not labels:
        raise InputError(f"{path} has no labels; write pass, fail or unsure in the column named label")
    return labels
