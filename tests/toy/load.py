"""What the toy loads."""

from collections.abc import Sequence

from heeded.agents.shared.definitions import SourceFolder, list_definition, read_definitions, strongest
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import SearchArea
from heeded.model.record import Load, Resolution, Scenario
from heeded.system.paths import ancestors, join
from heeded.system.world import World

from . import SPEC

NAMES = ("TOY.md", "TOYS.md")
"""In each folder, the first that exists counts."""
SKILL_PLACES = (".toy/skills", ".agents/skills")
LIMIT = 100


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    usual_home = join(world.home, ".toy")
    home = world.expand(world.env.get("TOY_HOME") or usual_home)
    walk = ancestors(world.cwd, world.root)

    for folder in (home, *reversed(walk)):
        path = ledger.first_file(folder, NAMES)
        if path and (text := ledger.text_to_send(path, "instructions")):
            ledger.send(path, "instructions", text[:LIMIT], cut=len(text) > LIMIT)

    # Strongest first: the start folder's, those above it, the user's.
    paths = [*(join(folder, place) for folder in walk for place in SKILL_PLACES), join(home, "skills")]
    skill_folders = [SourceFolder(path, depth=1) for path in paths]
    for skill in strongest(ledger, read_definitions(ledger, skill_folders)):
        list_definition(ledger, skill)

    area = SearchArea(
        world=world,
        names=NAMES,
        skill_folders=skill_folders,
        skill_places=SKILL_PLACES,
        moved=[usual_home],
        moved_by="TOY_HOME" if home != usual_home else None,
    )
    ledger.sweep(area.explain)
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    return "toy-md" if any(load.status in ("loaded", "truncated") for load in loads) else "none"
