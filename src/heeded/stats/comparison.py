"""Two arms compared: the difference, its interval, and the test that fits the claim."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, log2
from typing import Literal

from msgspec import Struct

from heeded.stats.exact import TIE, Count, Table, fisher, sign_flip, stratified
from heeded.stats.intervals import mean_interval, newcombe, wilson


class Rate(Struct, frozen=True):
    passes: int
    trials: int
    rate: float | None
    interval: tuple[float, float]

    @classmethod
    def of(cls, count: Count, confidence: float = 0.95) -> "Rate":
        return cls(*count, count.passes / count.trials if count.trials else None, wilson(*count, confidence))


class Estimate(Struct, frozen=True):
    p: float
    difference: float
    interval: tuple[float, float]


class Stratum(Struct, frozen=True):
    name: str
    first: Rate
    second: Rate


class RateComparison(Struct, frozen=True, kw_only=True):
    """Differences are the second arm less the first. `p`, `difference` and `interval` hold for these tasks."""

    p: float
    difference: float
    interval: tuple[float, float]
    test: Literal["fisher", "stratified"]
    fisher_p: float
    """Of the pooled counts."""
    first: Rate
    second: Rate
    alpha: float
    general: Estimate | None = None
    """For tasks in general, with each task as one observation."""
    tasks: tuple[Stratum, ...] = ()
    unpaired: tuple[str, ...] = ()
    """Tasks that only one arm has. They are left out."""


def compare(tables: Mapping[str, Table], alpha: float = 0.05) -> RateComparison | None:
    """`tables` has the counts of each task. None if no task has trials in both arms."""
    paired = {name: table for name, table in tables.items() if table[0].trials and table[1].trials}
    if not paired:
        return None
    strata, confidence = list(paired.values()), 1 - alpha
    first, second = (Count(sum(t[arm].passes for t in strata), sum(t[arm].trials for t in strata)) for arm in (0, 1))
    (before, size_before), (after, size_after) = (_standardised(strata, arm) for arm in (0, 1))
    interval = newcombe((before * size_before, size_before), (after * size_after, size_after), confidence)
    pooled, several = fisher(first, second), len(strata) > 1
    return RateComparison(
        p=stratified(strata) if several else pooled,
        difference=after - before,
        interval=interval,
        test="stratified" if several else "fisher",
        fisher_p=pooled,
        first=Rate.of(first, confidence),
        second=Rate.of(second, confidence),
        alpha=alpha,
        general=_in_general(strata, interval, alpha) if several else None,
        tasks=tuple(
            Stratum(name, Rate.of(a, confidence), Rate.of(b, confidence)) for name, (a, b) in paired.items() if several
        ),
        unpaired=tuple(name for name, (a, b) in tables.items() if name not in paired and a.trials + b.trials),
    )


def reaches(difference: float, lead: float) -> bool:
    """Whether a difference is at least `lead`, rounding aside: 3/20 is a lead of 15 points."""
    return difference >= lead - (TIE - 1)


def _standardised(strata: list[Table], arm: int) -> tuple[float, float]:
    """An arm's rate on the Mantel-Haenszel mix of tasks, which both arms share, and the trials that it is worth."""
    weights = [Fraction(a.trials * b.trials, a.trials + b.trials) for a, b in strata]
    total = sum(weights)
    counts = [(weight / total, table[arm]) for weight, table in zip(weights, strata, strict=True)]
    rate = sum(weight * count.passes / count.trials for weight, count in counts)
    return float(rate), float(1 / sum(weight * weight / count.trials for weight, count in counts))


def fewest_tasks(alpha: float) -> int:
    """With fewer, the test over tasks cannot be significant even if all of them agree."""
    return ceil(log2(2 / alpha))


def _in_general(strata: list[Table], for_these: tuple[float, float], alpha: float) -> Estimate:
    differences = [Fraction(*second) - Fraction(*first) for first, second in strata]
    p, mean = sign_flip(differences), float(sum(differences) / len(differences))
    if len(strata) < fewest_tasks(alpha):
        return Estimate(p, mean, (-1.0, 1.0))
    # Tasks that happen to agree have no spread, yet say no more of all tasks than of themselves, or than the test does.
    ends = [*mean_interval([float(each) for each in differences], 1 - alpha), *for_these, *[0.0] * (p > alpha)]
    return Estimate(p, mean, (max(-1.0, min(ends)), min(1.0, max(ends))))
