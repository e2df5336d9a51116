"""What an audit finds, for each log, session, document, skill and rule."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from heeded.followed.corrections.results import Correction, Objection
from heeded.followed.team.results import Team
from heeded.followed.usage.results import ItemUsage, SessionUsage
from heeded.model.inventory import RuleInventory
from heeded.model.record import SCHEMA, Evidence, Ranges
from heeded.model.rules import Exhibit, RuleKind, Verdict
from heeded.read.outline import LogOutline
from heeded.read.reads import Read

ObservationKind = Literal["unsupported_claim", "failing_command"]
Remark = Literal["after_the_work", "only_by_subagent", "dropped_by_compaction"]
OrderKind = Literal["always", "conditional", "unclear"]
"""When an order to read a document holds: for all work, for some paths or commands, or it cannot be told."""


class DocumentRead(Struct, frozen=True, kw_only=True, gc=False):
    path: str
    lines: Ranges
    total_lines: int
    via: tuple[str, ...]
    whole: bool
    reads: tuple[Read, ...]


class LogSummary(Struct, frozen=True, kw_only=True, gc=False):
    """Counts are of this file alone."""

    path: str
    agent: str
    version: str | None
    format: str
    session: str
    """The log of the session that it belongs to: its own, or for a subagent its parent's."""
    models: tuple[str, ...]
    tool_calls: int
    shell_commands: int
    compactions: int
    unparsed_lines: int
    skipped: dict[str, int]
    """Lines and records that were passed over, by cause."""
    skills: tuple[str, ...]
    documents: tuple[DocumentRead, ...]
    unknown_calls: dict[str, int] = {}
    """Calls that were not understood, by tool."""


class Use(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One document or skill in one session."""

    path: str
    offered: bool = False
    """Something in the context pointed to it, or listed it."""
    relevant: bool = True
    ordered: bool = False
    """An order to read it applied, or a `[[document]]` of `heeded.toml` did."""
    loaded: bool = False
    """The agent loaded it, so the model had no choice to make."""
    opened: bool = False
    searched: bool = False
    """A search returned some of its lines, and it was not opened."""
    whole: bool = False
    furthest_line: int = 0
    unknown: bool = False
    """It was asked for, and the log does not hold what came back."""
    remarks: tuple[Remark, ...] = ()

    @property
    def was_a_choice(self) -> bool:
        """Return whether it counts in the rate of opening."""
        return self.relevant and (self.offered or self.opened) and not (self.loaded or self.unknown)


class Incident(Struct, frozen=True, kw_only=True, gc=False):
    """Something that one session shows with no rule."""

    kind: ObservationKind
    command: str | None = None
    """The prescribed command that failed."""
    why: str
    exhibits: tuple[Exhibit, ...]


class Session(Struct, frozen=True, kw_only=True, gc=False):
    """A session with its subagents."""

    path: str
    agent: str
    started: str | None
    branch: str | None
    loads_evidence: Evidence
    loaded: tuple[str, ...]
    uses: tuple[Use, ...]
    verdicts: tuple[Verdict, ...]
    lines: dict[str, Ranges] = {}
    """For each file, those of today's lines that reached the model."""
    earlier: tuple[str, ...] = ()
    """The ids of the instructions that reached it only in an earlier wording."""
    unsure: tuple[str, ...] = ()
    """The files of which more may have reached it than the log shows."""
    joined: tuple[str, ...] = ()
    """The logs of the resumed or forked sessions that count as one with it."""
    observations: tuple[Incident, ...] = ()
    prescribed: tuple[str, ...] = ()
    """The commands of the instructions that it ran."""
    summary: str | None = None
    """Where its counts come from, if its log is not at hand. Its verdicts then have no exhibits."""


class Analysis(Struct, frozen=True, gc=False):
    """What the index keeps of a session."""

    session: Session
    logs: tuple[LogSummary, ...]
    keys: tuple[str, ...] = ()
    """Of its first message and its summaries, which a resumed or forked session repeats."""
    is_empty: bool = False
    """Its log has only the agent's bookkeeping, as when a session is stopped before it begins."""
    checks: str = ""
    """For each verdict, a digest of the rule that it is on, with spaces between them."""
    sentences: tuple[str, ...] = ()
    """For each verdict, a digest of how its rule's words were sought in the context."""
    documents: str = ""
    """A digest of all versions of the documents."""
    then: str = ""
    """A digest of the documents of the session's time, and of its reads. While it stays, so do the verdicts."""
    outlines: tuple[LogOutline, ...] = ()
    """For each log."""
    usage: SessionUsage = SessionUsage()
    objections: tuple[Objection, ...] = ()


class Rate(Struct, frozen=True):
    count: int
    of: int
    interval: tuple[float, float]
    """Wilson, 95%."""


class DocumentSummary(Struct, frozen=True, kw_only=True):
    path: str
    kind: Literal["document", "skill"]
    offered: int
    """Sessions in which it was pointed to, or listed."""
    opened: Rate
    """Of the sessions in which it was offered or opened, and relevant."""
    scoped: bool
    """Whether `heeded.toml` says which sessions it is relevant to."""
    whole: int
    furthest_line: int
    total_lines: int
    off_topic: int
    unknown: int
    remarks: dict[Remark, int]
    sessions: tuple[str, ...]
    """Those that opened it."""
    searched: int = 0
    """Sessions in which a search returned some of its lines, and it was not opened."""
    loaded: int = 0
    """Sessions in which the agent loaded it. They are in no rate."""
    source: str | None = None
    """The file that orders it read, or else the first that points to it."""
    order: OrderKind | None = None
    order_line: int | None = None
    ordered: Rate | None = None
    """Opened, of the sessions in which an order or a `[[document]]` applied; None if that cannot be told."""


class RuleSummary(Struct, frozen=True, kw_only=True):
    id: str
    kind: RuleKind
    file: str
    line: int | None
    """None if its words are no longer in the file."""
    instruction: str | None = None
    """The id of the instruction that holds its words."""
    text: str
    in_words: str = ""
    """What it checks, in one sentence."""
    drafted: bool
    followed: int
    violated: int
    not_applicable: int
    unknown: int
    asked: int
    blocked: int
    not_loaded: int
    rate: Rate
    """Followed, of the sessions in which it was followed or violated."""
    by_month: dict[str, Rate]
    last_edit: str | None
    before_edit: Rate | None
    after_edit: Rate | None
    violations: tuple[Verdict, ...]
    """Those whose log is at hand."""


class Observation(Struct, frozen=True, kw_only=True):
    """Something that sessions show with no rule: in so many `sessions`, `of` those that could have."""

    kind: ObservationKind
    message: str
    next_step: str
    command: str | None = None
    file: str | None = None
    line: int | None = None
    """Where the command is prescribed."""
    sessions: int
    of: int
    evidence: tuple[Incident, ...]
    """One for each session, the latest first."""


class Audit(Struct, frozen=True, kw_only=True):
    """What past sessions read and followed. `sessions` has an entry for each log file."""

    schema: int = SCHEMA
    sessions: tuple[LogSummary, ...]
    rules: tuple[RuleSummary, ...]
    inventory: RuleInventory = RuleInventory()
    """All the rules of the instructions, of which `rules` check some."""
    documents: tuple[DocumentSummary, ...]
    conversations: tuple[Session, ...]
    """Logs joined into sessions: subagents with their parent, and a resumed or forked one with its origin."""
    observations: tuple[Observation, ...] = ()
    corrections: tuple[Correction, ...] = ()
    """What users corrected in several sessions, the most frequent first."""
    usage: tuple[ItemUsage, ...] = ()
    """Today's skills, commands, subagents and MCP servers of each agent that has sessions, against their use."""
    team: Team | None = None
    """What the summaries show, if any were given."""
    files: tuple[str, ...] = ()
    """Those whose lines were looked for."""
    unread: tuple[str, ...] = ()
    """Why each file that could not be read was not."""
    rules_left_out: tuple[str, ...] = ()
    """Why some rules were not checked."""
    notes: tuple[str, ...] = ()
    """Why the files of some sessions' time are unknown."""


def unknown_calls(audit: Audit) -> dict[str, int]:
    """Return how often each tool's calls were not understood, the most frequent first."""
    tools: Counter[str] = Counter()
    for log in audit.sessions:
        tools.update(log.unknown_calls)
    return dict(tools.most_common())
