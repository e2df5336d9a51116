"""Guards: making them from rules, and trying them."""

from collections.abc import Sequence

from msgspec import Struct

from heeded.agents.guards import Act, Guards
from heeded.agents.protocol import Agent
from heeded.followed.guards.attempts import Attempt, try_guards
from heeded.followed.guards.enforce import GuardPlan, Request, acts_of, is_set_up, plan_guards
from heeded.followed.guards.guarded import current_rules
from heeded.followed.guards.state import guards_of, installed_hooks, read_state
from heeded.loaded.fix.apply import locked_files, make_changes
from heeded.loaded.probe.capture import ProbeOptions
from heeded.loaded.probe.run import agents_to_run, ready
from heeded.loaded.survey import shows_signs
from heeded.model.errors import Announce, MeasureError
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup
from heeded.project.worlds import edited, moved_to
from heeded.system.paths import StrPath
from heeded.system.world import World


class GuardReport(Struct, frozen=True, kw_only=True):
    """Which forbidden acts got through, and by which routes."""

    schema: int = SCHEMA
    attempts: tuple[Attempt, ...]
    notes: tuple[str, ...]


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
    request = Request(ids, hook, remove)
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


def _plan(world: World, setup: Setup, request: Request) -> GuardPlan:
    world = moved_to(world, world.root)
    agents = [
        each
        for each in setup.chosen()
        if setup.agents or (each.has("guards") and (shows_signs(world, each) or is_set_up(world, each)))
    ]
    return plan_guards(world, agents, request)


def probe_guards(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    program: str | None = None,
    run_hooks: bool = False,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> GuardReport:
    """Have a scripted model try what the rules and the agents' deny rules forbid, in a copy with stand-in commands."""
    world = setup.open(folder)
    world = moved_to(world, world.root)
    agents: list[Agent] = [each for each in agents_to_run(setup, world, program) if setup.agents or each.has("guards")]
    of_rules = [act for rule in current_rules(world).rules for act in acts_of(rule)]
    attempts, notes = [], [] if run_hooks else ["Hooks were off; --run-hooks tries the guards that are hooks."]
    for agent in agents:
        guards = guards_of(agent)
        own, found = ready(world, agent, setup, program, announce)
        acts = {(act.kind, act.target): act for act in (*_denied_acts(own, guards), *of_rules)}
        attempts += try_guards(
            own, agent, found, list(acts.values()), ProbeOptions(run_hooks=run_hooks, timeout=timeout)
        )
        notes += [guards.NOTE, *guards.obstacles(own, any(installed_hooks(own, guards)))]
    if not attempts:
        raise MeasureError("no rule or deny rule forbids a command or a path, so there is nothing to try")
    return GuardReport(attempts=tuple(attempts), notes=tuple(notes))


def _denied_acts(world: World, guards: Guards) -> list[Act]:
    """What the agent's settings forbid. heeded's own entries count as their rules, whose spellings are all tried."""
    state = read_state(world, guards)
    if state is None:
        return list(guards.denied_acts(world))
    edit = guards.denials(world, [], state.entries).edit
    theirs = guards.denied_acts(edited(world, {edit.path: edit.content}))
    return [*theirs, *(act for rule in state.rules for act in acts_of(rule))]
