"""Judging, labelling and analysing an experiment's trials; and judging past sessions."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from heeded.agents.trials import runnable_agents
from heeded.api.experiments import Env, stored_trials, updated_trials
from heeded.experiment.analysis.analyse import analyse
from heeded.experiment.analysis.results import Analysed
from heeded.experiment.design import Judge
from heeded.experiment.judging.bench import Terms
from heeded.experiment.judging.disputes import Dispute, decide, disputes_in
from heeded.experiment.judging.records import Adjudication
from heeded.experiment.judging.scores import scores
from heeded.experiment.judging.sessions import JudgedRules, judge_sessions
from heeded.experiment.judging.trials import Judged, judge_trials
from heeded.experiment.labelling.calibration import Calibration, SampleResult, calibrate
from heeded.experiment.labelling.sample import Sample, Samples
from heeded.experiment.labelling.server import LabelPage
from heeded.experiment.labelling.sheet import export_sheet, import_sheet
from heeded.experiment.reading import read_design
from heeded.experiment.study import Study
from heeded.experiment.trials.logins import check_access
from heeded.followed.audit.results import Audit
from heeded.followed.audit.targets import instruction_files
from heeded.followed.rules.drafts import drafts_for
from heeded.model.errors import InputError
from heeded.project.setup import DEFAULT, Setup, from_folder
from heeded.system.paths import StrPath
from heeded.text.secrets import redact_all
from heeded.text.shapes import require_known


def analyse_experiment(
    folder: StrPath = ".", *, rehearse: bool = False, without: Sequence[str] = (), env: Env = None
) -> Analysed:
    """The conclusion, with all that it rests on. `without` leaves tasks out, which makes it exploratory."""
    study = Study(folder, env)
    for name in without:
        require_known("task", name, [task.name for task in study.design.task], "--without")
    store = updated_trials(study, folder, rehearse)
    return analyse(study, store, list(scores(study.design, store)), without)


def judge_experiment(folder: StrPath, terms: Terms, *, rehearse: bool = False, env: Env = None) -> Judged:
    """Judge what has not been judged under today's rubrics. `terms.consent` sees the price before any call."""
    study = Study(folder, env)
    return judge_trials(study, updated_trials(study, folder, rehearse), terms)


def disputes(folder: StrPath = ".", *, rehearse: bool = False, env: Env = None) -> list[Dispute]:
    """The trials on which grader and judge disagree, decided or not."""
    found = disputes_in(read_design(folder), stored_trials(folder, rehearse=rehearse))
    return [redact_all(each, os.environ if env is None else env) for each in found]


def adjudicate(
    folder: StrPath, trial: str, passed: bool, *, decider: str, reason: str, rehearse: bool = False
) -> Adjudication:
    """Decide one trial under today's rubric. Earlier decisions are kept."""
    store = stored_trials(folder, rehearse=rehearse)
    return decide(read_design(folder), store, trial, passed, decider, reason)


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


def judge_audit(
    audit: Audit,
    terms: Terms,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    judge: Judge | None = None,
    rules: Sequence[str] = (),
) -> JudgedRules:
    """Judge an audit's sessions on the rules that no pattern checks, or on those of them at these FILE:LINE places."""
    world, judge = setup.open(folder), judge or Judge()
    if not judge.api:
        if judge.base_url and not judge.agent:
            raise InputError("--judge-url needs --judge-api (anthropic or openai) or --judge-agent")
        judge = replace(judge, agent=judge.agent or next((one.agent for one in reversed(audit.conversations)), ""))
        require_known("agent", judge.agent or "", runnable_agents(), "--judge-agent")
    check_access(judge.login, judge.base_url, "--judge-login", "--judge-url")
    unchecked = drafts_for(world, instruction_files(world)[0]).unchecked
    places = set()
    for rule in rules:
        file, _, line = rule.rpartition(":")
        places.add(place := (world.shown(world.disk.real(from_folder(world, file))), line))
        if all((one.file, str(one.line)) != place for one in unchecked):
            raise InputError(f"--judge-rule {rule} is no rule for a judge; `heeded rules suggest` lists those last")
    chosen = [one for one in unchecked if not places or (one.file, str(one.line)) in places]
    return judge_sessions(world, audit, chosen, judge, terms)
