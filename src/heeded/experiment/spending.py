"""All that an experiment has cost: its trials, the attempts that were run again, and the judge."""

from collections.abc import Iterable

from msgspec import Struct

from heeded.experiment.design import Design
from heeded.experiment.judging.records import Docket
from heeded.experiment.records import Trial
from heeded.experiment.store import Store


class Spending(Struct, frozen=True, kw_only=True):
    """In dollars."""

    trials: float = 0.0
    """Of every attempt at a trial: those run again, lost, or of an earlier design too."""
    judge: float = 0.0
    estimated: float = 0.0
    """The part of `trials` that is estimated from tokens."""
    unknown_trials: int = 0
    """Attempts whose cost is not known, and so is in no sum."""
    unknown_judgements: int = 0

    @property
    def total(self) -> float:
        """What `limits.usd` caps. With `unknown` it is only a floor."""
        return self.trials + self.judge

    @property
    def unknown(self) -> int:
        return self.unknown_trials + self.unknown_judgements


def spending(design: Design, store: Store) -> Spending:
    """Return an experiment's whole spend, with the parts that are estimated or unknown."""
    trials: Iterable[Trial] = (*store.attempts(), *store.trials(superseded=True))
    judged = Docket(store).costs(design.judge.prices if design.judge else None)
    return Spending(
        trials=sum(trial.cost or 0.0 for trial in trials),
        judge=sum(cost or 0.0 for cost in judged),
        estimated=sum(trial.cost or 0.0 for trial in trials if trial.cost_estimated),
        unknown_trials=sum(trial.cost is None and trial.turns is not None for trial in trials),
        unknown_judgements=judged.count(None),
    )
