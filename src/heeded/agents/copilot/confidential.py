"""The settings in which Copilot CLI can be given secrets."""

from typing import Any

from heeded.agents.copilot.load.layout import find_layout, read_settings
from heeded.system.paths import join
from heeded.system.world import World


def settings(world: World) -> list[Any]:
    layout = find_layout(world)
    return [layout.settings, read_settings(world.disk, join(layout.home, "mcp-config.json"))]
