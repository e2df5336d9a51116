"""The load record: what one agent gets from one start folder."""

from typing import Literal

from msgspec import Struct

SCHEMA = 1

Evidence = Literal["predicted", "probed", "recorded", "transcript"]
Status = Literal["loaded", "truncated", "listed", "on_demand", "skipped", "unknown"]
FlagState = Literal["on", "off", "unavailable", "not_applicable", "unknown"]
Scope = Literal["project", "local", "user", "managed", "external"]
Kind = Literal[
    "instructions",
    "rule",
    "import",
    "memory",
    "skill",
    "command",
    "subagent",
    "settings",
    "prompt",
    "hook",
    "document",
]
Ranges = tuple[tuple[int, int], ...]

REACHED: frozenset[Status] = frozenset({"loaded", "truncated", "listed"})


class Load(Struct, frozen=True, kw_only=True):
    """What became of one file. Links are followed: `path` holds the text, and `link` is the name it was found by."""

    path: str
    kind: Kind
    status: Status
    reason: str | None = None
    lines: Ranges = ()
    total_lines: int | None = None
    bytes: int = 0
    via: str | None = None
    scope: Scope = "project"
    link: str | None = None
    by: str | None = None
    """The file, setting or variable behind `reason`."""
    detail: str | None = None
    trigger: str | None = None
    """The step after which it arrived, if not at start-up."""
    cut_line: int | None = None
    """The first line that a budget kept from arriving whole."""

    turn: int | None = None
    """In a recorded run, the request with which it arrived, if not the first."""
    sha: str | None = None
    """The start of a hash of the text sent, whatever its line endings."""
    crlf: bool = False
    garbled: Ranges = ()
    """The lines that arrive, now or on demand, with bytes that are not UTF-8. They are not among `lines`."""

    @property
    def reached(self) -> bool:
        return self.status in REACHED


class Flag(Struct, frozen=True):
    """How a remote flag resolved, and what decided that."""

    name: str
    state: FlagState
    gate: str | None = None


class Budget(Struct, frozen=True):
    """A size limit of the agent, and how much of it the files ask for."""

    name: str
    used: int
    limit: int
    unit: str = "bytes"
    path: str | None = None
    """The file that loses text first."""


class Disagreement(Struct, frozen=True):
    """One file on which a probe or a recorded run contradicts the prediction."""

    path: str
    predicted: str
    observed: str


class ProbeNotes(Struct, frozen=True, kw_only=True):
    """How a probe was made, and what it cannot vouch for."""

    isolation: str
    changed: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    disagreements: tuple[Disagreement, ...] = ()
    unattributed: tuple[str, ...] = ()
    subagent: str | None = None
    predicted: tuple[str, ...] = ()
    """The files whose verdict is the prediction's, since no request could confirm it."""


class Thread(Struct, frozen=True):
    """What a subagent got, and at which turn of its parent it began."""

    name: str
    turn: int
    loads: tuple[Load, ...]


class Compaction(Struct, frozen=True):
    """The history was replaced before this turn, and these files did not come back with it."""

    turn: int
    dropped: tuple[str, ...]


class Resumption(Struct, frozen=True):
    """The session was resumed with this turn, and these files arrived in that part, new or changed."""

    turn: int
    loads: tuple[Load, ...] | None = None
    """None until the part has ended, and for good if its log could not be read."""


class RunNotes(Struct, frozen=True, kw_only=True):
    """The circumstances of a real run."""

    id: str
    started: str
    project: str
    """The name of the repository's folder."""
    commit: str | None = None
    dirty: bool | None = None
    model: str | None = None
    brief: str | None = None
    """A hash of the user's first message."""
    turns: int = 0
    subagents: tuple[Thread, ...] = ()
    compactions: tuple[Compaction, ...] = ()
    changed: tuple[str, ...] = ()
    """How recording may have changed the agent's behaviour, and what it could not see."""
    disagreements: tuple[Disagreement, ...] = ()
    resumptions: tuple[Resumption, ...] = ()


class LoadRecord(Struct, frozen=True, kw_only=True):
    """What one agent gets. Loads that reached the model come first, in the order sent; the rest follow by path."""

    agent: str
    version: str
    cwd: str
    evidence: Evidence
    digest: str
    mode: str
    flags: tuple[Flag, ...] = ()
    loads: tuple[Load, ...] = ()
    budgets: tuple[Budget, ...] = ()
    version_source: Literal["given", "installed", "assumed"] = "assumed"
    verified: bool = True
    """Whether heeded's rules were checked against this very version."""
    starts: bool = True
    notes: tuple[str, ...] = ()
    probe: ProbeNotes | None = None
    run: RunNotes | None = None
