"""An instruction, and its status for one agent through the four stages."""

from typing import Literal

from msgspec import Struct

from heeded.model.record import Evidence, Ranges

InstructionForm = Literal["item", "paragraph", "row", "code", "description"]
LoadStatus = Literal["yes", "listed", "later", "inside", "unknown", "cut", "no"]
"""Best first: sent at start-up, in a listing, on demand, or if started in its folder; not known; cut; not sent."""
Stage = Literal["loaded", "read", "followed"]


class Place(Struct, frozen=True, gc=False):
    path: str
    lines: Ranges


class Instruction(Struct, frozen=True, kw_only=True, gc=False):
    """A list item or paragraph with the code that follows it, a table row, other code, or a skill's description."""

    id: str
    """It stays the same when the instruction is moved, and through the edits that git's history shows."""
    path: str
    lines: Ranges
    copies: tuple[Place, ...] = ()
    """Where the same words stand in other files for the same folder, such as a file kept for another agent."""
    form: InstructionForm
    heading: str
    scope: str
    """The folder that it is for, from the root. It is empty for the whole project, and `~` for all projects."""
    text: str

    @property
    def places(self) -> tuple[Place, ...]:
        return Place(self.path, self.lines), *self.copies


class SessionCount(Struct, frozen=True, omit_defaults=True, gc=False):
    """So many `sessions`, `of` those for which the answer is known."""

    sessions: int
    of: int
    unknown: int = 0


class InstructionStatus(Struct, frozen=True, kw_only=True, gc=False):
    """What became of one instruction with one agent."""

    instruction: str
    agent: str
    loaded: LoadStatus
    path: str
    """The file from which it fares best."""
    evidence: Evidence
    """For `loaded`. The later stages come from session logs."""
    read: SessionCount | None = None
    """The past sessions in which all of today's wording reached the model; None if the agent has none."""
    read_earlier: int = 0
    """The other sessions, in which an earlier wording did."""
    checks: tuple[str, ...] = ()
    """The ids of the rules that check it."""
    followed: SessionCount | None = None
    """Of the sessions in which a check applied; None without a check or without sessions."""
    failed_at: Stage | None = None
    """The first stage that is known to have failed."""
