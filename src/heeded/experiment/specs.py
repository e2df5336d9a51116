"""All that one trial needs, as a value that can be sent to another machine. It never holds a login."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from heeded.agents.shared.trials import Tokens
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


class Own(Struct, frozen=True, kw_only=True):
    """What an arm brings of the author's own."""

    replaced: dict[str, str] = {}
    """Each of its files, with what the fixture has in that place."""
    commands: int = 0
    """How many of the set-up commands, at their end, are the arm's."""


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
    own: Own | None = None


class Skill(Struct, frozen=True, kw_only=True):
    path: str
    names: tuple[str, ...]


class Routes(Struct, frozen=True, kw_only=True):
    """An arm's guidance, and the ways to it in a project that is set up."""

    needles: tuple[str, ...] = ()
    document: Source | None = None
    holders: tuple[str, ...] = ()
    """The files that hold it."""
    signs: tuple[str, ...] = ()
    """The arm's own lines that point to it."""
    skills: tuple[Skill, ...] = ()
    """The arm's skills that lead to it; if none does, all of the arm's."""
    by_skill: bool = False
    """Those skills lead to it."""
    inline: bool = False
    """It is meant to arrive by itself, and not through a pointer."""
    has_guidance: bool = False
    """The arm's own files hold it or point to it, in a way whose loading can be told."""
    files: dict[str, str] = {}
    """The files on the way, each with the name by which a pointer calls it."""
    commands: tuple[str, ...] = ()
    """Those that the arm's own text offers as a way to read something."""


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
    routes: Routes = Routes()
    """It follows them, as far as a request mentions them, while a cue is missing."""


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
    routes: Routes | None = None
    """In a rehearsal: what the arm's set-up turned out to offer."""
    list_price: float | None = None
    """In a rehearsal: what so much text would have cost."""
