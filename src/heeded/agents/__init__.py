"""The agents: each is one folder here, found by listing this package."""

import os
from functools import cache
from importlib import import_module

from heeded.agents.protocol import Agent
from heeded.model.errors import InputError
from heeded.system.places import Places


@cache
def agent_names() -> tuple[str, ...]:
    found = {
        entry.name: import_module(f"{__name__}.{entry.name}").SPEC.rank
        for folder in __path__
        for entry in os.scandir(folder)
        if entry.name != "shared" and os.path.exists(os.path.join(entry.path, "__init__.py"))
    }
    return tuple(sorted(found, key=lambda name: (found[name], name)))


@cache
def get_agent(name: str) -> Agent:
    if name not in agent_names():
        raise InputError(f"unknown agent {name!r}: choose from {', '.join(agent_names())}")
    return Agent(import_module(f"{__name__}.{name}").SPEC)


def all_places() -> Places:
    return Places.union(get_agent(name).spec.places for name in agent_names())
