"""Each person's labels for a sample, kept apart."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct

from heeded.experiment.store import Results
from heeded.model.errors import InputError
from heeded.runner.storage import read_record, write_record
from heeded.system.writing import locked

LABELS_FORMAT = 2
UNNAMED = "unnamed"
Mark = Literal["pass", "fail", "unsure"]
_OTHER_RATERS = ("judge", "grader")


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
    """Those of one sample."""

    def __init__(self, store: Results, sample: int) -> None:
        self._path = Path(store.folder, "labels", f"labels-{sample}.json")

    def everyones(self) -> dict[str, dict[str, Label]]:
        stored = read_record(self._path, _Stored, LABELS_FORMAT) or _Stored(format=LABELS_FORMAT)
        people = dict(stored.people)
        for item, label in stored.labels.items():
            people.setdefault(_spelt(label.by, people) or UNNAMED, {})[item] = label
        return people

    def marked_items(self) -> set[str]:
        return {item for own in self.everyones().values() for item, label in own.items() if label.mark}

    def of(self, name: str) -> dict[str, Label]:
        """Return one person's labels. Someone without a name has none yet."""
        people = self.everyones()
        return people.get(_spelt(name, people), {})

    def add(self, name: str, labels: Mapping[str, Label]) -> str:
        """Store one person's labels, and return the name that they are under.

        Without a name they go to a new labeller, since nothing shows that it is the same person as before.
        """
        with locked(str(self._path.parent)):
            people = self.everyones()
            name = _spelt(name, people) or _unnamed(people, labels)
            if name.casefold() in _OTHER_RATERS and name not in people:
                raise InputError(f"--by {name} could be taken for the {name.casefold()} in a report; give another name")
            own = {item: Label(mark=one.mark, note=one.note, by=name, time=one.time) for item, one in labels.items()}
            people[name] = people.get(name, {}) | own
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
