"""What happened in each arm and cell, before any test."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from heeded.experiment.analysis.results import ByReading, Control, Funnel, Usage
from heeded.experiment.analysis.selection import MEASURES, by_arm, count, grouped
from heeded.experiment.design import Design
from heeded.experiment.judging.scores import Scored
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


def arms(design: Design, rows: Sequence[Scored]) -> Iterator[Funnel]:
    own = by_arm(on_topic(rows))
    return (_funnel(own[arm.name], {"arm": arm.name}) for arm in design.arm)


def cells(rows: Sequence[Scored]) -> Iterator[Funnel]:
    return (_funnel(own, dict(zip(_CELL, key, strict=True))) for key, own in grouped(rows, *_CELL).items())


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
                tokens=_first_request(whole[arm.name]),
                standing_tokens=mean(mine - base for base, mine in pairs if base is not None and mine is not None),
            )


def _first_request(rows: Sequence[Scored]) -> float | None:
    return mean(row.trial.first_request_tokens for row in rows)


def _funnel(rows: Sequence[Scored], place: dict[str, str]) -> Funnel:
    loaded, read, passed = (Rate.of(count(rows, measure)) for measure in MEASURES.values())
    trials = [row.trial for row in rows if exclusion(row) is None]
    means = [mean(getattr(trial, name) for trial in trials) for name in ("cost", "turns", "seconds")]
    per_pass = [each / passed.rate if each is not None and passed.rate else None for each in means]
    return Funnel(
        arm=place["arm"],
        task=place.get("task"),
        phrasing=place.get("phrasing"),
        agent=place.get("agent"),
        model=place.get("model") or None,
        trials=len(rows),
        excluded=dict(Counter(filter(None, map(exclusion, rows)))),
        loaded=loaded,
        read=read,
        passed=passed,
        originally=Rate.of(count(rows, lambda row: row.originally)),
        usage=Usage(**dict(zip(Usage.__struct_fields__, means + per_pass, strict=True))),
    )
