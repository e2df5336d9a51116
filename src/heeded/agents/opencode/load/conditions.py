"""What makes one teammate's OpenCode load other things than another's."""

from collections.abc import Iterator

from heeded.agents.opencode.load.config import NO_PROJECT
from heeded.agents.protocol import Condition
from heeded.system.world import World


def conditions(world: World) -> Iterator[Condition]:
    switch = "OPENCODE_DISABLE_CLAUDE_CODE"
    yield Condition(name="no fallbacks", about=f"{switch} is set", env={switch: "1"})
    yield Condition(name="no project settings", about=f"{NO_PROJECT} is set", env={NO_PROJECT: "1"})
