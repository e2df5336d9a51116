"""A stand-in for the disk, made of links, in which the agent may write to its own folders."""

import os
from collections.abc import Collection

from heeded.agents.shared.launching import Run, write_private
from heeded.system.paths import ancestors, inside


class Mirror:
    """An opened folder is a real one with a link for each entry. Nothing is ever written through a link."""

    def __init__(self, run: Run) -> None:
        self.root = run.mirror_root
        self._disk = run.world.disk
        self._scratch = run.scratch
        self._opened: set[str] = set()

    def at(self, path: str) -> str:
        return self.root + os.path.splitdrive(path)[1].rstrip(os.sep)

    def open(self, folder: str, without: Collection[str] = ()) -> None:
        for each in reversed(ancestors(folder)):
            if each not in self._opened:
                self._opened.add(each)
                self._unlink(each)
                os.mkdir(self.at(each))
                for name in self._disk.names(each):
                    entry = os.path.join(each, name)
                    if not inside(entry, self._scratch):
                        os.symlink(entry, self.at(entry), self._disk.is_folder(entry))
        for name in without:
            self._unlink(os.path.join(folder, name))

    def write(self, path: str, content: str) -> None:
        self.open(os.path.dirname(path))
        if os.path.islink(self.at(path)) or os.path.isfile(self.at(path)):
            os.unlink(self.at(path))
        write_private(self.at(path), content.encode(errors="replace"))

    def _unlink(self, path: str) -> None:
        if os.path.islink(self.at(path)):
            os.unlink(self.at(path))
