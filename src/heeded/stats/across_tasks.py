"""What a sample of tasks shows about tasks like them, with no assumption about how effects are spread."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from math import ceil, erfc, exp, fsum, inf, lgamma, log, log1p, log2, sqrt
from typing import Literal

from msgspec import Struct

from heeded.stats.exact import Table

# The share of its capital that each bettor stakes, and that bettor's weight. Small samples need the boldest.
_BETS = {1.0: 0.5, 0.75: 0.1, 0.5: 0.1, 0.25: 0.1, 0.1: 0.1, 0.03: 0.1}
_MOST_TASKS = 100_000


class General(Struct, frozen=True, kw_only=True):
    """The result for tasks in general, as a mean over tasks. The second arm wins a task by passing more of it."""

    p: float
    difference: float
    interval: tuple[float, float]
    wins: int
    losses: int
    ties: int
    sign_p: float
    """Of the exact sign test on wins and losses."""
    most_against: float
    """The highest plausible share of tasks that go against the majority."""
    shown: Literal["mean", "more_tasks"] | None
    """The stronger claim that holds. Neither does unless the same is shown for the sampled tasks."""


def in_general(strata: Sequence[Table], these_p: float, these_difference: float, alpha: float) -> General:
    """Generalise from the tasks' tables, given the result for these tasks."""
    gaps = _gaps(strata)
    mean = fsum(gap * count for gap, count in gaps.items()) / len(strata)
    wins, losses = (sum(count for gap, count in gaps.items() if gap * sign > 0) for sign in (1, -1))
    p = max(_mean_p(gaps), these_p) if mean * these_difference > 0 else 1.0
    low, high = -_upper_bound(_negated(gaps), alpha), _upper_bound(gaps, alpha)
    if p > alpha:
        low, high = min(low, 0.0), max(high, 0.0)
    sign_p = sign_test(wins, losses)
    shown: Literal["mean", "more_tasks"] | None = None
    if p <= alpha:
        shown = "mean"
    elif more_tasks_p(wins, losses, these_p, these_difference) <= alpha:
        shown = "more_tasks"
    return General(
        p=p,
        difference=mean,
        interval=(low, high),
        wins=wins,
        losses=losses,
        ties=len(strata) - wins - losses,
        sign_p=sign_p,
        most_against=highest_share(min(wins, losses), len(strata), alpha),
        shown=shown,
    )


def more_tasks_p(wins: int, losses: int, these_p: float, these_difference: float) -> float:
    """Return the p-value of the weaker claim, that one arm wins on more tasks. It needs both tests to agree."""
    return max(sign_test(wins, losses), these_p) if (wins - losses) * these_difference > 0 else 1.0


def fewest_tasks(alpha: float) -> int:
    """Return the fewest tasks that can support a claim about tasks in general, even if all of them agree."""
    return ceil(log2(2 / alpha))


def tasks_for_a_mean(strata: Sequence[Table], alpha: float) -> int | None:
    """Return how many tasks like these would show a mean difference, or None if no number would."""
    gaps, tasks = _gaps(strata), len(strata)
    while tasks <= _MOST_TASKS:
        tasks = max(tasks + 1, round(tasks * 1.05))
        if _mean_p({gap: count * tasks / len(strata) for gap, count in gaps.items()}) <= alpha:
            return tasks
    return None


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value for wins and losses being equally likely."""
    return min(1.0, 2 * _binomial_at_most(min(wins, losses), wins + losses, 0.5))


def highest_share(seen: int, of: int, alpha: float) -> float:
    """Return the upper end of Clopper and Pearson's exact two-sided interval."""
    return _boundary(lambda share: _binomial_at_most(seen, of, share) > alpha / 2, 0.0, 1.0)


def disagreement(tables: Sequence[Table]) -> float:
    """Return the p-value for every table having the same true difference: Cochran's Q, on Agresti and Caffo's rates."""
    estimates = []
    for table in tables:
        rates = [(count.passes + 1) / (count.trials + 2) for count in table]
        # Their variance, over two more trials, would find disagreement too often among many small tables.
        variance = sum(rate * (1 - rate) / count.trials for rate, count in zip(rates, table, strict=True))
        estimates.append((rates[1] - rates[0], 1 / variance))
    common = fsum(gap * weight for gap, weight in estimates) / fsum(weight for _, weight in estimates)
    return chi_square_tail(fsum(weight * (gap - common) ** 2 for gap, weight in estimates), len(tables) - 1)


def chi_square_tail(value: float, freedom: int) -> float:
    """Return the chance of a higher value. With whole degrees of freedom, that is a finite series."""
    half = value / 2
    if half <= 0 or freedom < 1:
        return 1.0
    powers = (twice / 2 for twice in range(freedom % 2, freedom - 1, 2))
    series = fsum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return min(1.0, series + (erfc(sqrt(half)) if freedom % 2 else 0.0))


def _gaps(strata: Sequence[Table]) -> Counter[float]:
    """Return how many tasks have each difference."""
    return Counter(float(Fraction(*second) - Fraction(*first)) for first, second in strata)


def _negated(gaps: Mapping[float, float]) -> dict[float, float]:
    return {-gap: count for gap, count in gaps.items()}


def _mean_p(gaps: Mapping[float, float]) -> float:
    return min(1.0, 2 * min(_p_for_a_mean_of(0.0, gaps), _p_for_a_mean_of(0.0, _negated(gaps))))


def _upper_bound(gaps: Mapping[float, float], alpha: float) -> float:
    return _boundary(lambda mean: _p_for_a_mean_of(mean, gaps) > alpha / 2, -1.0, 1.0)


def _p_for_a_mean_of(least: float, gaps: Mapping[float, float]) -> float:
    """Return a p-value for the true mean being `least` or more, which is valid for any distribution between -1 and 1.

    Each bettor stakes a share of its capital on every task's gap lying below `least`. If the mean does not, no bettor
    can expect to gain, so by Markov's inequality their capital reaches K with a chance of at most 1/K.
    """
    logs = []
    for stake, weight in _BETS.items():
        factors = ((1 + stake * (least - gap) / (1 - least), count) for gap, count in gaps.items())
        logs.append(log(weight) + fsum(count * log(factor) if factor > 0 else -inf for factor, count in factors))
    top = max(logs)
    log_capital = top + log(fsum(exp(each - top) for each in logs))
    return exp(-max(0.0, log_capital))


def _binomial_at_most(seen: int, of: int, chance: float) -> float:
    def log_chance(count: int) -> float:
        ways = lgamma(of + 1) - lgamma(count + 1) - lgamma(of - count + 1)
        return ways + count * log(chance) + (of - count) * log1p(-chance)

    return fsum(exp(log_chance(count)) for count in range(seen + 1))


def _boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Return the point between `low` and `high` above which the condition stops holding."""
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high
