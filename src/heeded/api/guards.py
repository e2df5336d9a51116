"""Guards: making them from rules, and trying them."""

from collections.abc import Sequence

from msgspec import Struct

from heeded.agents.protocol import Agent
from heeded.auditing.subject import subject_of
from heeded.documents.shapes import require_known
from heeded.fixing.apply import make_changes
from heeded.guarding.attempts import Attempt, try_guards
from heeded.guarding.enforce import GuardPlan, acts_of, guards_of, plan_guards
from heeded.machine.world import World
from heeded.machine.writing import locked
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.probing.capture import ProbeOptions
from heeded.probing.survey import agents_to_run, ready
from heeded.scanning.project import shows_signs
from heeded.scanning.setup import DEFAULT, Setup
from heeded.scanning.worlds import StrPath, moved_to


class GuardReport(Struct, frozen=True, kw_only=True):
    """Which forbidden acts got through, and by which routes."""

    schema: int = SCHEMA
    attempts: tuple[Attempt, ...]
    notes: tuple[str, ...]


def enforce(
    folder: StrPath = ".", setup: Setup = DEFAULT, *, ids: Sequence[str] = (), hook: bool = False, apply: bool = False
) -> GuardPlan:
    """Turn the rules, or those with the given ids, into deny rules and with `hook` also a hook. `apply` writes them."""
    if not apply:
        return _plan(setup.open(folder), setup, ids, hook)
    # Planned under the lock, so that what another process has just added stays.
    with locked(setup.open(folder).root):
        plan = _plan(setup.open(folder), setup, ids, hook)
        make_changes(plan.changes)
    return plan


def _plan(world: World, setup: Setup, ids: Sequence[str], hook: bool) -> GuardPlan:
    rules = subject_of(world).rules
    for identity in ids:
        require_known("rule", identity, [rule.id for rule in rules], "--id")
    agents = [each for each in setup.chosen() if setup.agents or (each.has("guards") and shows_signs(world, each))]
    if not rules or not agents:
        raise InputError("there is no rule to enforce, or no agent to guard; see `heeded rules suggest` and --agent")
    return plan_guards(world, agents, [rule for rule in rules if not ids or rule.id in ids], hook)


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
    of_rules = [act for rule in subject_of(world).rules for act in acts_of(rule)]
    attempts, notes = [], [] if run_hooks else ["Hooks were off; --run-hooks tries the guards that are hooks."]
    for agent in agents:
        guards = guards_of(agent)
        own, found = ready(world, agent, setup, program, announce)
        acts = {(act.kind, act.target): act for act in (*guards.denied_acts(own), *of_rules)}
        attempts += try_guards(
            own, agent, found, list(acts.values()), ProbeOptions(run_hooks=run_hooks, timeout=timeout)
        )
        notes.append(guards.NOTE)
    if not attempts:
        raise MeasureError("no rule or deny rule forbids a command or a path, so there is nothing to try")
    return GuardReport(attempts=tuple(attempts), notes=tuple(notes))
