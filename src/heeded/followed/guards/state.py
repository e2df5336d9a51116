"""What `rules enforce` has set up for one agent: its record beside the agent's settings, and its hook."""

import contextlib
import json
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from heeded.agents.protocol import Agent, Guards
from heeded.agents.shared.guards import HOOK_KEYS, Entries
from heeded.followed.rules.written import validate_check
from heeded.model.errors import InputError
from heeded.model.rules import Rule
from heeded.system.paths import in_work_tree, join
from heeded.system.world import World
from heeded.text.json_edit import listed
from heeded.text.settings import SettingsError, convert, lookup, parse_json

STATE_VERSION = 1
_MARK = " -m heeded rules guard "


class GuardState(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = STATE_VERSION
    all_rules: bool
    """False if the user chose rules with `--id`. Otherwise the hook also guards those written later."""
    hook: bool
    rules: tuple[Rule, ...]
    """The checks as they were enforced, without their text. The hook holds to them if the rule cannot be found."""
    entries: Entries
    """The agent's own rules that heeded wrote, and so may remove."""

    @property
    def refresh(self) -> str:
        """Return the command that brings the guards up to date and keeps the choice of rules."""
        chosen = [] if self.all_rules else [f"--id={rule.id}" for rule in self.rules[:1]]
        return shlex.join(["heeded", "rules", "enforce", *chosen])


class InstalledHook(NamedTuple):
    path: str
    interpreter: str
    ids: list[str]


def guards_of(agent: Agent) -> Guards:
    if agent.guards is None:
        raise InputError(f"heeded does not know how to guard {agent.spec.title}")
    return agent.guards()


def read_state(world: World, guards: Guards, root: str | None = None) -> GuardState | None:
    """Return the record in the project, or in its checkout at `root`."""
    root = root or world.root
    path, name = join(root, guards.STATE_FILE), guards.STATE_FILE
    if not world.disk.exists(path):
        return None
    if not in_work_tree(world.disk.real(path), root):
        raise InputError(f"{name} is a link that leads out of the project")
    try:
        data = parse_json(world.readable(path))
    except SettingsError as error:
        raise InputError(f"{name}:{error.line or 1}: {error}; restore it from git, or delete it") from None
    if isinstance(version := lookup(data, "version"), int) and version > STATE_VERSION:
        raise InputError(f"{name} is of version {version}, which needs a newer heeded")
    state = convert(data, GuardState, name)
    for rule in state.rules:
        validate_check(rule, name)
    return state


def state_bytes(state: GuardState) -> bytes:
    """Return the record with a line for each rule and entry, so that it merges well."""

    def lines(items: Sequence[Any]) -> str:
        return ",".join(f"\n    {json.dumps(each)}" for each in msgspec.to_builtins(items))

    fields = [f'"{name}": {json.dumps(getattr(state, name))}' for name in ("version", "all_rules", "hook")]
    entries = ", ".join(f"{json.dumps(key)}: [{lines(items)}\n  ]" for key, items in state.entries.items())
    fields += [f'"rules": [{lines(state.rules)}\n  ]', f'"entries": {{{entries}}}']
    return ("{\n  " + ",\n  ".join(fields) + "\n}\n").encode()


def hook_command(agent: Agent, ids: Sequence[str]) -> str:
    # -P keeps the repository's own modules from being imported in heeded's place.
    command = f"{shlex.quote(sys.executable)} -P{_MARK}--agent {agent.spec.name}"
    return command + "".join(f" --id={shlex.quote(identity)}" for identity in ids)


def is_our_hook(entry: Any) -> bool:
    commands = _commands(entry)
    return bool(commands) and all(_MARK in command for command in commands)


def installed_hooks(world: World, guards: Guards) -> Iterator[InstalledHook]:
    for path in guards.hook_files(world):
        # Settings that do not parse are a finding of their own, and `enforce` refuses them.
        with contextlib.suppress(ValueError, InputError):
            for entry in filter(is_our_hook, listed(world.disk.text_or_empty(path), HOOK_KEYS)):
                before, _, after = _commands(entry)[0].partition(_MARK)
                interpreter = [word for word in shlex.split(before) if not word.startswith("-")][-1:]
                words = shlex.split(after.partition("; ")[0].replace("--id ", "--id="))
                ids = [word.removeprefix("--id=") for word in words if word.startswith("--id=")]
                yield InstalledHook(path, "".join(interpreter), ids)


def _commands(entry: Any) -> list[str]:
    handlers = lookup(entry, "hooks")
    return [str(lookup(handler, "command")) for handler in handlers] if isinstance(handlers, list) else []
