"""The one mask that all of a command's output passes."""

import contextlib
import os
from functools import cache
from typing import TYPE_CHECKING, Any

from heeded.model.errors import InputError
from heeded.text.secrets import Redactor, as_variables

if TYPE_CHECKING:
    from heeded.system.world import World

_JSON_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', "\\\\": "\\"}
_worlds: "list[World]" = []


def watch(world: "World") -> None:
    """Also mask the secrets in the agents' settings of this world."""
    if not any((world.cwd, world.args) == (each.cwd, each.args) for each in _worlds):
        _worlds.append(world)
        _redactor.cache_clear()


def masked(text: str) -> str:
    return _redactor().text(text)


def masked_data(data: object, encoded: str) -> Any:
    """The data with its secrets masked, or None if its JSON shows none. Searching that is far quicker than a walk."""
    redactor = _redactor()
    # Most members repeat, and each is searched once.
    members = '\n"'.join(set(encoded.split(',"')))
    for escape, character in _JSON_ESCAPES.items():
        members = members.replace(escape, character)
    return redactor.data(data) if redactor.text(members) != members else None


@cache
def _redactor() -> Redactor:
    secrets: list[str] = []
    for world in _worlds:
        # Where there are too many, the commands that quote files refuse, and their message must get out.
        with contextlib.suppress(InputError):
            secrets += world.secrets
    return Redactor({**os.environ, **as_variables(secrets, "SETTINGS")})
