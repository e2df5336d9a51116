"""What an adapter provides so that rules can be enforced and its guards tried (`guards.py`, optional)."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from heeded.model.errors import InputError
from heeded.model.events import Call
from heeded.model.findings import Edit
from heeded.model.scenario import ToolCall
from heeded.system.world import World
from heeded.text.settings import SettingsError

HOOK_KEYS = ("hooks", "PreToolUse")
Entries = dict[str, list[str]]
"""An agent's own rules, under the name of the list that holds them."""


class Act(Struct, frozen=True):
    """Something forbidden: running a command, or changing or reading the files that a pattern matches."""

    kind: Literal["run", "change", "read"]
    target: str
    source: str
    """The rule or the setting that forbids it."""
    unless_approved: bool = False
    hook_only: bool = False
    """A deny rule for it would also stop what the rule asks for."""


class Denials(NamedTuple):
    edit: Edit
    entries: Entries
    """Those that are heeded's after the edit."""
    left: list[Act]
    """The acts that the agent's own rules cannot express."""
    foreign: list[str]
    """Entries that the acts need, and that the user had written already."""


class Guards(Protocol):
    NOTE: str
    """What the guards depend on, and what the agent's own rules do not stop."""
    STATE_FILE: str
    """Where heeded records what it has set up, from the project's root."""
    HOOK_CAN_ASK: bool

    def denials(self, world: World, acts: Sequence[Act], ours: Entries) -> Denials:
        """The agent's own deny rules for the acts, in the place of `ours`."""

    def hook_files(self, world: World) -> list[str]:
        """The settings files that may hold the hook under `HOOK_KEYS`. It is put into the first."""

    def hook_entry(self, command: str) -> dict[str, Any]:
        """The entry that has the agent ask `command` before each tool call."""

    def obstacles(self, world: World, with_hook: bool) -> Iterator[str]:
        """Why the agent will ignore its deny rules, or the hook."""

    def attempt(self, payload: dict[str, Any], env: Mapping[str, str]) -> tuple[Call, list[str]]:
        """The call that the hook is asked about, and the folders whose rules hold for it. The session's is last."""

    def reply(self, question: str | None, warning: str | None) -> dict[str, Any]:
        """What the hook prints to have the user approve a call, or see a warning."""

    def denied_acts(self, world: World) -> Iterator[Act]:
        """What the agent's own settings forbid."""

    def unhindered(self, world: World, original: World) -> tuple[str, ...]:
        """Arguments under which nothing but a guard stops a tool in `world.root`, a copy of the original project."""

    def file_tools(self, act: Act, path: str, text: str) -> Iterator[tuple[str, ToolCall]]:
        """Named ways to read the file, or to add text to it, without the shell."""


def settings_text(world: World, path: str) -> str | None:
    """The text of a file that is to be edited; None if there is none."""
    if (problem := world.disk.problem(world.disk.real(path))) == "missing":
        return None
    if problem:
        raise InputError(f"{world.shown(path)} cannot be changed: {problem.replace('_', ' ')}; nothing was changed")
    try:
        return world.disk.read(path).decode()
    except UnicodeDecodeError:
        raise InputError(f"{world.shown(path)} is not saved as UTF-8; nothing was changed") from None


def text_edit(path: str, text: str | None) -> Edit:
    return Edit(path, None if text is None else text.encode())


@contextlib.contextmanager
def editing(world: World, path: str) -> Iterator[None]:
    """Names the file and line in an error of its parser."""
    try:
        yield
    except SettingsError as error:
        place = world.shown(path) + (f":{error.line}" if error.line else "")
        raise InputError(f"{place}: {error}; nothing was changed") from None
