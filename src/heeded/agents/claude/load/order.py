"""One order for files that Claude Code sends in the order of the file system.

It does not sort a folder of rules, so two checkouts of one commit send them in different orders. Prediction and
probe both put them in name order, each followed by its imports, so that a digest holds on every machine.
"""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from heeded.agents.claude.load.files import AGENTS_NAMES, CLAUDE_NAMES, imports_of
from heeded.system.world import World

_FIXED_NAMES = frozenset({*CLAUDE_NAMES, *AGENTS_NAMES, "MEMORY.md"})
_SCOPE_RANK = {"managed": 0, "user": 1, "external": 2}
T = TypeVar("T")


def settled(world: World, items: Sequence[T], path_of: Callable[[T], str]) -> list[T]:
    """Sort each run of files between those with fixed names, which stay in place with their imports."""
    result: list[T] = []
    loose: dict[str, list[T]] = {}
    expected: set[str] = set()
    for item in _agents_md_after_linked_rules(world, items, path_of):
        path = path_of(item)
        real = world.disk.real(path)
        fixed = os.path.basename(path) in _FIXED_NAMES and not any(real in _imported(world, each) for each in loose)
        if fixed or (real in expected and not loose):
            result += [*_sorted(world, loose), item]
            expected.update(_imported(world, real))
        else:
            loose.setdefault(real, []).append(item)
    return result + _sorted(world, loose)


def _agents_md_after_linked_rules(world: World, items: Sequence[T], path_of: Callable[[T], str]) -> list[T]:
    """Move an AGENTS.md behind the rules that link into a deeper folder, which the file system may put anywhere."""
    result: list[T] = []
    waiting: list[T] = []
    imported: set[str] = set()
    passing = False
    for item in items:
        path = path_of(item)
        real, name = world.disk.real(path), os.path.basename(path)
        if (name == AGENTS_NAMES[0] and not passing) or (real in imported and not passing):
            waiting.append(item)
            imported.update(_imported(world, real))
            continue
        passing = bool(waiting) and name not in _FIXED_NAMES and (passing or f"{os.sep}.claude{os.sep}" not in real)
        if not passing:
            result, waiting, imported = result + waiting, [], set()
        result.append(item)
    return result + waiting


def _imported(world: World, path: str) -> list[str]:
    return [world.disk.real(target) for _, target in imports_of(world, path)]


def _sorted(world: World, loose: dict[str, list[T]]) -> list[T]:
    """Return the items of `loose` in order, each file before its imports, and empty it."""
    imported = {target for path in loose for target in _imported(world, path)}

    def rank(path: str) -> tuple[bool, int, int, str]:
        shown = world.shown(path)
        return path in imported, _SCOPE_RANK.get(world.scope(path), 3), shown.find(".claude/rules/"), shown

    result: list[T] = []
    pending = sorted(loose, key=rank, reverse=True)
    while pending:
        if (path := pending.pop()) in loose:
            result += loose.pop(path)
            pending += reversed(_imported(world, path))
    return result
