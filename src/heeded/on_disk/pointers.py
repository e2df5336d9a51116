"""The pointer graph: which documents the instructions name, and whether they exist."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct

from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.mentions import Mention, mentions
from heeded.text.outline import prose

MAX_HOPS = 2


class Pointer(Struct, frozen=True):
    """A line of `source` names the document `target`. `hops` is 1 for a pointer in an instruction file."""

    source: str
    line: int
    target: str
    hops: int = 1


def named(world: World, source: str) -> tuple[tuple[Mention, str | None], ...]:
    """Return each mention in a file's prose, with the real file that it leads to in the repository or beside it."""
    return world.disk.memo(_named, world.absolute(source), world.root)


def targets(world: World, source: str) -> set[str]:
    return {world.shown(path) for _, path in named(world, source) if path} - {source}


def graph(world: World, sources: Iterable[str]) -> Iterator[Pointer]:
    frontier = sorted(sources)
    visited = set(frontier)
    for hops in range(1, MAX_HOPS + 1):
        found: dict[tuple[str, str], Pointer] = {}
        for source in frontier:
            for mention, path in named(world, source):
                if path and (target := world.shown(path)) != source:
                    found.setdefault((source, target), Pointer(source, mention.line, target, hops))
        yield from found.values()
        frontier = sorted({target for _, target in found} - visited)
        visited.update(frontier)


def pointing(text: str) -> list[Mention]:
    """Return the mentions outside code blocks, but for those that only label a link."""
    return [mention for mention in mentions(prose(text)) if not text.startswith(("](", "`]("), mention.end)]


def spelt_path(mention: Mention) -> str:
    return mention.target.removeprefix("@").replace("%20", " ").replace("\\", "/")


def _named(disk: Disk, source: str, root: str) -> tuple[tuple[Mention, str | None], ...]:
    folder = os.path.dirname(source)
    found = []
    for mention in pointing(disk.text_or_empty(source)):
        options = (disk.real(join(base, spelt_path(mention).lstrip("/"))) for base in (folder, root))
        allowed = (path for path in options if inside(path, root) or inside(path, folder))
        found.append((mention, next((path for path in allowed if disk.is_file(path)), None)))
    return tuple(found)
