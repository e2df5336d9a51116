"""Edits that bring a lost file to Gemini CLI."""

import os
from collections.abc import Iterator

from heeded.agents.gemini import SPEC
from heeded.agents.shared import edits
from heeded.model.findings import Remedy
from heeded.model.record import Load
from heeded.system.paths import ancestors, relative
from heeded.system.world import World

_IMPORTABLE = ("unknown_name", "untrusted_settings", "import_not_parsed", "import_too_deep")


def remedies(world: World, load: Load) -> Iterator[Remedy]:
    """Yield an import, since context.fileName holds only for runs started in the folder that has the setting."""
    if load.kind not in ("instructions", "import") or load.reason not in _IMPORTABLE:
        return
    disk, path = world.disk, world.absolute(load.link or load.path)
    if load.via and load.reason == "import_not_parsed":
        importer = world.absolute(load.via)
    else:
        folders = ancestors(os.path.dirname(path), world.root)
        if load.kind == "import":
            folders = [folder for folder in folders if disk.is_file(os.path.join(folder, SPEC.main_file))]
        usable = (folder for folder in folders if not os.path.basename(folder).startswith("."))
        importer = os.path.join(next(usable, world.root), SPEC.main_file)
    way = relative(path, os.path.dirname(importer))
    # An import ends at the first white space.
    if len(way.split()) == 1:
        yield from edits.add_import(world, importer, path, f"@{way}" if way.startswith("../") else f"@./{way}")
