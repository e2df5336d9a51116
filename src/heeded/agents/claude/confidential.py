"""The settings in which Claude Code can be given secrets."""

from typing import Any

from heeded.agents.claude.load.config import Config, read_json
from heeded.system.paths import join
from heeded.system.world import World


def settings(world: World) -> list[Any]:
    config = Config(world)
    shared = read_json(world.disk, join(world.cwd, ".mcp.json"))
    servers = [config.state.get("mcpServers"), config.state_of(config.project, "mcpServers"), shared.get("mcpServers")]
    return [*(layer.values for layer in config.layers), config.state.get("env"), *servers]
