"""Statistics on counts, and on anyone's CSV file of trials."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.stats import agreement as agreements
from heeded.stats import comparison, power
from heeded.stats.exact import Count, Table
from heeded.stats.sheets import (
    PassedOver,
    Selection,
    SheetRow,
    as_flag,
    flag,
    is_missing,
    listed,
    normalised,
    spellings,
    value_of,
)
from heeded.system.paths import StrPath

_MAX_LABELS = 20


class Compared(comparison.RateComparison, frozen=True, kw_only=True):
    """Two pass rates. The difference is the second less the first."""

    schema: int = SCHEMA
    names: tuple[str, str] = ("first", "second")
    missing: int = 0
    """Rows left out for an empty outcome."""
    passed_over: tuple[PassedOver, ...] = ()
    """A sheet's rows that were taken for a total, a note or a repeated header."""
    lead: float | None = None
    lead_met: bool | None = None


class Power(Struct, frozen=True, kw_only=True):
    """The chance that Fisher's test tells two true rates apart."""

    schema: int = SCHEMA
    n: int
    """Trials an arm."""
    power: float
    first: float
    second: float
    alpha: float
    exact: bool
    cost: float | None = None
    """Of both arms."""


class Agreed(agreements.Agreement, frozen=True, kw_only=True):
    """How far two raters agree."""

    schema: int = SCHEMA
    names: tuple[str, str] = ("first", "second")
    missing: int = 0
    passed_over: tuple[PassedOver, ...] = ()
    """A sheet's rows that were taken for a total, a note or a repeated header."""


def compare_counts(
    first: tuple[int, int], second: tuple[int, int], *, alpha: float = 0.05, lead: float | None = None
) -> Compared:
    """Compare two (passes, trials) pairs. `lead` is the least difference, from 0 to 1, that a decision asks for."""
    for passes, trials in (first, second):
        if not (0 <= passes <= trials and 0 < trials <= power.MAX_TRIALS):
            raise InputError(f"{passes}/{trials}: give passes out of 1 to {power.MAX_TRIALS:,} trials")
    return _compared({"": (Count(*first), Count(*second))}, alpha, lead)


def compare_sheet(
    path: StrPath,
    outcome: str,
    by: str,
    groups: Sequence[str] = (),
    *,
    where: Sequence[str] = (),
    task: str | None = None,
    alpha: float = 0.05,
    lead: float | None = None,
) -> Compared:
    """Compare the column `outcome` between two `groups` of the column `by`, stratified by the column `task`.

    A group is a value, or several with commas between. Each of `where` is `COLUMN=A,B` or `COLUMN!=A,B`.
    """
    path = os.fspath(path)
    selection = Selection(path, [outcome, by, *filter(None, [task])], where)
    rows = selection.rows
    if not groups:
        groups = sorted(name for name in spellings(rows, by).values() if not is_missing(name))
    if len(groups) != 2:
        raise InputError(f"{path}: name two values of {by} to compare; it has {listed(rows, by)}")
    sides = [selection.values(by, group) for group in groups]
    if sides[0] & sides[1]:
        raise InputError(f"{groups[0]} and {groups[1]} overlap; a row can be in one group only")
    tasks = spellings(rows, task) if task else {}
    outcomes: dict[str, tuple[list[bool | None], list[bool | None]]] = defaultdict(lambda: ([], []))
    for row in rows:
        for index, side in enumerate(sides):
            if value_of(row.cells[by]) in side:
                name = tasks[value_of(row.cells[task])] if task else ""
                if task and is_missing(name):
                    raise InputError(f"{path}:{row.line}: {task} is empty; fill it in on every row")
                outcomes[name][index].append(flag(row, outcome, path))
    if "" not in sides[0] | sides[1] and (blank := [r for r in rows if r.cells[outcome] and not r.cells[by]]):
        fix = f"fill it in, leave such rows out with --where '{by}!=', or add them to a group with a last comma"
        raise InputError(f"{path}:{blank[0].line}: {by} is empty; {fix}")
    for index, group in enumerate(groups):
        if not any(Count.of(pair[index]).trials for pair in outcomes.values()):
            raise InputError(f"{path}: no selected row with {by} {group} has a value for {outcome}")
    tables = {name: (Count.of(first), Count.of(second)) for name, (first, second) in sorted(outcomes.items())}
    missing = sum(side.count(None) for pair in outcomes.values() for side in pair)
    result, passed_over = _compared(tables, alpha, lead), tuple(selection.passed_over)
    return structs.replace(result, names=(groups[0], groups[1]), missing=missing, passed_over=passed_over)


def plan_power(
    first: float,
    second: float,
    *,
    n: int | None = None,
    alpha: float = 0.05,
    target: float = 0.8,
    cost: float | None = None,
) -> Power:
    """Return the fewest trials an arm that tell two true rates apart, or the power of `n`. `cost` is per trial."""
    _require_share(alpha=alpha, power=target)
    if not (0 <= first <= 1 and 0 <= second <= 1):
        raise InputError("a rate lies between 0 and 1; write 80% or 0.8 or 12/15")
    if n is not None and not 0 < n <= power.MAX_TRIALS:
        raise InputError(f"n must be from 1 to {power.MAX_TRIALS:,}")
    if cost is not None and not 0 <= cost < float("inf"):
        raise InputError("the cost of a trial must be zero or more")
    n = n or (power.trials_needed(first, second, alpha, target) if first != second else None)
    if n is None:
        raise InputError("these rates are too close for any number of trials to tell apart")
    return Power(
        n=n,
        power=power.power(first, second, n, alpha),
        first=first,
        second=second,
        alpha=alpha,
        exact=n <= power.EXACT_UP_TO,
        cost=None if cost is None else 2 * n * cost,
    )


def agreement_of_counts(both_pass: int, only_first: int, only_second: int, both_fail: int) -> Agreed:
    """Measure how far two raters agree, from the four cells of their table."""
    counts = both_pass, only_first, only_second, both_fail
    pairs = [(first, second, 1.0) for first in ("pass", "fail") for second in ("pass", "fail")]
    if min(counts) < 0 or not 0 < sum(counts) <= 1_000_000:
        raise InputError("give four counts that add up to between 1 and 1,000,000")
    return _agreed([pair for pair, count in zip(pairs, counts, strict=True) for _ in range(count)], "the counts")


def agreement_of_sheet(
    path: StrPath,
    first: str,
    second: str,
    *,
    where: Sequence[str] = (),
    stratum: str | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Agreed:
    """Measure how far two columns agree. `A|B` is A where it is filled, else B.

    For a stratified sample, `sizes` has how many items each `stratum` was drawn from.
    """
    path = os.fspath(path)
    if bool(stratum) != bool(sizes):
        raise InputError("weighting takes both the column of strata and the size of each")
    selection = Selection(path, [*first.split("|"), *second.split("|"), *filter(None, [stratum])], where)
    rows = selection.rows
    for row in rows:
        for name in (first, second):
            row.cells[name] = next((row.cells[one] for one in name.split("|") if not is_missing(row.cells[one])), "")
    rated = [row for row in rows if not (is_missing(row.cells[first]) or is_missing(row.cells[second]))]
    labels = Counter(_label(row.cells[name]) for row in rated for name in (first, second))
    # A stray word among passes and fails is a typo, not a third label.
    if labels["pass"] + labels["fail"] > 0.9 * labels.total():
        for row in rated:
            flag(row, first, path), flag(row, second, path)
    if len(labels) > _MAX_LABELS:
        raise InputError(f"{path}: {first} and {second} hold {len(labels)} different values; are they labels?")
    weights = _weights(path, rated, stratum, sizes) if stratum and sizes else [1.0] * len(rated)
    ratings = [(_label(r.cells[first]), _label(r.cells[second]), w) for r, w in zip(rated, weights, strict=True)]
    result, passed_over = _agreed(ratings, path), tuple(selection.passed_over)
    return structs.replace(result, names=(first, second), missing=len(rows) - len(rated), passed_over=passed_over)


def _compared(tables: Mapping[str, Table], alpha: float, lead: float | None) -> Compared:
    _require_share(alpha=alpha)
    if lead is not None and not -1 <= lead <= 1:
        raise InputError("a lead lies between -100 and 100 points")
    result = comparison.compare(tables, alpha)
    if result is None:
        raise InputError("no task has trials in both groups, so nothing can be compared within a task")
    met = None if lead is None else comparison.reaches(result.difference, lead)
    return Compared(**structs.asdict(result), lead=lead, lead_met=met)


def _agreed(ratings: Sequence[agreements.Rating], source: str) -> Agreed:
    result = agreements.agreement(ratings)
    if result is None:
        raise InputError(f"{source}: no selected row has both ratings")
    return Agreed(**structs.asdict(result))


def _weights(path: str, rows: Sequence[SheetRow], column: str, sizes: Mapping[str, int]) -> list[float]:
    drawn = Counter(value_of(row.cells[column]) for row in rows)
    known = {value_of(name): size for name, size in sizes.items()}
    if drawn.keys() != known.keys() or any(known[name] < count for name, count in drawn.items()):
        raise InputError(f"{path}: give each {column} ({listed(rows, column)}) a size no smaller than its sample")
    return [known[name] / drawn[name] for name in (value_of(row.cells[column]) for row in rows)]


def _require_share(**shares: float) -> None:
    for name, share in shares.items():
        if not 1e-9 <= share <= 0.9999:
            raise InputError(f"{name} must lie between 0 and 1, not {share:g}")


def _label(text: str) -> str:
    meaning = as_flag(text)
    if meaning is None:
        return normalised(text)
    return "pass" if meaning else "fail"
