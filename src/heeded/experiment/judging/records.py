"""What judging stores beside an experiment's trials, and which verdict then holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct

from heeded.experiment.design import Grader, Rubric, Task
from heeded.experiment.files import digest
from heeded.experiment.judging.prompt import Finding, Item
from heeded.experiment.records import FORMAT, Grade
from heeded.experiment.store import Store, encoded, read_record
from heeded.machine.writing import write_atomically

T = TypeVar("T")


class Judgement(Struct, frozen=True, kw_only=True):
    """A judge's word on one item."""

    format: int = FORMAT
    finding: Finding | None
    """None is "not judged"."""
    fault: str = ""
    judge: str = ""
    model: str | None = None
    calls: int = 0
    cost: float | None = 0.0
    """In dollars; None is unknown."""


class Ruling(Struct, frozen=True, kw_only=True):
    """A judgement of one trial. Trials that look the same share one, which was paid for once."""

    key: str
    rubric: str
    """Its version."""
    time: str
    item: Item
    judgement: Judgement
    hidden: bool = False
    hints: tuple[str, ...] = ()
    """Words left in the item that may give its arm away."""

    @property
    def passed(self) -> bool | None:
        return self.judgement.finding.verdict == "pass" if self.judgement.finding else None


class Adjudication(Struct, frozen=True, kw_only=True):
    verdict: Literal["pass", "fail"]
    decider: str
    reason: str
    rubric: str
    """It holds for this version of the rubric alone."""
    time: str


class _Rulings(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    entries: tuple[Ruling, ...] = ()


class _Adjudications(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    entries: tuple[Adjudication, ...] = ()


class Docket:
    """Each trial's rulings and adjudications, oldest first. Nothing is ever overwritten."""

    def __init__(self, store: Store) -> None:
        self.folder = store.folder / "judge"
        self.cache = self.folder / "cache"

    def rulings(self, trial: str) -> tuple[Ruling, ...]:
        return read_or(self.folder / "rulings" / f"{trial}.json", _Rulings()).entries

    def adjudications(self, trial: str) -> tuple[Adjudication, ...]:
        return read_or(self.folder / "adjudications" / f"{trial}.json", _Adjudications()).entries

    def add_ruling(self, trial: str, ruling: Ruling) -> None:
        save(self.folder / "rulings" / f"{trial}.json", _Rulings(entries=(*self.rulings(trial), ruling)))

    def add_adjudication(self, trial: str, adjudication: Adjudication) -> None:
        entries = (*self.adjudications(trial), adjudication)
        save(self.folder / "adjudications" / f"{trial}.json", _Adjudications(entries=entries))


def read_or(path: Path, empty: T) -> T:
    return read_record(path, type(empty)) if path.exists() else empty


def save(path: Path, record: object) -> None:
    write_atomically(str(path), encoded(record))


def judgements(cache: Path) -> list[Judgement]:
    return [read_record(path, Judgement) for path in cache.glob("*.json")]


def total(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    given = list(costs)
    return None if None in given else sum(cost or 0.0 for cost in given)


def version_of(rubric: Rubric | None) -> str:
    return digest(rubric.rubric.split(), rubric.sees)[:12] if rubric else ""


def grader_verdict(grade: Grade | None) -> bool | None:
    return {"passed": True, "failed": False}.get(grade.outcome) if grade else None


def settle(task: Task, grade: Grade | None, ruling: Ruling | None, adjudication: Adjudication | None) -> bool | None:
    """A person's decision; else a measurement; else the judge, who reads prose better than a pattern does."""
    if adjudication:
        return adjudication.verdict == "pass"
    judged = ruling.passed if ruling else None
    if not task.grader:
        return judged
    graded = grader_verdict(grade)
    if grade is None or graded is None or judged is None or not grade.rests_on_prose:
        return graded
    checks = zip(task.grader, grade.checks, strict=False)
    measured = {check.outcome for grader, check in checks if not _reads_prose(grader)}
    return False if not judged or "failed" in measured else None if "not_graded" in measured else True


def _reads_prose(grader: Grader) -> bool:
    return grader.kind == "answer" or grader.claim is not None or any(map(_reads_prose, grader.of))
