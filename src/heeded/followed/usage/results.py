"""What a session used, and what that adds up to for each skill, command, subagent and server."""

from typing import Literal

from msgspec import Struct

from heeded.model.record import Scope

UsageKind = Literal["skill", "command", "subagent", "mcp"]
UsageAdvice = Literal["keep", "hide", "turn_off", "wait"]
"""`hide` takes it out of the listing, for the user alone to call. `wait` is for too little evidence."""
Way = Literal["typed", "skill", "read", "subagent", "server", "tool"]
"""The user typed it; the model called a skill, read its file, started a subagent, or called a server or a tool."""


class Invocations(Struct, frozen=True, array_like=True, gc=False):
    """The uses of one name in one way."""

    way: Way
    name: str
    ids: list[int]
    """A number for each use, which is the same where a resumed or forked session repeats it."""
    last: str | None


class SessionUsage(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one session's logs show, whatever is configured today."""

    invocations: tuple[Invocations, ...] = ()
    offered: dict[str, str] = {}
    """The names in each listing that is logged, a line for each: of `skill`, `subagent` and `tool`."""
    unseen: tuple[UsageKind, ...] = ()
    """The kinds of which a use may be missing from the logs."""
    is_local: bool = False
    """It ran on this machine, and so had this user's personal set-up of the time."""


class ItemUsage(Struct, frozen=True, kw_only=True):
    """A skill, command, subagent or MCP server that one agent has today, with its use in this project's sessions."""

    agent: str
    kind: UsageKind
    name: str
    path: str
    scope: Scope
    """Unless it is `project` or `local`, other projects have it too, and their sessions are not counted."""
    plugin: str | None = None
    tokens: int | None
    """In every session: its entry in the listing. For a server they are measured, and None without a measurement."""
    measured: str | None = None
    """For a server, when the recorded run began that `tokens` come from."""
    times_used: int | None
    """None if no use was seen, and no session is known to have had it and to show its use."""
    times_typed: int = 0
    """Of those, how often the user called it by name."""
    sessions_used: int
    sessions_offered: int
    """Those that used it, or that had it and whose logs would show a use."""
    sessions_unknown: int
    """Those that may have had it, or whose logs may not show a use. Sessions from before it existed are in no count."""
    last_used: str | None
    named_in: tuple[str, ...] = ()
    """If the model has not used it: the other instruction files that name it, and may depend on it."""
    advice: UsageAdvice = "wait"
    next_step: str = ""
