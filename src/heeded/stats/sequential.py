"""An exact group-sequential test: looking early without raising the rate of false positives.

Given the totals of each stratum in each stage, the second arm's passes are a sum of independent hypergeometric
counts. Each look cuts from both tails of that sum as much as the error spent so far allows. What a look cannot use,
because counts are whole, passes to the next. So the test is exact for any rates, strata and exclusions.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from heeded.stats.exact import CERTAINLY_NONE, TIE, Distribution, Table, by_chance

_FUTILITY_FROM = 0.3
Ending = Literal["higher", "lower", "futile", "undecided", "open"]
"""`undecided`: the last look found nothing. `open`: looks remain."""


class Course(NamedTuple):
    ending: Ending
    looks: int
    """How many were taken."""


def follow(
    stages: Sequence[Sequence[Table]], shares: Sequence[float], alpha: float, futility: float | None = None
) -> Course:
    """Take the looks in turn. A stage holds the trials since the look before, by stratum.

    `shares` is the planned fraction of all trials at each look. Past 30% of them, the test gives up when the second
    arm's chance of ending significantly ahead is below `futility`.
    """
    alive, seen = CERTAINLY_NONE, 0
    spent_low = spent_high = 0.0
    for look, (tables, share) in enumerate(zip(stages, shares, strict=False), 1):
        least, chances = by_chance(tables, alive)
        seen += sum(second.passes for _, second in tables)
        allowed = alpha / 2 * share * TIE
        low = sum(spent_low + tail <= allowed for tail in accumulate(chances))
        high = len(chances) - sum(spent_high + tail <= allowed for tail in accumulate(reversed(chances)))
        if not least + low <= seen < least + high:
            return Course("lower" if seen < least + low else "higher", look)
        if futility and _FUTILITY_FROM <= share < 1 and _predictive_power(stages[:look], share, alpha) < futility:
            return Course("futile", look)
        spent_low, spent_high = spent_low + sum(chances[:low]), spent_high + sum(chances[high:])
        alive = Distribution(least + low, chances[low:high])
    return Course("open" if len(stages) < len(shares) else "undecided", min(len(stages), len(shares)))


def _predictive_power(stages: Sequence[Sequence[Table]], share: float, alpha: float) -> float:
    """Return the predictive power under a flat prior, by the Mantel-Haenszel score. Giving up adds no error."""
    score = variance = 0.0
    for first, second in (table for tables in stages for table in tables if table[0].trials and table[1].trials):
        trials, passes = first.trials + second.trials, first.passes + second.passes
        score += second.passes - passes * second.trials / trials
        variance += first.trials * second.trials * passes * (trials - passes) / (trials * trials * (trials - 1))
    z, normal = score / sqrt(variance) if variance else 0.0, NormalDist()
    return normal.cdf((z - normal.inv_cdf(1 - alpha / 2) * sqrt(share)) / sqrt(1 - share))
