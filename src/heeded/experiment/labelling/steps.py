"""The steps of labelling: draw a sample, label it on a page or in a sheet, and measure agreement."""

import os

from heeded.experiment.judging.scores import scores
from heeded.experiment.labelling.calibration import Calibration, SampleResult, calibrate
from heeded.experiment.labelling.sample import Sample, Samples
from heeded.experiment.labelling.server import LabelPage
from heeded.experiment.labelling.sheet import export_sheet, import_sheet
from heeded.experiment.reading import read_design
from heeded.experiment.store import stored_trials
from heeded.experiment.study import Env, Study
from heeded.experiment.upgrading import updated_trials
from heeded.model.errors import InputError
from heeded.system.paths import StrPath


def label_sample(
    folder: StrPath = ".",
    *,
    fresh: bool = False,
    size: int | None = None,
    seed: int | None = None,
    rehearse: bool = False,
    env: Env = None,
) -> Sample:
    """The newest sample. One is drawn if there is none, or with `fresh`, from the trials that have no label."""
    study = Study(folder, env)
    return Samples(updated_trials(study, folder, rehearse)).choose(study, fresh, size, seed)


def label_page(folder: StrPath, sample: Sample, *, by: str = "", port: int = 0, rehearse: bool = False) -> LabelPage:
    """Inside a `with` block it serves the sample at its `url`, with the labels of `by` and no one else."""

    def result() -> SampleResult:
        return calibration(folder, rehearse=rehearse).samples[sample.number - 1]

    return LabelPage(Samples(stored_trials(folder, rehearse=rehearse)).labels(sample), sample, by, result, port)


def export_labels(
    folder: StrPath,
    path: StrPath,
    *,
    fresh: bool = False,
    size: int | None = None,
    seed: int | None = None,
    by: str = "",
    rehearse: bool = False,
    env: Env = None,
) -> int:
    """Write the newest blind sample, or with `fresh` a new one, as a CSV sheet, and return how many items it has.

    The sheet holds the labels that `by` has given so far, and no one else's.
    """
    if os.path.lexists(path):
        raise InputError(f"{path} exists and may hold labels; import it, or name another file")
    sample = label_sample(folder, fresh=fresh, size=size, seed=seed, rehearse=rehearse, env=env)
    labels = Samples(stored_trials(folder, rehearse=rehearse)).labels(sample).of(by)
    export_sheet(sample, labels, os.fspath(path), os.environ if env is None else env)
    return len(sample.drawn)


def import_labels(folder: StrPath, path: StrPath, *, by: str = "", rehearse: bool = False) -> int:
    """Store a filled sheet's labels, all or none, and return how many there were.

    Without `by` they are a new labeller's.
    """
    samples = Samples(stored_trials(folder, rehearse=rehearse))
    drawn = samples.all()
    earlier = {item: label for sample in drawn for item, label in samples.labels(sample).of(by).items()}
    labels = import_sheet(drawn, os.fspath(path), earlier)
    for sample in drawn:
        if own := {one.id: labels[one.id] for one in sample.drawn if one.id in labels}:
            samples.labels(sample).add(by, own)
    return sum(label.mark is not None for label in labels.values())


def calibration(folder: StrPath = ".", *, rehearse: bool = False) -> Calibration:
    """Agreement of graders, judge and the people who labelled."""
    design, store = read_design(folder), stored_trials(folder, rehearse=rehearse)
    return calibrate(design, list(scores(design, store)), Samples(store))
