from collections.abc import Sequence

from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Load
from heeded.model.resolution import Resolution
from heeded.model.scenario import Scenario
from heeded.system.paths import join
from heeded.system.world import World

from . import SPEC

LIMIT = 100


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    path = join(world.cwd, "TOY.md")
    if text := ledger.text_of(path, "instructions"):
        ledger.send(path, "instructions", text[:LIMIT], cut=len(text) > LIMIT)
    ledger.sweep(lambda candidate: "wrong_case" if candidate.lower() == path.lower() else None)
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    return "toy-md" if any(load.reached for load in loads) else "none"
