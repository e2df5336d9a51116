"""From rules to the agents' own deny rules and hooks."""

import os
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent, Guards
from heeded.agents.shared.guards import HOOK_KEYS, Act, editing, settings_text, text_edit
from heeded.followed.guards.guarded import hook_action, named_by
from heeded.followed.guards.state import (
    GuardState,
    guards_of,
    hook_command,
    installed_hooks,
    is_our_hook,
    read_state,
    state_bytes,
)
from heeded.followed.rules.current import CurrentRules, current_rules
from heeded.followed.rules.inventory import current_inventory
from heeded.loaded.fix.plan import Change, content_at, make_changes
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project
from heeded.loaded.use import shows_signs
from heeded.model.errors import InputError
from heeded.model.findings import Edit
from heeded.model.inventory import RuleInventory
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule, bare
from heeded.on_disk.instructions import InstructionSet
from heeded.project.config import CONFIG_FILE
from heeded.project.setup import DEFAULT, Setup, edited, moved_to
from heeded.project.wording import listed
from heeded.shell.flags import has_flag
from heeded.shell.matching import spellings, written_words
from heeded.system.git import main_checkout
from heeded.system.paths import StrPath, in_work_tree, join
from heeded.system.world import World
from heeded.system.writing import locked_files
from heeded.text.json_edit import with_only
from heeded.text.settings import require_known


class GuardPlan(Struct, frozen=True, kw_only=True):
    """The edits that turn rules into agents' own guards."""

    schema: int = SCHEMA
    root: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    """What is not enforced, and what the guards depend on."""
    inventory: RuleInventory | None = None
    """The counts of the project's rules, without their list; None when guards are removed."""


class GuardRequest(NamedTuple):
    """What the user asks of `rules enforce`."""

    ids: Sequence[str]
    hook: bool | None
    remove: bool


def enforce(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    ids: Sequence[str] = (),
    hook: bool | None = None,
    remove: bool = False,
    apply: bool = False,
) -> GuardPlan:
    """Bring the agents' deny rules and heeded's hook in line with the rules. `apply` writes the changes.

    `ids` adds those rules alone. `remove` takes their guards out, or all without `ids`. `hook` of None keeps the
    present choice, which at first is a hook.
    """
    request = GuardRequest(ids, hook, remove)
    plan = _plan(setup.open(folder), setup, request)
    paths: set[str] = set()
    while apply and not paths.issuperset(change.path for change in plan.changes):
        paths.update(change.path for change in plan.changes)
        # Planned again under the locks, so that what another process has just added stays.
        with locked_files(paths):
            plan = _plan(setup.open(folder), setup, request)
            if paths.issuperset(change.path for change in plan.changes):
                make_changes(plan.changes)
    return plan


def acts_of(rule: Rule) -> Iterator[Act]:
    """Yield the commands and paths that a rule forbids whatever the circumstances."""
    if rule.when or rule.unless or (rule.kind == "ask_first" and (rule.require or rule.forbid)):
        return
    if rule.kind == "require_flag":
        yield from (Act("run", each, rule.id, hook_only=True) for each in rule.commands if _lacks_a_flag(rule, each))
    if rule.kind == "protect_branch":
        pushes = (each for each in rule.commands or ("git push",) if written_words(each)[:2] == ("git", "push"))
        for push, branch in product(pushes, rule.branches):
            # A deny rule matches the start of a command, and so would stop a push of `main:backup`.
            yield Act("run", f"{push} origin {branch.replace('*', 'x')}", rule.id, hook_only=True)
    commands = {"forbid_command": rule.commands, "ask_first": rule.commands, "prefer_command": rule.instead_of}
    for command in commands.get(rule.kind, ()):
        needs_parser = rule.kind == "prefer_command" and any(_starts(command, each) for each in rule.commands)
        yield Act("run", command, rule.id, rule.kind == "ask_first", needs_parser)
    # A deny rule for the other patterns would also stop what `!` lets through.
    has_exceptions = any(pattern.startswith("!") for pattern in rule.paths)
    for pattern in rule.paths if rule.kind == "protect_path" and not has_exceptions else ():
        if not rule.existing:
            yield Act("change", pattern, rule.id)
        if rule.reading:
            yield Act("read", pattern, rule.id)


def _lacks_a_flag(rule: Rule, command: str) -> bool:
    words = written_words(command)
    return any(has_flag(words, words, flag) is False for flag in rule.flags)


def _starts(unwanted: str, preferred: str) -> bool:
    """Return whether a deny rule for the unwanted command would stop the preferred one too."""
    program, *arguments = written_words(preferred)
    # An agent may take `./bin/brew` for `brew`.
    names = (program, os.path.basename(program))
    return any((name, *arguments)[: len(each)] == each for name in names for each in spellings(written_words(unwanted)))


def deniable_acts(rules: Sequence[Rule]) -> list[Act]:
    return [act for rule in rules for act in acts_of(rule) if not act.hook_only]


def is_set_up(world: World, agent: Agent) -> bool:
    guards = guards_of(agent)
    return world.disk.exists(join(world.root, guards.STATE_FILE)) or any(installed_hooks(world, guards))


def plan_guards(world: World, agents: Sequence[Agent], request: GuardRequest) -> GuardPlan:
    # Removing all must work however broken the rules are.
    current = CurrentRules([], {}, []) if request.remove and not request.ids else current_rules(world)
    if not request.remove and not (agents and (current.rules or any(is_set_up(world, each) for each in agents))):
        if current.broken:
            raise InputError(current.broken[0].message)
        raise InputError("there is no rule to enforce, or no agent to guard; see `heeded rules suggest` and --agent")
    known = [*(rule.id for rule in current.rules), *(each for agent in agents for each in _ids_in_use(world, agent))]
    for identity in request.ids:
        require_known("rule", identity, known, "--id")
    changes: list[Change] = []
    notes = [f"{mistake.sentence} Its guards stay as they are." for mistake in current.broken]
    for agent in agents:
        edits, said = _plan_for(world, agent, current, request)
        changes += [change for edit in edits if (change := _change(world, edit))]
        notes += said
    return GuardPlan(root=world.root, changes=tuple(changes), notes=tuple(dict.fromkeys(notes)))


def _ids_in_use(world: World, agent: Agent) -> list[str]:
    state = read_state(world, guards_of(agent))
    return [*(rule.id for rule in (state.rules if state else ())), *_ids_in_hooks(world, guards_of(agent))]


def _ids_in_hooks(world: World, guards: Guards) -> list[str]:
    return [identity for hook in installed_hooks(world, guards) for identity in hook.ids]


def chosen_rules(current: CurrentRules, before: GuardState | None, all_rules: bool) -> list[Rule]:
    """Return the rules that a record stands for today. A typo in a rule does not lift its guard."""
    stored = before.rules if before else ()
    rules = current.rules if all_rules else [rule for each in stored for rule in current.successors(each)]
    return [*rules, *(each for each in stored if current.is_broken(each.id))]


def _plan_for(world: World, agent: Agent, current: CurrentRules, request: GuardRequest) -> tuple[list[Edit], list[str]]:
    guards = guards_of(agent)
    before = read_state(world, guards)
    all_rules = bool(before and before.all_rules) if request.ids else not request.remove
    wanted = [*chosen_rules(current, before, all_rules), *named_by(current.rules, _ids_in_hooks(world, guards))]
    named = [rule for rule in current.rules if rule.id in request.ids]
    if request.remove:
        wanted = [rule for rule in wanted if rule.id not in request.ids]
        all_rules = all_rules and not named
    else:
        wanted += named
    wanted = list(dict.fromkeys(wanted))
    rules = [rule for rule in wanted if hook_action(rule)]
    shared = [rule for rule in rules if not current.is_personal(rule)]
    with_hook = (before is None or before.hook) if request.hook is None else request.hook

    denials = guards.denials(world, deniable_acts(shared), before.entries if before else {})
    stored = tuple(replace(bare(rule), text="") for rule in shared)
    state = GuardState(all_rules=all_rules, hook=with_hook, rules=stored, entries=denials.entries)
    command = hook_command(agent, [rule.id for rule in rules if rule not in shared]) if rules and with_hook else None
    # The record comes first, so that an interrupted run leaves no entry without its owner.
    edits = [Edit(join(world.root, guards.STATE_FILE), state_bytes(state) if rules else None), denials.edit]
    notes = []
    if command is None and _main_checkout_needs_hook(world, guards):
        notes.append(f"{agent.spec.title}'s hook stays, as the main checkout uses it. It guards this worktree too.")
    else:
        edits += _hook_edits(world, guards, command)

    denied = {rule.id for rule in shared if any(acts_of(rule)) and not rule.existing}
    denied -= {act.source for rule in shared for act in acts_of(rule) if act.hook_only or act in denials.left}
    able = ("refuse", "ask") if guards.HOOK_CAN_ASK else ("refuse",)
    unguarded = {rule.id for rule in wanted if not (command and hook_action(rule) in able)} - denied
    if unguarded:
        notes.append(f"{agent.spec.title} has no guard for {', '.join(sorted(unguarded))}.")
    if rules:
        notes.append(guards.NOTE)
        notes += guards.obstacles(edited(world, {edit.path: edit.content for edit in edits}), command is not None)
    if denials.foreign:
        notes.append(f"These were there already, so heeded will never remove them: {', '.join(denials.foreign)}.")
    if before is None and (unrecorded := _unrecorded(world, guards, shared)):
        notes.append(f"heeded has no record of writing {agent.spec.title}'s deny rules for {unrecorded}, so they stay.")
    if not request.remove:
        notes += _on_dropped(current, before, _ids_in_hooks(world, guards))
    return edits, notes


def _unrecorded(world: World, guards: Guards, rules: Sequence[Rule]) -> str:
    """Name what the agent's settings forbid apart from these rules."""
    wanted = {act.target.strip("/*") for act in deniable_acts(rules)}
    others = (act.target for act in guards.denied_acts(world) if act.target.strip("/*") not in wanted)
    return listed([f"`{target}`" for target in dict.fromkeys(others)], 8)


def _on_dropped(current: CurrentRules, before: GuardState | None, ids: Sequence[str]) -> Iterator[str]:
    dropped = [rule.id for rule in (before.rules if before else ()) if not current.successors(rule)]
    dropped += [identity for identity in ids if not named_by(current.rules, [identity])]
    if dropped := [identity for identity in dict.fromkeys(dropped) if not current.is_broken(identity)]:
        yield f"The guards of rules that are gone are lifted: {', '.join(dropped)}."
        if not current.drafted:
            yield f"The rules of {CONFIG_FILE} take the place of all drafts; `heeded rules suggest --write` adds those."


def _main_checkout_needs_hook(world: World, guards: Guards) -> bool:
    main = main_checkout(world.disk, world.root)
    state = read_state(world, guards, main) if main != world.root else None
    return state is not None and state.hook


def _hook_edits(world: World, guards: Guards, command: str | None) -> Iterator[Edit]:
    """Yield the edits that leave the hook in the first of the agent's files, and in no other."""
    for index, path in enumerate(guards.hook_files(world)):
        entry = guards.hook_entry(command) if command and index == 0 else None
        if entry or any(hook.path == path for hook in installed_hooks(world, guards)):
            with editing(world, path):
                yield text_edit(path, with_only(settings_text(world, path), HOOK_KEYS, is_our_hook, entry))


def _change(world: World, edit: Edit) -> Change | None:
    path, after = world.disk.real(edit.path), edit.content
    if not any(in_work_tree(path, root) for root in (world.root, main_checkout(world.disk, world.root))):
        raise InputError(f"{world.shown(edit.path)} is not a file of the repository; nothing was changed")
    before = content_at(world, path)
    if before is not None and after is None and world.disk.is_link(edit.path):
        # Removing the target of a link would leave the link broken.
        after = b"{}\n" if path.endswith(".json") else b""
    return Change(path, before, after) if before != after else None


def _plan(world: World, setup: Setup, request: GuardRequest) -> GuardPlan:
    world = moved_to(world, world.root)
    agents = [
        each
        for each in setup.chosen()
        if setup.agents or (each.guards and (shows_signs(world, each) or is_set_up(world, each)))
    ]
    plan = plan_guards(world, agents, request)
    if request.remove:
        return plan
    try:
        inventory = current_inventory(world, InstructionSet(world, instruction_files(Project(world))))
    except InputError:
        # A mistake elsewhere in the settings must not keep the guards from being written.
        return plan
    return replace(plan, inventory=replace(inventory, directives=()))
