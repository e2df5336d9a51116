"""Edits that bring a lost file to Copilot CLI."""

import os
from collections.abc import Iterator

from heeded.agents.copilot.instructions import OWN_FILE, OWN_RULES, RULE_SUFFIX
from heeded.agents.shared import edits
from heeded.model.findings import Remedy
from heeded.model.record import Load
from heeded.system.paths import inside, join
from heeded.system.world import World

_LOST_IMPORTS = ("imports_unsupported", "import_not_parsed", "import_too_deep", "import_limit")


def remedies(world: World, load: Load) -> Iterator[Remedy]:
    """Yield links under a name that only this agent reads, so that no other gets the text twice."""
    path = world.absolute(load.link or load.path)
    if not inside(path, world.root) or world.disk.problem(path):
        return
    stem = os.path.splitext(os.path.basename(path))[0].lstrip(".")
    if load.reason == "unknown_name" and load.kind == "rule" and OWN_RULES in path:
        yield from edits.rename(world, path, join(os.path.dirname(path), stem + RULE_SUFFIX))
    elif load.reason in _LOST_IMPORTS or (load.reason == "unknown_name" and load.kind in ("instructions", "document")):
        folder = os.path.dirname(world.absolute(load.via) if load.via else path)
        folder = os.path.dirname(folder) if os.path.basename(folder) in world.places.config_folders else folder
        as_rule = join(folder, OWN_RULES, stem.lower() + RULE_SUFFIX)
        for link in (as_rule,) if load.via else (join(folder, OWN_FILE), as_rule):
            yield from edits.link(world, link, path)
