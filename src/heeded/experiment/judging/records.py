"""What judging stores beside an experiment's trials, and which verdict then holds."""

import os
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from heeded.agents.shared.trials import Tokens
from heeded.experiment.design import Prices, Rubric, Task
from heeded.experiment.files import digest
from heeded.experiment.judging.prompt import Item, Opinion, likely_tokens, prompt
from heeded.experiment.records import FORMAT, Grade, verdict_of
from heeded.experiment.store import Store, read_record, read_records, write_record
from heeded.system.writing import locked, private_folder


class Judgement(Struct, frozen=True, kw_only=True):
    """A judge's word on one item."""

    format: int = FORMAT
    opinion: Opinion | None
    """None is "not judged"."""
    fault: str = ""
    judge: str = ""
    model: str | None = None
    calls: int = 0
    cost: float | None = 0.0
    """In dollars; None is unknown."""
    tokens: Tokens | None = None
    """Of all its calls, so that prices which are given later can price it."""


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
        return self.judgement.opinion.verdict == "pass" if self.judgement.opinion else None


class Adjudication(Struct, frozen=True, kw_only=True):
    """A person's verdict on one trial, which outranks grader and judge."""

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
    """The judgements by what was asked, and each trial's rulings and adjudications, oldest first."""

    def __init__(self, store: Store) -> None:
        self._folder = str(store.folder / "judge")

    def judgement(self, key: str) -> Judgement | None:
        return read_record(f"{self._folder}/cache/{key}.json", Judgement)

    def judgements(self) -> list[Judgement]:
        """All that was ever paid for."""
        return read_records(f"{self._folder}/cache", Judgement)

    def costs(self, prices: Prices | None) -> list[float | None]:
        """Return the cost of each judgement. One that was made without prices is priced from its tokens."""
        judgements = self.judgements()
        if prices is None or all(one.cost is not None for one in judgements):
            return [one.cost for one in judgements]
        rulings = (each for found in read_records(f"{self._folder}/rulings", _Rulings) for each in found.entries)
        longest = max((prompt(ruling.item) for ruling in rulings), key=len, default="")

        def priced(judgement: Judgement) -> float:
            if judgement.tokens:
                return prices.of(judgement.tokens)
            return judgement.calls * prices.of(likely_tokens(longest))

        return [priced(one) if one.cost is None else one.cost for one in judgements]

    def rulings(self, trial: str) -> tuple[Ruling, ...]:
        return (read_record(f"{self._folder}/rulings/{trial}.json", _Rulings) or _Rulings()).entries

    def adjudications(self, trial: str) -> tuple[Adjudication, ...]:
        return (read_record(f"{self._folder}/adjudications/{trial}.json", _Adjudications) or _Adjudications()).entries

    def keep_judgement(self, key: str, judgement: Judgement) -> None:
        write_record(f"{self._folder}/cache/{key}.json", judgement)

    def keep_unfinished(self, judgement: Judgement) -> None:
        """Keep the cost of calls that led to no judgement. Their item stays due."""
        self.keep_judgement(f"unfinished-{os.urandom(8).hex()}", judgement)

    def add_ruling(self, trial: str, ruling: Ruling) -> None:
        with locked(private_folder(self._folder)):
            write_record(f"{self._folder}/rulings/{trial}.json", _Rulings(entries=(*self.rulings(trial), ruling)))

    def add_adjudication(self, trial: str, adjudication: Adjudication) -> None:
        with locked(private_folder(self._folder)):
            entries = (*self.adjudications(trial), adjudication)
            write_record(f"{self._folder}/adjudications/{trial}.json", _Adjudications(entries=entries))


def total(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    given = list(costs)
    return None if None in given else sum(cost or 0.0 for cost in given)


def summed(tokens: Iterable[Tokens]) -> Tokens:
    return Tokens(*map(sum, zip(*map(astuple, tokens), strict=True)))


def version_of(rubric: Rubric | None) -> str:
    return digest(rubric.rubric.split(), rubric.sees)[:12] if rubric else ""


def settle(task: Task, grade: Grade | None, ruling: Ruling | None, adjudication: Adjudication | None) -> bool | None:
    """A person's decision; else a measurement; else the judge, who reads prose better than a pattern does."""
    if adjudication:
        return adjudication.verdict == "pass"
    judged = ruling.passed if ruling else None
    if not task.grader:
        return judged
    graded = verdict_of(grade)
    if grade is None or graded is None or judged is None or not grade.rests_on_prose:
        return graded
    checks = zip(task.grader, grade.checks, strict=False)
    measured = {check.outcome for grader, check in checks if not grader.reads_prose}
    return False if not judged or "failed" in measured else None if "not_graded" in measured else True
