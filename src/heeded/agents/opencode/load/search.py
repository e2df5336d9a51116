"""Finding files by pattern, as OpenCode's glob library does."""

import os
import re
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from heeded.agents.opencode.load.config import Config, Layer, is_url
from heeded.system.disk import Disk
from heeded.system.paths import ancestors, join
from heeded.text.globs import expand_braces, shell_matcher

MAX_FOLDERS = 20_000
"""For one `**`. Outside a repository the agent tries a pattern in every folder up to the root of the disk."""

_BULKY = ("node_modules", ".git", ".venv")
_SPECIAL = r"[*?\[\\]|[+@!]\("


class Search(Struct, frozen=True):
    """One entry of `instructions` in one folder."""

    base: str
    pattern: str
    hidden: bool
    """Whether a wildcard matches a name that starts with a dot."""

    def files(self, disk: Disk) -> tuple[str, ...]:
        return disk.memo(_files, self)

    def is_cut_short(self, disk: Disk) -> bool:
        """Return whether a `**` leads to more folders than heeded searches."""
        return (
            "**" in self.pattern and len(below(disk, self.fixed_start(), hidden=self.hidden, links=False)) > MAX_FOLDERS
        )

    def fixed_start(self) -> str:
        """Return the path before the first wildcard."""
        parts = self.pattern.split("/")
        count = next(
            (index for index, part in enumerate(parts) if re.search(_SPECIAL, part) or "{" in part), len(parts)
        )
        return join(self.base, *parts[:count])


def searches(config: Config, entry: str, bases: list[str] | None = None) -> list[Search]:
    if is_url(entry):
        return []
    if entry.startswith("~/") or os.path.isabs(entry):
        return [Search(*os.path.split(config.absolute(entry, config.cwd)), hidden=False)]
    usual = [config.extra_folder or config.user_folder] if config.no_project else config.walk
    return [Search(base, entry, hidden=True) for base in bases or usual]


def listed_files(config: Config) -> Iterator[tuple[str, Search, Layer]]:
    """Yield what `instructions` finds. OpenCode takes one search's files in the disk's order; here they are sorted."""
    for entry, source in config.instructions():
        for search in searches(config, entry):
            yield from ((path, search, source) for path in search.files(config.world.disk))


def below(disk: Disk, top: str, *, hidden: bool, links: bool) -> list[str]:
    """Return `top` and the folders under it, nearest first. A linked folder is entered only with `links`."""
    return disk.memo(_below, top, hidden, links)


def _below(disk: Disk, top: str, hidden: bool, links: bool) -> list[str]:
    """Search the bulky folders last, so that the limit leaves out none of the project's own."""
    folders: list[str] = []
    pending, bulky = deque([top]), deque[str]()
    while (pending or bulky) and len(folders) <= MAX_FOLDERS:
        folders.append(folder := (pending or bulky).popleft())
        if folder != top and disk.is_link(folder) and (not links or _loops(disk, folder)):
            continue
        for name in disk.names(folder):
            if (hidden or not name.startswith(".")) and disk.is_folder(path := os.path.join(folder, name)):
                (bulky if name in _BULKY else pending).append(path)
    return folders


def tree_files(disk: Disk, top: str, *, hidden: bool) -> tuple[str, ...]:
    """Return every file at any depth, through links."""
    return disk.memo(_tree_files, top, hidden)


def _tree_files(disk: Disk, top: str, hidden: bool) -> tuple[str, ...]:
    folders = below(disk, top, hidden=hidden, links=True) if disk.is_folder(top) else []
    paths = (os.path.join(folder, name) for folder in folders for name in disk.names(folder))
    return tuple(path for path in paths if not disk.is_folder(path))


def name_matches(pattern: str, name: str, hidden: bool) -> bool:
    return shell_matcher((pattern,), dot=hidden)(name) if re.search(_SPECIAL, pattern) else name == pattern


def _loops(disk: Disk, folder: str) -> bool:
    return any(disk.real(above) == disk.real(folder) for above in ancestors(folder)[1:])


def _files(disk: Disk, search: Search) -> tuple[str, ...]:
    found: set[str] = set()
    for pattern in expand_braces(search.pattern):
        parts = os.path.normpath(pattern).replace(os.sep, "/").split("/") if not pattern.endswith("/") else []
        paths = [search.base] if parts else []
        for index, part in enumerate([*parts, "*"] if parts[-1:] == ["**"] else parts):
            follows = 0 < index < len(parts) - 1
            paths = list(
                dict.fromkeys(each for path in paths for each in _step(disk, path, part, follows, search.hidden))
            )
        found.update(path for path in paths if disk.exists(path) and not disk.is_folder(path))
    return tuple(sorted(found))


def _step(disk: Disk, folder: str, part: str, follows: bool, hidden: bool) -> list[str]:
    if part == "**":
        # It ends at a link, and looks inside that only from the middle of a pattern.
        folders = below(disk, folder, hidden=hidden, links=False)
        return [each for each in folders if follows or each == folder or not disk.is_link(each)]
    if not re.search(_SPECIAL, part):
        return [join(folder, part)]
    return [os.path.join(folder, name) for name in disk.names(folder) if name_matches(part, name, hidden)]
