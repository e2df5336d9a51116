"""The skills and subagents that OpenCode offers to the model."""

import os
from collections.abc import Iterator

from heeded.agents.opencode.load.config import CONTENT, NO_PROJECT, OWN_FOLDER, Config
from heeded.agents.opencode.load.headers import read_document, read_skill
from heeded.agents.opencode.load.profiles import BUILT_IN, Profiles
from heeded.agents.opencode.load.search import tree_files
from heeded.agents.shared.definitions import (
    Definition,
    SourceFolder,
    list_definition,
    notice_fragile,
    notice_listed_anyway,
    read_definitions,
    skip_if_shadowed,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE


def skill_folders(config: Config) -> Iterator[SourceFolder]:
    no_external = config.switch("OPENCODE_DISABLE_EXTERNAL_SKILLS")
    no_claude = no_external or config.switch("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS")
    for base in dict.fromkeys([config.world.home, *config.walk]):
        for name, switch in ((".claude", no_claude), (".agents", no_external)):
            if config.world.disk.kind(folder := os.path.join(base, name)):
                off = Skip("disabled_by_env", switch) if switch else None
                yield SourceFolder(os.path.join(folder, "skills"), hidden=True, off=off)
    for name in ("skills", "skill"):
        yield from (SourceFolder(join(each, name)) for each in config.folders)
        for base in config.walk if config.no_project else ():
            yield SourceFolder(join(base, OWN_FOLDER, name), off=Skip("disabled_by_env", NO_PROJECT))
    yield from (SourceFolder(config.absolute(entry, config.cwd)) for entry in config.skill_paths())


def skill_files(config: Config) -> list[str]:
    return [path for source in skill_folders(config) for path in _files(config.world.disk, source)]


def _files(disk: Disk, source: SourceFolder) -> list[str]:
    return [
        path for path in tree_files(disk, source.path, hidden=source.hidden) if os.path.basename(path) == SKILL_FILE
    ]


def offer_skills(config: Config, profiles: Profiles, ledger: Ledger) -> dict[str, Definition]:
    """List the skills, and return those that the model can ask for, by name."""
    by_name: dict[str, dict[str, Definition]] = {}
    for skill in read_definitions(ledger, skill_folders(config), read_skill, _files):
        by_name.setdefault(skill.name, {})[config.world.disk.real(skill.path)] = skill
    offered = {}
    for name, files in by_name.items():
        *others, last = rivals = list(files.values())
        descriptions = {skill.header.fields.get("description") for skill in rivals}
        for skill in rivals:
            if profiles.denies("skill", name):
                ledger.skip(skill.path, "skill", "skill_override", by="permission.skill")
            elif len(descriptions) > 1:
                ledger.unknown(skill.path, "skill", "same_name_race", by=(others[0] if skill is last else last).path)
            elif descriptions == {None}:
                ledger.skip(skill.path, "skill", "invalid_front_matter", detail="Its front matter has no description.")
            elif not skip_if_shadowed(ledger, skill, last, "Either one may win in a given run."):
                offered[name] = skill
                list_definition(ledger, skill)
                notice_fragile(ledger, skill.path, skill.header, "repairs it")
                fix = "Deny the skill under permission.skill in opencode.json."
                notice_listed_anyway(ledger, skill.path, skill.header, fix)
    return offered


def offer_agents(config: Config, profiles: Profiles, ledger: Ledger) -> None:
    for path in profiles.unreadable:
        kind = config.world.places.kind_of(path) or "subagent"
        if ledger.text_of(path, kind) is not None:
            ledger.skip(path, kind, "invalid_front_matter")
    for path, rival in profiles.rivals.items():
        ledger.unknown(path, "subagent", "same_name_race", by=rival)
    send_prompt(profiles, ledger, profiles.primary)
    for name, fields in profiles.fields.items():
        files = [path for path in profiles.origins.get((name, "prompt"), ()) if path.endswith(".md")]
        described_in = profiles.origin(name, "description")
        for path in files:
            header = config.world.disk.memo(read_document, path)
            notice_fragile(ledger, path, header, "repairs it" if header.fields else "ignores all of it")
        if any(path in profiles.rivals for path in files):
            continue
        if name not in profiles.enabled:
            reason, by = "excluded", f"disable in {config.world.shown(profiles.origin(name, 'disable') or '')}"
        elif fields.get("mode") == "primary":
            reason, by = "agent_not_selected", name
        elif profiles.denies("task", name):
            reason, by = "excluded", "permission.task"
        else:
            place = described_in or (None if name in BUILT_IN else profiles.origin(name, "permission"))
            if place:
                ledger.list_entry(place, "subagent", name, fields.get("description", ""), "subagent_body_on_demand")
            for path in files[-1:]:
                ledger.defer(path, "subagent", "subagent_body_on_demand")
            reason, by = "shadowed_by_same_name", files[-1] if files else name
        for path in files:
            ledger.skip(path, "subagent", reason, by=by)


def send_prompt(profiles: Profiles, ledger: Ledger, name: str) -> None:
    """Send an agent's own prompt, which takes the place of the built-in one."""
    path, text = profiles.origin(name, "prompt"), profiles.fields.get(name, {}).get("prompt", "")
    if path and text.strip():
        kind: Kind = "prompt" if path == CONTENT or path.endswith(".md") else "settings"
        ledger.send(path, kind, text)
