"""`heeded.toml`: the project's own settings. None is required."""

import os
import re
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from heeded.agents import agent_names
from heeded.documents.encodings import decode_saved
from heeded.documents.globs import gitignore_matcher
from heeded.documents.settings import SettingsError, parse_toml
from heeded.machine.disk import Disk, Unreadable
from heeded.machine.paths import inside
from heeded.machine.world import World
from heeded.model.errors import InputError, OverLimit
from heeded.model.findings import FailOn, Finding
from heeded.model.rules import Rule
from heeded.scanning.checks.catalogue import CHECKS

CONFIG_FILE = "heeded.toml"
CONFIG_VERSION = 1
T = TypeVar("T", bound=Struct)


class Ignore(Struct, frozen=True, forbid_unknown_fields=True):
    """Silences the findings that match every field given. `path` is a pattern as in .gitignore."""

    check: str | None = None
    path: str | None = None
    agent: str | None = None
    why: str = ""

    def covers(self, finding: Finding, agent: str | None) -> bool:
        return (
            self.check in (None, finding.check)
            and self.agent in (None, agent)
            and (self.path is None or gitignore_matcher((self.path.replace("\\", "/"),))(finding.path))
        )


class Requirement(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A whole file, the section under a heading, or the line that holds a needle must reach the agents."""

    file: str | None = None
    heading: str | None = None
    needle: str | None = None
    agents: tuple[str, ...] = ()
    cwd: str = "."
    on_demand: bool = False
    """Whether loading later, on demand, is enough."""


class Cap(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The most that the project may put into every session."""

    bytes: int | None = None
    tokens: int | None = None
    agents: tuple[str, ...] = ()
    cwd: str = "."


class Document(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A document or skill to look for in sessions, and the sessions that it is relevant to: any that match a field."""

    path: str
    paths: tuple[str, ...] = ()
    """Patterns, as in .gitignore, of files that the session edits."""
    commands: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    """In what the user says."""


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = CONFIG_VERSION
    agents: tuple[str, ...] = ()
    """The agents that the team uses; by default, those that the project shows signs of."""
    fail_on: FailOn = "error"
    ignore: tuple[str | Ignore, ...] = ()
    require: tuple[Requirement, ...] = ()
    cap: tuple[Cap, ...] = ()
    document: tuple[Document, ...] = ()
    rule: tuple[Rule, ...] = ()

    @property
    def ignores(self) -> list[Ignore]:
        return [Ignore(entry) if isinstance(entry, str) else entry for entry in self.ignore]


def read_config(world: World) -> Config:
    path = os.path.join(world.root, CONFIG_FILE)
    if not world.disk.exists(path):
        return Config()
    config = read_versioned(world.disk, path, Config, CONFIG_VERSION)
    named = [*config.agents, *(entry.agent for entry in config.ignores if entry.agent)]
    named += [agent for entry in config.require for agent in entry.agents]
    for agent in (*named, *(agent for cap in config.cap for agent in cap.agents)):
        require_known("agent", agent, agent_names(), CONFIG_FILE)
    if not all((one.file or one.heading or one.needle) and not (one.heading and one.needle) for one in config.require):
        raise InputError(f"{CONFIG_FILE}: a [[require]] needs a file, or else one of heading and needle")
    if any(cap.bytes is None and cap.tokens is None for cap in config.cap):
        raise InputError(f"{CONFIG_FILE}: a [[cap]] needs bytes or tokens")
    for entry in config.ignores:
        if entry.check is not None:
            require_known("check", entry.check, CHECKS, CONFIG_FILE)
        elif entry.path is None and entry.agent is None:
            raise InputError(f"{CONFIG_FILE}: an [[ignore]] needs a check, a path or an agent")
    return config


def read_versioned(disk: Disk, path: str, shape: type[T], newest: int) -> T:
    """One of heeded's own TOML files, however it was saved."""
    name = os.path.basename(path)
    # An error would quote it.
    if not inside(disk.real(path), disk.real(os.path.dirname(path))):
        raise InputError(f"{name} is a link that leads out of the project")
    try:
        data = parse_toml(decode_saved(disk.read(path)))
    except Unreadable as error:
        raise InputError(f"{name} cannot be read: {error.reason.replace('_', ' ')}") from None
    except OverLimit as error:
        raise OverLimit(error.cause, file=name) from None
    except SettingsError as error:
        raise InputError(f"{name}{f':{error.line}' if error.line else ''}: {error}") from None
    if isinstance(data.get("version"), int) and data["version"] > newest:
        raise InputError(f"{name} is of version {data['version']}, which needs a newer heeded")
    return convert(data, shape, name)


def convert(data: Any, shape: type[T], source: str) -> T:
    """Typed data, or an error that names the key and suggests the nearest known one."""
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        if unknown := re.search(r"unknown field `(.*?)`(?: - at `\$\.(.*)`)?", str(error)):
            key, table = unknown[1], unknown[2] or ""
            require_known("key", key, _keys_of(shape, table) - {key}, f"{source}: {table}" if table else source)
        raise InputError(f"{source}: {str(error).replace('$.', '')}") from None


def require_known(what: str, name: str, known: Collection[str], source: str) -> None:
    if name not in known:
        from difflib import get_close_matches

        near = get_close_matches(name.lower(), known, 1)
        hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(sorted(known))}"
        raise InputError(f"{source}: unknown {what} {name!r}; {hint}")


def _keys_of(shape: type[Struct], table: str) -> set[str]:
    """The keys of the table at a path such as `rule[0].when`."""
    from msgspec import inspect

    def fields(kind: inspect.Type) -> list[inspect.Field]:
        if isinstance(kind, inspect.StructType):
            return list(kind.fields)
        if isinstance(kind, inspect.UnionType):
            return [field for member in kind.types for field in fields(member)]
        if isinstance(kind, inspect.DictType):
            return fields(kind.value_type)
        return fields(kind.item_type) if isinstance(kind, inspect.CollectionType) else []

    found = fields(inspect.type_info(shape))
    for name in re.findall(r"[^.]+", re.sub(r"\[.*?\]", "", table)):
        found = [inner for field in found if field.encode_name == name for inner in fields(field.type)]
    return {field.encode_name for field in found}
