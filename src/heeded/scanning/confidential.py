"""The secrets that users keep in their agents' settings, where no variable of this process shows them."""

from collections.abc import Iterable

from msgspec.structs import replace

from heeded.agents import agent_names, get_agent
from heeded.agents.protocol import Agent
from heeded.documents.secrets import secrets_of
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.scanning.worlds import for_agent

MAX_SECRETS = 500
"""Each is sought in every quotation."""


def with_secrets(world: World, agents: Iterable[Agent] = ()) -> World:
    """By default those of all agents, since one can print another's settings."""
    found: set[str] = set()
    for agent in agents or map(get_agent, agent_names()):
        with world.naming_files():
            found.update(secrets_of(agent.confidential_settings(for_agent(world, agent))))
        if len(found) > MAX_SECRETS:
            raise InputError(f"with those of {agent.spec.title}, the agents' settings hold over {MAX_SECRETS} secrets")
    return replace(world, secrets=tuple(sorted(found)))
