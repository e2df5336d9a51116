"""Plain counts of what is stored, and the same as rows for other tools."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from heeded.documents.sheets import inert
from heeded.experiment.records import FORMAT, Grade, Trial
from heeded.experiment.store import Store


class ArmCount(Struct, kw_only=True):
    agent: str
    arm: str
    trials: int = 0
    """Those that count, less control tasks."""
    loaded: int | None = None
    read: int | None = None
    passed: int = 0
    not_graded: int = 0


class Tally(Struct, frozen=True, kw_only=True):
    schema: int = FORMAT
    scripted: bool
    exploratory: int
    arms: tuple[ArmCount, ...]
    excluded: dict[str, int]
    """By ending, or as contaminated."""
    examples: dict[str, str]
    """For each cause of exclusion, what one trial said."""


def tally(store: Store, order: list[str]) -> Tally:
    arms: dict[tuple[str, str], ArmCount] = {}
    excluded: Counter[str] = Counter()
    examples: dict[str, str] = {}
    exploratory = 0
    for trial, grade in store.graded():
        cell = trial.cell
        count = arms.setdefault((cell.agent, cell.arm), ArmCount(agent=cell.agent, arm=cell.arm))
        exploratory += trial.registration is None
        if not trial.counts:
            excluded[cause := "contaminated" if trial.ending == "completed" else trial.ending] += 1
            examples.setdefault(cause, trial.detail or "; ".join(trial.contamination))
        elif trial.kind != "control":
            count.trials += 1
            count.loaded = count.loaded if trial.loaded is None else (count.loaded or 0) + trial.loaded
            count.read = count.read if trial.read is None else (count.read or 0) + trial.read
            count.passed += grade is not None and grade.outcome == "passed"
            count.not_graded += grade is None or grade.outcome == "not_graded"
    ranks = {name: rank for rank, name in enumerate(order)}
    rows = sorted(arms.values(), key=lambda count: (count.agent, ranks.get(count.arm, len(ranks))))
    return Tally(
        scripted=store.rehearsal, exploratory=exploratory, arms=tuple(rows), excluded=dict(excluded), examples=examples
    )


def rows(store: Store) -> Iterator[dict[str, Any]]:
    """One for each stored trial. A trial that is still running is not stored, so it is never published."""
    return (_row(trial, store.grades(trial.id)) for trial in store.trials())


def csv_lines(store: Store) -> Iterator[str]:
    """Flags are 1 and 0, and what is unknown is empty."""
    for number, row in enumerate(rows(store)):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([row, map(_cell, row.values())][number > 0 :])
        yield text.getvalue().removesuffix("\n")


def _row(trial: Trial, grades: list[Grade]) -> dict[str, Any]:
    def passed(grade: list[Grade]) -> bool | None:
        return {"passed": True, "failed": False}.get(grade[0].outcome) if grade and trial.counts else None

    tokens = trial.tokens
    return {
        "schema": FORMAT,
        "trial": trial.id,
        **msgspec.structs.asdict(trial.cell),
        **{name: getattr(trial, name) for name in ("repeat", "kind", "ending", "scripted", "loaded", "read")},
        "exploratory": trial.registration is None,
        "contaminated": bool(trial.contamination),
        "passed": passed(grades[-1:]),
        "passed_first": passed(grades[:1]),
        "grading": grades[-1].version if grades else None,
        **{name: getattr(trial, name) for name in ("cost", "turns", "seconds", "first_request_tokens", "version")},
        "input_tokens": tokens and tokens.input + tokens.cache_read + tokens.cache_write,
        "output_tokens": tokens and tokens.output,
        "models": " ".join(trial.models),
        "isolation": trial.isolation,
        "answer": trial.answer,
    }


def _cell(value: object) -> object:
    if isinstance(value, str):
        return inert(value)
    return int(value) if isinstance(value, bool) else value
