"""`heeded.toml`: the project's own settings. None is required."""

import os
from typing import Any

from msgspec import Struct

from heeded.agents import agent_names
from heeded.model.errors import InputError
from heeded.model.findings import CHECKS, FailOn, Finding
from heeded.model.rules import Rule
from heeded.system.versioned import read_table
from heeded.system.world import World
from heeded.text.globs import gitignore_matcher
from heeded.text.settings import convert, require_known

CONFIG_FILE = "heeded.toml"
CONFIG_VERSION = 1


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


class NoCheck(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Instructions of one file that need no pattern, each by a few of its words. `rules suggest --import` writes it."""

    file: str
    judgement: tuple[str, ...] = ()
    """Rules that only a judge can decide."""
    not_a_rule: tuple[str, ...] = ()
    """Descriptions, which are not counted among the rules."""


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = CONFIG_VERSION
    agents: tuple[str, ...] = ()
    """The agents that the team uses; by default, those of which it has files, commits or sessions."""
    fail_on: FailOn = "error"
    lock: bool = True
    """False says that the project keeps no `heeded.lock`, so that `heeded check` does not miss it."""
    strict: bool = False
    """True makes `heeded check` fail on every change to the instructions, until the lock is written again."""
    ignore: tuple[str | Ignore, ...] = ()
    require: tuple[Requirement, ...] = ()
    cap: tuple[Cap, ...] = ()
    document: tuple[Document, ...] = ()
    rule: tuple[Rule, ...] = ()
    no_check: tuple[NoCheck, ...] = ()

    @property
    def ignores(self) -> list[Ignore]:
        return [Ignore(entry) if isinstance(entry, str) else entry for entry in self.ignore]


def rule_tables(world: World) -> list[dict[str, Any]]:
    """Return each `[[rule]]` as it is written."""
    return list(_table(world).get("rule", []))


def _table(world: World) -> dict[str, Any]:
    path = os.path.join(world.root, CONFIG_FILE)
    table = read_table(world.disk, path, CONFIG_VERSION) if world.disk.exists(path) else {}
    rules = table.get("rule", [])
    if not isinstance(rules, list) or not all(isinstance(each, dict) for each in rules):
        raise InputError(f"{CONFIG_FILE}: each rule needs a [[rule]] of its own, with two brackets")
    return table


def read_config(world: World) -> Config:
    """Return the settings without the rules, so that a mistake in a rule stops no command. See `rule_tables`."""
    config = convert(_table(world) | {"rule": []}, Config, CONFIG_FILE)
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
