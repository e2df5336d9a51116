"""Confidence intervals for rates."""

from collections.abc import Sequence
from functools import lru_cache
from math import cos, hypot, pi, sin, sqrt, tan
from statistics import NormalDist, fmean, stdev


def wilson(passes: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """With no trials, nothing is known: the interval is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    z = _normal_quantile(confidence)
    centre = (passes + z * z / 2) / (trials + z * z)
    spread = z * sqrt(passes * (trials - passes) / trials + z * z / 4) / (trials + z * z)
    return (centre - spread if passes else 0.0), (centre + spread if passes < trials else 1.0)


def newcombe(first: tuple[float, float], second: tuple[float, float], confidence: float = 0.95) -> tuple[float, float]:
    """Newcombe's hybrid score interval for the second rate less the first. Each side is passes and trials."""
    if not first[1] or not second[1]:
        return -1.0, 1.0
    before, after = first[0] / first[1], second[0] / second[1]
    (before_low, before_high), (after_low, after_high) = wilson(*first, confidence), wilson(*second, confidence)
    return (
        max(-1.0, after - before - hypot(after - after_low, before_high - before)),
        min(1.0, after - before + hypot(after_high - after, before - before_low)),
    )


def mean_interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """Student's interval for the mean of two or more values."""
    spread = student_quantile(confidence, len(values) - 1) * stdev(values) / sqrt(len(values))
    return fmean(values) - spread, fmean(values) + spread


def student_quantile(confidence: float, freedom: int) -> float:
    """The t for which `confidence` of Student's distribution lies between -t and t."""
    low, high = 0.0, pi / 2
    for _ in range(55):
        angle = (low + high) / 2
        low, high = (angle, high) if _student_mass(angle, freedom) < confidence else (low, angle)
    return sqrt(freedom) * tan(low)


@lru_cache
def _normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def _student_mass(angle: float, freedom: int) -> float:
    """With whole degrees of freedom the distribution is a finite series in the angle atan(t / sqrt(freedom))."""
    odd = freedom % 2
    term, total = cos(angle) ** odd, 0.0
    for exponent in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (exponent + 1) / (exponent + 2)
    return 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total
