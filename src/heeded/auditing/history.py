"""The versions that the project's documents have had."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from heeded.machine import git
from heeded.machine.world import World
from heeded.scanning.revisions import blobs

MAX_COMMITS = 2000
MAX_BYTES = 48 * 1024 * 1024
"""Of all past versions together. The newest are kept."""
_LAST_TIME = 1e11


class Version(NamedTuple):
    since: float
    text: str | None
    """None while there was no such file."""


def seconds(time: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(time or "")
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class History:
    """Paths are as records spell them."""

    def __init__(self, versions: Mapping[str, list[Version]]) -> None:
        self.versions = versions
        """Oldest first."""
        self._changes = sorted({version.since for each in versions.values() for version in each})

    def of(self, path: str) -> list[Version]:
        return self.versions.get(path, [])

    def last_change(self, time: float | None) -> float | None:
        """The earliest time at which every file was as at `time`, so that sessions of one period can share work."""
        index = len(self._changes) if time is None else bisect_right(self._changes, time)
        return self._changes[index - 1] if index else -1

    def index_at(self, path: str, time: float | None) -> int:
        """Of the version in force; -1 before the first."""
        versions = self.of(path)
        return (len(versions) if time is None else bisect_right(versions, time, key=lambda one: one.since)) - 1

    def text_at(self, path: str, time: float | None) -> str | None:
        index = self.index_at(path, time)
        return self.of(path)[index].text if index >= 0 else None

    def likely_texts(self, path: str, time: float | None) -> list[str]:
        """The version in force, then the next one, which may have been on disk uncommitted, then today's."""
        versions, index = self.of(path), self.index_at(path, time)
        near = [*versions[max(index, 0) : index + 2], *versions[-1:]]
        return list(dict.fromkeys(version.text for version in near if version.text))


def history_of(world: World, paths: Iterable[str]) -> History:
    """A file that git does not know, or whose past a partial clone lacks, is taken to have always been as it is."""
    versions: dict[str, list[Version]] = {path: [] for path in paths}
    changes = list(_changes(world, {path for path in versions if not path.startswith(("~", "/", "<"))}))
    texts = _texts(world, list({blob: None for _, _, blob in changes if blob}))
    lacking: set[str] = set()
    for path, since, blob in changes:
        if blob and blob not in texts and path not in lacking:
            # The oldest version at hand stands for those before it.
            lacking.add(path)
            versions[path][-1:] = [oldest._replace(since=0) for oldest in versions[path][-1:]]
        elif path not in lacking:
            versions[path].append(Version(since, texts[blob] if blob else None))
    for path, own in versions.items():
        # Commits of one second keep git's order.
        own.reverse()
        own.sort(key=lambda version: version.since)
        real = world.absolute(path)
        now = world.disk.text(real) if world.disk.problem(real) is None else None
        if not own:
            own.append(Version(0, now))
        elif now is not None and now.replace("\r\n", "\n") != (own[-1].text or "").replace("\r\n", "\n"):
            own.append(Version(max(own[-1].since, min(os.stat(real).st_mtime, _LAST_TIME)), now))
    return History(versions)


def _changes(world: World, paths: set[str]) -> Iterator[tuple[str, float, str | None]]:
    """Newest first."""
    options = ("--format=%x01%ct", "--raw", "--no-abbrev", "--no-renames", "-z", "--root", "--no-follow", "--no-notes")
    inert = ("--no-show-signature", "--no-ext-diff", "--no-textconv")
    command = ("--literal-pathspecs", "log", f"-{MAX_COMMITS}", *options, *inert, "--", *sorted(paths))
    printed = git.output(git.start(world.root, world.env, *command)) if paths else None
    for commit in f"\0{os.fsdecode(printed or b'')}".split("\0\x01")[1:]:
        time, *fields = commit.split("\0")
        for details, path in zip(fields[::2], fields[1::2], strict=False):
            _, mode, _, blob, *_ = *details.split(), "", "", "", ""
            if path in paths and time.isdigit() and mode in ("000000", "100644", "100755"):
                yield path, min(float(time), _LAST_TIME), None if mode == "000000" else blob


def _texts(world: World, names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    process = git.start(world.root, world.env, "cat-file", "--batch-check")
    wanted, room = [], MAX_BYTES
    for line in (git.output(process, "".join(f"{name}\n" for name in names).encode()) or b"").decode().splitlines():
        name, _, size = line.partition(" blob ")
        if size.isdigit() and int(size) <= room:
            wanted.append(name)
            room -= int(size)
    contents = blobs(world, wanted) if wanted else []
    return {name: content.decode(errors="replace") for name, content in zip(wanted, contents, strict=True)}
