"""Checks on the values in agents' settings, and the faults that stop an agent."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from heeded.text.settings import lookup

Check = Callable[[Any], bool]


class Fault(Struct, frozen=True):
    """Something that stops the agent before its first request."""

    path: str
    line: int | None
    cause: str
    fix: str = "Correct it."


def is_a(*types: type) -> Check:
    return lambda value: type(value) in types


def list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def table_of(check: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(map(check, value.values()))


def tables(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a JSON list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def hook_commands(settings: Any, event: str) -> Iterator[Any]:
    """Yield the commands in `{"hooks": {EVENT: [{"hooks": [{"command": …}]}]}}`."""
    for group in tables(lookup(settings, "hooks", event)):
        yield from (hook.get("command") for hook in tables(group.get("hooks")))
