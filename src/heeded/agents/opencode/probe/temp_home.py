"""A temporary stand-in for the disk, made of links, in which the agent may write to its own folders."""

import os
from collections.abc import Collection

from heeded.agents.shared.launching import ProbeRun
from heeded.agents.shared.temp_home import TempDisk, write_private
from heeded.system.paths import ancestors, inside


class LinkedDisk(TempDisk):
    """The disk as links, through which nothing is written. An opened folder is a real one with a link per entry."""

    def __init__(self, run: ProbeRun) -> None:
        super().__init__(run.world, run.temp_root)
        self._scratch = run.scratch
        self._opened: set[str] = set()

    def open(self, folder: str, without: Collection[str] = ()) -> None:
        for each in reversed(ancestors(folder)):
            if each not in self._opened:
                self._opened.add(each)
                self._unlink(each)
                os.mkdir(self.at(each))
                for name in self.disk.names(each):
                    entry = os.path.join(each, name)
                    if not inside(entry, self._scratch):
                        os.symlink(entry, self.at(entry), self.disk.is_folder(entry))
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
