"""Links that were checked out as plain files, as git does on Windows and wherever core.symlinks is false."""

import os
from collections.abc import Iterable

from heeded.system import git
from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.system.world import World

_LINK_MODE = "120000"
_LONGEST_TARGET = 1024


def link_files(world: World, paths: Iterable[str]) -> dict[str, str]:
    """Map those of the paths that stand in for a link to its target. Git is asked only if one looks like it."""
    suspects = {path: target for path in paths if (target := _named_path(world, path))}
    return {path: target for path, target in suspects.items() if _is_meant_as_a_link(world, path)}


def committed_links(world: World) -> list[str]:
    """Return the paths that git holds as links."""
    return [path for path, mode in (_modes(world) or {}).items() if mode == _LINK_MODE]


def links_are_off(world: World) -> bool:
    """Return whether git is set to check out links as plain files here."""
    return git.output(git.start(world.root, world.env, "config", "--type=bool", "core.symlinks")) == b"false\n"


def _named_path(world: World, path: str) -> str | None:
    """Return the existing path that is the file's whole content."""
    disk = world.disk
    if not inside(path, world.root) or not 0 < disk.size(path) <= _LONGEST_TARGET or disk.is_link(path):
        return None
    text = disk.text_or_empty(path)
    if not text or "\n" in text or "\0" in text:
        return None
    target = join(os.path.dirname(path), text)
    return target if target != path and disk.exists(target) else None


def _is_meant_as_a_link(world: World, path: str) -> bool:
    modes = _modes(world)
    if modes is None:
        # An archive has no index to ask, and unpacks links in the same way.
        return True
    return modes[path] == _LINK_MODE if path in modes else links_are_off(world)


def _modes(world: World) -> dict[str, str] | None:
    """Return the mode of each file in git's index, or None if git cannot tell."""
    return world.disk.memo(_read_modes, world.root, tuple(world.env.items()))


def _read_modes(_: Disk, root: str, env: tuple[tuple[str, str], ...]) -> dict[str, str] | None:
    listing = git.output(git.start(root, dict(env), "ls-files", "-z", "--stage"))
    if listing is None:
        return None
    entries = os.fsdecode(listing).split("\0")[:-1]
    return {join(root, entry.partition("\t")[2]): entry.partition(" ")[0] for entry in entries}
