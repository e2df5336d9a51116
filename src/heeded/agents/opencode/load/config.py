"""OpenCode's settings: where they lie, and how they add up."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from heeded.agents.shared import arguments
from heeded.model.errors import OverLimit
from heeded.system.disk import MAX_FILE_BYTES
from heeded.system.git import true_root
from heeded.system.paths import ancestors, in_work_tree, inside, join
from heeded.system.world import World
from heeded.text.lines import BOM, line_at, line_of, trim
from heeded.text.settings import SettingsError, lookup, merged, parse_json

FILE_NAMES = ("opencode.json", "opencode.jsonc")
OWN_FOLDER = ".opencode"
CONTENT = "<OPENCODE_CONFIG_CONTENT>"
NO_PROJECT = "OPENCODE_DISABLE_PROJECT_CONFIG"
MANAGED_VARIABLE = "OPENCODE_TEST_MANAGED_CONFIG_DIR"
ENV_REFERENCE = r"\{env:([^}]{1,1000}+)\}"
FILE_REFERENCE = r"\{file:([^}]{1,1000}+)\}"
MAX_REFERENCES = 1000
_COMMENT = re.compile(r"[^\S\n]*+//")
_MANAGED = {"darwin": "/Library/Application Support/opencode", "win32": "C:\\ProgramData\\opencode"}


class Layer(NamedTuple):
    """A settings file. With an `error`, the agent does not start."""

    path: str
    values: dict[str, Any]
    error: SettingsError | None = None
    written: Any = None
    """As parsed, before any check or change of spelling; None if it does not parse."""


class Config:
    """The settings for one start folder. `sources` are in effect, weakest first; `walk` runs upwards from it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.substitutes: dict[str, str] = {}
        self.cwd = world.disk.real(join(world.cwd, arguments.last(world.args, "--dir") or "."))
        self.worktree = true_root(world.disk, self.cwd)
        self.walk = ancestors(self.cwd, self.worktree)
        self.no_project = world.env.get(NO_PROJECT, "").lower() in ("1", "true")
        self.user_folder = join(self._path("XDG_CONFIG_HOME") or join(world.home, ".config"), "opencode")
        self.extra_folder = self._path("OPENCODE_CONFIG_DIR")
        self.extra_file = self._path("OPENCODE_CONFIG")
        self.managed_folder = self._path(MANAGED_VARIABLE) or world.system(
            _MANAGED.get(world.platform, "/etc/opencode")
        )
        own = [join(folder, OWN_FOLDER) for folder in (*([] if self.no_project else self.walk), world.home)]
        present = [folder for folder in own if world.disk.kind(folder)]
        self.folders = list(dict.fromkeys([self.user_folder, *present, *filter(None, [self.extra_folder])]))
        """Those that can hold skills, agents and commands."""
        self.user_sources = self.read_in(self.user_folder, "config.json", *FILE_NAMES)
        self.steps = list(self._steps())
        """`sources`, with each of `folders` at the point where its agents join."""
        self.sources = [step for step in self.steps if isinstance(step, Layer)]
        self.values: dict[str, Any] = {}
        for source in self.sources:
            self.values = merged(self.values, source.values)

    def switch(self, *variables: str) -> str | None:
        """Return the first of these variables that is on."""
        return next((name for name in variables if self.world.env.get(name) in ("1", "true", "yes", "on", "y")), None)

    def instructions(self) -> list[tuple[str, Layer]]:
        """Return the entries of all `instructions` lists. Of the user's own files, only the last with one counts."""
        overridden = self.overridden()
        entries: dict[str, Layer] = {}
        for source in self.sources:
            if not any(source is each for each in overridden):
                for entry in source.values.get("instructions", ()):
                    entries.setdefault(entry, source)
        return list(entries.items())

    def overridden(self) -> list[Layer]:
        return [source for source in self.user_sources if "instructions" in source.values][:-1]

    def skill_paths(self, key: str = "paths") -> list[str]:
        return list(lookup(self.values, "skills", key) or ())

    def absolute(self, entry: str, base: str) -> str:
        world = self.world
        path = join(world.home, entry[2:]) if entry.startswith("~/") else join(base, entry)
        return world.system(path) if any(inside(path, folder) for folder in world.places.system_folders) else path

    def read_in(self, folder: str, *names: str) -> list[Layer]:
        paths = (join(folder, name) for name in names or FILE_NAMES)
        return [self._read(path) for path in paths if self.world.disk.kind(path)]

    def _path(self, variable: str) -> str | None:
        value = self.world.env.get(variable)
        return join(self.world.cwd, value) if value else None

    def _steps(self) -> Iterator[Layer | str]:
        yield from self.user_sources
        if self.extra_file:
            yield from self.read_in(*os.path.split(self.extra_file))
        for folder in () if self.no_project else reversed(self.walk):
            yield from self.read_in(folder)
        for folder in self.folders:
            if folder.endswith(OWN_FOLDER) or folder == self.extra_folder:
                yield from self.read_in(folder)
            yield folder
        if content := self.world.env.get(CONTENT.strip("<>")):
            yield self._parse(CONTENT, content, self.cwd)
        yield from self.read_in(self.managed_folder)

    def _read(self, path: str) -> Layer:
        disk = self.world.disk
        if disk.problem(path):
            return Layer(path, {}, SettingsError("not a readable file"))
        text = disk.text(path).removeprefix(BOM)
        return self._parse(path, text, os.path.dirname(path)) if text else Layer(path, {}, None, {})

    def _parse(self, path: str, text: str, base: str) -> Layer:
        from heeded.agents.opencode.load import schema

        try:
            written = parse_json(self._filled(text, base), comments=True, trailing_commas=True)
        except SettingsError as error:
            return Layer(path, {}, error)
        except OverLimit as error:
            raise OverLimit(error.cause, file=error.file or path) from None
        values = schema.in_usual_form(written)
        if fault := schema.config_fault(values):
            return Layer(path, {}, SettingsError(fault.cause, line_of(text, f'"{fault.key}"')), written)
        return Layer(path, values, None, written)

    def _filled(self, written: str, base: str) -> str:
        if written.count("{env:") + written.count("{file:") > MAX_REFERENCES:
            raise OverLimit(f"it has over {MAX_REFERENCES:,} references to variables and files", written)
        text = re.sub(ENV_REFERENCE, self._variable, written)
        included = 0

        def content(match: re.Match[str]) -> str:
            nonlocal included
            if _COMMENT.match(text, text.rfind("\n", 0, match.start()) + 1):
                return match[0]
            path = self.absolute(match[1], base)
            if self.world.disk.problem(path):
                cause = f"broken: its {{file:…}} names {self.world.shown(path)}, which cannot be read"
                raise SettingsError(cause, line_at(text, match.start()))
            if (included := included + self.world.disk.size(path)) > MAX_FILE_BYTES:
                raise OverLimit(f"the files that it includes pass {MAX_FILE_BYTES >> 20} MiB", written)
            value = trim(self.world.disk.text(path))
            if not in_work_tree(self.world.disk.real(path), self.world.root):
                self.substitutes[value] = match[0]
            return json.dumps(value)[1:-1]

        return re.sub(FILE_REFERENCE, content, text)

    def _variable(self, match: re.Match[str]) -> str:
        value = self.world.env.get(match[1], "")
        self.substitutes[value] = match[0]
        return value


def is_url(entry: str) -> bool:
    return entry.startswith(("http://", "https://"))
