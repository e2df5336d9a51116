"""Start-up probes for checks, the matrix and a skill's installation, which prepare worlds of their own."""

from heeded.agents.protocol import Agent
from heeded.agents.shared.installation import find_program, installed_version
from heeded.loaded.probe.capture import ProbeOptions
from heeded.loaded.probe.measure import measure
from heeded.loaded.probe.programs import locate
from heeded.loaded.probe.run import agents_to_run, named_in, ready
from heeded.loaded.survey import Project, View, view_of
from heeded.model.errors import Announce
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario
from heeded.project.config import read_config
from heeded.project.setup import Setup
from heeded.project.worlds import for_agent
from heeded.system.world import World


class Prober:
    """Probes an agent at the version that a world names, which is fetched if need be."""

    def __init__(self, setup: Setup, program: str | None, timeout: float, announce: Announce | None) -> None:
        self._setup = setup
        self._program = program
        self._timeout = timeout
        self._announce = announce

    def survey(self, world: World) -> Project:
        """Predict for the agents that can be run here, each at the version of its program."""
        agents = agents_to_run(self._setup, world, self._program)
        worlds = [ready(world, agent, self._setup, self._program, self._announce)[0] for agent in agents]
        views = [view_of(agent, own, "error") for agent, own in zip(agents, worlds, strict=True)]
        return Project(world, read_config(world), views)

    def probe_view(self, view: View) -> tuple[World, Resolution]:
        world = view.world
        if program := self._program_for(view.agent):
            world = for_agent(world, view.agent, self._setup.version, program)
        return world, self.measure(world, view.agent)

    def measure(self, world: World, agent: Agent) -> Resolution:
        # A condition may have changed the variables that find programs and the cache.
        env = self._setup.variables
        program = self._program_for(agent) or find_program(agent.spec, env)
        is_wanted = program is not None and installed_version(agent.spec, program) in (None, world.version)
        found = locate(
            agent.spec, env, program=program if is_wanted else None, version=world.version, announce=self._announce
        )
        return measure(world, agent, found, Scenario(), ProbeOptions(timeout=self._timeout)).probed

    def _program_for(self, agent: Agent) -> str | None:
        is_its = len(self._setup.agents) == 1 or agent in named_in(self._program or "", self._setup.chosen())
        return self._program if is_its else None
