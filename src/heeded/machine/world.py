"""Everything that a resolver may know about the machine."""

import os
import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from heeded.machine.disk import Disk
from heeded.machine.inventory import Inventory
from heeded.machine.paths import inside, join, relative
from heeded.machine.places import Places
from heeded.model.record import Scope


class World(Struct, frozen=True, kw_only=True):
    """Paths are absolute and free of links. Vary a world with `msgspec.structs.replace`."""

    cwd: str
    root: str
    """The repository's root, or `cwd` outside one. Paths are shown from here; it is not any agent's own root."""
    home: str
    system_root: str
    env: Mapping[str, str]
    platform: str
    disk: Disk
    places: Places
    inventory: Inventory
    candidates: tuple[str, ...]
    """The files that look like instructions for any agent. Each gets a verdict."""
    brief: bool = False
    """Only what reaches the model is wanted: a resolver may leave out notices and other files' verdicts."""
    version: str = ""
    version_source: Literal["given", "installed", "assumed"] = "assumed"
    args: tuple[str, ...] = ()

    def at_least(self, version: str) -> bool:
        return version_key(self.version) >= version_key(version)

    def system(self, path: str) -> str:
        """Where an absolute system path, such as `/etc/tool`, lies."""
        if os.path.dirname(self.system_root) == self.system_root:
            return os.path.normpath(path)
        return join(self.system_root, os.path.splitdrive(path)[1].lstrip("/\\"))

    def expand(self, path: str, base: str | None = None) -> str:
        """A path as settings spell it: from `~`, absolute, or from `base` (by default the start folder)."""
        if path == "~" or path.startswith("~/"):
            return join(self.home, path[2:])
        return join(base or self.cwd, path)

    def shown(self, path: str) -> str:
        """A path as records spell it: from the root, from `~/`, or absolute. Labels pass unchanged."""
        in_home = inside(path, self.home) and os.path.dirname(self.home) != self.home
        if inside(path, self.root) and not (in_home and len(self.home) > len(self.root)):
            shown = relative(path, self.root)
        else:
            shown = "~/" + relative(path, self.home).removesuffix(".") if in_home else path.replace(os.sep, "/")
        return shown if shown.isascii() else os.fsencode(shown).decode(errors="replace")

    def absolute(self, shown: str) -> str:
        return shown if shown.startswith("<") else self.expand(shown, self.root)

    def scope(self, path: str) -> Scope:
        shown = self.shown(path)
        if shown.startswith(("~/", "<")):
            return "user"
        if not os.path.isabs(shown):
            if self.root == self.home and shown.startswith("."):
                return "user"
            return "local" if ".local." in os.path.basename(shown) or self.inventory.ignores(shown) else "project"
        managed = any(inside(path, self.system(folder)) for folder in self.places.system_folders)
        return "managed" if managed else "external"


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])
