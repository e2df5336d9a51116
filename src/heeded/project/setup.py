"""Which agents to look at, and how they are started."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names, get_agent
from heeded.agents.protocol import Agent
from heeded.model.errors import InputError
from heeded.project.secrets import SettingsSecrets
from heeded.project.worlds import open_world
from heeded.system.inventory import WhileWaiting
from heeded.system.paths import StrPath
from heeded.system.world import World


class Setup(Struct, frozen=True, kw_only=True):
    """The options that all functions on loads share."""

    agents: Sequence[str] = ()
    """By default, all."""
    version: str | None = None
    """By default the installed one, else the newest verified. It needs a single agent."""
    args: Sequence[str] = ()
    """The agent's own arguments."""
    system_root: StrPath | None = None
    """Stands for `/` when looking for managed files."""
    env: Mapping[str, str] | None = None
    """By default this process's. It also gives the home folder."""

    @property
    def variables(self) -> Mapping[str, str]:
        return os.environ if self.env is None else self.env

    def open(self, folder: StrPath, while_waiting: WhileWaiting = None) -> World:
        world = open_world(
            folder, env=self.env, system_root=self.system_root, args=self.args, while_waiting=while_waiting
        )
        return replace(world, find_secrets=SettingsSecrets())

    def chosen(self) -> list[Agent]:
        names = [self.agents] if isinstance(self.agents, str) else dict.fromkeys(self.agents)
        agents = [get_agent(name) for name in names or agent_names()]
        if self.version and len(agents) > 1:
            # Version numbers of different agents lie far apart, so the major and minor parts name one.
            series = self.version.split(".")[:2]
            fitting = [agent for agent in agents if any(each.split(".")[:2] == series for each in agent.spec.versions)]
            if names or len(fitting) != 1:
                raise InputError("a version belongs to one agent: give --agent once")
            return fitting
        return agents

    def single(self) -> Agent:
        agents = self.chosen()
        if len(agents) != 1:
            raise InputError(f"choose one agent with --agent: {', '.join(agent_names())}")
        return agents[0]


DEFAULT = Setup()


def from_folder(world: World, path: StrPath) -> str:
    """Return a path from the command line: from the current folder if it is there, else from the start folder."""
    spelt = os.fspath(path)
    options = (os.path.abspath(spelt), world.expand(spelt), world.absolute(spelt))
    ordered = sorted(options, key=lambda option: not world.disk.real(option).startswith(world.root))
    return next((option for option in ordered if world.disk.exists(option)), world.expand(spelt))
