"""What a repository's ignore files say, for when git cannot be asked."""

from collections.abc import Mapping

from heeded.system.disk import Disk
from heeded.system.git import main_checkout
from heeded.system.paths import join
from heeded.text.globs import gitignore_matcher


class IgnoreFiles:
    """A repository's ignore patterns. It cannot know of files added in spite of them, or of `core.excludesFile`."""

    def __init__(self, disk: Disk, root: str, env: Mapping[str, str]) -> None:
        self._disk = disk
        self._root = root
        settings = env.get("XDG_CONFIG_HOME") or join(env.get("HOME", root), ".config")
        personal = (join(settings, "git", "ignore"), join(main_checkout(disk, root), ".git", "info", "exclude"))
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
