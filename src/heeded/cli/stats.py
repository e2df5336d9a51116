"""examples:
heeded stats compare 7/12 12/12
heeded stats compare trials.csv passed arm A1 A4 --task task --where model=sonnet
heeded stats power 12/15 14/15 --cost 0.09
heeded stats agreement labels.csv judge human
heeded stats agreement 10 3 2 1        both pass, only first, only second, both fail
"""

import re
from argparse import ArgumentParser, Namespace

from heeded.cli import FINE, output
from heeded.model.errors import InputError
from heeded.render.statistics import agreement_text, comparison_text, power_text
from heeded.stats import commands as statistics


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")
    actions = parser.add_subparsers(dest="action", required=True)
    compare = actions.add_parser("compare", help="two pass rates: difference, interval and exact test")
    compare.add_argument("values", nargs="+", metavar="VALUE", help="K/N K/N, or FILE OUTCOME COLUMN [FIRST SECOND]")
    compare.add_argument("--task", metavar="COLUMN", help="stratify by it, and test the claim about tasks in general")
    compare.add_argument("--lead", type=float, metavar="POINTS", help="a decision rule: the second must lead by this")
    power = actions.add_parser("power", help="the trials that it takes to tell two rates apart")
    power.add_argument("values", nargs=2, metavar="RATE", help="12/15, 0.8 or 80%%")
    power.add_argument("--n", type=int, help="give the power of this many trials an arm")
    power.add_argument("--power", type=float, default=0.8, help="the power to reach (default: 0.8)")
    power.add_argument("--cost", type=float, metavar="USD", help="of one trial")
    agreement = actions.add_parser("agreement", help="two raters: agreement, kappa and the confusion table")
    agreement.add_argument("values", nargs="+", metavar="VALUE", help="FILE COLUMN COLUMN, or four counts")
    agreement.add_argument("--stratum", metavar="COLUMN", help="weight a stratified sample; needs --size")
    agreement.add_argument("--size", action="append", default=[], metavar="STRATUM=N", help="items it was drawn from")
    for action in (compare, agreement):
        action.add_argument("--where", action="append", default=[], metavar="COLUMN=A,B", help="or !=; repeatable")
    for action in (compare, power):
        action.add_argument("--alpha", type=float, default=0.05, help="two-sided (default: 0.05)")
    for action in (compare, power, agreement):
        action.add_argument("--format", dest="late_format", choices=("text", "json"))


def run(given: Namespace) -> int:
    style = output.style()
    result: object
    if given.action == "compare":
        result = compared = _compare(given)
        text = comparison_text(compared, style)
    elif given.action == "power":
        first, second = map(_rate, given.values)
        result = power = statistics.plan_power(
            first, second, n=given.n, alpha=given.alpha, target=given.power, cost=given.cost
        )
        text = power_text(power, style)
    else:
        result = agreed = _agreement(given)
        text = agreement_text(agreed, style)
    output.emit(given.late_format or given.format, result, text)
    return FINE


def _compare(given: Namespace) -> statistics.Compared:
    values, lead = given.values, None if given.lead is None else given.lead / 100
    if given.lead is not None and 0 < abs(given.lead) < 1:
        raise InputError(f"--lead is in points: for {given.lead:.0%}, write {100 * given.lead:g}")
    if len(values) == 2 and not (given.where or given.task):
        return statistics.compare_counts(_count(values[0]), _count(values[1]), alpha=given.alpha, lead=lead)
    if len(values) not in (3, 5):
        raise InputError("give two counts, as in 7/12 12/12, or FILE OUTCOME COLUMN [FIRST SECOND]")
    path, outcome, by, *groups = values
    return statistics.compare_sheet(
        path, outcome, by, groups, where=given.where, task=given.task, alpha=given.alpha, lead=lead
    )


def _agreement(given: Namespace) -> statistics.Agreed:
    values = given.values
    if len(values) == 4 and all(map(str.isdecimal, values)) and not (given.where or given.stratum or given.size):
        return statistics.agreement_of_counts(*map(int, values))
    if len(values) != 3:
        raise InputError("give FILE COLUMN COLUMN, or four counts: both pass, only first, only second, both fail")
    sizes = {}
    for text in given.size:
        name, _, size = text.rpartition("=")
        if not name or not size.isdecimal():
            raise InputError(f"--size {text}: write STRATUM=N")
        sizes[name] = int(size)
    return statistics.agreement_of_sheet(*values, where=given.where, stratum=given.stratum, sizes=sizes)


def _count(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,15})\s*/\s*(\d{1,15})\s*", text)
    if not match:
        raise InputError(f"{text} is not a count such as 7/12; for a file, give FILE OUTCOME COLUMN [FIRST SECOND]")
    return int(match[1]), int(match[2])


def _rate(text: str) -> float:
    try:
        if "/" in text:
            passes, trials = text.split("/")
            return int(passes) / int(trials)
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except (ValueError, ArithmeticError):
        raise InputError(f"{text} is not a rate; write 12/15, 0.8 or 80%") from None
