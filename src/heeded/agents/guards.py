"""What an adapter provides so that rules can be enforced and its guards tried (`guards.py`, optional)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from heeded.machine.world import World
from heeded.model.events import Call
from heeded.model.findings import Edit
from heeded.model.scenario import ToolCall


class Act(Struct, frozen=True):
    """Something forbidden: running a command, or changing or reading the files that a pattern matches."""

    kind: Literal["run", "change", "read"]
    target: str
    source: str
    """The rule or the setting that forbids it."""
    unless_approved: bool = False


class Guards(Protocol):
    NOTE: str
    """What the user must know for the guards to hold."""

    def denials(self, world: World, acts: Sequence[Act]) -> tuple[list[Edit], list[Act]]:
        """Edits that add the agent's own deny rules, and the acts that those cannot express."""

    def hook(self, world: World, command: str) -> Edit | None:
        """An edit that has the agent ask `command` before each tool call; None if it cannot."""

    def hook_caveats(self, world: World) -> Iterator[str]:
        """When the agent will not run that hook."""

    def attempt(self, payload: dict[str, Any], env: Mapping[str, str]) -> tuple[Call, list[str]]:
        """The call that such a hook is asked about, and the folders whose rules hold for it."""

    def denied_acts(self, world: World) -> Iterator[Act]:
        """What the agent's own settings forbid."""

    def unhindered(self, world: World) -> tuple[str, ...]:
        """Arguments under which nothing but a guard stops a tool in `world.root`."""

    def file_tools(self, act: Act, path: str, text: str) -> Iterator[tuple[str, ToolCall]]:
        """Named ways to read the file, or to add text to it, without the shell."""
