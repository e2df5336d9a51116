"""What makes one teammate's Gemini CLI load other things than another's."""

from collections.abc import Iterator

from heeded.agents.gemini.load.settings import TRUST_VARIABLE
from heeded.agents.protocol import Condition
from heeded.system.world import World


def conditions(world: World) -> Iterator[Condition]:
    refused = {TRUST_VARIABLE: "false"}
    yield Condition(name="trusted", about="the folder is trusted", env={TRUST_VARIABLE: "true"})
    yield Condition(name="untrusted", about="a headless run in a folder that is not trusted", env=refused)
    yield Condition(name="skip trust", about="--skip-trust stands in for trust", env=refused, args=("--skip-trust",))
