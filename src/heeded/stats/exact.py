"""Exact tests of whether two arms pass at the same rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import fsum, lcm
from random import Random
from typing import NamedTuple

# Probabilities that are equal on paper differ in their last digits.
TIE = 1 + 1e-9
_NEGLIGIBLE = 1e-305
_MOST_SUMS, _DRAWS = 200_000, 20_000


class Count(NamedTuple):
    passes: int
    trials: int

    @classmethod
    def of(cls, outcomes: Iterable[bool | None]) -> "Count":
        """An unknown outcome is neither a pass nor a trial."""
        known = [outcome for outcome in outcomes if outcome is not None]
        return cls(sum(known), len(known))


Table = tuple[Count, Count]
"""The first arm and the second, in one stratum."""


class Distribution(NamedTuple):
    """The chances of `least`, `least + 1` and so on."""

    least: int
    chances: list[float]

    def plus(self, other: "Distribution") -> "Distribution":
        """Of the sum of two independent counts."""
        short, long = sorted((self.chances, other.chances), key=len)
        sums = [0.0] * (len(short) + len(long) - 1)
        for shift, chance in enumerate(short):
            end = shift + len(long)
            sums[shift:end] = [so_far + chance * each for so_far, each in zip(sums[shift:end], long, strict=True)]
        return Distribution(self.least + other.least, sums)

    def at_most(self, value: int) -> float:
        return fsum(self.chances[: max(0, value - self.least + 1)])

    def at_least(self, value: int) -> float:
        return fsum(self.chances[max(0, value - self.least) :])


CERTAINLY_NONE = Distribution(0, [1.0])


def hypergeometric(first: int, second: int, passes: int, floor: float = _NEGLIGIBLE) -> Distribution:
    """How many of the passes fall to the second arm by chance. Values rarer than `floor` are left off."""
    mode = (second + 1) * (passes + 1) // (first + second + 2)
    above, below = [1.0], [1.0]
    for k in range(mode, min(second, passes)):
        above.append(above[-1] * (second - k) * (passes - k) / ((k + 1) * (first - passes + k + 1)))
        if above[-1] < floor:
            break
    for k in range(mode, max(0, passes - first), -1):
        below.append(below[-1] * k * (first - passes + k) / ((second - k + 1) * (passes - k + 1)))
        if below[-1] < floor:
            break
    weights = below[:0:-1] + above
    total = fsum(weights)
    return Distribution(mode - len(below) + 1, [weight / total for weight in weights])


def by_chance(tables: Iterable[Table], start: Distribution = CERTAINLY_NONE) -> Distribution:
    """The second arm's passes over all strata, if arms do not matter and each stratum keeps its totals."""
    for first, second in tables:
        start = start.plus(hypergeometric(first.trials, second.trials, first.passes + second.passes))
    return start


def fisher(first: Count, second: Count) -> float:
    """Two-sided: the chance of a table that is no likelier than this one."""
    least, chances = hypergeometric(first.trials, second.trials, first.passes + second.passes)
    if not 0 <= second.passes - least < len(chances):
        return 0.0
    seen = chances[second.passes - least] * TIE
    return 1.0 if seen >= max(chances) else min(1.0, fsum(chance for chance in chances if chance <= seen))


def stratified(tables: Sequence[Table]) -> float:
    """The exact Cochran-Mantel-Haenszel test, as twice the smaller tail."""
    spread, seen = by_chance(tables), sum(second.passes for _, second in tables)
    return min(1.0, 2 * min(spread.at_most(seen), spread.at_least(seen)))


def sign_flip(differences: Sequence[Fraction]) -> float:
    """The chance of a sum as far from zero if each difference could as well have had the other sign.

    Exact, unless there are over 200,000 distinct sums; then from 20,000 seeded draws, which is still a valid test.
    """
    scale = lcm(*(difference.denominator for difference in differences))
    steps = [int(difference * scale) for difference in differences if difference]
    seen = abs(sum(steps))
    ways = Counter({0: 1})
    for step in steps:
        if len(ways) > _MOST_SUMS:
            draw = Random(0).random
            hits = sum(abs(sum(one if draw() < 0.5 else -one for one in steps)) >= seen for _ in range(_DRAWS))
            return (hits + 1) / (_DRAWS + 1)
        before, ways = ways, Counter()
        for total, count in before.items():
            ways[total + step] += count
            ways[total - step] += count
    return sum(count for total, count in ways.items() if abs(total) >= seen) / (1 << len(steps))


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        highest = adjusted[index] = min(1.0, max(highest, (len(ps) - rank) * ps[index]))
    return adjusted
