"""An exact group-sequential test: looking early without raising the rate of false positives.

Given the totals of each stratum in each stage, the second arm's passes are a sum of independent hypergeometric
counts. Each look cuts from both tails of that sum as much as the error spent so far allows. What a look cannot use,
because counts are whole, passes to the next. So the test is exact for any rates, strata and exclusions.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from heeded.stats.exact import CERTAINLY_NONE, TIE, Distribution, Table, by_chance

Ending = Literal["higher", "lower", "futile", "undecided", "open"]
"""`undecided`: the last look found nothing. `open`: looks remain."""


class Course(NamedTuple):
    ending: Ending
    looks: int
    """How many were taken."""


def follow(stages: Sequence[Sequence[Table]], shares: Sequence[float], alpha: float, futility: bool) -> Course:
    """Take the looks in turn. A stage holds the trials since the look before, by stratum.

    `shares` is the planned fraction of all trials at each look. From the second look on, `futility` gives up once
    the second arm is not ahead.
    """
    alive, seen, expected = CERTAINLY_NONE, 0, 0.0
    spent_low = spent_high = 0.0
    for look, (tables, share) in enumerate(zip(stages, shares, strict=False), 1):
        least, chances = by_chance(tables, alive)
        seen += sum(second.passes for _, second in tables)
        expected += sum((a.passes + b.passes) * b.trials / (a.trials + b.trials) for a, b in tables if b.trials)
        allowed = alpha / 2 * share * TIE
        low = sum(spent_low + tail <= allowed for tail in accumulate(chances))
        high = len(chances) - sum(spent_high + tail <= allowed for tail in accumulate(reversed(chances)))
        if not least + low <= seen < least + high:
            return Course("lower" if seen < least + low else "higher", look)
        if futility and 2 <= look < len(shares) and seen <= expected * TIE:
            return Course("futile", look)
        spent_low, spent_high = spent_low + sum(chances[:low]), spent_high + sum(chances[high:])
        alive = Distribution(least + low, chances[low:high])
    return Course("open" if len(stages) < len(shares) else "undecided", min(len(stages), len(shares)))
