"""Confidence intervals for rates."""

from math import sqrt
from statistics import NormalDist


def wilson(passes: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """With no trials, nothing is known: the interval is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (passes + z * z / 2) / (trials + z * z)
    spread = z * sqrt(passes * (trials - passes) / trials + z * z / 4) / (trials + z * z)
    return (centre - spread if passes else 0.0), (centre + spread if passes < trials else 1.0)
