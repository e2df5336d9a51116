"""Experiments. Each function takes the folder that holds `experiment.toml`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from heeded.model.errors import Announce, InputError
from heeded.model.record import SCHEMA
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.experiment.grading.grades import Regraded
    from heeded.experiment.planning.plan import ExperimentPlan
    from heeded.experiment.registration import Registered
    from heeded.experiment.running.run import Progress
    from heeded.experiment.store import Store
    from heeded.experiment.study import Study
    from heeded.experiment.tally import Tally
    from heeded.experiment.templates.scaffold import LeftOut

Env = Mapping[str, str] | None


class Ran(Struct, frozen=True, kw_only=True):
    """How far a run got, and the counts of all that is stored."""

    schema: int = SCHEMA
    scripted: bool
    progress: "Progress"
    tally: "Tally"


class Graded(Struct, frozen=True, kw_only=True):
    """What grading again changed, and the counts after it."""

    schema: int = SCHEMA
    scripted: bool
    grading: "Regraded"
    tally: "Tally"


def init_experiment(
    folder: StrPath,
    template: str | None = None,
    *,
    agents: Sequence[str] = (),
    source: StrPath | None = None,
    rule: str | None = None,
    by_section: bool = False,
    env: Env = None,
    left_out: "Callable[[LeftOut], None] | None" = None,
) -> list[str]:
    """Write a working experiment, and name its files.

    `rule` is FILE:LINE; `source` is the text to study. `left_out` is told of each part of it that is not tested.
    """
    from heeded.experiment.templates.scaffold import scaffold

    made = scaffold(folder, template, agents, source, rule, by_section, env)
    for each in made.left_out:
        (left_out or _silent)(each)
    return made.files


def plan_experiment(folder: StrPath = ".", *, env: Env = None, announce: Announce | None = None) -> "ExperimentPlan":
    """Probe each arm, try each grader, and size the run. Nothing is spent."""
    from heeded.experiment.planning.plan import plan
    from heeded.experiment.study import Study

    return plan(Study(folder, env), announce or _silent)


def register_experiment(folder: StrPath = ".", *, reason: str = "", env: Env = None) -> "Registered":
    """Freeze the design, or amend it with a reason."""
    from heeded.experiment.registration import register
    from heeded.experiment.study import Study

    return register(Study(folder, env), reason)


def run_experiment(
    folder: StrPath = ".",
    *,
    rehearse: bool = False,
    parallel: int | None = None,
    scheduler: str | None = None,
    env: Env = None,
    announce: Announce | None = None,
    progress: "Callable[[Progress], None] | None" = None,
) -> Ran:
    """Run and grade the trials that are missing. With `rehearse` the model is a script, and nothing is spent."""
    from heeded.experiment.reading import MAX_PARALLEL
    from heeded.experiment.running.run import Run
    from heeded.experiment.store import Store
    from heeded.experiment.study import Study
    from heeded.experiment.tally import tally
    from heeded.experiment.upgrading import upgrade

    if parallel is not None and not 1 <= parallel <= MAX_PARALLEL:
        raise InputError(f"--parallel must be from 1 to {MAX_PARALLEL:,}")
    study = Study(folder, env)
    store = Store(study.folder, rehearsal=rehearse)
    upgrade(study, store)
    width = parallel or study.design.limits.parallel
    done = Run(study, store, announce or _silent, progress or _silent, width).run(scheduler)
    return Ran(scripted=rehearse, progress=done, tally=tally(study.design, store))


def grade_experiment(folder: StrPath = ".", *, rehearse: bool = False, force: bool = False, env: Env = None) -> Graded:
    """Grade the stored trials whose graders have changed, or with `force` all. Earlier grades are kept."""
    from heeded.experiment.grading.grades import regrade
    from heeded.experiment.study import Study
    from heeded.experiment.tally import tally
    from heeded.experiment.upgrading import upgrade

    study, store = Study(folder, env), stored_trials(folder, rehearse=rehearse)
    grading = regrade(study, store, force)
    upgrade(study, store)
    return Graded(scripted=rehearse, grading=grading, tally=tally(study.design, store))


def export_experiment(folder: StrPath = ".", *, rehearse: bool = False, env: Env = None) -> Iterator[dict[str, Any]]:
    """One flat row for each trial."""
    from heeded.experiment.exporting import rows
    from heeded.experiment.study import Study

    study = Study(folder, env)
    return rows(study, updated_trials(study, folder, rehearse))


def updated_trials(study: "Study", folder: StrPath, rehearse: bool) -> "Store":
    """Return the stored trials, with what an earlier heeded made of them brought up to date."""
    from heeded.experiment.upgrading import upgrade

    store = stored_trials(folder, rehearse=rehearse)
    upgrade(study, store)
    return store


def stored_trials(folder: StrPath = ".", *, rehearse: bool = False) -> "Store":
    from heeded.experiment.store import Store

    store = Store(folder, rehearsal=rehearse)
    if next(store.trials(superseded=True), None) is None:
        has_rehearsal = not rehearse and Store(folder, rehearsal=True).folder.exists()
        hint = "add --rehearse for the rehearsal's" if has_rehearsal else "`heeded exp run` makes them"
        raise InputError(f"{store.folder} holds no trials; {hint}")
    return store


def _silent(_: object) -> None:
    pass
