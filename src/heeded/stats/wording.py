"""Figures as they stand in a sentence."""


def p_value(p: float) -> str:
    return "p < 1e-300" if p < 1e-300 else f"p = {p:.3g}" if 0.045 <= p < 0.055 else f"p = {p:.2g}"


def points(difference: float, sign: bool = False) -> str:
    return f"{_tenths(difference):{'+' * sign}g} points"


def points_range(interval: tuple[float, float]) -> str:
    return f"{_tenths(interval[0]):+g} to {_tenths(interval[1]):+g}"


def _tenths(difference: float) -> float:
    return round(100 * difference, 1) or 0.0
