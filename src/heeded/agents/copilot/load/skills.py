"""Skills and commands, and the budget of their listing."""

import os
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from heeded.agents.copilot.load.headers import Dropped, Entry, read_skill
from heeded.agents.copilot.load.layout import (
    SETTINGS_FILE,
    Layout,
    added_folders,
    is_trusted,
    listed_folders,
    project_skill_folders,
    tool_switched_off_by,
)
from heeded.agents.copilot.load.plugins import plugins
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.encodings import utf16_length
from heeded.text.settings import strings

HOLDERS = (".github", ".agents", ".claude")
EXTRA_FOLDERS = "COPILOT_SKILLS_DIRS"
BUDGET_VARIABLE = "SKILL_CHAR_BUDGET"
_DEFAULT_BUDGET = 15_000
_WRAPPING = len("<skill>\n  <name></name>\n  <description></description>\n  <location></location>\n</skill>\n")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"})
# The skills that come with the agent take their share of the listing: name, and length of the description.
_BUILT_IN = (("customize-cloud-agent", 329), ("github-pr-media", 216))


class Source(Struct, frozen=True):
    folders: list[str]
    origin: str
    """The listing shows the part before a colon."""
    kind: Kind = "skill"


class Skill(NamedTuple):
    path: str
    """Empty for a skill that comes with the agent."""
    entry: Entry
    source: Source


def project_sources(world: World, layout: Layout, holder: str, part: str) -> list[list[str]]:
    """The start folder's, then those above it. ~/.claude belongs to another agent and never counts."""
    foreign = os.path.join(world.home, ".claude")
    groups = ([layout.cwd], layout.inherited)
    return [[join(dot, part) for folder in group if (dot := join(folder, holder)) != foreign] for group in groups]


def sources(world: World, layout: Layout) -> list[Source]:
    """By their rank among skills of one name."""
    active = [plugin for plugin in plugins(world, layout) if plugin.enabled]
    custom = listed_folders(world, layout, EXTRA_FOLDERS)
    custom += [join(layout.cwd, path) for path in strings(layout.settings.get("skillDirectories"))]
    custom += project_skill_folders(world, layout)[1] if is_trusted(world, layout) else []

    def of_project(holder: str, part: str, kind: Kind) -> list[Source]:
        own, inherited = project_sources(world, layout, holder, part)
        return [Source(own, "project", kind), Source(inherited, "project:inherited", kind)]

    return [
        *(source for holder in HOLDERS for source in of_project(holder, "skills", "skill")),
        Source([join(folder, ".github", "skills") for folder in added_folders(world, layout)], "project"),
        Source([path for plugin in active for path in plugin.paths("skills")], "plugin"),
        Source([join(layout.home, "skills")], "user"),
        Source([] if layout.moved_by else [join(world.home, ".agents", "skills")], "user:shared"),
        Source(custom, "custom"),
        Source([], "builtin"),
        *of_project(".claude", "commands", "command"),
        Source([path for plugin in active for path in plugin.paths("commands")], "plugin", "command"),
    ]


def enabled_skills(world: World, layout: Layout, ledger: Ledger, searched: list[Source]) -> list[Skill]:
    """In the order of the listing: by rank, but each unbroken run of one origin by name."""
    winners: dict[str, Skill] = {}
    for source in searched:
        for skill in _in_source(world, ledger, source):
            winner = winners.setdefault(skill.entry.name, skill)
            if skill.path and world.disk.real(skill.path) != (winner.path and world.disk.real(winner.path)):
                ledger.skip(skill.path, source.kind, "shadowed_by_same_name", by=winner.path or "a built-in skill")
    disabled = strings(layout.settings.get("disabledSkills"))
    enabled = []
    for _, run in groupby(winners.values(), lambda skill: skill.source.origin):
        for skill in sorted(run, key=lambda skill: skill.entry.name):
            if skill.entry.name not in disabled:
                enabled.append(skill)
            elif skill.path:
                ledger.skip(skill.path, skill.source.kind, "skill_override", by=join(layout.home, SETTINGS_FILE))
    return enabled


def list_skills(world: World, ledger: Ledger, skills: list[Skill]) -> None:
    """From the first entry that does not fit, only names are listed."""
    setting = world.env.get(BUDGET_VARIABLE, "")
    limit = int(setting) if setting.isdecimal() and len(setting) < 16 and int(setting) else _DEFAULT_BUDGET
    switch = tool_switched_off_by(world, "skill")
    used, first_loser = 0, None
    for path, entry, source in skills:
        if entry.by_name_only or switch:
            if path:
                ledger.skip(path, source.kind, "disabled_by_flag" if switch else "model_invocation_disabled", by=switch)
            continue
        escaped = entry.description.translate(_ESCAPES)
        used += _WRAPPING + len(entry.name) + utf16_length(escaped) + len(source.origin.partition(":")[0])
        if path and used <= limit:
            ledger.list_entry(path, source.kind, entry.name, entry.description, "skill_body_on_demand")
        elif path:
            first_loser = first_loser or path
            detail = f"Past {limit:,} characters ({BUDGET_VARIABLE}), skills are listed by name alone."
            ledger.list_entry(path, source.kind, entry.name, "", "skill_listing_budget", detail=detail)
    if any(skill.path for skill in skills):
        ledger.budget("skill listing", used, limit, "characters", first_loser)


def _in_source(world: World, ledger: Ledger, source: Source) -> Iterator[Skill]:
    disk = world.disk
    if source.origin == "builtin":
        yield from (Skill("", Entry(name, "x" * length, "", False, {}), source) for name, length in _BUILT_IN)
    for folder in source.folders:
        for path in disk.memo(skill_files if source.kind == "skill" else _command_files, folder):
            if ledger.text_of(path, source.kind) is not None:
                entry = disk.memo(read_skill, path)
                if isinstance(entry, Dropped):
                    ledger.skip(path, source.kind, entry.reason, detail=entry.detail)
                else:
                    yield Skill(path, entry, source)


def skill_files(disk: Disk, root: str) -> list[str]:
    """At any depth, but never inside another skill or a hidden folder."""
    found = []

    def holds_more(folder: str) -> bool:
        if folder != root and os.path.basename(folder).startswith("."):
            return False
        path = os.path.join(folder, SKILL_FILE)
        if disk.is_file(path) and SKILL_FILE in disk.names(folder):
            found.append(path)
            return False
        return True

    if holds_more(root):
        for _ in disk.walk(root, enter=holds_more):
            pass
    return found


def _command_files(disk: Disk, folder: str) -> list[str]:
    """A plugin may name a single file."""
    if disk.is_file(folder):
        return [folder] if folder.endswith(".md") else []
    names = (name for name in disk.names(folder) if name.lower().endswith(".md") and not name.startswith("."))
    return [path for name in names if not disk.is_folder(path := os.path.join(folder, name))]
