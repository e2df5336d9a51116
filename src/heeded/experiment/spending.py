"""All that an experiment has cost: its trials, the attempts that were run again, and the judge."""

from collections.abc import Sequence

from msgspec import Struct

from heeded.experiment.design import Design
from heeded.experiment.judging.records import Docket
from heeded.experiment.ledger import Ledger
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
    unpriced_trials: int = 0
    """Those of them whose tokens are known, so that `prices` would give them a cost."""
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
    return spending_of(Ledger(design, store), judge_costs(design, store))


def judge_costs(design: Design, store: Store) -> list[float | None]:
    return Docket(store).costs(design.judge.prices if design.judge else None)


def spending_of(ledger: Ledger, judged: Sequence[float | None]) -> Spending:
    return Spending(
        trials=ledger.total,
        judge=sum(cost or 0.0 for cost in judged),
        estimated=ledger.estimated,
        unknown_trials=len(ledger.unknown),
        unpriced_trials=sum(ledger.charges[name].tokens is not None for name in ledger.unknown),
        unknown_judgements=judged.count(None),
    )
