"""What an experiment stores: trials, grades, and its registration."""

from typing import Literal

from msgspec import Struct

from heeded.agents.shared.trials import Tokens
from heeded.experiment.design import Task, TaskKind

FORMAT = 1
FLAGS_LOGIC = 2
"""At 1, no trial had `fired`, and an arm with the author's own files had flags from its needles alone."""
GRADING_LOGIC = 2
"""Rises when the same graders would give another verdict. At 1, they saw the last answer alone."""
Ending = Literal[
    "completed",
    "turn_cap",
    "cost_cap",
    "context_cap",
    "timeout",
    "no_answer",
    "api_error",
    "rate_limited",
    "login_failed",
    "out_of_credit",
    "crashed",
    "setup_failed",
]
CAPPED: frozenset[Ending] = frozenset({"turn_cap", "cost_cap", "context_cap", "timeout", "no_answer"})
"""Endings short of an answer that are the arm's own doing, and count as its failures."""
RETRIED: frozenset[Ending] = frozenset(
    {"api_error", "rate_limited", "login_failed", "out_of_credit", "crashed", "setup_failed"}
)
"""Endings that say nothing about the model, so that a rerun tries again."""
NO_REPLY = "the time ran out while the agent waited for the model"
TOO_LARGE = "the first request does not fit the context"
Outcome = Literal["passed", "failed", "not_graded"]


class Cell(Struct, frozen=True, kw_only=True):
    arm: str
    task: str
    phrasing: str
    agent: str
    model: str | None
    """As asked for."""


class Trial(Struct, frozen=True, kw_only=True):
    """None is unknown, never zero or no."""

    format: int = FORMAT
    id: str
    cell: Cell
    repeat: int
    """From 1."""
    kind: TaskKind = "ordinary"
    ending: Ending
    detail: str = ""
    scripted: bool = False
    """The model was the rehearsal's script, so the trial is no evidence about a model."""
    registration: str | None = None
    """The hash of the registered design that it ran under; None if exploratory."""
    prompts: tuple[str, ...] = ()
    answer: str = ""
    """From the last text before the last tool call onward."""
    loaded: bool | None = None
    """The arm's guidance, or its pointer or listing, was in the context. None also where the arm has none."""
    read: bool | None = None
    """The guidance itself reached the model: at start-up, or in a tool's result."""
    fired: bool | None = None
    """The arm's skill was invoked, or its SKILL.md opened. None also where the arm has no skill."""
    logic: int = 1
    """The `FLAGS_LOGIC` that gave the flags."""
    loads_evidence: str | None = None
    commands: tuple[tuple[str, int | None], ...] = ()
    """Shell calls, with their exit codes."""
    changed: tuple[str, ...] = ()
    refused_calls: int = 0
    """Calls that a deny rule or a hook stopped."""
    contamination: tuple[str, ...] = ()
    isolation: str = "none"
    version: str | None = None
    models: tuple[str, ...] = ()
    """As the agent reported them."""
    skills: tuple[str, ...] = ()
    """Those on offer, the agent's own included, where it says."""
    started: str = ""
    seconds: float = 0.0
    turns: int | None = None
    tokens: Tokens | None = None
    first_request_tokens: int | None = None
    cost: float | None = None
    """In dollars."""
    cost_estimated: bool = False
    """The agent did not account for the trial to its end, so the cost is that of the tokens that were seen."""
    workspace: str = ""
    """Where it ran, to make sense of the paths in its logs."""
    attempt: str = ""
    """Its name in the journal of spending."""
    layout: str = ""
    """The name of the project that it started from, in `layouts/`."""

    @property
    def capped(self) -> bool:
        """Whether its arm ran into a cap, or otherwise ended it short of an answer. If it counts, it is a failure."""
        return self.ending in CAPPED

    @property
    def counts(self) -> bool:
        """Whether it may be counted as a pass or a failure of its arm."""
        return self.ending not in RETRIED and not self.contamination

    @property
    def scorable(self) -> bool:
        """Whether graders, the judge and people decide its verdict: it counts, and was not capped."""
        return self.counts and not self.capped

    @property
    def exclusion(self) -> str | None:
        """Why it does not count."""
        if self.ending in RETRIED:
            return self.ending
        return "contaminated" if self.contamination else None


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
