"""What a report shows."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from heeded.api.audits import audit
from heeded.api.loads import scan
from heeded.model.errors import Announce
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.experiment.dossier import Dossier
    from heeded.read.selection import SessionFilter
    from heeded.trace.overview import Overview


def overview(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: "SessionFilter | None" = None,
    index: bool = True,
    progress: Callable[[int, int], None] | None = None,
    announce: Announce | None = None,
) -> "Overview":
    """A scan joined with an audit of the repository's sessions, or of `logs`: every line through the four stages."""
    from heeded.trace.overview import overview_of

    audited = audit(folder, setup, logs=logs, only=only, index=index, progress=progress, announce=announce)
    return overview_of(setup.open(folder), scan(folder, setup), audited)


def is_experiment(folder: StrPath) -> bool:
    from heeded.experiment.design import DESIGN_FILE

    return os.path.isfile(os.path.join(folder, DESIGN_FILE))


def dossier(folder: StrPath = ".", *, rehearse: bool = False, env: Mapping[str, str] | None = None) -> "Dossier":
    """An experiment's analysis, with each trial's verdicts, transcript and diff."""
    from heeded.api.experiments import updated_trials
    from heeded.experiment.dossier import dossier_of
    from heeded.experiment.study import Study

    study = Study(folder, env)
    home = study.env.get("HOME") or os.path.expanduser("~")
    return dossier_of(study, updated_trials(study, folder, rehearse), home)
