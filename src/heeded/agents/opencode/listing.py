"""OpenCode's skills, and what it calls agents: the primary one that runs the session, and the subagents."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from heeded.agents.opencode.config import CONTENT, NO_PROJECT, OWN_FOLDER, Layer, Settings, tree_files
from heeded.agents.shared import arguments, definitions
from heeded.agents.shared.causes import lacks, not_yaml
from heeded.agents.shared.definitions import Definition, FileHeader, SourceFolder, invalid
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import json_object
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import join, relative
from heeded.system.places import SKILL_FILE
from heeded.text.front_matter import excess, parse_yaml, with_dates
from heeded.text.globs import fits_stars
from heeded.text.lines import BOM, line_of, trim
from heeded.text.settings import SettingsError, merged

BUILT_IN: dict[str, dict[str, Any]] = {
    **{name: {"mode": "primary"} for name in ("build", "plan")},
    **{name: {"mode": "subagent"} for name in ("general", "explore")},
    **{name: {"mode": "primary", "hidden": True} for name in ("compaction", "title", "summary")},
}

_BLANKS = " \t"
_WITH_COLON = r"(?m)^([A-Za-z_]\w*)[ \t]*:[ \t]*([^\s\"'][^\r\n]*)\r?$"


class Profiles:
    """The agents that settings and files define. `origins` has the files that set each field, weakest first."""

    def __init__(self, config: Settings) -> None:
        self._config = config
        self.fields = dict(BUILT_IN)
        self.origins: dict[tuple[str, str], list[str]] = {}
        self.faults = [source for source in config.sources if source.error]
        self.unreadable: list[str] = []
        self.rivals: dict[str, str] = {}
        """Files that give one name in one settings folder; which of them counts differs from run to run."""
        for step in config.steps:
            if isinstance(step, Layer):
                for name, fields in step.values.get("agent", {}).items():
                    self._add(step.path, name, fields)
            else:
                self._read_folder(step)
        for source in config.sources:
            for name, fields in source.values.get("mode", {}).items():
                self._add(source.path, name, fields | {"mode": "primary"})
        self.enabled = {name: fields for name, fields in self.fields.items() if not fields.get("disable")}
        self.primary = self._primary()
        self._rules = list(self._permission_rules())

    def origin(self, name: str, field: str) -> str | None:
        return self.origins.get((name, field), [None])[-1]

    def denies(self, permission: str, subject: str) -> bool:
        """Return whether the primary agent is refused this, or lacks the tool. The last rule that fits decides."""
        rules = [(pattern, action) for name, pattern, action in self._rules if fits_stars(name, permission)]
        fitting = [action for pattern, action in rules if fits_stars(pattern, subject)]
        return fitting[-1:] == ["deny"]

    def _add(self, path: str, name: str, fields: dict[str, Any]) -> None:
        fields = fields | {"permission": _permissions(fields)}
        self.fields[name] = merged(self.fields.get(name, {}), fields)
        for field in fields:
            self.origins.setdefault((name, field), []).append(path)

    def _read_folder(self, folder: str) -> None:
        disk = self._config.world.disk
        if not disk.is_folder(folder):
            return
        for kind in ("command", "agent", "mode"):
            named: dict[str, str] = {}
            for path, usual_name in markdown_files(self._config, folder, kind):
                from heeded.agents.opencode import schema

                document = disk.memo(read_document, path)
                fault = schema.header_fault(kind, document.fields)
                if document.broken or disk.problem(path) or (fault and kind == "mode"):
                    self.unreadable.append(path)
                elif fault:
                    error = SettingsError(fault.cause, line_of(disk.text(path), f"{fault.key}:"))
                    self.faults.append(Layer(path, {}, error))
                elif kind != "command":
                    forced = {"prompt": trim(document.body)} | ({"mode": "primary"} if kind == "mode" else {})
                    name = str(document.fields.get("name", usual_name))
                    if disk.real(first := named.setdefault(name, path)) != disk.real(path):
                        self.rivals |= {first: path, path: first}
                    self._add(path, name, document.fields | forced)

    def _primary(self) -> str:
        config = self._config
        usable = [name for name, fields in self.enabled.items() if fields.get("mode") != "subagent"]
        if (asked := arguments.last(config.world.args, "--agent")) in usable:
            return str(asked)
        visible = [name for name in usable if not self.enabled[name].get("hidden")]
        chosen = config.values.get("default_agent") or next(iter(visible), "build")
        if chosen not in visible:
            path = next((each.path for each in reversed(config.sources) if "default_agent" in each.values), config.cwd)
            line = line_of(config.world.disk.text_or_empty(path), "default_agent")
            self.faults.append(Layer(path, {}, SettingsError(f"not valid: {chosen} is no primary agent", line)))
        return str(chosen)

    def _permission_rules(self) -> Iterator[tuple[str, str, str]]:
        values = self._config.values
        extra = json_object(self._config.world.env.get("OPENCODE_PERMISSION") or "{}")
        if isinstance(extra, dict):
            values = merged(values, {"permission": extra})
        if self.primary == "plan":
            yield "task", "general", "deny"
        for table in (_permissions(values), self.fields.get(self.primary, {}).get("permission", {})):
            for permission, rule in table.items():
                for pattern, action in rule.items() if isinstance(rule, dict) else [("*", rule)]:
                    yield permission, pattern, action


def markdown_files(config: Settings, folder: str, kind: str) -> Iterator[tuple[str, str]]:
    """Yield the agents, modes or commands of a settings folder, each with the name that its path gives it."""
    for top in (join(folder, f"{kind}s"), join(folder, kind)):
        for path in config.world.disk.memo(tree_files, top, True):
            if path.endswith(".md") and (kind != "mode" or os.path.dirname(path) == top):
                yield path, relative(path, top).removesuffix(".md")


def _permissions(fields: dict[str, Any]) -> dict[str, Any]:
    """Return an agent's permissions, with those under `tools`, which is the older and weaker key."""
    given = fields.get("permission", {})
    older = {tool: "allow" if on else "deny" for tool, on in fields.get("tools", {}).items()}
    return older | ({"*": given} if isinstance(given, str) else given)


def skill_folders(config: Settings) -> Iterator[SourceFolder]:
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


def skill_files(config: Settings) -> list[str]:
    return [path for source in skill_folders(config) for path in _skills_in(config.world.disk, source)]


def _skills_in(disk: Disk, source: SourceFolder) -> list[str]:
    return [path for path in disk.memo(tree_files, source.path, source.hidden) if os.path.basename(path) == SKILL_FILE]


def offer_skills(config: Settings, profiles: Profiles, ledger: Ledger) -> dict[str, Definition]:
    """List the skills, and return those that the model can ask for, by name."""
    by_name: dict[str, dict[str, Definition]] = {}
    for skill in definitions.read_definitions(ledger, skill_folders(config), read_skill, _skills_in):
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
                ledger.skip_for(skill.path, "skill", lacks("description"))
            elif not definitions.skip_if_shadowed(ledger, skill, last, "Either one may win in a given run."):
                offered[name] = skill
                definitions.list_definition(ledger, skill)
                definitions.notice_fragile(ledger, skill.path, skill.header, "repairs it")
                fix = "Deny the skill under permission.skill in opencode.json."
                definitions.notice_listed_anyway(ledger, skill.path, skill.header, fix)
    return offered


def offer_agents(config: Settings, profiles: Profiles, ledger: Ledger) -> None:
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
            definitions.notice_fragile(ledger, path, header, "repairs it" if header.fields else "ignores all of it")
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


def read_document(disk: Disk, path: str) -> FileHeader:
    whole = disk.text_or_empty(path)
    text = whole.removeprefix(BOM)
    if not text.startswith("---") or text.startswith("----"):
        return FileHeader({}, text)
    language, _, rest = text[3:].partition("\n")
    if language.strip().lower() not in ("", "yaml", "yml", "json"):
        return FileHeader({}, text, broken=True)
    # Any line that starts with three dashes ends the header; without one, all is header.
    yaml, _, body = f"\n{rest}".partition("\n---")
    yaml = yaml[1:].removesuffix("\r") + "\n"
    strict = parsed = parse_yaml(yaml)
    if strict.error:
        repairable = re.match(r"---\r?\n", whole) and not excess(yaml)
        repaired = re.sub(_WITH_COLON, _as_block, yaml.replace("\r\n", "\n")) if repairable else yaml
        if repaired == yaml:
            # A second try at the same text succeeds, with no fields and the header left in the body.
            return FileHeader({}, text, error=strict)
        parsed = parse_yaml(repaired)
    fields = with_dates(parsed.value, yaml)
    return FileHeader(fields, body, error=strict if strict.error else None, broken=bool(parsed.error))


def read_skill(disk: Disk, path: str) -> FileHeader:
    header = disk.memo(read_document, path)
    if header.broken or (header.error and not header.fields):
        return FileHeader(rejected=not_yaml(header.error))
    name, description = header.fields.get("name"), header.fields.get("description", "")
    if name is None:
        return FileHeader(rejected=lacks("name"))
    if not isinstance(name, str):
        return invalid("Its name is not text.", fix="Put it in quotes.")
    if not isinstance(description, str):
        return invalid("Its description is not text.", fix="Put it in quotes.")
    return replace(header, name=name, description=description)


def _as_block(entry: re.Match[str]) -> str:
    """Rewrite an unquoted value that holds a colon as a block, so that it is taken word for word."""
    return f"{entry[1]}: |-\n  {entry[2].rstrip(_BLANKS)}" if ":" in entry[2] else entry[0]
