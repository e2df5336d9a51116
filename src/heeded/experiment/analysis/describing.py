"""What happened in each arm and cell, before any test."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from heeded.experiment.analysis.results import ArmRates, ByReading, Control, Usage
from heeded.experiment.analysis.selection import MEASURES, by_arm, count, grouped
from heeded.experiment.design import Design
from heeded.experiment.judging.scores import Scored
from heeded.experiment.spending import Charge
from heeded.stats.comparison import Rate

_CELL = ("task", "phrasing", "agent", "model", "arm")


def on_topic(rows: Iterable[Scored]) -> list[Scored]:
    return [row for row in rows if row.trial.kind != "control"]


def exclusion(row: Scored) -> str | None:
    """Why a trial is neither a pass nor a failure."""
    return row.trial.exclusion or ("not_graded" if row.passed is None and row.trial.kind != "control" else None)


def verdict(row: Scored) -> str:
    cause = exclusion(row) or ("control" if row.passed is None else None)
    return cause.replace("_", " ") if cause else "passed" if row.passed else "failed"


def mean(values: Iterable[float | None]) -> float | None:
    """Of those that are known."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def arms(design: Design, rows: Sequence[Scored], charges: Iterable[Charge]) -> Iterator[ArmRates]:
    own, paid = by_arm(on_topic(rows)), defaultdict(list)
    for charge in charges:
        if charge.kind != "control":
            paid[charge.cell.arm].append(charge)
    return (_funnel(own[arm.name], paid[arm.name], {"arm": arm.name}) for arm in design.arm)


def cells(rows: Sequence[Scored], charges: Iterable[Charge]) -> Iterator[ArmRates]:
    paid = defaultdict(list)
    for charge in charges:
        paid[charge.cell].append(charge)
    for key, own in grouped(rows, *_CELL).items():
        yield _funnel(own, paid[own[0].trial.cell], dict(zip(_CELL, key, strict=True)))


def by_reading(rows: Sequence[Scored]) -> ByReading | None:
    """An arm that never reports a load or a read has no guidance, so none arrived there."""
    scored = [row for row in on_topic(rows) if row.passed is not None]
    guided = {row.trial.cell.arm for row in rows if row.trial.loaded is not None or row.trial.read is not None}
    read = [row for row in scored if row.trial.read]
    unread = [row for row in scored if row.trial.read is False or row.trial.cell.arm not in guided]
    if not read or not unread:
        return None
    return ByReading(
        not_read=Rate.of(count(unread, MEASURES["passed"])),
        read=Rate.of(count(read, MEASURES["passed"])),
        follows_arm=by_arm(read).keys().isdisjoint(by_arm(unread)),
    )


def controls(design: Design, rows: Sequence[Scored]) -> Iterator[Control]:
    counted = (row for row in rows if row.trial.kind == "control" and row.trial.counts)
    for (agent, model), own in grouped(counted, "agent", "model").items():
        prompts, whole = [by_arm(one) for one in grouped(own, "task", "phrasing").values()], by_arm(own)
        for arm in design.arm:
            # Prompts differ in length, so the arms are held against each other within each prompt.
            pairs = [[_first_request(one[name]) for name in (design.arm[0].name, arm.name)] for one in prompts]
            yield Control(
                arm=arm.name,
                agent=agent,
                model=model or None,
                triggered=Rate.of(count(whole[arm.name], MEASURES["read"])),
                fired=Rate.of(count(whole[arm.name], MEASURES["fired"])),
                tokens=_first_request(whole[arm.name]),
                standing_tokens=mean(mine - base for base, mine in pairs if base is not None and mine is not None),
            )


def _first_request(rows: Sequence[Scored]) -> float | None:
    return mean(row.trial.first_request_tokens for row in rows)


def _funnel(rows: Sequence[Scored], charges: Sequence[Charge], place: dict[str, str]) -> ArmRates:
    loaded, fired, read, passed = (
        Rate.of(count(rows, MEASURES[name])) for name in ("loaded", "fired", "read", "passed")
    )
    return ArmRates(
        arm=place["arm"],
        task=place.get("task"),
        phrasing=place.get("phrasing"),
        agent=place.get("agent"),
        model=place.get("model") or None,
        trials=len(rows),
        excluded=dict(Counter(filter(None, map(exclusion, rows)))),
        loaded=loaded,
        fired=fired,
        read=read,
        passed=passed,
        completed=Rate.of(count((row for row in rows if not row.trial.capped), MEASURES["passed"])),
        capped=dict(Counter(row.trial.ending for row in rows if row.trial.capped and row.trial.counts)),
        originally=Rate.of(count(rows, lambda row: row.originally)),
        usage=_usage(rows, charges, passed.passes),
    )


def _usage(rows: Sequence[Scored], charges: Sequence[Charge], passes: int) -> Usage:
    def per_pass(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) / passes if known and passes else None

    ids = {row.trial.id for row in rows if exclusion(row) is None}
    counted = [charge for charge in charges if charge.whole and charge.trial in ids]
    is_priced = not any(charge.cost is None and (charge.turns or charge.whole) for charge in charges)
    return Usage(
        cost=mean(charge.cost for charge in counted) if is_priced else None,
        turns=mean(charge.turns for charge in counted),
        seconds=mean(charge.seconds for charge in counted),
        cost_per_pass=per_pass(charge.cost for charge in charges) if is_priced else None,
        turns_per_pass=per_pass(charge.turns for charge in charges),
        seconds_per_pass=per_pass(charge.seconds for charge in charges),
        estimated=any(charge.estimated or charge.cost is None for charge in charges),
    )
