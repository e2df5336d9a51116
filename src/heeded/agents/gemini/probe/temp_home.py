"""A stand-in for the user's home folder, which the agent may write to.

Links to the real files would not do: an import must really lie inside the folder of the file that names it.
"""

import os
import re

from heeded.agents.gemini.load.imports import MAX_COPIES, references
from heeded.agents.gemini.load.settings import Settings
from heeded.agents.shared.launching import link_in, write_private
from heeded.system.paths import ancestors, inside, join

_ABSOLUTE_IMPORT = rb"(?<![^ \t\r\n])@(?=/)"


class Mirror:
    """Every path has its place below `root`, and links between copies stay inside. Call `link` last."""

    def __init__(self, settings: Settings, root: str) -> None:
        self.root = root
        self._settings = settings
        self._disk = settings.world.disk

    def at(self, path: str) -> str:
        return self.root + os.path.splitdrive(path)[1]

    def folder(self, path: str) -> str:
        """The stand-in for a folder, made with the same links on the way."""
        for each in reversed(ancestors(path)):
            self._repeat_link(each)
            os.makedirs(self.at(self._disk.real(each)), exist_ok=True)
        return self.at(path)

    def write(self, path: str, content: str | bytes) -> None:
        self.folder(os.path.dirname(path))
        if not os.path.lexists(self.at(path)):
            write_private(self.at(path), content)

    def copy(self, path: str) -> None:
        if self._disk.problem(path) is None:
            self.write(path, self._disk.read(path))

    def copy_context(self, top: str) -> None:
        """A context file, the marker that bounds its imports, and every file that an @ in them could name."""
        if self._disk.problem(top):
            return
        boundary = self._settings.boundary(os.path.dirname(top))
        for marker in self._settings.markers():
            if self._disk.kind(join(boundary, marker)) and not self._disk.is_file(join(boundary, marker)):
                self.folder(join(boundary, marker))
            elif self._disk.is_file(join(boundary, marker)) and marker not in self._settings.file_names():
                self.write(join(boundary, marker), "")
        paths, known = [top], {top}
        for path in paths:
            self._copy_text(path, shared=path == top)
            for reference in self._disk.memo(references, path):
                target = join(os.path.dirname(path), reference.target)
                if target not in known and len(paths) < MAX_COPIES and not self._disk.problem(target):
                    known.add(target)
                    paths.append(target)

    def link(self, path: str) -> None:
        """Show what is not yet there of a file or folder that the agent only reads."""
        if not self._disk.exists(path):
            return
        self.folder(os.path.dirname(path))
        if not os.path.lexists(self.at(path)):
            link_in(self._settings.world, path, self.at(path))
        elif inside(os.path.realpath(self.at(path)), self.root) and not self._leads_back(path):
            for name in self._disk.names(path):
                self.link(join(path, name))

    def _leads_back(self, path: str) -> bool:
        return any(self._disk.real(each) == self._disk.real(path) for each in ancestors(path)[1:])

    def _copy_text(self, path: str, shared: bool) -> None:
        world, real = self._settings.world, self._disk.real(path)
        self.folder(os.path.dirname(path))
        # The agent loads a file once, whatever its names; so a link into the project must stay the same file.
        if shared and inside(real, world.root) and real != self._disk.located(path):
            if not os.path.lexists(self.at(path)):
                link_in(world, real, self.at(path))
            return
        moved = b"@" + os.fsencode(self.root)
        self.write(real, re.sub(_ABSOLUTE_IMPORT, lambda _: moved, self._disk.read(path)))
        self._repeat_link(path)

    def _repeat_link(self, path: str) -> None:
        here = self._disk.located(path)
        if self._disk.is_link(path) and self._disk.real(path) != here and not os.path.lexists(self.at(here)):
            os.symlink(self.at(self._disk.real(path)), self.at(here))
