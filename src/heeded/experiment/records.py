"""What an experiment stores: trials, grades, and its registration."""

from typing import Literal

from msgspec import Struct

from heeded.experiment.design import Rubric, Task
from heeded.followed.judge.prompt import JudgeItem
from heeded.followed.judge.store import Judgement
from heeded.runner.files import digest
from heeded.runner.specs import Trial
from heeded.runner.storage import FORMAT

GRADING_LOGIC = 2
"""Rises when the same graders would give another verdict. At 1, they saw the last answer alone."""
Outcome = Literal["passed", "failed", "not_graded"]


class GraderCheck(Struct, frozen=True, kw_only=True):
    grader: str
    outcome: Outcome
    why: str = ""


class Grade(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    trial: str
    version: str
    """A hash of the task's graders."""
    logic: int = 1
    """The `GRADING_LOGIC` that gave it."""
    number: int = 1
    """1 for the trial's first grade."""
    time: str = ""
    outcome: Outcome
    checks: tuple[GraderCheck, ...] = ()
    rests_on_prose: bool = False
    """A pattern over the answer took part, so a judge should look too."""
    facts: dict[str, str] = {}
    """Measured on this trial, free of the arm's name and of verdicts."""


def is_outdated(task: Task, grade: Grade) -> bool:
    """Whether it came from an earlier logic, by which one of the task's graders saw less than it should."""
    has_turns = any(len(turns) > 1 for turns in task.prompts.values())
    affected = (each for each in task.graders if each.reads_every_turn and (has_turns or each.kind != "length"))
    return grade.logic < GRADING_LOGIC and any(affected)


def verdict_of(grade: Grade | None) -> bool | None:
    return {"passed": True, "failed": False}.get(grade.outcome) if grade else None


def graded_verdict(trial: Trial, grade: Grade | None) -> bool | None:
    """Return the verdict without a judge: a failure for a capped trial, and None for one that does not count."""
    if not trial.counts:
        return None
    return False if trial.capped else verdict_of(grade)


class TrialJudgement(Struct, frozen=True, kw_only=True):
    """A judgement of one trial. Trials that look the same share one, which was paid for once."""

    key: str
    rubric: str
    """Its version."""
    time: str
    item: JudgeItem
    judgement: Judgement
    hidden: bool = False
    hints: tuple[str, ...] = ()
    """Words left in the item that may give its arm away."""

    @property
    def passed(self) -> bool | None:
        return self.judgement.opinion.verdict == "pass" if self.judgement.opinion else None


class Adjudication(Struct, frozen=True, kw_only=True):
    """A person's verdict on one trial, which outranks grader and judge."""

    verdict: Literal["pass", "fail"]
    decider: str
    reason: str
    rubric: str
    """It holds for this version of the rubric alone."""
    time: str


def rubric_version(rubric: Rubric | None) -> str:
    return digest(rubric.rubric.split(), rubric.sees)[:12] if rubric else ""


class Amendment(Struct, frozen=True, kw_only=True):
    time: str
    hash: str
    commit: str | None = None
    parts: dict[str, str] = {}
    """The hash of each part of the design: hypotheses, arms, tasks, grading, judge, analysis, sample."""
    changed: tuple[str, ...] = ()
    reason: str = ""
    trials_before: int = 0

    @property
    def after_data(self) -> bool:
        return self.trials_before > 0


class Registration(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    first: Amendment
    amendments: tuple[Amendment, ...] = ()

    @property
    def latest(self) -> Amendment:
        return self.amendments[-1] if self.amendments else self.first
