"""The settings in which Gemini CLI can be given secrets."""

from typing import Any

from heeded.agents.gemini.load.settings import Settings
from heeded.system.world import World


def settings(world: World) -> list[Any]:
    found = Settings(world)
    from_files = {name: value for name, value in found.env.items() if name not in world.env}
    return [*(layer.values for layer in found.layers), from_files]
