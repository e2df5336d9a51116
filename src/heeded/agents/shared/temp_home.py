"""Temporary stand-ins for the user's folders, so that a probed agent reads the same files and writes to none."""

import os

from heeded.system.paths import join, relative
from heeded.system.world import World


class TempFolder:
    """A folder at `path` in the scratch folder, which stands for the user's folder at `source`.

    Names are relative to both. A name that the user's folder lacks is passed over.
    """

    def __init__(self, world: World, source: str, path: str) -> None:
        self.world, self.source, self.path = world, source, path

    def below(self, name: str) -> "TempFolder":
        return TempFolder(self.world, join(self.source, name), join(self.path, name))

    def copy(self, *names: str) -> None:
        """Copy files, or the readable files of folders."""
        disk = self.world.disk
        for name in names:
            source = join(self.source, name)
            for path in disk.walk(source) if disk.is_folder(source) else [source]:
                if disk.problem(path) is None:
                    write_private(join(self.path, name, relative(path, source)), disk.read(path))

    def link(self, *names: str) -> None:
        """Link to files or folders that the agent only reads."""
        for name in names:
            link_in(self.world, join(self.source, name), join(self.path, name))

    def write(self, name: str, content: str | bytes) -> None:
        write_private(join(self.path, name), content)


class TempDisk:
    """A folder that stands for `/`, so that each path in it ends with the whole of the user's path."""

    def __init__(self, world: World, root: str) -> None:
        self.world, self.disk, self.root = world, world.disk, root

    @property
    def aliases(self) -> dict[str, str]:
        return {self.root: os.path.abspath(os.sep)}

    def at(self, path: str) -> str:
        return join(self.root, os.path.splitdrive(path)[1].lstrip(os.sep + (os.altsep or "")))


def write_private(path: str, content: str | bytes) -> None:
    """Create a file that only its owner can read, and its folders."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def link_in(world: World, source: str, target: str) -> None:
    """Make `target` a link to `source`, if that exists."""
    if world.disk.exists(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.symlink(source, target, world.disk.is_folder(source))
