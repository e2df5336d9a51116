"""What a resolver is asked, and what it answers: a scenario, and a load record with the text behind it."""

from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from heeded.model.findings import Notice
from heeded.model.record import Kind, LoadRecord

StepKind = Literal["read", "write", "list", "shell", "skill", "subagent", "other"]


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
