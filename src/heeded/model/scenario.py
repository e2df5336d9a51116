"""What happens in a session after start-up, as far as it can make an agent load more."""

from typing import Any, Literal

from msgspec import Struct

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
