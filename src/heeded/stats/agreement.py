"""How far two raters agree."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum

from msgspec import Struct

from heeded.stats.comparison import wilson

Rating = tuple[str, str, float]
"""What each of two raters said of an item, and for how many items it stands."""


class Measures(Struct, frozen=True, kw_only=True):
    rate: float
    interval: tuple[float, float]
    kappa: float | None
    """Cohen's. None when both raters only ever gave the same one label."""
    table: dict[str, dict[str, float]]
    """By the first rater's label, then the second's."""


class Agreement(Measures, frozen=True, kw_only=True):
    agree: int
    n: int
    weighted: Measures | None = None
    """The estimate for the items that the sample was drawn from, where its weights differ."""


def agreement(ratings: Iterable[Rating]) -> Agreement | None:
    """Measure how far the ratings agree. Return None if there are none."""
    given = list(ratings)
    if not given:
        return None
    plain = _measure([(first, second, 1) for first, second, _ in given])
    return Agreement(
        agree=sum(first == second for first, second, _ in given),
        n=len(given),
        rate=plain.rate,
        interval=plain.interval,
        kappa=plain.kappa,
        table=plain.table,
        weighted=_measure(given) if len({weight for _, _, weight in given}) > 1 else None,
    )


def _measure(ratings: list[Rating]) -> Measures:
    cells: dict[tuple[str, str], float] = defaultdict(int)
    for first, second, weight in ratings:
        cells[first, second] += weight
    labels = sorted({label for pair in cells for label in pair}, key=lambda label: (label != "pass", label))
    table = {first: {second: cells[first, second] for second in labels} for first in labels}
    total = fsum(cells.values())
    rate = fsum(table[label][label] for label in labels) / total
    chance = fsum(sum(table[label].values()) * sum(row[label] for row in table.values()) for label in labels) / total**2
    # Kish's effective size: unequal weights make a sample worth fewer items.
    size = total**2 / fsum(weight * weight for _, _, weight in ratings)
    kappa = (rate - chance) / (1 - chance) if len(labels) > 1 else None
    return Measures(rate=rate, interval=wilson(rate * size, size), kappa=kappa, table=table)
