"""The settings in which Codex can be given secrets."""

from typing import Any

from heeded.agents.codex.load.config import load_config
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.dotenv import dotenv


def settings(world: World) -> list[Any]:
    config = load_config(world)
    return [*(layer.values for layer in config.layers), dotenv(world.disk.text_or_empty(join(config.home, ".env")))]
