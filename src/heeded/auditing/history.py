"""The versions that the project's documents have had."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from heeded.machine import git
from heeded.machine.world import World
from heeded.scanning.revisions import blobs

MAX_COMMITS = 2000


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
    """Paths are as records spell them. A file that git does not know is taken to have always been as it is."""

    def __init__(self, world: World, paths: Iterable[str]) -> None:
        self._versions: dict[str, list[Version]] = {path: [] for path in paths}
        changes = _changes(world, [path for path in self._versions if not path.startswith(("~", "/", "<"))])
        wanted = list({blob: None for _, _, blob in changes if blob})
        texts = dict(zip(wanted, blobs(world, wanted), strict=True)) if wanted else {}
        # Commits of one second keep git's order.
        changes.reverse()
        for path, since, blob in sorted(changes, key=lambda change: change[1]):
            self._versions[path].append(Version(since, texts[blob].decode(errors="replace") if blob else None))
        for path, versions in self._versions.items():
            real = world.absolute(path)
            now = world.disk.text(real) if world.disk.problem(real) is None else None
            if not versions:
                versions.append(Version(0, now))
            elif now is not None and now.replace("\r\n", "\n") != (versions[-1].text or "").replace("\r\n", "\n"):
                versions.append(Version(max(versions[-1].since, os.stat(real).st_mtime), now))

    def of(self, path: str) -> list[Version]:
        """Oldest first."""
        return self._versions.get(path, [])

    def index_at(self, path: str, time: float | None) -> int:
        """Of the version in force; -1 before the first."""
        return sum(time is None or version.since <= time for version in self.of(path)) - 1

    def text_at(self, path: str, time: float | None) -> str | None:
        index = self.index_at(path, time)
        return self.of(path)[index].text if index >= 0 else None

    def likely_texts(self, path: str, time: float | None) -> list[str]:
        """The version in force, then the next one, which may have been on disk uncommitted, then today's."""
        versions, index = self.of(path), self.index_at(path, time)
        near = [*versions[max(index, 0) : index + 2], *versions[-1:]]
        return list(dict.fromkeys(version.text for version in near if version.text))


def _changes(world: World, paths: list[str]) -> list[tuple[str, float, str | None]]:
    options = ("--format=%x01%ct", "--raw", "--no-abbrev", "--no-renames", "-z", "--no-show-signature", "--no-ext-diff")
    command = ("--literal-pathspecs", "log", f"-{MAX_COMMITS}", *options, "--", *paths)
    printed = git.output(git.start(world.root, world.env, *command)) if paths else None
    changes: list[tuple[str, float, str | None]] = []
    for commit in os.fsdecode(printed or b"").split("\x01")[1:]:
        time, *fields = commit.split("\0")
        for details, path in zip(fields[::2], fields[1::2], strict=False):
            _, mode, _, blob, _ = details.split()
            if path in paths and mode in ("000000", "100644", "100755"):
                changes.append((path, float(time), None if mode == "000000" else blob))
    return changes
