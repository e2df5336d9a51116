"""What a project pulls in from outside itself by a link, an import or a variable, which messages must not quote."""

import re
from collections.abc import Iterable, Mapping

from heeded.agents.shared.decisions import FileDecision
from heeded.system.paths import in_work_tree, inside
from heeded.system.world import World

_SHORTEST_VALUE = 4
_PART = r"[\w+=-]{8,}"


def pulled_in(world: World, decisions: Mapping[str, FileDecision], also_found: Iterable[str]) -> set[str]:
    """Return the real files outside the project that one of its links, imports or settings leads to."""
    chosen = {world.disk.real(path) for path in also_found if inside(path, world.root)}
    outside = {key: one for key, one in decisions.items() if not in_work_tree(key, world.root)}
    while more := {
        key
        for key, one in outside.items()
        if key not in chosen and (inside(one.found_as, world.root) or _is_the_projects(world, one.via, chosen))
    }:
        chosen |= more
    return {path for path in chosen if not in_work_tree(path, world.root)}


def _is_the_projects(world: World, path: str | None, chosen: set[str]) -> bool:
    return path is not None and (inside(path, world.root) or world.disk.real(path) in chosen)


def as_written(text: str, substitutes: Mapping[str, str]) -> str:
    """Replace each substituted value in a text, or a long part of one, with the reference that stood for it."""
    for value, reference in substitutes.items():
        if len(value) >= _SHORTEST_VALUE:
            text = text.replace(value, reference)
            for part in sorted({part for part in re.findall(_PART, text) if part in value}, key=len, reverse=True):
                text = text.replace(part, reference)
    return text
