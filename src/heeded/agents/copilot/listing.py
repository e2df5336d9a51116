"""The skills, commands and custom agents that Copilot CLI offers to the model.

Their front matter must be strict YAML with values of the right types.
"""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from msgspec.structs import replace

from heeded.agents.copilot.layout import SETTINGS_FILE, Locations
from heeded.agents.shared import definitions
from heeded.agents.shared.causes import lacks, not_yaml
from heeded.agents.shared.definitions import Definition, FileHeader, SourceFolder, invalid, read_definitions
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import Check, is_a
from heeded.system.disk import Disk
from heeded.system.paths import join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.encodings import is_utf8, utf16_length
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.settings import lookup, strings

HOLDERS = (".github", ".agents", ".claude")
SKILL_FOLDERS = "COPILOT_SKILLS_DIRS"
BUDGET_VARIABLE = "SKILL_CHAR_BUDGET"
_DEFAULT_BUDGET = 15_000
_WRAPPING = len("<skill>\n  <name></name>\n  <description></description>\n  <location></location>\n</skill>\n")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;"})
# The skills that come with the agent take their share of the listing: name, and length of the description.
BUILT_IN_SKILLS = [
    Definition(name, "", SourceFolder("", "builtin"), FileHeader(description="x" * length), on_disk=False)
    for name, length in (("customize-cloud-agent", 329), ("github-pr-media", 216))
]

BUILT_IN_SUBAGENTS = ("explore", "task", "general-purpose", "code-review", "research", "security-review")

LONGEST_DESCRIPTION = 1024
_SKILL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._: -]{0,63}")
_LINES_FOR_A_DESCRIPTION = 3

_Type = tuple[Check, str]
_TEXT: _Type = (is_a(str), "text")
_SWITCH: _Type = (is_a(bool), "true or false")
_NAMES: _Type = (lambda value: isinstance(value, str) or value == strings(value), "text or a list of text")
_SHARED = {"name": _TEXT, "description": _TEXT, definitions.BY_NAME_ONLY: _SWITCH, "user-invocable": _SWITCH}
_OF_SKILLS = _SHARED | {"allowed-tools": _NAMES, "argument-hint": _TEXT}
_OF_AGENTS = _SHARED | {"infer": _SWITCH, "tools": _NAMES}


def project_sources(world: World, layout: Locations, holder: str, part: str) -> list[list[str]]:
    """Return the start folder's folder, then those above it. ~/.claude is another agent's and never counts."""
    foreign = os.path.join(world.home, ".claude")
    groups = ([layout.cwd], layout.inherited)
    return [[join(dot, part) for folder in group if (dot := join(folder, holder)) != foreign] for group in groups]


def sources(world: World, layout: Locations) -> list[SourceFolder]:
    """Return the folders of skills and commands, strongest first. The listing shows an origin up to its colon."""
    active = [plugin for plugin in layout.plugins() if plugin.enabled]
    custom = layout.listed_folders(SKILL_FOLDERS)
    custom += [join(layout.cwd, path) for path in strings(layout.settings.get("skillDirectories"))]
    custom += layout.project_skill_folders()[1] if layout.is_trusted() else []

    def of_project(holder: str, part: str) -> Iterator[tuple[str, list[str]]]:
        return zip(("project", "project:inherited"), project_sources(world, layout, holder, part), strict=True)

    skills = [
        *(row for holder in HOLDERS for row in of_project(holder, "skills")),
        ("project", [join(folder, ".github", "skills") for folder in layout.added_folders()]),
        ("plugin", [path for plugin in active for path in plugin.paths("skills")]),
        ("user", [join(layout.home, "skills")]),
        ("user:shared", [] if layout.moved_by else [join(world.home, ".agents", "skills")]),
        ("custom", custom),
    ]
    from_plugins = [path for plugin in active for path in plugin.paths("commands")]
    commands = [*of_project(".claude", "commands"), ("plugin", from_plugins)]
    found = [SourceFolder(path, origin) for origin, paths in skills for path in paths]
    return found + [SourceFolder(path, origin, "command") for origin, paths in commands for path in paths]


def enabled_skills(layout: Locations, ledger: Ledger, searched: list[SourceFolder]) -> list[Definition]:
    """Return the skills in the order of the listing: by strength, but each unbroken run of one origin by name."""
    skills = read_definitions(ledger, (each for each in searched if each.kind == "skill"), read_skill, skill_files)
    commands = read_definitions(ledger, (each for each in searched if each.kind != "skill"), read_skill, _command_files)
    disabled = strings(layout.settings.get("disabledSkills"))
    enabled = []
    found = [*skills, *BUILT_IN_SKILLS, *commands]
    # A plugin's skills are listed before the user's, but lose to them on a clash of names.
    users = {each.name for each in found if each.source.origin.startswith("user")}
    contest = sorted(found, key=lambda each: each.source.origin == "plugin" and each.name in users)
    for _, run in groupby(definitions.strongest(ledger, contest), lambda skill: skill.source.origin):
        for skill in sorted(run, key=lambda skill: skill.name):
            if skill.name in disabled:
                definitions.list_definition(ledger, skill, Skip("skill_override", join(layout.home, SETTINGS_FILE)))
            else:
                enabled.append(skill)
    return enabled


def list_skills(layout: Locations, ledger: Ledger, skills: list[Definition]) -> None:
    """List the skills. From the first entry that does not fit, only names are listed."""
    setting = layout.world.env.get(BUDGET_VARIABLE, "")
    limit = int(setting) if setting.isdecimal() and len(setting) < 16 and int(setting) else _DEFAULT_BUDGET
    switch = layout.tool_switched_off_by("skill")
    used, first_loser = 0, None
    for skill in skills:
        if skill.header.by_name_only or switch:
            definitions.list_definition(ledger, skill, Skip("disabled_by_flag", switch) if switch else None)
            continue
        escaped = skill.header.description.translate(_ESCAPES)
        used += _WRAPPING + len(skill.name) + utf16_length(escaped) + len(skill.source.origin.partition(":")[0])
        if used <= limit:
            definitions.list_definition(ledger, skill)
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
        if folder != source.path and definitions.is_hidden(folder):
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


def subagents(world: World, layout: Locations, ledger: Ledger) -> list[Definition]:
    """Return the custom agents. Their files' names alone decide whether two are the same agent."""
    found = read_definitions(ledger, _agent_folders(world, layout), _read_unless_readme, _agent_files)
    winners = definitions.strongest(ledger, (replace(each, name=_file_key(each)) for each in found))
    return [each if each.source.plugin else replace(each, name=each.header.name or each.name) for each in winners]


def list_subagents(layout: Locations, ledger: Ledger, agents: list[Definition]) -> None:
    switch = layout.tool_switched_off_by("task")
    disabled = strings(lookup(layout.settings, "subagents", "disabledSubagents"))
    for agent in agents:
        skip = Skip("excluded", os.path.join(layout.home, SETTINGS_FILE)) if agent.name in disabled else None
        definitions.list_definition(ledger, agent, Skip("disabled_by_flag", switch) if switch else skip)


def named(agents: list[Definition], name: str) -> Definition | None:
    return next((agent for agent in agents if name in (_file_key(agent), agent.name)), None)


def _file_key(agent: Definition) -> str:
    if agent.source.plugin:
        key = f"{agent.source.plugin}:{os.path.basename(agent.path)}"
    else:
        key = relative(agent.path, agent.source.path).replace("/", "--")
    return key.removesuffix(".md").removesuffix(".agent")


def _agent_folders(world: World, layout: Locations) -> Iterator[SourceFolder]:
    """Yield the folders, strongest first. Unlike a skill, the user's agent beats the project's."""
    paths = [join(layout.home, "agents")]
    for holder in (".github", ".claude"):
        paths += [path for group in project_sources(world, layout, holder, "agents") for path in group]
    paths += [join(folder, ".github", "agents") for folder in layout.added_folders()]
    yield from (SourceFolder(path, kind="subagent") for path in paths)
    for plugin in layout.plugins():
        for path in plugin.paths("agents") if plugin.enabled else ():
            yield SourceFolder(path, kind="subagent", depth=0, plugin=plugin.name)


def _agent_files(disk: Disk, source: SourceFolder) -> list[str]:
    """Return the Markdown files. A plugin may name a single file in place of a folder."""
    below = disk.walk(source.path, depth=source.depth, enter=lambda folder: not definitions.is_hidden(folder))
    found = [source.path] if source.plugin and disk.is_file(source.path) else below
    return [path for path in found if path.endswith(".md") and not definitions.is_hidden(path)]


def read_skill(disk: Disk, path: str) -> FileHeader:
    """Read a SKILL.md, or a command, which may do without front matter."""
    folder, file = os.path.split(path)
    text = disk.text_or_empty(path)
    typed = _typed(text, _OF_SKILLS)
    # A byte order mark is enough to make a command's header count as prose if it is not YAML.
    header = split_header(text)
    if file != SKILL_FILE and not text.lstrip().startswith("---") and (header is None or parse_yaml(header.yaml).error):
        typed = FileHeader(body=text)
    if typed.rejected:
        return typed
    fields, body = typed.fields, typed.body
    name = fields.get("name", os.path.basename(folder) if file == SKILL_FILE else file[: -len(".md")])
    if not _SKILL_NAME.fullmatch(name):
        return invalid(
            "A name is up to 64 ASCII letters, digits, spaces and ._:- and starts with a letter or digit.",
            fix="Change the name.",
        )
    description = fields["description"] if "description" in fields else _opening(body)
    if "description" in fields and utf16_length(description) > LONGEST_DESCRIPTION:
        return invalid(None, "description_too_long")
    return FileHeader(fields, body, "-".join(name.split()), description, fields.get(definitions.BY_NAME_ONLY, False))


def read_agent(disk: Disk, path: str) -> FileHeader:
    """Read a custom agent. The name is empty where the file's own stands in."""
    if not is_utf8(disk.read(path)):
        return invalid(None, "not_utf8")
    typed = _typed(disk.text_or_empty(path), _OF_AGENTS)
    if typed.rejected:
        return typed
    fields, body = typed.fields, typed.body
    if "description" not in fields:
        return FileHeader(rejected=lacks("description"))
    hidden = fields.get(definitions.BY_NAME_ONLY, not fields.get("infer", True))
    return FileHeader(fields, body, fields.get("name", ""), fields["description"], hidden)


def _typed(text: str, types: Mapping[str, _Type]) -> FileHeader:
    header = split_header(text)
    if header is None:
        return invalid("It does not start with a closed --- block.")
    parsed = parse_yaml(header.yaml, old_breaks=True)
    if parsed.error or not isinstance(parsed.value, dict | None):
        return FileHeader(rejected=not_yaml(parsed))
    fields = parsed.value or {}
    for key, (fits, wanted) in types.items():
        if key in fields and not fits(fields[key]):
            return invalid(f"Its {key} must be {wanted}.", fix=f"Correct the value of {key}.")
    return FileHeader(fields, header.body)


def _opening(body: str) -> str:
    lines = [text for line in body.split("\n") if (text := line.strip()) and not text.startswith("#")]
    return " ".join(lines[:_LINES_FOR_A_DESCRIPTION])[:LONGEST_DESCRIPTION]


def _read_unless_readme(disk: Disk, path: str) -> FileHeader:
    header = read_agent(disk, path)
    # A README among the agents is not meant as one.
    if header.rejected and os.path.basename(path).lower() == "readme.md":
        return invalid(header.rejected.detail, "unknown_name")
    return header
