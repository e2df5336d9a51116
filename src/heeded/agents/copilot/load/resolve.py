"""Predicting what Copilot CLI loads."""

from collections.abc import Sequence

from heeded.agents.copilot import SPEC
from heeded.agents.copilot.load.instructions import Instructions
from heeded.agents.copilot.load.layout import find_layout
from heeded.agents.copilot.load.not_loaded import NotLoaded
from heeded.agents.copilot.load.skills import enabled_skills, list_skills, sources
from heeded.agents.copilot.load.subagents import list_subagents, named, subagents
from heeded.agents.shared import arguments
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Load
from heeded.model.resolution import Resolution, Scenario
from heeded.system.world import World


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    layout = find_layout(world)
    instructions = Instructions(world, layout, ledger)
    instructions.at_start()
    searched = sources(world, layout)
    skills = enabled_skills(layout, ledger, searched)
    list_skills(world, ledger, skills)
    agents = subagents(world, layout, ledger)
    list_subagents(world, layout, ledger, agents)
    if chosen := arguments.last(world.args, "--agent"):
        if (main := named(agents, chosen)) is None:
            ledger.halt("<--agent>", None, f"there is no custom agent {chosen!r}.", "Name one of the custom agents.")
        elif main.header.body.strip():
            ledger.send(main.path, "subagent", main.header.body)
    not_loaded = NotLoaded(world, layout, ledger, searched)
    if not world.loads_only:
        not_loaded.defer_nested(instructions)
    for ledger.step, step in enumerate(scenario.steps, 1):
        if step.kind == "read":
            instructions.on_view(step.target)
        elif step.kind == "skill":
            for skill in skills:
                if skill.name == step.target and not skill.header.by_name_only and skill.header.body.strip():
                    ledger.send(skill.path, skill.kind, skill.header.body)
        elif step.kind == "subagent" and (agent := named(agents, step.target)) and agent.header.body.strip():
            ledger.send(agent.path, "subagent", agent.header.body)
    if not world.loads_only:
        not_loaded.sweep()
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    """Name the mode. No file takes the place of another, so there is only one."""
    return "combined" if any(load.reached and load.kind in ("instructions", "rule") for load in loads) else "none"
