"""Exact tests of whether two arms pass at the same rate."""

from collections.abc import Callable, Iterable, Sequence
from math import fsum, sqrt
from operator import mul
from typing import NamedTuple

# Probabilities that are equal on paper differ in their last digits.
TIE = 1 + 1e-9
_NEGLIGIBLE = 1e-305
_FLOORS = (1e-30, _NEGLIGIBLE)
"""Sums leave off values that are rarer than the first, which keeps them short, unless p is too small for that."""


class Count(NamedTuple):
    passes: int
    trials: int

    @classmethod
    def of(cls, outcomes: Iterable[bool | None]) -> "Count":
        """Count the outcomes. An unknown one is neither a pass nor a trial."""
        known = [outcome for outcome in outcomes if outcome is not None]
        return cls(sum(known), len(known))


Table = tuple[Count, Count]
"""The first arm and the second, in one stratum."""


class Distribution(NamedTuple):
    """The chances of `least`, `least + 1` and so on."""

    least: int
    chances: list[float]

    def plus(self, other: "Distribution", floor: float) -> "Distribution":
        """Return the distribution of the sum of two independent counts, without tails rarer than `floor`."""
        short, long = sorted((self.chances, other.chances), key=len)
        backwards, padded = short[::-1], [0.0] * (len(short) - 1) + long
        sums = [sum(map(mul, backwards, padded[at : at + len(short)])) for at in range(len(padded))]
        kept = [at for at, chance in enumerate(sums) if chance >= floor] or [0]
        return Distribution(self.least + other.least + kept[0], sums[kept[0] : kept[-1] + 1])

    def at_most(self, value: int) -> float:
        return fsum(self.chances[: max(0, value - self.least + 1)])

    def at_least(self, value: int) -> float:
        return fsum(self.chances[max(0, value - self.least) :])


CERTAINLY_NONE = Distribution(0, [1.0])


def hypergeometric(first: int, second: int, passes: int, floor: float = _NEGLIGIBLE) -> Distribution:
    """Return the distribution of the second arm's passes by chance. Values rarer than `floor` are left off."""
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


def by_chance(tables: Iterable[Table], start: Distribution = CERTAINLY_NONE, floor: float = _FLOORS[0]) -> Distribution:
    """Return the second arm's passes over all strata, if arms do not matter and each stratum keeps its totals."""
    parts = [start, *(hypergeometric(a.trials, b.trials, a.passes + b.passes, floor) for a, b in tables)]
    # Adding in pairs takes time in step with the trials; adding one by one would take its square.
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [*(one.plus(other, floor) for one, other in pairs), *parts[len(parts) // 2 * 2 :]]
    return parts[0]


def fisher(first: Count, second: Count) -> float:
    """Return Fisher's two-sided p-value: the chance of a table that is no likelier than this one."""
    least, chances = hypergeometric(first.trials, second.trials, first.passes + second.passes)
    if not 0 <= second.passes - least < len(chances):
        return 0.0
    seen = chances[second.passes - least] * TIE
    return 1.0 if seen >= max(chances) else min(1.0, fsum(chance for chance in chances if chance <= seen))


def stratified(tables: Sequence[Table]) -> float:
    """Return the p-value of the exact Cochran-Mantel-Haenszel test, as twice the smaller tail."""
    seen = sum(second.passes for _, second in tables)

    def p_value(floor: float) -> float:
        spread = by_chance(tables, floor=floor)
        return 2 * min(spread.at_most(seen), spread.at_least(seen))

    return _to_enough_digits(p_value)


def _to_enough_digits(p_value: Callable[[float], float]) -> float:
    coarse, fine = _FLOORS
    p = p_value(coarse)
    return min(1.0, p if p > sqrt(coarse) else p_value(fine))


def holm(ps: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values, in the order given."""
    adjusted, highest = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        highest = adjusted[index] = min(1.0, max(highest, (len(ps) - rank) * ps[index]))
    return adjusted
