"""The settings in which Claude Code can be given secrets."""

import os
from typing import Any

from heeded.agents.claude.config import Config, read_json
from heeded.documents.settings import lookup
from heeded.machine.paths import join
from heeded.machine.world import World


def settings(world: World) -> list[Any]:
    config = Config(world)
    own_state = lookup(config.state, "projects", config.project.replace(os.sep, "/"))
    server_lists = [config.state, own_state, read_json(world.disk, join(world.cwd, ".mcp.json"))]
    servers = [lookup(each, "mcpServers") for each in server_lists]
    return [*(layer.values for layer in config.layers), config.state.get("env"), *servers]
