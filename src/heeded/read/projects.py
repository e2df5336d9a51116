"""Sorting a machine's sessions by the project that each ran in."""

import os
from collections.abc import Sequence
from functools import cache

from heeded.read.discovery import SessionLogs
from heeded.read.places import worktrees_owner
from heeded.system import git
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.addresses import remotes_in


def by_project(world: World, families: Sequence[SessionLogs]) -> dict[str | None, list[SessionLogs]]:
    """Return the sessions under each project's root. None has those whose folder is gone, or is no project."""
    checkout_of = cache(lambda cwd: _checkout(world, cwd))
    # The checkout that was used last stands for all clones and worktrees of its project.
    newest_first = sorted(families, key=lambda family: family[0].header.started or "", reverse=True)
    checkouts = [checkout_of(family[0].header.cwd or "") for family in newest_first]
    names = {root: _address(world, root) or root for root in filter(None, set(checkouts))}
    roots: dict[str, str] = {}
    for each in filter(None, checkouts):
        roots.setdefault(names[each], each)
    projects: dict[str | None, list[SessionLogs]] = {}
    for family, root in zip(newest_first, checkouts, strict=True):
        # The log outranks the folder, which may hold another project by now.
        logged = (family[0].header.repository or "").lower()
        projects.setdefault(roots.get(logged) or (root and roots[names[root]]), []).append(family)
    return projects


def _checkout(world: World, cwd: str) -> str | None:
    disk = world.disk
    if not os.path.isabs(cwd):
        return None
    top = git.true_root(disk, cwd) or git.true_root(disk, worktrees_owner(cwd) or cwd)
    if top and not inside(world.home, top):
        return disk.real(git.main_checkout(disk, top))
    # Without git, only its instructions make a folder a project.
    has_instructions = any(name.lower() in world.places.names for name in disk.names(cwd))
    return disk.real(cwd) if has_instructions and not inside(world.home, cwd) else None


def _address(world: World, root: str) -> str | None:
    origin = remotes_in(world.disk.text_or_empty(join(root, ".git", "config"))).get("origin")
    return origin and (origin if origin.startswith("/") else origin.lower())
