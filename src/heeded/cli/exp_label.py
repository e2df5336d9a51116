"""examples:
heeded exp label study --by Ada             label a blind sample in the browser
heeded exp label study --export sheet.csv   or in a spreadsheet,
heeded exp label study --import sheet.csv   and read the labels back
heeded exp label study --report             agreement of graders, judge and people
heeded exp label study --fresh              a new sample, for a revised rubric
"""

import contextlib
import sys
import webbrowser
from argparse import ArgumentParser, Namespace

from msgspec.structs import asdict

import heeded
from heeded.cli import FINE, output
from heeded.experiment.labelling.calibration import calibration
from heeded.experiment.labelling.sample import SAMPLE_SIZE, Sample, label_sample
from heeded.experiment.labelling.server import LabelPage
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.project.wording import counted
from heeded.render.labels import calibration_text, disagreements_text


def configure(parser: ArgumentParser) -> None:
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--export", metavar="FILE", help="write the sample as a CSV sheet")
    instead.add_argument("--import", dest="filled", metavar="FILE", help="read the labels from a filled sheet")
    instead.add_argument("--report", action="store_true", help="only show the agreement, and each disagreement")
    parser.add_argument("--fresh", action="store_true", help="draw a new sample, of trials that have no label")
    parser.add_argument("--size", type=int, metavar="N", help=f"default: {SAMPLE_SIZE}")
    parser.add_argument("--seed", type=int, metavar="N", help="default: the design's")
    parser.add_argument("--by", default="", metavar="NAME", help="who labels; without it, a new labeller each time")
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(given: Namespace) -> int:
    folder, rehearse = given.folder, given.rehearse
    drawing = {name: getattr(given, name) for name in ("fresh", "size", "seed", "rehearse")}
    if given.fresh and (given.filled or given.report):
        raise InputError("--fresh draws a sample to label, in the page or with --export")
    if given.filled:
        stored = heeded.import_labels(folder, given.filled, by=given.by, rehearse=rehearse)
        whose = "" if given.by.strip() else ", apart from all others; with --by NAME they add to that person's"
        output.warn(f"stored {counted(stored, 'label')}{whose}")
    elif given.export:
        size = heeded.export_labels(folder, given.export, by=given.by, **drawing)
        output.warn(f"wrote {size} items; put pass, fail or unsure under label, then use --import")
        if given.format == "json":
            output.write_json({"schema": SCHEMA, "size": size})
        return FINE
    elif not given.report:
        _serve(given, label_sample(folder, **drawing))
    result = calibration(folder, rehearse=rehearse)
    lines = [*calibration_text(result, output.style())] or ["No trial has been rated twice yet."]
    if given.report:
        lines += disagreements_text(result, output.style())
    output.emit(given.format, {"schema": SCHEMA, **asdict(result), "validated": result.validated}, lines)
    return FINE


def _serve(given: Namespace, sample: Sample) -> None:
    with LabelPage(given.folder, sample, by=given.by, port=given.port, rehearse=given.rehearse) as page:
        if not given.by.strip():
            output.warn(f"you label as {page.by}, apart from all others; to go on later, add --by {page.by}")
        output.warn(f"sample {sample.number} has {len(sample.drawn)} items; each label is saved at once\n{page.url}")
        if sys.stderr.isatty() and not given.no_browser:
            with contextlib.suppress(webbrowser.Error):
                webbrowser.open(page.url)
        page.finished.wait()
