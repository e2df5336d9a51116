"""Reading agents' settings: checks on their values, the faults that stop an agent, and `.env` files."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from heeded.text.settings import SettingsError, lookup, parse_json

Check = Callable[[Any], bool]

_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\]|\\{mark}(?![ \t]*+$|[ \t]++#)|\\)*+{mark}" for mark in "\"'`")
_ENV_LINE = (
    r"(?m)^[ \t]*+(?:export[ \t]++)?([\w.-]++)(?:[ \t]*+=|:[ \t])[ \t]*+"
    rf"(?:({_QUOTED})(?=[ \t]*+(?:#|$))|([^#\n]*))"
)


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


def dotenv(text: str) -> dict[str, str]:
    """Parse a `.env` file. A quoted value can span lines. Escapes and references to other variables stay unchanged."""
    lines = re.finditer(_ENV_LINE, re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
    return {line[1]: line[2][1:-1] if line[2] else line[3].strip() for line in lines}


def json_object(text: str, *, comments: bool = False) -> dict[str, Any] | SettingsError:
    """Return the object in a text, or what is wrong with it."""
    try:
        values = parse_json(text, comments=comments)
    except SettingsError as error:
        return error
    return values if isinstance(values, dict) else SettingsError("not a JSON object", 1)
