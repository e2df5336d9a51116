"""Putting heeded's hooks into an agent's settings, and taking them out."""

import os
import shlex
import sys
from typing import Any, cast

from msgspec import Struct

from heeded.agents.protocol import Agent
from heeded.agents.recording import Hooks
from heeded.documents.json_edit import EMPTY, prepended, without
from heeded.documents.settings import SettingsError, lookup
from heeded.machine.world import World
from heeded.machine.writing import write_atomically
from heeded.model.errors import InputError

_MARK = " -m heeded hook run "
_SECONDS = 10


class HookChange(Struct, frozen=True, kw_only=True):
    agent: str
    path: str
    events: tuple[str, ...]
    """Those that now run heeded."""
    changed: bool
    note: str = ""


def set_hooks(world: World, agent: Agent, *, install: bool, in_project: bool, edits: bool) -> HookChange:
    hooks = cast(Hooks, agent.part("hooks"))
    events = hooks.EVENTS
    path = world.disk.real(hooks.settings_file(world, in_project))
    if (problem := world.disk.problem(path)) not in (None, "missing"):
        raise InputError(f"{world.shown(path)} cannot be changed: {problem}")
    before = world.disk.read(path).decode(errors="surrogateescape") if problem is None else ""
    # -P keeps the repository's own modules from being imported in heeded's place.
    command = f"{shlex.quote(sys.executable)} -P{_MARK}--agent {agent.spec.name} 2>/dev/null || true"
    entry = {"hooks": [{"type": "command", "command": command, "timeout": _SECONDS}]}
    wanted: dict[str, Any] = {events.start: entry, events.end: entry} if install else {}
    if install and edits and events.edit:
        wanted[events.edit] = {"matcher": events.edit_tools, **entry}
    text = before if before.strip() else EMPTY
    try:
        for event in filter(None, (events.start, events.end, events.edit)):
            text = without(text, ("hooks", event), _is_ours)
        for event, item in wanted.items():
            text = prepended(text, ("hooks", event), item)
    except SettingsError as error:
        raise InputError(f"{world.shown(path)}:{error.line or 1} is {error}; nothing was changed") from None
    changed = text != before and (bool(before.strip()) or install)
    if changed and text == EMPTY:
        os.unlink(path)
    elif changed:
        write_atomically(path, text.encode(errors="surrogateescape"))
    note = events.after_install if install else ""
    return HookChange(agent=agent.spec.name, path=world.shown(path), events=tuple(wanted), changed=changed, note=note)


def _is_ours(entry: Any) -> bool:
    handlers = lookup(entry, "hooks")
    commands = [str(lookup(handler, "command")) for handler in handlers] if isinstance(handlers, list) else []
    return bool(commands) and all(_MARK in command for command in commands)
