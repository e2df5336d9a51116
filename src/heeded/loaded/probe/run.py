"""Probing several agents at once."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.agents.shared.installation import find_program
from heeded.loaded.probe.capture import ProbeOptions
from heeded.loaded.probe.measure import measure
from heeded.loaded.probe.programs import locate
from heeded.loaded.scan import Report, Unmeasured, report_of
from heeded.loaded.show import scenario_of
from heeded.loaded.survey import Project, View, ceiling, view_of
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.scenario import Step
from heeded.project.config import read_config
from heeded.project.setup import DEFAULT, Setup
from heeded.project.worlds import for_agent
from heeded.system.paths import StrPath
from heeded.system.world import World


def probe(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    program: str | None = None,
    touch: Sequence[StrPath] = (),
    shell: Sequence[str] = (),
    prompt: str | None = None,
    skill: str | None = None,
    subagent: str | None = None,
    run_hooks: bool = False,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> Report:
    """Measure the loads with the real agents, against a loopback recorder. `shell` commands really run."""
    world = setup.open(folder)
    scenario = scenario_of(world, touch, shell, prompt)
    calls = [Step("skill", skill)] if skill else []
    calls += [Step("subagent", subagent)] if subagent else []
    scenario = replace(scenario, steps=(*scenario.steps, *calls))
    options = ProbeOptions(run_hooks=run_hooks, timeout=timeout)
    config = read_config(world)
    agents = agents_to_run(setup, world, program)

    def run(agent: Agent) -> View | Unmeasured:
        try:
            # A snapshot's caches are not shared between threads.
            own, found = ready(setup.open(world.cwd) if len(agents) > 1 else world, agent, setup, program, announce)
            probed = measure(own, agent, found, scenario, options).probed
        except MeasureError as error:
            return Unmeasured(agent.spec.name, str(error))
        return view_of(agent, own, ceiling(own, agent, setup, config), probed)

    with ThreadPoolExecutor(len(agents)) as pool:
        try:
            results = list(pool.map(run, agents))
        finally:
            options.cancelled.set()
    views = [result for result in results if isinstance(result, View)]
    unmeasured = [result for result in results if isinstance(result, Unmeasured)]
    if not views:
        raise MeasureError("\n".join(one.cause for one in unmeasured))
    return report_of(Project(world, config, views), unmeasured=unmeasured)


def agents_to_run(setup: Setup, world: World, program: str | None) -> list[Agent]:
    """Return the agents that were asked for, else the one that `program` is, else all that are installed."""
    agents = setup.chosen()
    if program and len(agents) > 1:
        fitting = named_in(program, agents)
        if setup.agents or len(fitting) != 1:
            raise InputError("--bin belongs to one agent: give --agent once")
        return fitting
    if setup.agents or len(agents) == 1:
        return agents
    installed = [agent for agent in agents if agent.spec.dialect and find_program(agent.spec, world.env)]
    if not installed:
        commands = "".join(f"\n  npm install -g {agent.spec.package}" for agent in agents if agent.spec.dialect)
        raise MeasureError(f"no agent is installed. Install one, or name its program with --bin:{commands}")
    return installed


def named_in(program: str, agents: Sequence[Agent]) -> list[Agent]:
    """Return the agents named in the last part of the path that names any. A folder above may name another."""
    for part in reversed(program.lower().split(os.sep)):
        if named := [agent for agent in agents if agent.spec.executable and agent.spec.executable in part]:
            return named
    return []


def ready(
    world: World, agent: Agent, setup: Setup, program: str | None, announce: Announce | None
) -> tuple[World, str]:
    """Return the world with the agent's version, and the program to start."""
    if agent.spec.dialect is None:
        raise MeasureError(f"{agent.spec.title} cannot be pointed at a recorder, so it can only be scanned")
    own = for_agent(world, agent, setup.version)
    found = locate(agent.spec, world.env, program=program, version=setup.version, announce=announce)
    actual = for_agent(world, agent, program=found)
    if setup.version and actual.version_source == "installed" and actual.version != setup.version:
        raise InputError(f"{found} is version {actual.version}, not {setup.version}")
    return own if setup.version else actual, found
