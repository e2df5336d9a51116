"""A correction that recurs, and the single messages that it is made of."""

from typing import Literal

from msgspec import Struct

from heeded.model.record import Ranges
from heeded.model.rules import Rule

Prompted = Literal["rejection", "interruption", "message"]
"""The user turned a call down, spoke while the agent was at work, or answered its finished turn."""
FailedStage = Literal["not_followed", "not_read", "not_loaded", "written_later", "unknown"]
SubjectKind = Literal["behaviour", "tool", "command", "file", "words"]


class Subject(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a sentence corrects."""

    kind: SubjectKind
    name: str
    """A behaviour's id, the tool that is wanted, the command or path that is not, or the sentence as an order."""
    instead_of: str = ""
    """For `tool`: the one that is not wanted."""
    terms: tuple[str, ...] = ()
    """For `words`: the stems of those that tell."""
    is_ban: bool = True
    is_firm: bool = False
    """It is worded as a standing rule or a reproach, and not as a wish about one task."""


class Objection(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A message that may be a correction. The index keeps it, masked."""

    id: str
    """The same in each copy of the message, where a resumed or forked session repeats it."""
    line: int
    time: str | None = None
    quotation: str
    prompted: Prompted = "message"
    after: str = ""
    """The call that it is about, or else the last before it."""
    subject: Subject | None = None
    """None if keywords cannot tell. A model may."""
    cites_file: bool = False
    is_aside: bool = False
    """It only comes after other words, and may be a precaution that goes with a new task."""
    template: str = ""
    """A digest of a message that is too long to be typed twice."""
    folder: str = ""
    """The one that holds all the files that the turn changed."""
    read_later: dict[str, Ranges] = {}
    """Those of the session's lines that its main thread had not got by then."""


class Occurrence(Struct, frozen=True, kw_only=True):
    """One session's correction."""

    id: str
    log: str
    line: int
    time: str | None
    agent: str
    quotation: str
    """The user's words; empty if they rejected a call and said nothing."""
    prompted: Prompted
    after: str
    """What the agent had just done."""
    stage: FailedStage | None = None
    """Where the covering instruction failed in this session."""


class CoveringInstruction(Struct, frozen=True, kw_only=True):
    instruction: str
    file: str
    line: int
    text: str
    """Empty for a file outside the repository."""


class LinePlace(Struct, frozen=True, kw_only=True):
    file: str
    section: str | None
    """A heading of the file; None stands for its end."""
    agents: tuple[str, ...]
    """Those of the audited sessions that would get the line from there."""
    is_new: bool = False


class DraftedLine(Struct, frozen=True, kw_only=True):
    line: str
    places: tuple[LinePlace, ...]
    """Several, if no one file reaches all the agents."""
    check: Rule | None
    """It passes its own examples. None if no check can be drafted with confidence."""
    check_in_words: str = ""
    toml: str = ""
    """The check, for `heeded.toml`."""
    contradicts: CoveringInstruction | None = None
    """An instruction that prescribes the command which users turn down."""


class Correction(Struct, frozen=True, kw_only=True):
    """Something that users corrected in several sessions. It has either `covered_by` or a `draft`."""

    summary: str
    """What they want, as an order."""
    sessions: int
    found_by: Literal["keywords", "model"]
    occurrences: tuple[Occurrence, ...]
    """One for each session, the latest first."""
    covered_by: CoveringInstruction | None = None
    stage: FailedStage | None = None
    """That of the latest session for which it is known."""
    draft: DraftedLine | None = None
