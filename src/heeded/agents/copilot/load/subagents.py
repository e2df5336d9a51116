"""Custom agents, which the `task` tool describes."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from heeded.agents.copilot.load.headers import Dropped, Entry, read_agent
from heeded.agents.copilot.load.layout import SETTINGS_FILE, Layout, added_folders, tool_switched_off_by
from heeded.agents.copilot.load.plugins import plugins
from heeded.agents.copilot.load.skills import project_sources
from heeded.agents.shared.ledger import Ledger
from heeded.system.paths import join, relative
from heeded.system.world import World
from heeded.text.settings import lookup, strings

BUILT_IN = ("explore", "task", "general-purpose", "code-review", "research", "security-review")


class Subagent(NamedTuple):
    key: str
    """From its file's name, which alone decides whether two are the same agent."""
    name: str
    path: str
    entry: Entry


def subagents(world: World, layout: Layout, ledger: Ledger) -> list[Subagent]:
    """Unlike a skill, the user's agent beats the project's."""
    winners: dict[str, Subagent] = {}
    for prefix, folder in _folders(world, layout):
        # A plugin's folders are not searched in depth, and it may name single files.
        found = world.disk.walk(folder, depth=0 if prefix else 64, enter=lambda each: os.path.basename(each)[0] != ".")
        for path in [folder] if prefix and world.disk.is_file(folder) else found:
            if not path.endswith(".md") or os.path.basename(path).startswith("."):
                continue
            if ledger.text_of(path, "subagent") is None:
                continue
            entry = world.disk.memo(read_agent, path)
            if isinstance(entry, Dropped):
                # A README among the agents is not meant as one.
                is_note = os.path.basename(path).lower() == "readme.md"
                ledger.skip(path, "subagent", "unknown_name" if is_note else entry.reason, detail=entry.detail)
                continue
            way = os.path.basename(path) if prefix else relative(path, folder)
            key = prefix + way.removesuffix(".md").removesuffix(".agent").replace("/", "--")
            agent = Subagent(key, key if prefix else entry.name or key, path, entry)
            if (winner := winners.setdefault(key, agent)) is not agent:
                ledger.skip(path, "subagent", "shadowed_by_same_name", by=winner.path)
    return list(winners.values())


def list_subagents(world: World, layout: Layout, ledger: Ledger, agents: list[Subagent]) -> None:
    switch = tool_switched_off_by(world, "task")
    disabled = strings(lookup(layout.settings, "subagents", "disabledSubagents"))
    for _, name, path, entry in agents:
        if switch:
            ledger.skip(path, "subagent", "disabled_by_flag", by=switch)
        elif name in disabled:
            ledger.skip(path, "subagent", "excluded", by=os.path.join(layout.home, SETTINGS_FILE))
        elif entry.by_name_only:
            ledger.skip(path, "subagent", "model_invocation_disabled")
        else:
            ledger.list_entry(path, "subagent", name, entry.description, "subagent_body_on_demand")


def named(agents: list[Subagent], name: str) -> Subagent | None:
    return next((agent for agent in agents if name in (agent.key, agent.name)), None)


def _folders(world: World, layout: Layout) -> Iterator[tuple[str, str]]:
    """Each with the prefix of its agents' names."""
    yield "", join(layout.home, "agents")
    for holder in (".github", ".claude"):
        yield from (("", folder) for group in project_sources(world, layout, holder, "agents") for folder in group)
    yield from (("", join(folder, ".github", "agents")) for folder in added_folders(world, layout))
    for plugin in plugins(world, layout):
        if plugin.enabled:
            yield from ((f"{plugin.name}:", folder) for folder in plugin.paths("agents"))
