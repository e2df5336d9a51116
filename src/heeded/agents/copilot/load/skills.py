"""Skills and commands, and the budget of their listing."""

import os
from collections.abc import Iterator
from itertools import chain, groupby

from heeded.agents.copilot.load.headers import read_skill
from heeded.agents.copilot.load.layout import (
    SETTINGS_FILE,
    Locations,
    added_folders,
    is_trusted,
    listed_folders,
    project_skill_folders,
    tool_switched_off_by,
)
from heeded.agents.copilot.load.plugins import plugins
from heeded.agents.shared.definitions import (
    Definition,
    FileHeader,
    SourceFolder,
    is_hidden,
    list_definition,
    read_definitions,
    strongest,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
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
_BUILT_IN = [
    Definition(name, "", SourceFolder("", "builtin"), FileHeader(description="x" * length), on_disk=False)
    for name, length in (("customize-cloud-agent", 329), ("github-pr-media", 216))
]


def project_sources(world: World, layout: Locations, holder: str, part: str) -> list[list[str]]:
    """Return the start folder's folder, then those above it. ~/.claude is another agent's and never counts."""
    foreign = os.path.join(world.home, ".claude")
    groups = ([layout.cwd], layout.inherited)
    return [[join(dot, part) for folder in group if (dot := join(folder, holder)) != foreign] for group in groups]


def sources(world: World, layout: Locations) -> list[SourceFolder]:
    """Return the folders of skills and commands, strongest first. The listing shows an origin up to its colon."""
    active = [plugin for plugin in plugins(world, layout) if plugin.enabled]
    custom = listed_folders(world, layout, EXTRA_FOLDERS)
    custom += [join(layout.cwd, path) for path in strings(layout.settings.get("skillDirectories"))]
    custom += project_skill_folders(world, layout)[1] if is_trusted(world, layout) else []

    def of_project(holder: str, part: str) -> Iterator[tuple[str, list[str]]]:
        return zip(("project", "project:inherited"), project_sources(world, layout, holder, part), strict=True)

    skills = [
        *(row for holder in HOLDERS for row in of_project(holder, "skills")),
        ("project", [join(folder, ".github", "skills") for folder in added_folders(world, layout)]),
        ("plugin", [path for plugin in active for path in plugin.paths("skills")]),
        ("user", [join(layout.home, "skills")]),
        ("user:shared", [] if layout.moved_by else [join(world.home, ".agents", "skills")]),
        ("custom", custom),
    ]
    commands = [
        *of_project(".claude", "commands"),
        ("plugin", [path for each in active for path in each.paths("commands")]),
    ]
    found = [SourceFolder(path, origin) for origin, paths in skills for path in paths]
    return found + [SourceFolder(path, origin, "command") for origin, paths in commands for path in paths]


def enabled_skills(layout: Locations, ledger: Ledger, searched: list[SourceFolder]) -> list[Definition]:
    """Return the skills in the order of the listing: by strength, but each unbroken run of one origin by name."""
    skills = read_definitions(ledger, (each for each in searched if each.kind == "skill"), read_skill, skill_files)
    commands = read_definitions(ledger, (each for each in searched if each.kind != "skill"), read_skill, _command_files)
    disabled = strings(layout.settings.get("disabledSkills"))
    enabled = []
    for _, run in groupby(strongest(ledger, chain(skills, _BUILT_IN, commands)), lambda skill: skill.source.origin):
        for skill in sorted(run, key=lambda skill: skill.name):
            if skill.name in disabled:
                list_definition(ledger, skill, Skip("skill_override", join(layout.home, SETTINGS_FILE)))
            else:
                enabled.append(skill)
    return enabled


def list_skills(world: World, ledger: Ledger, skills: list[Definition]) -> None:
    """List the skills. From the first entry that does not fit, only names are listed."""
    setting = world.env.get(BUDGET_VARIABLE, "")
    limit = int(setting) if setting.isdecimal() and len(setting) < 16 and int(setting) else _DEFAULT_BUDGET
    switch = tool_switched_off_by(world, "skill")
    used, first_loser = 0, None
    for skill in skills:
        if skill.header.by_name_only or switch:
            list_definition(ledger, skill, Skip("disabled_by_flag", switch) if switch else None)
            continue
        escaped = skill.header.description.translate(_ESCAPES)
        used += _WRAPPING + len(skill.name) + utf16_length(escaped) + len(skill.source.origin.partition(":")[0])
        if used <= limit:
            list_definition(ledger, skill)
        elif skill.on_disk:
            first_loser = first_loser or skill.path
            detail = f"Past {limit:,} characters ({BUDGET_VARIABLE}), skills are listed by name alone."
            ledger.list_entry(skill.path, skill.kind, skill.name, "", "skill_listing_budget", detail=detail)
    if any(skill.on_disk for skill in skills):
        ledger.budget("skill listing", used, limit, "characters", first_loser)


def skill_files(disk: Disk, source: SourceFolder) -> list[str]:
    """Return each SKILL.md at any depth, but none inside another skill or a hidden folder."""
    found = []

    def holds_more(folder: str) -> bool:
        if folder != source.path and is_hidden(folder):
            return False
        path = os.path.join(folder, SKILL_FILE)
        if disk.is_file(path) and SKILL_FILE in disk.names(folder):
            found.append(path)
            return False
        return True

    if holds_more(source.path):
        for _ in disk.walk(source.path, enter=holds_more):
            pass
    return found


def _command_files(disk: Disk, source: SourceFolder) -> list[str]:
    """Return the Markdown files in the folder itself. A plugin may name a single file in place of a folder."""
    folder = source.path
    if disk.is_file(folder):
        return [folder] if folder.endswith(".md") else []
    names = (name for name in disk.names(folder) if name.lower().endswith(".md") and not name.startswith("."))
    return [path for name in names if not disk.is_folder(path := os.path.join(folder, name))]
