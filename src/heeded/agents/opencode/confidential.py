"""The settings in which OpenCode can be given secrets."""

from typing import Any

from heeded.agents.opencode.config import Config
from heeded.machine.world import World


def settings(world: World) -> list[Any]:
    return [Config(world).values]
