"""Bringing the grades and flags of stored trials up to date, after a change of the graders or of heeded."""

from msgspec import Struct
from msgspec.structs import replace

from heeded.experiment.grading.grades import grade_trial, grading_version, update_grades
from heeded.experiment.store import Results, is_outdated, stored_trials
from heeded.experiment.study import Env, Study
from heeded.experiment.tally import Tally, tally
from heeded.model.record import SCHEMA
from heeded.runner.delivery_check import FOREIGN_NEEDLE, DeliveryCheck, foreign_needle
from heeded.runner.routes import routes_in_layout
from heeded.runner.specs import FLAGS_LOGIC, Routes, Spec, Trial, TrialCell
from heeded.runner.trial_log import stored_log
from heeded.system.paths import StrPath


class Regraded(Struct, frozen=True, kw_only=True):
    graded: int
    unchanged: int
    """Trials whose newest grade is by today's graders."""
    flipped: tuple[tuple[str, str, str], ...]
    """Each trial with its earlier and its new outcome."""


class Graded(Struct, frozen=True, kw_only=True):
    """What grading again changed, and the counts after it."""

    schema: int = SCHEMA
    scripted: bool
    grading: Regraded
    tally: Tally


def grade_experiment(folder: StrPath = ".", *, rehearse: bool = False, force: bool = False, env: Env = None) -> Graded:
    """Grade the stored trials whose graders have changed, or with `force` all. Earlier grades are kept."""
    study, store = Study(folder, env), stored_trials(folder, rehearse=rehearse)
    graded, unchanged, flipped = 0, 0, []
    versions = {task.name: grading_version(study, task) for task in study.design.task}
    for trial in store.trials(superseded=True):
        if (task := study.tasks.get(trial.cell.task)) is None:
            continue
        earlier = next(reversed(store.grades(trial.id)), None)
        if earlier and earlier.version == versions[task.name] and not is_outdated(task, earlier) and not force:
            unchanged += 1
            continue
        grade = grade_trial(study, store, trial)
        graded += 1
        if earlier and earlier.outcome != grade.outcome:
            flipped.append((trial.id, earlier.outcome, grade.outcome))
    upgrade(study, store)
    grading = Regraded(graded=graded, unchanged=unchanged, flipped=tuple(flipped))
    return Graded(scripted=rehearse, grading=grading, tally=tally(study.design, store))


def updated_trials(study: Study, folder: StrPath, rehearse: bool) -> Results:
    """Return the stored trials, with what an earlier heeded made of them brought up to date."""
    store = stored_trials(folder, rehearse=rehearse)
    upgrade(study, store)
    return store


def upgrade(study: Study, store: Results) -> None:
    """Store new grades beside the old, and derive flags as trials are read. No stored file is changed."""
    store.adjust = _Flags(study, store)
    update_grades(study, store)


class _Flags:
    """Fills in the flags that a trial lacks. What an installer wrote is not stored, so its arm's stay unknown."""

    def __init__(self, study: Study, store: Results) -> None:
        self._study, self._store = study, store
        self._specs: dict[TrialCell, Spec] = {}
        self._routes: dict[TrialCell, Routes] = {}
        self._done: dict[str, Trial] = {}

    def __call__(self, trial: Trial) -> Trial:
        if trial.logic >= FLAGS_LOGIC or not (trial.layout and trial.loads_evidence):
            return trial
        self._specs = self._specs or {spec.cell: spec for spec in self._study.cells}
        spec = self._specs.get(trial.cell)
        if spec is None or spec.layout_name != trial.layout:
            return trial
        if trial.id not in self._done:
            self._done[trial.id] = self._derived(spec, trial)
        return self._done[trial.id]

    def _derived(self, spec: Spec, trial: Trial) -> Trial:
        guidance = spec.guidance
        if guidance.own:
            foreign = set(map(foreign_needle, guidance.foreign))
            causes = (each for each in trial.contamination if each in foreign or not each.startswith(FOREIGN_NEEDLE))
            trial = replace(trial, contamination=tuple(causes))
        if guidance.own and guidance.own.commands and not guidance.skill:
            return trial
        if trial.cell not in self._routes:
            self._routes[trial.cell] = routes_in_layout(guidance, spec.layout.files)
        routes = self._routes[trial.cell]
        lacks_reading = bool(routes.document) and trial.read is None
        if not (routes.skills or lacks_reading or routes.signs):
            return trial
        log = stored_log(self._store.path(trial.id), trial.workspace)
        if not log.events:
            return trial
        check = DeliveryCheck(guidance, routes, log, ())
        trial = replace(trial, fired=check.fired)
        # What was predicted at the time is not stored, so only a log of the loads will do.
        if check.evidence == "transcript" and (lacks_reading or routes.signs):
            return replace(trial, loaded=check.loaded, read=check.read)
        return trial
