"""Predicting what Codex loads."""

import os
from collections.abc import Sequence

from heeded.agents.codex import SPEC
from heeded.agents.codex.load.agents_md import MAIN, OVERRIDE, send_project_files, send_user_file
from heeded.agents.codex.load.config import load_config
from heeded.agents.codex.load.listing import list_skills
from heeded.agents.codex.load.not_loaded import NotLoaded
from heeded.agents.codex.load.settings_text import note_hooks, send_memory, send_settings
from heeded.agents.codex.load.skills import enabled_skills, send_named, skill_roots
from heeded.agents.codex.load.subagents import list_subagents, subagents
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Load
from heeded.model.resolution import Resolution, Scenario
from heeded.system.world import World


def resolve(world: World, scenario: Scenario) -> Resolution:
    """Predict the loads. Nothing that the model reads makes Codex load more; only starting a custom agent does."""
    ledger = Ledger(world, SPEC, scenario)
    config = load_config(world)
    for fault in config.faults:
        ledger.halt(fault.path, fault.line, fault.cause, fault.fix)
        ledger.skip(fault.path, "settings", "config_error")
    send_settings(world, config, ledger)
    send_memory(world, config, ledger)
    send_user_file(world, config, ledger)
    send_project_files(world, config, ledger)
    roots = skill_roots(world, config)
    skills = enabled_skills(world, config, ledger, roots)
    list_skills(world, config, ledger, roots, skills)
    send_named(world, ledger, skills, scenario.prompt)
    agents = subagents(world, config, ledger)
    list_subagents(world, config, ledger, agents)
    for ledger.step, step in enumerate(scenario.steps, 1):
        agent = agents.get(step.target) if step.kind == "subagent" else None
        if agent and agent.file and (text := agent.settings.get("developer_instructions")):
            ledger.send(agent.file, "subagent", text)
    if not world.loads_only:
        note_hooks(world, config, ledger)
        NotLoaded(world, config, ledger, roots).sweep()
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    """Name the mode: `fallback` where a project's text comes only from files with other names."""
    names = {os.path.basename(load.link or load.path) for load in loads if load.reached and load.kind == "instructions"}
    if names & {MAIN, OVERRIDE}:
        return "agents-md"
    return "fallback" if names else "none"
