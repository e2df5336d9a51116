"""What an adapter provides so that experiments can run its agent: `trial.py`, optional."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from heeded.agents.logs import Row
from heeded.model.scenario import ToolCall

Trouble = Literal["turn_cap", "cost_cap", "api_error", "rate_limited", "login_failed"]


class Turn(Struct, frozen=True, kw_only=True):
    """One message of the user, to an agent whose home is empty but for the turns before."""

    program: str
    prompt: str
    home: str
    project: str
    cache: str
    """A folder that outlasts the trial, for code that the program unpacks."""
    model: str | None = None
    login: tuple[str, str]
    """The variable that held the key or token, and its value."""
    base_url: str | None = None
    """Without `/v1`."""
    session: str | None = None
    """The session to continue."""
    max_turns: int
    max_usd: float | None = None
    args: tuple[str, ...] = ()


class Launch(Struct, frozen=True, kw_only=True):
    argv: tuple[str, ...]
    env: Mapping[str, str]


class Usage(Struct, frozen=True):
    """Of one model call. `input` leaves out what the cache held or took."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Account(Struct, kw_only=True):
    """What the agent says of a session so far. None is unknown."""

    session: str | None = None
    finished: int = 0
    """How many of the user's turns it answered to the end."""
    trouble: Trouble | None = None
    detail: str = ""
    calls: int = 0
    """Of the model, in the main conversation."""
    usage: list[Usage] = []
    """Of each call, or of several together."""
    first: Usage | None = None
    cost: float | None = None
    skills: tuple[str, ...] = ()
    near_limit: bool = False
    resumes_at: float | None = None
    """When the limit that was reached ends, in seconds since 1970."""


class Trialist(Protocol):
    LOGINS: tuple[str, ...]
    """The variables that may hold its key or token, in the order tried."""
    TOKENS: tuple[str, ...]
    """Those of them that hold a subscription's token, which goes to the vendor alone."""
    TOKEN_PREFIXES: tuple[str, ...]
    """How such a token starts, whichever variable holds it."""
    REPORTS_COST: bool
    REHEARSAL_MODEL: str | None
    """The model to name to a scripted endpoint, where the design names none and the agent has no default."""

    def launch(self, turn: Turn) -> Launch:
        """It may write settings into `turn.home`. Every tool is allowed, and the project's hooks run."""

    def account(self, output: Sequence[Row], log: Sequence[Row]) -> Account:
        """From all that it printed and logged; both may be cut short, or still growing."""

    def shell_call(self, command: str) -> ToolCall: ...

    def skill_call(self, name: str, path: str) -> ToolCall: ...


def trouble_in(message: str, status: object = None) -> Trouble:
    """The kind of an API error. Several agents give only its words."""
    if status in (401, 403) or (
        not status and re.search(r"(?i)\b40[13]\b|unauthori[sz]ed|authenticat|api.key", message)
    ):
        return "login_failed"
    if status == 429 or (
        not status and re.search(r"(?i)\b429\b|(?:rate|usage).limit|quota|too many requests", message)
    ):
        return "rate_limited"
    return "api_error"


def of_type(rows: Iterable[Row], *types: str) -> list[Row]:
    return [row for row in rows if row.get("type") in types]


def counts(table: object, *keys: str) -> list[int]:
    """Whole numbers from a table of token counts; 0 for each that is missing."""
    values = (table.get(key) if isinstance(table, dict) else None for key in keys)
    return [value if isinstance(value, int) else 0 for value in values]


def option(name: str, value: object) -> tuple[str, ...]:
    return () if value is None else (name, str(value))


def with_cache(total: int, cached: int, written: int, output: int) -> Usage:
    """From counts whose input includes the cache's share."""
    return Usage(max(0, total - cached - written), cached, written, output)
