"""The skills and subagents that OpenCode offers to the model."""

import os
from collections.abc import Iterator

from msgspec import Struct

from heeded.agents.opencode.load.config import CONTENT, NO_PROJECT, OWN_FOLDER, Config
from heeded.agents.opencode.load.headers import Document, read_document
from heeded.agents.opencode.load.profiles import BUILT_IN, Profiles
from heeded.agents.opencode.load.search import tree_files
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Kind
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE
from heeded.text.lines import line_of


class SkillFolder(Struct, frozen=True):
    path: str
    hidden: bool = False
    """Whether hidden folders in it are searched."""
    turned_off_by: str | None = None


def skill_folders(config: Config) -> Iterator[SkillFolder]:
    no_external = config.switch("OPENCODE_DISABLE_EXTERNAL_SKILLS")
    no_claude = no_external or config.switch("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS")
    for base in dict.fromkeys([config.world.home, *config.walk]):
        for name, switch in ((".claude", no_claude), (".agents", no_external)):
            if config.world.disk.kind(folder := os.path.join(base, name)):
                yield SkillFolder(os.path.join(folder, "skills"), True, switch)
    for name in ("skills", "skill"):
        yield from (SkillFolder(join(each, name)) for each in config.folders)
        if config.no_project:
            yield from (SkillFolder(join(base, OWN_FOLDER, name), False, NO_PROJECT) for base in config.walk)
    yield from (SkillFolder(config.absolute(entry, config.cwd)) for entry in config.skill_paths())


def skill_files(config: Config) -> Iterator[tuple[str, SkillFolder]]:
    for folder in skill_folders(config):
        files = tree_files(config.world.disk, folder.path, hidden=folder.hidden)
        yield from ((path, folder) for path in files if os.path.basename(path) == SKILL_FILE)


def offer_skills(config: Config, profiles: Profiles, ledger: Ledger) -> dict[str, str]:
    """Returns the file behind each name that the model can ask for."""
    disk = config.world.disk
    by_name: dict[str, dict[str, str]] = {}
    for path, folder in skill_files(config):
        if folder.turned_off_by:
            ledger.skip(path, "skill", "disabled_by_env", by=folder.turned_off_by)
        elif ledger.text_of(path, "skill") is not None:
            document = disk.memo(read_document, path)
            if fault := _skill_fault(document):
                ledger.skip(path, "skill", "invalid_front_matter", detail=fault)
            else:
                by_name.setdefault(document.fields["name"], {})[disk.real(path)] = path
    offered = {}
    for name, files in by_name.items():
        *others, last = paths = list(files.values())
        descriptions = {disk.memo(read_document, path).fields.get("description") for path in paths}
        if profiles.denies("skill", name):
            for path in paths:
                ledger.skip(path, "skill", "skill_override", by="permission.skill")
        elif len(descriptions) > 1:
            for path in paths:
                ledger.unknown(path, "skill", "same_name_race", by=last if path != last else others[0])
        elif (description := descriptions.pop()) is None:
            for path in paths:
                ledger.skip(path, "skill", "invalid_front_matter", detail="Its front matter has no description.")
        else:
            offered[name] = last
            ledger.list_entry(last, "skill", name, description, "skill_body_on_demand")
            _check_header(config, ledger, last)
            for path in others:
                ledger.skip(
                    path, "skill", "shadowed_by_same_name", by=last, detail="Either one may win in a given run."
                )
    return offered


def _skill_fault(document: Document) -> str | None:
    if not document.readable or (document.error and not document.fields):
        return f"Its front matter is not valid YAML{f': {document.error.error}' if document.error else ''}."
    if not isinstance(document.fields.get("name"), str):
        return "Its front matter has no name that is text."
    return None if isinstance(document.fields.get("description", ""), str) else "Its description is not text."


def _check_header(config: Config, ledger: Ledger, path: str) -> None:
    world = config.world
    document, shown = world.disk.memo(read_document, path), world.shown(world.disk.real(path))
    if document.error:
        outcome = "mends it" if document.fields else "ignores all of it"
        message = f"The front matter of {shown} is not valid YAML ({document.error.error}); OpenCode {outcome}."
        ledger.notice("front-matter-fragile", path, (document.error.line or 0) + 1, message, "Quote the value.")
    if document.fields.get(key := "disable-model-invocation") is True and path.endswith(SKILL_FILE):
        message = f"OpenCode ignores {key} in {shown} and offers the skill to the model."
        fix = "Deny the skill under permission.skill in opencode.json."
        ledger.notice("ignored-key", path, line_of(world.disk.text(path), key), message, fix)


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
            _check_header(config, ledger, path)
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
    """An agent's own prompt takes the place of the built-in one."""
    path, text = profiles.origin(name, "prompt"), profiles.fields.get(name, {}).get("prompt", "")
    if path and text.strip():
        kind: Kind = "prompt" if path == CONTENT or path.endswith(".md") else "settings"
        ledger.send(path, kind, text)
