"""The agents: each is one folder here, found by listing this package."""

import os
from functools import cache
from importlib import import_module

from heeded.agents.protocol import Agent
from heeded.model.errors import InputError
from heeded.system.places import Places


@cache
def _agents() -> dict[str, Agent]:
    folders = (entry for entry in os.scandir(os.path.dirname(__file__)) if entry.name != "shared")
    names = [folder.name for folder in folders if os.path.exists(os.path.join(folder.path, "__init__.py"))]
    return {name: import_module(f"{__name__}.{name}").AGENT for name in names}


@cache
def agent_names() -> tuple[str, ...]:
    return tuple(sorted(_agents(), key=lambda name: (_agents()[name].spec.rank, name)))


def get_agent(name: str) -> Agent:
    if name not in _agents():
        raise InputError(f"unknown agent {name!r}: choose from {', '.join(agent_names())}")
    return _agents()[name]


def all_agents() -> list[Agent]:
    return [get_agent(name) for name in agent_names()]


def all_places() -> Places:
    return Places.union(agent.spec.places for agent in all_agents())


@cache
def meaning(code: str | None) -> str | None:
    """Return the shared reason code that an agent's own code stands for. Any other code stands for itself."""
    own = (get_agent(name).spec.reasons.get(code or "") for name in agent_names())
    return next((reason.means for reason in own if reason and reason.means), code)
