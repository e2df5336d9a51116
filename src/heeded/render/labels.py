"""The verdicts of an experiment's judge and labellers, and their agreement with the graders, as text."""

from collections.abc import Iterator, Sequence

from heeded.experiment.judging import Dispute, Judged
from heeded.experiment.labelling.calibration import Calibration, LabelConflict, SampleResult
from heeded.experiment.labelling.sample import Label, is_unnamed
from heeded.followed.judge.running import CUT_OFF
from heeded.project.wording import counted
from heeded.render.money import dollars
from heeded.render.statistics import agreement_details
from heeded.render.style import Style, safe, shorten

_MARGIN, _MAX_SHOWN = 10, 600


def calibration_text(calibration: Calibration, style: Style) -> Iterator[str]:
    for pair in calibration.pairs:
        yield from agreement_details(pair.agreement, pair.raters, style)
    for sample in calibration.samples:
        if calibration.pairs or sample.number > 1:
            yield ""
        yield from style.wrap(sample_sentence(sample))
        for pair in sample.pairs:
            yield from agreement_details(pair.agreement, pair.raters, style)
        for note in sample_notes(sample, calibration.validated):
            yield from style.wrap(note)


def sample_sentence(sample: SampleResult) -> str:
    """Say who labelled how much of a sample."""
    parts = []
    for one in sample.labellers:
        unsure = f", {one.unsure} of them unsure" if one.unsure else ""
        parts.append(f"{one.labelled} of {sample.size} labelled by {one.name}{unsure}")
    return f"Sample {sample.number}: {'; '.join(parts) or f'0 of {sample.size} labelled'}."


def sample_notes(sample: SampleResult, validated: bool) -> Iterator[str]:
    """Yield what a reader of a sample's figures must know."""
    for one in sample.labellers:
        if one.unsampled and one.labelled > one.unsure:
            whose = f" by {one.name}" if len(sample.labellers) > 1 else ""
            yield f"No label{whose} is of a trial that was {' or '.join(one.unsampled)}; the figures omit those."
    if len(sample.by) > 1 and any(map(is_unnamed, sample.by)):
        yield "An unnamed labeller may be the same person as another; --by NAME tells people apart."
    if sample.revised and sample.labelled:
        fresh = "" if validated else " `heeded exp label --fresh` draws a sample that can."
        yield (
            f"The rubric of {', '.join(sample.revised)} has changed since. "
            f"Labels that were used to revise a rubric do not validate it.{fresh}"
        )


def disagreements_text(calibration: Calibration, style: Style) -> Iterator[str]:
    for sample in calibration.samples:
        if sample.disagreements:
            yield from ("", f"Disagreements in sample {sample.number}:")
        for one in sample.disagreements:
            yield from style.wrap(f"{one.trial} ({one.task}): {'; '.join(verdicts_of(one))}", 2, "-")


def verdicts_of(one: LabelConflict) -> list[str]:
    """Return what each rater said of a trial, the people with their notes."""
    scorers = {"grader": one.graded, "judge": one.judged}
    said = [f"{name} {'pass' if passed else 'fail'}" for name, passed in scorers.items() if passed is not None]
    return [*said, *map(_label_text, one.labels)]


def _label_text(label: Label) -> str:
    note = f" (“{' '.join(label.note.split())}”)" if label.note.strip() else ""
    return f"{label.by} {label.mark or 'gave no label'}{note}"


def judged_text(result: Judged, style: Style) -> Iterator[str]:
    left = sum(result.not_judged.values())
    yield from style.wrap(
        f"The judge ({result.quote.judge}) passed {counted(result.passed, 'trial')} and failed {result.failed}; "
        f"{left} not judged, {result.waiting} waiting. Cost so far: {dollars(result.cost)}."
    )
    for note in _judged_notes(result):
        yield from style.wrap(note, 2, "-")
    if result.revisions:
        rows = [
            [one.task, one.arm, f"{one.original}/{one.trials}", f"{one.revised}/{one.trials}", str(one.flipped)]
            for one in result.revisions
        ]
        yield ""
        yield from style.table([["task", "arm", "original rubric", "revised rubric", "flipped"], *rows])


def _judged_notes(result: Judged) -> Iterator[str]:
    for fault, number in result.not_judged.items():
        more = " judge.max_tokens sets that limit." if fault == CUT_OFF else ""
        yield f"{number} not judged, as {fault}; --retry asks again.{more}"
    if result.cap_reached:
        yield "Another call would pass limits.usd, which trials and judge share; raise it."
    if result.hidden:
        yield f"In {counted(result.hidden, 'trial')}, references to the guidance were taken out."
    if result.hints:
        words = ", ".join(f"{word} ({number})" for word, number in sorted(result.hints.items()))
        yield f"These may still give the arm away: {words}. judge.mask hides more names."
    if result.disputes:
        yield f"Grader and judge disagree on {counted(result.disputes, 'trial')}; --queue shows them."


def queue_text(disputes: Sequence[Dispute], style: Style, everything: bool) -> Iterator[str]:
    waiting = [one for one in disputes if one.adjudication is None]
    for one in disputes if everything else waiting:
        yield style.paint(safe(f"{one.trial}  {one.task}"), "bold")
        parts = {
            "rule": one.item.rule,
            "facts": one.item.facts,
            "work": one.item.work if everything else shorten(one.item.work, _MAX_SHOWN),
            "grader": f"{one.grader} ({'; '.join(one.checks)})",
            "judge": f'{one.judge.verdict}: {one.judge.reason} "{one.judge.quote}"',
        }
        if decided := one.adjudication:
            parts["decided"] = f"{decided.verdict} by {decided.decider}: {decided.reason}"
        for label, text in parts.items():
            yield from style.wrap(" ".join(text.split()), _MARGIN, label) if text else ()
        yield ""
    yield f"Disputes: {len(waiting)} open, {len(disputes) - len(waiting)} decided."
    if waiting:
        yield 'Decide one with: --decide ID pass|fail --by NAME --reason "…"'
