"""The power of Fisher's two-sided test with equal arms, and the trials that it takes."""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate
from math import exp, fsum, lgamma, log, sqrt
from operator import mul
from statistics import NormalDist

from heeded.stats.exact import TIE, Distribution, hypergeometric

EXACT_UP_TO = 1000
"""Trials an arm. Past this, the normal approximation with a continuity correction is within half a point."""
MAX_TRIALS = 10_000_000
_RARE = 1e-13


@lru_cache(maxsize=256)
def power(first: float, second: float, n: int, alpha: float = 0.05) -> float:
    """Return the chance that `n` trials an arm, at these true rates, give p <= alpha."""
    if n > EXACT_UP_TO:
        return _approximate(first, second, n, alpha)
    before, after = _binomial(n, first), _binomial(n, second)
    rejected = 0.0
    least = before.least + after.least
    for total in range(least, least + len(before.chances) + len(after.chances) - 1):
        most = _most_rejected(n, total, alpha)
        rejected += _split(before, after, total, most) + _split(after, before, total, most)
    return min(1.0, rejected)


@lru_cache(maxsize=256)
def trials_needed(first: float, second: float, alpha: float = 0.05, target: float = 0.8) -> int | None:
    """Return the fewest trials an arm that reach the target power; None if ten million do not."""
    guess = bisect_left(range(MAX_TRIALS + 1), target, 1, key=lambda n: _approximate(first, second, n, alpha))
    if guess > MAX_TRIALS:
        return None
    if guess > EXACT_UP_TO:
        return guess
    best = guess
    while power(first, second, best, alpha) < target:
        best += 1
    # Power rises in a sawtooth, so a smaller n can reach the target too. The teeth shrink as n grows.
    for n in range(best - 1, 0, -1):
        reached = power(first, second, n, alpha)
        if reached >= target:
            best = n
        elif reached < target - min(1.0, 8 / n):
            break
    return best


def smallest_effect(n: int, baseline: float = 0.5, alpha: float = 0.05, target: float = 0.8) -> float | None:
    """Return the least rise over `baseline`, to a tenth of a point, that `n` trials an arm find, or None."""
    rises = [step / 1000 for step in range(1, round(1000 * (1 - baseline)) + 1)]
    found = bisect_left(rises, target, key=lambda rise: power(baseline, min(1.0, baseline + rise), n, alpha))
    return rises[found] if found < len(rises) else None


@lru_cache(maxsize=1 << 16)
def _most_rejected(n: int, total: int, alpha: float) -> int:
    """Return the most passes in the worse arm that are significant when both arms together have `total`."""
    least, chances = hypergeometric(n, n, total, _RARE * alpha)
    # Equal arms make the distribution symmetric, so that p is twice the tail.
    return least + bisect_right(list(accumulate(chances)), alpha * TIE / 2) - 1


def _split(worse: Distribution, better: Distribution, total: int, most: int) -> float:
    """Return the chance that the arms have `total` passes together, and `worse` at most `most` of them."""
    low = max(worse.least, total - better.least - len(better.chances) + 1)
    high = min(most, total - better.least)
    if high < low:
        return 0.0
    others = better.chances[total - high - better.least : total - low - better.least + 1]
    return fsum(map(mul, worse.chances[low - worse.least : high - worse.least + 1], reversed(others)))


def _binomial(n: int, rate: float) -> Distribution:
    if rate in (0, 1):
        return Distribution(round(n * rate), [1.0])
    hit, miss, whole = log(rate), log(1 - rate), lgamma(n + 1)
    chances = [exp(whole - lgamma(k + 1) - lgamma(n - k + 1) + k * hit + (n - k) * miss) for k in range(n + 1)]
    kept = [k for k, chance in enumerate(chances) if chance > _RARE]
    return Distribution(kept[0], chances[kept[0] : kept[-1] + 1])


def _approximate(first: float, second: float, n: int, alpha: float) -> float:
    normal, pooled, gap = NormalDist(), (first + second) / 2, abs(second - first)
    bar = normal.inv_cdf(1 - alpha / 2) * sqrt(2 * pooled * (1 - pooled) / n) + 1 / n
    error = sqrt((first * (1 - first) + second * (1 - second)) / n)
    if not error:
        return float(gap > bar)
    return normal.cdf((gap - bar) / error) + normal.cdf((-gap - bar) / error)
