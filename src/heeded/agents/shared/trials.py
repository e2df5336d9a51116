"""The types and helpers of an agent's `trial.py`."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from heeded.agents import agent_names, get_agent
from heeded.agents.protocol import TrialDriver
from heeded.agents.shared.logs import Row
from heeded.model.errors import InputError

Trouble = Literal[
    "turn_cap", "cost_cap", "context_cap", "no_answer", "api_error", "rate_limited", "login_failed", "out_of_credit"
]
PRINTED = "printed"
"""The type of a row that stands for a line of plain text in an agent's output. The line is its `text`."""
CUT = "[output truncated]"
"""Replaces an agent's own notice of a cut, whose sizes and file names would tell a judge how much came before."""
MAX_PROMPT_BYTES = 128_000
"""A prompt is one argument of a command, which Linux holds to 128 KiB."""

# Words come first, since vendors send these with the status of a bad request or of a rate limit.
_BY_WORDS: dict[Trouble, str] = {
    # "Your current quota" is money at OpenAI, and a rate limit at Google.
    "out_of_credit": r"insufficient.(?:quota|credits|balance)|credit.balance|out of credits|credits are depleted"
    r"|billing_error|spend(?:ing)?.(?:limit|cap)|organization_usage_limit|your specified \w* ?API usage limits"
    r"|Quota exceeded\. Check your plan|your current quota.{0,200}openai\.com",
    "context_cap": r"(?:prompt|input) is too long|context.(?:length|window|size)|maximum prompt length"
    r"|(?:input|prompt) token count .{0,40} exceeds|reduce the length of the messages",
}
_BY_STATUS: dict[Trouble, tuple[tuple[int, ...], str]] = {
    "out_of_credit": ((402,), r"payment required"),
    "rate_limited": (
        (429, 503, 529),
        r"(?:rate|usage|session|weekly).limit|quota|too many requests|overloaded|at capacity|high demand",
    ),
    "login_failed": ((401, 403), r"unauthori[sz]ed|authenticat|api.key|not logged in"),
}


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


class NoTools(Struct, frozen=True, kw_only=True):
    """What to add to a trial so that the model has no tool that runs, reads, writes or fetches.

    A judge reads text that anyone may have written, with a login at hand, so it must not be able to act on it.
    """

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    files: tuple[str, ...] = ()
    """The files that the arguments name, which a sandbox must show."""


class Tokens(Struct, frozen=True):
    input: int = 0
    """Not counting those read from or written to a cache."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def sent(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Account(Struct, kw_only=True):
    """What the agent says of a session so far. None is unknown."""

    session: str | None = None
    finished: int = 0
    """How many of the user's turns it answered to the end."""
    trouble: Trouble | None = None
    is_retrying: bool = False
    """The trouble is that of its last call, which it means to try again."""
    has_recovered: bool = False
    """It met an error, which sets its exit code, and went on to answer."""
    detail: str = ""
    calls: int = 0
    """Of the model, in the main conversation."""
    usage: list[Tokens] = []
    """Of each call, or of several together."""
    unmetered: int = 0
    """Calls that the model has answered, and whose tokens the agent has not told yet."""
    first: Tokens | None = None
    cost: float | None = None
    """Of all of `usage`."""
    skills: tuple[str, ...] = ()
    near_limit: bool = False
    resumes_at: float | None = None
    """When the limit that was reached ends, in seconds since 1970."""

    def failed(self, message: object, status: object = None, *, retrying: bool = False) -> None:
        self.detail, self.is_retrying = str(message), retrying
        self.trouble = trouble_in(self.detail, status)


def runnable_agents() -> list[str]:
    return [name for name in agent_names() if get_agent(name).trial]


def trial_driver(name: str) -> TrialDriver:
    agent = get_agent(name)
    if agent.trial is None:
        raise InputError(f"heeded cannot run {agent.spec.title} in an experiment")
    return agent.trial()


def trouble_in(message: str, status: object = None) -> Trouble:
    """Classify an API error. Several agents give only its words."""
    for trouble, words in _BY_WORDS.items():
        if re.search(words, message, re.IGNORECASE):
            return trouble
    for trouble, (statuses, words) in _BY_STATUS.items():
        codes = "|".join(map(str, statuses))
        if status in statuses or (not status and re.search(rf"(?i)(?<![\w.:-])(?:{codes})\b|{words}", message)):
            return trouble
    return "api_error"


def last_failure(rows: Sequence[Row], is_failure: Callable[[Row], object], *replies: str) -> Row | None:
    """Return the last failed call, unless a row of one of the types in `replies` came after it."""
    last = next((row for row in reversed(rows) if row.get("type") in replies or is_failure(row)), None)
    return last if last and is_failure(last) else None


def option(name: str, value: object) -> tuple[str, ...]:
    return () if value is None else (name, str(value))


def with_cache(total: int, cached: int, written: int, output: int) -> Tokens:
    """Return tokens from counts whose input includes the cached ones."""
    return Tokens(max(0, total - cached - written), cached, written, output)
