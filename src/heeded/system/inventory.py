"""The files of a repository, and which of them git ignores."""

import os
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from heeded.system import git
from heeded.system.disk import Disk
from heeded.system.paths import inside, join, relative
from heeded.text.globs import expand_braces, gitignore_matcher, literal_words

MAX_UNTRACKED_ENTRIES = 50_000
_NOT_SOURCE = frozenset({"node_modules", "site-packages", "__pycache__", "venv", "target", "Library", "AppData"})

WhileWaiting = Callable[[], object] | None
"""Work to do while git lists the files."""


class Inventory(Struct, frozen=True, dict=True):
    """A project's files, as paths from the root with `/`. A link to a folder counts as a file."""

    files: tuple[str, ...]
    ignored: frozenset[str] = frozenset()
    """What git ignores; a folder ends in `/`, and its content is in neither list."""
    complete: bool = True
    git_problem: str | None = None
    """Why git did not list the files of a repository. `ignored` then holds what the ignore files say."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Return what is not known of the files, and why."""
        notes = []
        if self.git_problem:
            notes.append(f"Which files are tracked is unknown, so the ignore files alone decide: {self.git_problem}.")
        if not self.complete:
            cause = "The project is large" if self.git_problem else "This is no git repository and it is large"
            notes.append(f"{cause}, so the deepest folders were not searched.")
        return tuple(notes)

    def require_git(self, purpose: str) -> None:
        """Refuse work that would do harm if a personal file were taken for the project's, or the reverse."""
        if self.git_problem:
            raise git.GitError(f"{purpose} needs to know which files are tracked, but {self.git_problem}")

    def ignores(self, path: str) -> bool:
        if not self.ignored:
            return False
        parts = path.split("/")
        folders = ("/".join(parts[:length]) + "/" for length in range(1, len(parts) + 1))
        return path in self.ignored or not self.ignored.isdisjoint(folders)

    def holds(self, path: str) -> bool:
        """Return whether a path is listed, holds a listed file, or lies in one, as in a submodule."""

        def first_from(start: str) -> str:
            index = bisect_left(self.files, start)
            return self.files[index] if index < len(self.files) else ""

        parts = path.split("/")
        above = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
        return first_from(f"{path}/").startswith(f"{path}/") or any(first_from(each) == each for each in above)

    def named(self, names: Iterable[str]) -> list[str]:
        """Return the files with one of these names, in any letter case."""
        wanted = {name.lower() for name in names}
        return sorted(path for name in wanted for path in self._by_name(name[-2:]).get(name, ()))

    def may_match(self, patterns: Iterable[str]) -> Iterator[str]:
        """Yield the files that some of the globs could match in any dialect, the likeliest first."""
        for pattern in expand_braces(*patterns):
            words = literal_words(pattern)
            if not words:
                yield from self.files
                return
            if start := next((word for word in words if pattern.startswith(word)), None):
                first = bisect_left(self.files, start)
                yield from self.files[first : bisect_left(self.files, start + chr(sys.maxunicode), first)]
            if all(word.lower().encode() in self._listing[1] for word in words[1:]):
                yield from self._holding(words[0])

    def _holding(self, word: str) -> Iterator[str]:
        listing, lower = self._listing
        needle, end = word.lower().encode(), 0
        while (found := lower.find(needle, end)) >= 0:
            start, end = lower.rfind(b"\0", 0, found) + 1, lower.index(b"\0", found)
            yield os.fsdecode(listing[start:end])

    @cached_property
    def _listing(self) -> tuple[bytes, bytes]:
        """Return all paths as one string, also in lower case. It is searched far faster than its parts."""
        listing = os.fsencode("\0".join((*self.files, "")))
        return listing, listing.lower()

    @cached_property
    def _by_name(self) -> Callable[[str], dict[str, list[str]]]:
        """Return a function that indexes the files with a given ending by name. Indexing all would be slow."""

        def with_ending(ending: str) -> dict[str, list[str]]:
            by_name = defaultdict(list)
            for path in self._by_ending.get(ending, ()):
                by_name[path.rpartition("/")[2].lower()].append(path)
            return by_name

        return cache(with_ending)

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        by_ending = defaultdict(list)
        for path in self.files:
            by_ending[path[-2:]].append(path)
        merged: dict[str, list[str]] = {}
        for ending, paths in by_ending.items():
            merged.setdefault(ending.lower(), []).extend(paths)
        return merged


def take_inventory(
    disk: Disk, root: str, env: Mapping[str, str], hidden_folders: frozenset[str], while_waiting: WhileWaiting = None
) -> Inventory:
    """List the project's files with git, or by a bounded walk where git does not answer."""

    def may_be_source(name: str) -> bool:
        return name not in _NOT_SOURCE and (not name.startswith(".") or name in hidden_folders)

    if not git.is_checkout(disk, root):
        return with_overlay(_from_walk(root, may_be_source, lambda path: False), disk, root)
    try:
        found = _from_git(root, env, while_waiting)
    except git.GitError as error:
        walked = _from_walk(root, lambda name: True, IgnoreFiles(disk, root, env).ignores)
        found = replace(walked, git_problem=str(error))
    return with_overlay(found, disk, root)


def ignored_among(disk: Disk, root: str, env: Mapping[str, str], paths: set[str]) -> set[str]:
    """Return those of the paths that git would ignore. They need not exist."""
    process = git.start(root, env, "check-ignore", "-z", "--stdin", "--no-index")
    try:
        return set(os.fsdecode(git.answer(process, os.fsencode("\0".join(paths)), may_find_nothing=True)).split("\0"))
    except git.GitError:
        return set(filter(IgnoreFiles(disk, root, env).ignores, paths))


def with_overlay(inventory: Inventory, disk: Disk, root: str) -> Inventory:
    changes = {relative(path, root): content for path, content in disk.overlay.items() if inside(path, root)}
    if not changes:
        return inventory
    files = {*inventory.files, *changes} - {path for path, content in changes.items() if content is None}
    return replace(inventory, files=tuple(sorted(files)))


def _from_git(root: str, env: Mapping[str, str], while_waiting: WhileWaiting) -> Inventory:
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    running = [git.start(root, env, *listing, *more) for more in (["--cached"], ["--ignored", "--directory"])]
    if while_waiting:
        while_waiting()
    try:
        files, ignored = [git.answer(process) for process in running]
    except git.GitError:
        for process in running:
            if process and process.returncode is None:
                git.output(process)
        raise
    # A file with a merge conflict is listed once for each side.
    names = [name for name, _ in groupby(sorted(os.fsdecode(files).split("\0")[:-1]))]
    return Inventory(tuple(names), frozenset(os.fsdecode(ignored).split("\0")[:-1]))


def _from_walk(root: str, enters: Callable[[str], bool], ignores: Callable[[str], bool]) -> Inventory:
    """List the files by walking the folders. `enters` takes a folder's name, and `ignores` a path."""
    files: list[str] = []
    ignored: set[str] = set()
    # Breadth first, so that the limit costs the deepest folders.
    folders = [""]
    for folder in folders:
        if len(files) + len(folders) + len(ignored) > MAX_UNTRACKED_ENTRIES:
            return Inventory(tuple(sorted(files)), frozenset(ignored), complete=False)
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            continue
        if folder and ".git" in entries:
            continue
        for name in sorted(entries.keys() - {".git"}):
            path = f"{folder}{name}/" if entries[name] else folder + name
            if ignores(path):
                ignored.add(path)
            elif not entries[name]:
                files.append(path)
            elif enters(name):
                folders.append(path)
    return Inventory(tuple(sorted(files)), frozenset(ignored))


class IgnoreFiles:
    """A repository's ignore patterns. It cannot know of files added in spite of them, or of `core.excludesFile`."""

    def __init__(self, disk: Disk, root: str, env: Mapping[str, str]) -> None:
        self._disk = disk
        self._root = root
        settings = env.get("XDG_CONFIG_HOME") or join(env.get("HOME", root), ".config")
        personal = (join(settings, "git", "ignore"), join(git.main_checkout(disk, root), ".git", "info", "exclude"))
        self._personal = tuple(pattern for path in personal for pattern in _patterns(disk, path))

    def ignores(self, path: str) -> bool:
        """Return whether a path from the root is ignored. That of a folder ends in `/`."""
        ignored = bool(self._personal) and gitignore_matcher(self._personal)(path)
        parts = path.removesuffix("/").split("/")
        for depth in range(len(parts)):
            folder = "".join(f"{part}/" for part in parts[:depth])
            if patterns := self._disk.memo(_patterns, join(self._root, f"{folder}.gitignore")):
                # A deeper file has the last word, and what it does not mention stays as it was.
                ignored = gitignore_matcher(("*", *patterns) if ignored else patterns)(path.removeprefix(folder))
        return ignored


def _patterns(disk: Disk, path: str) -> tuple[str, ...]:
    lines = disk.text_or_empty(path).removeprefix("\ufeff").splitlines()
    return tuple(line for line in lines if line.strip() and not line.startswith("#"))
