"""The settings in which OpenCode can be given secrets."""

from typing import Any

from heeded.agents.opencode.load.config import Config
from heeded.system.world import World


def settings(world: World) -> list[Any]:
    return [Config(world).values]
