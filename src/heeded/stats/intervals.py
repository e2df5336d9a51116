"""Confidence intervals for rates."""

from functools import lru_cache
from math import hypot, sqrt
from statistics import NormalDist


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
