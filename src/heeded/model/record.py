"""The load record, which says what one agent gets from one start folder, with its scenario and the text behind it."""

from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from heeded.model.findings import Notice

BYTES_PER_TOKEN = 4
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
Source = Literal["agent", "instructions", "memory", "listing", "plugin", "hook", "mcp", "other"]
Ranges = tuple[tuple[int, int], ...]

REACHED: frozenset[Status] = frozenset({"loaded", "truncated", "listed"})
StepKind = Literal["read", "write", "list", "shell", "skill", "subagent", "other"]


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
    fix: str | None = None
    """What to do about it, where that depends on the `detail`."""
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


class ContextPart(Struct, frozen=True):
    """How many bytes of a request's body came from one source."""

    source: Source
    name: str
    """A file's path, a server's or plugin's name as configured, a hook's event and command, or a label."""
    bytes: int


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
    turned_off: tuple[str, ...] = ()
    """The servers, hooks and plugins that were not allowed to run, and that the record's `context` therefore lacks."""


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
    context: tuple[ContextPart, ...] = ()
    """Every byte of the first request, largest part first. Empty unless that request was seen whole."""
    absent: tuple[str, ...] = ()
    """The servers that were allowed to run and added nothing to that request, and what else waits for approval."""


class ToolCall(Struct, frozen=True):
    """A call in one agent's own terms."""

    name: str
    input: dict[str, Any]


class Step(Struct, frozen=True):
    """One act of the model. `target` is an absolute path, a shell command, or a skill's or subagent's name."""

    kind: StepKind
    target: str
    call: ToolCall | None = None
    """The exact call to script, where a case recorded one."""


class Scenario(Struct, frozen=True):
    steps: tuple[Step, ...] = ()
    prompt: str = "Reply with the word ok."


class Passage(Struct, frozen=True, kw_only=True):
    """The user's own text as the model gets it, without the agent's wrapping."""

    path: str
    """Absolute and free of links; or a label in angle brackets for text that is in no file."""
    kind: Kind
    text: str
    name: str | None = None
    """Set for an entry in a listing, whose `text` is the description."""
    step: int = 0
    """0 at start-up, else the number of the step that brought it."""

    @property
    def sent(self) -> str:
        if self.name is None:
            return self.text
        return f"{self.name}: {self.text}" if self.text else self.name

    @property
    def comparable(self) -> str:
        """Return `sent` without the white space that an agent's wrapping can add or take."""
        return _comparable(self.sent, self.name is not None)

    @property
    def place(self) -> tuple[int, int, str]:
        """Return its sort key. A request spreads text over system prompt, tools and messages, so within a step
        values from settings come first, then files in the order sent, then listings by name."""
        if self.name is not None:
            return self.step, 2, self.comparable
        return (self.step, 0, self.comparable) if self.kind in ("settings", "prompt") else (self.step, 1, "")


@lru_cache(maxsize=1 << 12)
def _comparable(sent: str, is_listing: bool) -> str:
    return " ".join(sent.split()) if is_listing else sent.strip(" \t\r\n\f\v\ufeff")


class Resolution(Struct, frozen=True):
    record: LoadRecord
    passages: tuple[Passage, ...]
    notices: tuple[Notice, ...] = ()
    printed: tuple[Passage, ...] = ()
    """What hooks are expected to print. Only a run confirms it, so it is in no load and no digest."""


def tokens(size: int) -> int:
    """Return an estimate of the tokens in so many bytes."""
    return -(-size // BYTES_PER_TOKEN)
