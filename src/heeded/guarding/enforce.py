"""From rules to the agents' own deny rules and hooks."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import cast

from msgspec import Struct

from heeded.agents.guards import Act, Guards
from heeded.agents.protocol import Agent
from heeded.fixing.plan import Change, content_at, may_write
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule

# What can be judged from one call, before it runs.
HOOKED_KINDS = ("forbid_command", "prefer_command", "protect_path", "content_pattern", "commit_format")


class GuardPlan(Struct, frozen=True, kw_only=True):
    """The edits that turn rules into agents' own guards."""

    schema: int = SCHEMA
    root: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    """What is not enforced, and what the guards depend on."""


def guards_of(agent: Agent) -> Guards:
    if not agent.has("guards"):
        raise InputError(f"heeded does not know how to guard {agent.spec.title}")
    return cast(Guards, agent.part("guards"))


def acts_of(rule: Rule) -> Iterator[Act]:
    commands = {"forbid_command": rule.commands, "ask_first": rule.commands, "prefer_command": rule.instead_of}
    yield from (Act("run", each, rule.id, rule.kind == "ask_first") for each in commands.get(rule.kind, ()))
    # A deny rule for the other patterns would also stop what `!` lets through.
    has_exceptions = any(pattern.startswith("!") for pattern in rule.paths)
    for pattern in rule.paths if rule.kind == "protect_path" and not has_exceptions else ():
        yield Act("change", pattern, rule.id)
        yield from [Act("read", pattern, rule.id)] * rule.reading


def plan_guards(world: World, agents: Sequence[Agent], rules: Sequence[Rule], with_hook: bool) -> GuardPlan:
    changes, notes = [], []
    for agent in agents:
        guards, title = guards_of(agent), agent.spec.title
        edits, left = guards.denials(world, [act for rule in rules for act in acts_of(rule)])
        command = f"{shlex.quote(sys.executable)} -P -m heeded rules guard --agent {agent.spec.name}"
        command += "".join(f" --id={shlex.quote(rule.id)}" for rule in rules)
        hook = guards.hook(world, command) if with_hook else None
        for edit in (*edits, *filter(None, [hook])):
            path = world.disk.real(edit.path)
            if not may_write(world, path):
                raise InputError(f"{world.shown(edit.path)} is not a file of the repository; nothing was changed")
            before = content_at(world, path)
            if isinstance(before, bytes) and before.decode(errors="replace").encode() != before:
                raise InputError(f"{world.shown(edit.path)} is not saved as UTF-8; nothing was changed")
            changes.append(Change(path, before, edit.content))
        unguarded = {act.source for act in left} | {rule.id for rule in rules if not any(acts_of(rule))}
        unguarded -= {rule.id for rule in rules if hook and rule.kind in HOOKED_KINDS}
        notes += [f"{title} has no guard for {', '.join(sorted(unguarded))}."] * bool(unguarded) + [guards.NOTE]
        notes += guards.hook_caveats(world) if hook else ()
    changed = (each for each in changes if each.before != each.after and (each.before or each.after != b"{\n}\n"))
    return GuardPlan(root=world.root, changes=tuple(changed), notes=tuple(notes))
