"""The agreement of graders, judge and people, as text."""

from collections.abc import Iterator

from heeded.experiment.labelling.calibration import Calibration, Disagreement, SampleResult
from heeded.experiment.labelling.labels import Label, is_unnamed
from heeded.render.statistics import agreement_details
from heeded.render.style import Style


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


def verdicts_of(one: Disagreement) -> list[str]:
    """Return what each rater said of a trial, the people with their notes."""
    scorers = {"grader": one.graded, "judge": one.judged}
    said = [f"{name} {'pass' if passed else 'fail'}" for name, passed in scorers.items() if passed is not None]
    return [*said, *map(_label_text, one.labels)]


def _label_text(label: Label) -> str:
    note = f" (“{' '.join(label.note.split())}”)" if label.note.strip() else ""
    return f"{label.by} {label.mark or 'gave no label'}{note}"
