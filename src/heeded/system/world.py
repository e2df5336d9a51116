"""Everything that a resolver may know about the machine."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Literal

from msgspec import Struct

from heeded.model.errors import OverLimit
from heeded.model.record import Scope
from heeded.system.disk import Disk
from heeded.system.inventory import Inventory, ignored_among
from heeded.system.paths import inside, join, relative
from heeded.system.places import Places
from heeded.text.encodings import decode_saved
from heeded.text.secrets import as_variables


class World(Struct, frozen=True, kw_only=True):
    """The machine as a resolver sees it. Paths are absolute and free of links. Vary it with `structs.replace`."""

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
    loads_only: bool = False
    """Only what reaches the model is wanted: a resolver may leave out notices and other files' verdicts."""
    version: str = ""
    version_source: Literal["given", "installed", "assumed"] = "assumed"
    args: tuple[str, ...] = ()
    find_secrets: "Callable[[World], tuple[str, ...]] | None" = None

    @property
    def secrets(self) -> tuple[str, ...]:
        """Return the secrets in the agents' settings."""
        return self.find_secrets(self) if self.find_secrets else ()

    @property
    def to_mask(self) -> dict[str, str]:
        """Return the variables and `secrets`, as `redact` takes them."""
        return {**self.env, **as_variables(self.secrets, "SETTINGS")}

    def at_least(self, version: str) -> bool:
        return version_key(self.version) >= version_key(version)

    def system(self, path: str) -> str:
        """Return where an absolute system path, such as `/etc/tool`, lies."""
        if os.path.dirname(self.system_root) == self.system_root:
            return os.path.normpath(path)
        return join(self.system_root, os.path.splitdrive(path)[1].lstrip("/\\"))

    def expand(self, path: str, base: str | None = None) -> str:
        """Resolve a path as settings spell it: from `~`, absolute, or from `base` (by default the start folder)."""
        if path == "~" or path.startswith("~/"):
            return join(self.home, path[2:])
        return join(base or self.cwd, path)

    def shown(self, path: str) -> str:
        """Return a path as records spell it: from the root, from `~/`, or absolute. Labels pass unchanged."""
        return _shown(path, self.root, self.home)

    def absolute(self, shown: str) -> str:
        if shown.startswith("<"):
            return shown
        path = self.expand(shown, self.root)
        return _unescaped(path) if "\\x" in path and not self.disk.exists(path) else path

    def ungarbled(self, shown: str) -> str:
        """Return a file's text as an agent decodes it, or `readable` if that garbles all of it, as with UTF-16."""
        text = self.disk.text_or_empty(self.absolute(shown))
        return self.readable(shown) if "\0" in text else text

    def readable(self, shown: str) -> str:
        """Return a file's text as its author sees it, whatever the encoding."""
        path = self.absolute(shown)
        return decode_saved(self.disk.head(path)) if self.disk.problem(path) in (None, "too_large") else ""

    @contextlib.contextmanager
    def naming_files(self) -> Iterator[None]:
        """Add the file's name to an OverLimit error that a parser raises."""
        try:
            yield
        except OverLimit as error:
            path = error.file or (self.disk.file_holding(error.text) if error.text else None)
            raise OverLimit(error.cause, file=path and self.shown(path)) from None

    def matches_nothing(self, patterns: Sequence[str], base: str, matches: Callable[[str], bool]) -> bool:
        """Return whether the patterns certainly fit no file of the project. `matches` takes a path from `base`."""
        inventory = self.inventory
        if not inventory.complete or not inside(base, self.root):
            return False
        # An ignored folder's content is not listed, and generated files are a fair thing to have rules about.
        named = {part for pattern in patterns for part in pattern.split("/")}
        if any(entry.endswith("/") and entry.split("/")[-2] in named for entry in inventory.ignored):
            return False
        prefix = "" if base == self.root else relative(base, self.root) + "/"
        entries = chain(inventory.may_match(patterns), (entry.rstrip("/") for entry in inventory.ignored))
        return not any(entry.startswith(prefix) and matches(entry[len(prefix) :]) for entry in entries)

    def git_ignores(self, shown: str) -> bool:
        """Return whether git ignores the file, or would once it is written. A tracked file is never ignored."""
        if shown in self.inventory.files:
            return False
        return self.inventory.ignores(shown) or shown in ignored_among(self.disk, self.root, self.env, {shown})

    def scope(self, path: str) -> Scope:
        shown = self.shown(path)
        if shown.startswith(("~/", "<")):
            return "user"
        if inside(path, self.root):
            if self.root == self.home and shown.startswith("."):
                return "user"
            return "local" if ".local." in shown.rpartition("/")[2] or self.inventory.ignores(shown) else "project"
        managed = any(inside(path, self.system(folder)) for folder in self.places.system_folders)
        return "managed" if managed else "external"


@lru_cache(maxsize=1 << 16)
def _shown(path: str, root: str, home: str) -> str:
    in_home = inside(path, home) and os.path.dirname(home) != home
    if inside(path, root) and not (in_home and len(home) > len(root)):
        shown = relative(path, root)
    else:
        shown = "~/" + relative(path, home).removesuffix(".") if in_home else path.replace(os.sep, "/")
    return shown if shown.isascii() else os.fsencode(shown).decode(errors="backslashreplace")


def _unescaped(path: str) -> str:
    """Return the path with the bytes that are not UTF-8, which `shown` spells as escapes."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda escape: os.fsdecode(bytes.fromhex(escape[1])), path)


@lru_cache(maxsize=64)
def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])
