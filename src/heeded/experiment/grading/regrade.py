"""Grading an experiment's stored trials again."""

from msgspec import Struct

from heeded.experiment.grading.grades import Regraded, regrade
from heeded.experiment.store import stored_trials
from heeded.experiment.study import Env, Study
from heeded.experiment.tally import Tally, tally
from heeded.experiment.upgrading import upgrade
from heeded.model.record import SCHEMA
from heeded.system.paths import StrPath


class Graded(Struct, frozen=True, kw_only=True):
    """What grading again changed, and the counts after it."""

    schema: int = SCHEMA
    scripted: bool
    grading: Regraded
    tally: Tally


def grade_experiment(folder: StrPath = ".", *, rehearse: bool = False, force: bool = False, env: Env = None) -> Graded:
    """Grade the stored trials whose graders have changed, or with `force` all. Earlier grades are kept."""
    study, store = Study(folder, env), stored_trials(folder, rehearse=rehearse)
    grading = regrade(study, store, force)
    upgrade(study, store)
    return Graded(scripted=rehearse, grading=grading, tally=tally(study.design, store))
