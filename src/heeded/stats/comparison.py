"""Rates with their intervals, and two arms compared: the difference, and the test that fits the claim."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import hypot, sqrt
from statistics import NormalDist
from typing import Literal

from msgspec import Struct

from heeded.stats.across_tasks import General, disagreement, in_general
from heeded.stats.exact import TIE, Count, Table, fisher, stratified


class PassRate(Struct, frozen=True):
    passes: int
    trials: int
    rate: float | None
    interval: tuple[float, float]

    @classmethod
    def of(cls, count: Count, confidence: float = 0.95) -> "PassRate":
        return cls(*count, count.passes / count.trials if count.trials else None, wilson(*count, confidence))


class Stratum(Struct, frozen=True):
    name: str
    first: PassRate
    second: PassRate


class RateComparison(Struct, frozen=True, kw_only=True):
    """Two arms compared, as the second less the first. `p`, `difference` and `interval` hold for these tasks."""

    p: float
    difference: float
    interval: tuple[float, float]
    test: Literal["fisher", "stratified"]
    fisher_p: float
    """Of the pooled counts."""
    first: PassRate
    second: PassRate
    alpha: float
    general: General | None = None
    """For tasks in general, with each task as one observation."""
    tasks_disagree: bool = False
    """Whether the difference varies between the tasks by more than chance."""
    tasks: tuple[Stratum, ...] = ()
    unpaired: tuple[str, ...] = ()
    """Tasks that only one arm has. They are left out."""


def compare(tables: Mapping[str, Table], alpha: float = 0.05) -> RateComparison | None:
    """Compare two arms, given each task's counts. Return None if no task has trials in both."""
    paired = {name: table for name, table in tables.items() if table[0].trials and table[1].trials}
    if not paired:
        return None
    strata, confidence = list(paired.values()), 1 - alpha
    first, second = (Count(sum(t[arm].passes for t in strata), sum(t[arm].trials for t in strata)) for arm in (0, 1))
    (before, size_before), (after, size_after) = (_standardised(strata, arm) for arm in (0, 1))
    interval = newcombe((before * size_before, size_before), (after * size_after, size_after), confidence)
    pooled, several = fisher(first, second), len(strata) > 1
    p = stratified(strata) if several else pooled
    return RateComparison(
        p=p,
        difference=after - before,
        interval=agreeing(interval, after - before, p, alpha),
        test="stratified" if several else "fisher",
        fisher_p=pooled,
        first=PassRate.of(first, confidence),
        second=PassRate.of(second, confidence),
        alpha=alpha,
        general=in_general(strata, p, after - before, alpha) if several else None,
        tasks_disagree=disagreement(strata) <= alpha,
        tasks=tuple(
            Stratum(name, PassRate.of(a, confidence), PassRate.of(b, confidence))
            for name, (a, b) in paired.items()
            if several
        ),
        unpaired=tuple(name for name, (a, b) in tables.items() if name not in paired and a.trials + b.trials),
    )


def reaches(difference: float, lead: float) -> bool:
    """Return whether a difference is at least `lead`, rounding aside: 3/20 is a lead of 15 points."""
    return difference >= lead - (TIE - 1)


def _standardised(strata: list[Table], arm: int) -> tuple[float, float]:
    """Return an arm's rate on the Mantel-Haenszel mix of tasks, which both arms share, and its effective size."""
    weights = [Fraction(a.trials * b.trials, a.trials + b.trials) for a, b in strata]
    total = sum(weights)
    counts = [(weight / total, table[arm]) for weight, table in zip(weights, strata, strict=True)]
    rate = sum(weight * count.passes / count.trials for weight, count in counts)
    return float(rate), float(1 / sum(weight * weight / count.trials for weight, count in counts))


def wilson(passes: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """Return Wilson's score interval. With no trials it is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    z = _normal_quantile(confidence)
    centre = (passes + z * z / 2) / (trials + z * z)
    spread = z * sqrt(passes * (trials - passes) / trials + z * z / 4) / (trials + z * z)
    return (centre - spread if passes else 0.0), (centre + spread if passes < trials else 1.0)


def newcombe(first: tuple[float, float], second: tuple[float, float], confidence: float = 0.95) -> tuple[float, float]:
    """Return Newcombe's hybrid score interval for the second rate less the first. Each is (passes, trials)."""
    if not first[1] or not second[1]:
        return -1.0, 1.0
    before, after = first[0] / first[1], second[0] / second[1]
    (before_low, before_high), (after_low, after_high) = wilson(*first, confidence), wilson(*second, confidence)
    return (
        max(-1.0, after - before - hypot(after - after_low, before_high - before)),
        min(1.0, after - before + hypot(after_high - after, before - before_low)),
    )


def agreeing(interval: tuple[float, float], difference: float, p: float, alpha: float) -> tuple[float, float]:
    """Make an approximate interval hold zero exactly if an exact test is not significant.

    Where the two disagree, the end near zero becomes that of Miettinen's interval, which is derived from the test.
    """
    low, high = interval
    if (p <= alpha) != (low <= 0 <= high):
        return interval
    if p >= 1 or not difference:
        return min(low, 0.0), max(high, 0.0)
    near = difference * (1 - _normal_quantile(1 - alpha) / -NormalDist().inv_cdf(max(p, 1e-300) / 2))
    if p > alpha:
        # A test that is far from significant would put it beyond any use.
        near = max(-abs(difference), min(abs(difference), near))
    return (near, high) if difference > 0 else (low, near)


@lru_cache
def _normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)
