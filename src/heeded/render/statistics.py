"""Comparisons, power and agreement, as text."""

from collections.abc import Sequence

from heeded.project.wording import counted, listed
from heeded.render.style import Style
from heeded.stats.across_tasks import General, fewest_tasks
from heeded.stats.agreement import Agreement, Measures
from heeded.stats.commands import Agreed, Compared, Power
from heeded.stats.comparison import PassRate, RateComparison
from heeded.stats.sheets import PassedOver
from heeded.stats.wording import p_value, points, points_range, task_spread, task_tally


def rate_text(rate: PassRate) -> str:
    if rate.rate is None:
        return "unknown"
    return f"{rate.passes}/{rate.trials} {rate.rate:.0%} ({_range(rate.interval)})"


def comparison_text(result: Compared, style: Style) -> list[str]:
    first, second = result.names
    if result.p <= result.alpha:
        direction = "more" if result.difference > 0 else "less"
        sentence = f"{second} passes {direction} often than {first}{' on these tasks' if result.tasks else ''}."
    else:
        sentence = f"Inconclusive: these trials show neither that {first} and {second} differ, nor that they are alike."
    if result.tasks_disagree:
        sentence += f" {task_spread(result)}"
    lines = [*style.wrap(sentence), "", *comparison_details(result, result.names, style)]
    if result.lead is not None:
        verdict = "met" if result.lead_met else "not met"
        lines += style.wrap(f"{verdict}: a lead of {points(result.lead)} was asked for", 14, "rule")
    if result.missing:
        lines += style.wrap(f"{counted(result.missing, 'row')} with no outcome", 14, "left out")
    return lines + _passed_over(result.passed_over, style)


def _passed_over(rows: Sequence[PassedOver], style: Style) -> list[str]:
    named = [f"line {row.line} ({row.start}), taken for {row.taken_for}" for row in rows]
    return style.wrap(listed(named, 5), 14, "left out") if rows else []


def comparison_details(result: RateComparison, names: tuple[str, str], style: Style) -> list[str]:
    level = f"{100 * (1 - result.alpha):g}%"
    rows = [["", *names], *([task.name, rate_text(task.first), rate_text(task.second)] for task in result.tasks)]
    lines = style.table([*rows, ["all", rate_text(result.first), rate_text(result.second)]])
    difference = f"{points(result.difference, sign=True)} ({level} interval {points_range(result.interval)})"
    lines += style.wrap(difference, 14, "difference")
    if general := result.general:
        test = f"{p_value(result.p)}, exact test stratified by task (pooled Fisher: {p_value(result.fisher_p)})"
        lines += style.wrap(test, 14, "these tasks")
        lines += _in_general(result, general, names[1], style)
    else:
        lines += style.wrap(f"{p_value(result.p)}, Fisher's exact test, two-sided", 14, "test")
    if result.unpaired:
        lines += style.wrap(f"tasks with trials on one side only: {', '.join(result.unpaired)}", 14, "left out")
    return lines


def _in_general(result: RateComparison, general: General, name: str, style: Style) -> list[str]:
    claims = {
        "mean": f"shown: a mean {'gain' if general.difference > 0 else 'loss'} on tasks like these",
        "more_tasks": f"only that it {'wins' if general.wins > general.losses else 'loses'} on more tasks is shown",
        None: "not shown",
    }
    claim = claims[general.shown]
    if len(result.tasks) < fewest_tasks(result.alpha):
        return style.wrap(f"{claim}: that takes {fewest_tasks(result.alpha)} tasks or more", 14, "in general")
    if general.shown is None and general.sign_p <= result.alpha:
        claim += ", since the same is not shown for these tasks"
    mean = f"{points(general.difference, sign=True)} ({points_range(general.interval)}), {p_value(general.p)}"
    return [
        *style.wrap(claim, 14, "in general"),
        *style.wrap(f"{task_tally(general, name)} (sign test, {p_value(general.sign_p)})", 14, "  by task"),
        *style.wrap(mean, 14, "  mean"),
    ]


def power_text(result: Power, style: Style) -> list[str]:
    cost = "" if result.cost is None else f" Both arms together cost ${result.cost:,.2f}."
    method = "exact power" if result.exact else "normal approximation"
    return style.wrap(
        f"With {result.n:,} trials an arm, true rates of {result.first:.1%} and {result.second:.1%} are told apart "
        f"{result.power:.1%} of the time (Fisher's test at {result.alpha:g}, {method}).{cost}"
    )


def agreement_text(result: Agreed, style: Style) -> list[str]:
    left_out = [f"Left out: {counted(result.missing, 'row')} without both ratings."] if result.missing else []
    return [*agreement_details(result, result.names, style), *left_out, *_passed_over(result.passed_over, style)]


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
