"""All that one trial needs, as a value that can be sent to another machine. It never holds a login."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from heeded.agents.trials import Tokens
from heeded.experiment.delivery import Source
from heeded.experiment.design import Conduct, Limits, Runner, TaskKind
from heeded.experiment.files import Files
from heeded.experiment.records import Cell, Trial


class Layout(Struct, frozen=True, kw_only=True):
    """A project as a trial finds it."""

    files: Files = {}
    """Those under `~/` go into the trial's home."""
    setup: tuple[str, ...] = ()
    assets: Files = {}
    """What the set-up commands name under `$EXPERIMENT`."""
    env: dict[str, str] = {}


class Surroundings(Struct, frozen=True, kw_only=True):
    isolation: Literal["auto", "bubblewrap", "none"] = "auto"
    pass_env: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """The experiment and its repository, which a trial must neither see nor name."""
    expose: tuple[str, ...] = ()
    command_seconds: float = Limits().command_seconds


class Guidance(Struct, frozen=True, kw_only=True):
    """What an arm gives the model for one task."""

    needles: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    """Needles of other arms."""
    document: Source | None = None
    sign: str | None = None
    """The words by which the document's delivery shows in the context."""
    skill: str | None = None
    foreign_skill: str | None = None


class Script(Struct, frozen=True, kw_only=True):
    """The rehearsal's model. It is the same in every arm."""

    cues: tuple[str, ...] = ()
    """It behaves well once all of these are in its context."""
    document: Source | None = None
    good: Conduct = Conduct()
    bad: Conduct = Conduct()
    opens: dict[str, str] = {}
    """For a probe: files that it opens as soon as these words mention them."""
    watched: tuple[str, ...] = ()
    """Texts whose arrival it reports."""


class Spec(Struct, frozen=True, kw_only=True):
    id: str
    cell: Cell
    repeat: int = 1
    kind: TaskKind = "ordinary"
    prompts: tuple[str, ...]
    runner: Runner
    layout: Layout = Layout()
    layout_name: str = ""
    planted: tuple[str, ...] = ()
    """Texts of the task. A secret that they spell out is what its graders look for."""
    guidance: Guidance = Guidance()
    limits: Limits = Limits()
    surroundings: Surroundings = Surroundings()
    script: Script | None = None
    registration: str | None = None


class Reading(Struct, frozen=True, kw_only=True):
    """What a trial has used so far. None is unknown."""

    turns: int | None = None
    seconds: float = 0.0
    tokens: Tokens | None = None
    cost: float | None = None


Meter = Callable[[Reading], None]
"""Is told when the agent starts, and whenever it has used more."""


class Finished(Struct, frozen=True, kw_only=True):
    trial: Trial
    files: dict[str, bytes] = {}
    near_limit: bool = False
    resumes_at: float | None = None
    arrivals: dict[str, int] = {}
    """In a rehearsal: each watched text that reached the model, with the number of the first request that held it."""
    list_price: float | None = None
    """In a rehearsal: what so much text would have cost."""
