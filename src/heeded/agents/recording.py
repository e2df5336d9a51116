"""What an adapter provides so that real runs can be recorded: `relay.py` and `hooks.py`, both optional."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from msgspec import Struct

from heeded.machine.world import World
from heeded.wire.exchange import Request


class Endpoint(Struct, frozen=True, kw_only=True):
    """Where the agent sends its requests, and how to make it send them to the same path on loopback."""

    url: str
    env: Mapping[str, str]
    """The variables in effect for the agent, its settings' included: they name its proxy and certificates."""
    redirect: Callable[[str, Mapping[str, str], str], tuple[tuple[str, ...], Mapping[str, str]]]
    """From the loopback URL, the variables that exempt it from proxies, and a scratch folder: all of the agent's
    arguments, and the variables to add."""
    changed: tuple[str, ...] = ()
    """How a proxy changes what the agent does."""


class Relay(Protocol):
    """`relay.py`."""

    def endpoint(self, world: World) -> Endpoint:
        """Raise MeasureError, with the cause, where a proxy would break the run or cannot be put in its way."""


class HookEvents(Struct, frozen=True, kw_only=True):
    start: str = "SessionStart"
    end: str = "SessionEnd"
    end_seconds: int = 10
    """The longest that it lets a hook take at the end."""
    takes_bom: bool = True
    """Whether it reads a settings file that starts with a BOM."""
    edit: str | None = None
    edit_tools: str = ""
    after_install: str = ""
    """What the user must still do."""
    unseen: tuple[str, ...] = ()
    """What its session log leaves out."""


class Hooks(Protocol):
    """`hooks.py`, for an agent whose settings take `{"hooks": {EVENT: [{"hooks": [{"command": …}]}]}}`."""

    EVENTS: HookEvents

    def settings_file(self, world: World, in_project: bool) -> str: ...

    def logged_requests(self, rows: Iterable[dict[str, Any]]) -> Iterator[tuple[Request, str | None]]:
        """For each turn in a session log, a request that holds what was new in it; and the version, if logged."""
