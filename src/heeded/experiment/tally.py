"""Plain counts of what is stored."""

from collections import Counter

from msgspec import Struct

from heeded.experiment.design import Design
from heeded.experiment.store import Results, graded_verdict
from heeded.model.record import SCHEMA


class ArmCount(Struct, kw_only=True):
    agent: str
    arm: str
    trials: int = 0
    """Those that count, less control tasks."""
    loaded: int | None = None
    read: int | None = None
    fired: int | None = None
    passed: int = 0
    not_graded: int = 0
    capped: int = 0
    """Of the failures, those that ended short of an answer."""
    false_fires: int | None = None
    """The trials of control tasks in which the arm's skill fired."""
    known: dict[str, int] = {}
    """For each flag, and for `false_fires`, the trials in which it is known."""

    def note(self, flag: str, value: bool | None) -> None:
        if value is not None:
            setattr(self, flag, (getattr(self, flag) or 0) + value)
            self.known[flag] = self.known.get(flag, 0) + 1


class Tally(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    scripted: bool
    exploratory: int
    arms: tuple[ArmCount, ...]
    excluded: dict[str, int]
    """By ending, or as contaminated."""
    capped: dict[str, int] = {}
    """The trials that count as failures because they ended short of an answer, by ending."""
    examples: dict[str, str]
    """For each cause of exclusion, what one trial said."""


def tally(design: Design, store: Results) -> Tally:
    arms: dict[tuple[str, str], ArmCount] = {}
    excluded: Counter[str] = Counter()
    capped: Counter[str] = Counter()
    examples: dict[str, str] = {}
    exploratory = 0
    for trial, grade in store.graded():
        cell = trial.cell
        count = arms.setdefault((cell.agent, cell.arm), ArmCount(agent=cell.agent, arm=cell.arm))
        exploratory += trial.registration is None
        if cause := trial.exclusion:
            excluded[cause] += 1
            examples.setdefault(cause, trial.detail or "; ".join(trial.contamination))
        elif trial.kind == "control":
            count.note("false_fires", trial.fired)
        else:
            count.trials += 1
            for flag in ("loaded", "fired", "read"):
                count.note(flag, getattr(trial, flag))
            verdict = graded_verdict(trial, grade)
            count.passed += verdict is True
            count.not_graded += verdict is None
            if trial.capped:
                count.capped += 1
                capped[trial.ending] += 1
    ranks = {arm.name: rank for rank, arm in enumerate(design.arm)}
    rows = sorted(arms.values(), key=lambda count: (count.agent, ranks.get(count.arm, len(ranks))))
    return Tally(
        scripted=store.rehearsal,
        exploratory=exploratory,
        arms=tuple(rows),
        excluded=dict(excluded),
        capped=dict(capped),
        examples=examples,
    )
