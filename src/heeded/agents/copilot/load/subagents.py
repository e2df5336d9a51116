"""Custom agents, which the `task` tool describes."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.agents.copilot.load.headers import read_agent
from heeded.agents.copilot.load.layout import SETTINGS_FILE, Locations, added_folders, tool_switched_off_by
from heeded.agents.copilot.load.plugins import plugins
from heeded.agents.copilot.load.skills import project_sources
from heeded.agents.shared.definitions import (
    Definition,
    FileHeader,
    SourceFolder,
    invalid,
    is_hidden,
    list_definition,
    read_definitions,
    strongest,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.system.disk import Disk
from heeded.system.paths import join, relative
from heeded.system.world import World
from heeded.text.settings import lookup, strings

BUILT_IN = ("explore", "task", "general-purpose", "code-review", "research", "security-review")


def subagents(world: World, layout: Locations, ledger: Ledger) -> list[Definition]:
    """Return the custom agents. Their files' names alone decide whether two are the same agent."""
    found = read_definitions(ledger, _folders(world, layout), _read, _files)
    winners = strongest(ledger, (replace(each, name=_file_key(each)) for each in found))
    return [each if each.source.plugin else replace(each, name=each.header.name or each.name) for each in winners]


def list_subagents(world: World, layout: Locations, ledger: Ledger, agents: list[Definition]) -> None:
    switch = tool_switched_off_by(world, "task")
    disabled = strings(lookup(layout.settings, "subagents", "disabledSubagents"))
    for agent in agents:
        skip = Skip("excluded", os.path.join(layout.home, SETTINGS_FILE)) if agent.name in disabled else None
        list_definition(ledger, agent, Skip("disabled_by_flag", switch) if switch else skip)


def named(agents: list[Definition], name: str) -> Definition | None:
    return next((agent for agent in agents if name in (_file_key(agent), agent.name)), None)


def _file_key(agent: Definition) -> str:
    if agent.source.plugin:
        key = f"{agent.source.plugin}:{os.path.basename(agent.path)}"
    else:
        key = relative(agent.path, agent.source.path).replace("/", "--")
    return key.removesuffix(".md").removesuffix(".agent")


def _folders(world: World, layout: Locations) -> Iterator[SourceFolder]:
    """Yield the folders, strongest first. Unlike a skill, the user's agent beats the project's."""
    paths = [join(layout.home, "agents")]
    for holder in (".github", ".claude"):
        paths += [path for group in project_sources(world, layout, holder, "agents") for path in group]
    paths += [join(folder, ".github", "agents") for folder in added_folders(world, layout)]
    yield from (SourceFolder(path, kind="subagent") for path in paths)
    for plugin in plugins(world, layout):
        if plugin.enabled:
            yield from (
                SourceFolder(path, kind="subagent", depth=0, plugin=plugin.name) for path in plugin.paths("agents")
            )


def _files(disk: Disk, source: SourceFolder) -> list[str]:
    """Return the Markdown files. A plugin may name a single file in place of a folder."""
    below = disk.walk(source.path, depth=source.depth, enter=lambda folder: not is_hidden(folder))
    found = [source.path] if source.plugin and disk.is_file(source.path) else below
    return [path for path in found if path.endswith(".md") and not is_hidden(path)]


def _read(disk: Disk, path: str) -> FileHeader:
    header = read_agent(disk, path)
    # A README among the agents is not meant as one.
    if header.rejected and os.path.basename(path).lower() == "readme.md":
        return invalid(header.rejected.detail, "unknown_name")
    return header
