"""Comparisons, power and agreement, as text."""

from heeded.api.statistics import Agreed, Compared, Power
from heeded.report.style import Style
from heeded.scanning.wording import counted
from heeded.stats.agreement import Agreement, Measures
from heeded.stats.comparison import Rate, RateComparison, fewest_tasks
from heeded.stats.wording import p_value, points, points_range


def rate_text(rate: Rate) -> str:
    if rate.rate is None:
        return "unknown"
    return f"{rate.passes}/{rate.trials} {rate.rate:.0%} ({_range(rate.interval)})"


def comparison_text(result: Compared, style: Style) -> list[str]:
    first, second = result.names
    if result.p <= result.alpha:
        direction = "more" if result.difference > 0 else "less"
        sentence = f"{second} passes {direction} often than {first}{' on these tasks' * bool(result.tasks)}."
    else:
        sentence = f"Inconclusive: these trials show neither that {first} and {second} differ, nor that they are alike."
    lines = [*style.wrap(sentence), "", *comparison_details(result, result.names, style)]
    if result.lead is not None:
        verdict = "met" if result.lead_met else "not met"
        lines += style.wrap(f"{verdict}: a lead of {points(result.lead)} was asked for", 14, "rule")
    if result.missing:
        lines += style.wrap(f"{counted(result.missing, 'row')} with no outcome", 14, "left out")
    return lines


def comparison_details(result: RateComparison, names: tuple[str, str], style: Style) -> list[str]:
    level = f"{100 * (1 - result.alpha):g}%"
    rows = [["", *names], *([task.name, rate_text(task.first), rate_text(task.second)] for task in result.tasks)]
    lines = style.table([*rows, ["all", rate_text(result.first), rate_text(result.second)]])
    lines += style.wrap(
        f"{points(result.difference, sign=True)} ({level} interval {points_range(result.interval)})", 14, "difference"
    )
    if general := result.general:
        lines += style.wrap(
            f"{p_value(result.p)}, exact test stratified by task (pooled Fisher: {p_value(result.fisher_p)})",
            14,
            "these tasks",
        )
        shown = "shown" if general.p <= result.alpha else "not shown"
        text = f"{shown}: {p_value(general.p)}, sign-flip test over {len(result.tasks)} tasks"
        least = fewest_tasks(result.alpha)
        aside = (
            f"it needs {least} or more" if len(result.tasks) < least else f"interval {points_range(general.interval)}"
        )
        lines += style.wrap(f"{text} ({aside})", 14, "in general")
    else:
        lines += style.wrap(f"{p_value(result.p)}, Fisher's exact test, two-sided", 14, "test")
    if (result.p <= result.alpha) == (result.interval[0] <= 0 <= result.interval[1]):
        lines += style.wrap("The interval is approximate; where it and the test disagree, trust the test.", 14)
    if result.unpaired:
        lines += style.wrap(f"tasks with trials on one side only: {', '.join(result.unpaired)}", 14, "left out")
    return lines


def power_text(result: Power, style: Style) -> list[str]:
    cost = "" if result.cost is None else f" Both arms together cost ${result.cost:,.2f}."
    method = "exact power" if result.exact else "normal approximation"
    return style.wrap(
        f"With {result.n:,} trials an arm, true rates of {result.first:.1%} and {result.second:.1%} are told apart "
        f"{result.power:.1%} of the time (Fisher's test at {result.alpha:g}, {method}).{cost}"
    )


def agreement_text(result: Agreed, style: Style) -> list[str]:
    left_out = [f"Left out: {counted(result.missing, 'row')} without both ratings."] if result.missing else []
    return [*agreement_details(result, result.names, style), *left_out]


def agreement_details(result: Agreement, names: tuple[str, str], style: Style) -> list[str]:
    lines = style.wrap(f"{names[0]} and {names[1]} agree on {result.agree}/{result.n}: {_measures(result)}.")
    if result.weighted:
        lines += style.wrap(f"Weighted for the sampling: {_measures(result.weighted)}.")
    rows = [["", *(f"{names[1]} {label}" for label in result.table)]]
    for label, row in result.table.items():
        weighted = result.weighted.table[label] if result.weighted else {}
        cells = (f"{n:g}" + (f" (weighted {weighted[other]:.1f})" if weighted else "") for other, n in row.items())
        rows.append([f"{names[0]} {label}", *cells])
    return lines + style.table(rows, right=True)


def _measures(result: Measures) -> str:
    kappa = "no kappa, as only one label was used" if result.kappa is None else f"kappa {result.kappa:.2f}"
    return f"{result.rate:.0%} ({_range(result.interval)}), {kappa}"


def _range(interval: tuple[float, float]) -> str:
    return f"{100 * interval[0]:.0f}–{interval[1]:.0%}"
