"""Edits that make a lost file reach Claude Code."""

import os
from collections.abc import Iterator

from heeded.agents.claude.files import CLAUDE_NAMES
from heeded.agents.shared import edits
from heeded.model.findings import Remedy
from heeded.model.record import Load
from heeded.system.paths import join, relative
from heeded.system.world import World
from heeded.text.lines import trim

_AGENTS_MD_OFF = ("shadowed_by_claude_md", "flag_unavailable", "flag_off", "version_too_old", "unknown_name")
_NOT_PARSED = ("import_not_parsed", "import_in_html")


def remedies(world: World, load: Load) -> Iterator[Remedy]:
    path = world.absolute(load.link or load.path)
    via = world.absolute(load.via) if load.via else None
    if load.reason in _AGENTS_MD_OFF and load.kind == "instructions" and os.path.basename(path) == "AGENTS.md":
        yield from _from_claude_md(world, path)
    elif load.reason in _NOT_PARSED and via:
        yield from _add_import(world, via, path)
    elif load.reason == "import_too_deep":
        yield from _add_import(world, join(world.root, "CLAUDE.md"), path)
    elif load.reason == "import_external_unapproved" and via:
        yield from _link_in_place_of_import(world, via, path)


def _from_claude_md(world: World, path: str) -> Iterator[Remedy]:
    """Yield ways to bring a file in by CLAUDE.md, in the way that the project has at its root."""
    folder = os.path.dirname(path)
    main, hidden = (join(folder, name) for name in CLAUDE_NAMES[:2])
    ways = [edits.link(world, main, path), _add_import(world, main, path)]
    # At the root a link comes first, since from a sub-folder an import needs approval.
    for way in ways if folder == world.root or world.disk.is_link(join(world.root, CLAUDE_NAMES[0])) else ways[::-1]:
        yield from way
    for remedy in (*edits.link(world, hidden, path), *_add_import(world, hidden, path)):
        yield Remedy(f"{remedy.summary}, as an import in {world.shown(main)} would not suit every agent", remedy.edits)


def _link_in_place_of_import(world: World, importer: str, path: str) -> Iterator[Remedy]:
    folder = os.path.dirname(importer)
    text = trim(world.disk.text_or_empty(importer))
    if text.removeprefix("@").removeprefix("./") == relative(path, folder):
        yield from edits.link(world, importer, path, replace=True)
    hidden = join(folder, CLAUDE_NAMES[1])
    if os.path.basename(importer) == CLAUDE_NAMES[0]:
        yield from edits.link(world, hidden, path)


def _add_import(world: World, importer: str, target: str) -> Iterator[Remedy]:
    name = relative(target, os.path.dirname(world.disk.real(importer))).replace(" ", "\\ ")
    line = f"@{name}" if name[0].isascii() and (name[0].isalnum() or name[0] == ".") else f"@./{name}"
    return edits.add_import(world, importer, target, line)
