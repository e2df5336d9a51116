"""The skills and subagents that Gemini CLI offers to the model."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from heeded.agents.gemini.load.extensions import Extension
from heeded.agents.gemini.load.headers import read_skill, read_subagent, remote_names
from heeded.agents.gemini.load.settings import OWN_FOLDER, Settings, read_layer
from heeded.agents.shared.definitions import (
    Definition,
    SourceFolder,
    list_definition,
    notice_fragile,
    notice_listed_anyway,
    read_definitions,
    skip_if_shadowed,
    usable_header,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE
from heeded.text.settings import lookup

BUILT_IN_SUBAGENTS = ("codebase_investigator", "cli_help", "generalist")
ACKNOWLEDGED = "acknowledgments/agents.json"
SKILL_PLACES = (f"{OWN_FOLDER}/skills", ".agents/skills")


class Listings:
    def __init__(self, settings: Settings, ledger: Ledger, extensions: Sequence[Extension]) -> None:
        self._settings = settings
        self._world = settings.world
        self._ledger = ledger
        self._extensions = [extension for extension in extensions if extension.reason is None]
        paths = [join(extension.folder, "skills") for extension in self._extensions]
        paths += [join(base, place) for base in (settings.home, self._world.cwd) for place in SKILL_PLACES]
        self.skill_folders = [SourceFolder(path, depth=1) for path in paths]
        """Weakest first."""
        self.skills = self._choose_skills()
        self.subagents = self._choose_subagents()

    def offer(self) -> None:
        no_skills = self._listing_off("AgentSkills", "GEMINI_PROMPT_AGENTSKILLS")
        no_subagents = self._listing_off("SubAgents", "GEMINI_PROMPT_AGENTCONTEXTS", tool="invoke_agent")
        for each in (*self.skills.values(), *self.subagents.values()):
            list_definition(self._ledger, self._filled(each), no_skills if each.kind == "skill" else no_subagents)

    def _listing_off(self, placeholder: str, switch: str, tool: str | None = None) -> Skip | None:
        if template := self._settings.system_prompt():
            if f"${{{placeholder}}}" in self._world.disk.text_or_empty(template):
                return None
            return Skip("system_prompt_replaced", template, f"Put ${{{placeholder}}} in it to keep the listing.")
        if self._settings.env.get(switch, "").strip().lower() in ("0", "false"):
            return Skip("disabled_by_env", switch)
        blocker = tool and self._tool_blocker(tool)
        return Skip("excluded", blocker) if blocker else None

    def _tool_blocker(self, tool: str) -> str | None:
        if any(name == tool for name, _ in self._settings.gathered("tools", "exclude")):
            return "tools.exclude"
        core = self._settings.get("tools", "core")
        return "tools.core" if isinstance(core, list) and tool not in core else None

    def _filled(self, each: Definition) -> Definition:
        """Fill in an extension's own folder and the start folder, which its descriptions may name."""
        for extension in self._extensions:
            if each.path.startswith(extension.folder + "/"):
                text = each.header.description.replace("${extensionPath}", extension.folder)
                text = text.replace("${workspacePath}", self._world.cwd)
                return replace(each, header=replace(each.header, description=text))
        return each

    def _choose_skills(self) -> dict[str, Definition]:
        settings, ledger, disk = self._settings, self._ledger, self._world.disk
        found = list(read_definitions(ledger, self.skill_folders, read_skill, _skill_files))
        winners = {skill.name: skill for skill in found}
        hidden = {name.lower(): layer.path for name, layer in settings.gathered("skills", "disabled")}
        offered = {}
        for skill in found:
            winner = winners[skill.name]
            detail = "The two are identical." if disk.text(winner.path) == disk.text(skill.path) else None
            if settings.is_off("skills", "enabled"):
                ledger.skip(skill.path, "skill", "skill_listing_off", by="skills.enabled")
            elif skip_if_shadowed(ledger, skill, winner, detail):
                continue
            elif skill.name.lower() in hidden:
                ledger.skip(skill.path, "skill", "skill_override", by=hidden[skill.name.lower()])
            else:
                offered[skill.name] = winner
                notice_fragile(ledger, skill.path, skill.header, "reads past that")
                notice_listed_anyway(ledger, skill.path, skill.header, "List the skill under skills.disabled.")
        return offered

    def _choose_subagents(self) -> dict[str, Definition]:
        settings, ledger, disk = self._settings, self._ledger, self._world.disk
        offered: dict[str, Definition] = {}
        for path, needs_approval in subagent_files(settings, self._extensions):
            if disk.is_link(path):
                ledger.skip(path, "subagent", "subagent_link")
            elif (header := usable_header(ledger, path, "subagent", read_subagent)) is None:
                continue
            elif settings.is_off("experimental", "enableAgents"):
                ledger.skip(path, "subagent", "excluded", by="experimental.enableAgents")
            elif disk.memo(remote_names, path):
                ledger.unknown(path, "subagent", "remote_subagent")
            elif needs_approval and not self._approved(path, header.name):
                ledger.skip(path, "subagent", "subagent_unapproved")
            elif header.name in offered or header.name in BUILT_IN_SUBAGENTS:
                winner = offered[header.name].path if header.name in offered else "a built-in subagent"
                ledger.skip(path, "subagent", "shadowed_by_same_name", by=winner)
            elif settings.is_off("agents", "overrides", header.name, "enabled"):
                ledger.skip(path, "subagent", "excluded", by=f"agents.overrides.{header.name}")
            else:
                source = SourceFolder(os.path.dirname(path), kind="subagent")
                offered[header.name] = Definition(header.name, path, source, header)
        return offered

    def _approved(self, path: str, name: str) -> bool:
        disk = self._world.disk
        approvals = disk.memo(read_layer, join(self._settings.folder, ACKNOWLEDGED), False).values
        return bool(lookup(approvals, self._world.cwd, name) == hashlib.sha256(disk.text(path).encode()).hexdigest())


def subagent_files(settings: Settings, extensions: Sequence[Extension]) -> Iterator[tuple[str, bool]]:
    """Yield the subagents' files, strongest first, each with whether the user must approve it."""
    project = [] if settings.in_home else [join(settings.world.cwd, OWN_FOLDER)]
    for base in (*project, settings.folder, *(extension.folder for extension in extensions)):
        for name in settings.world.disk.names(join(base, "agents")):
            if re.fullmatch(r"[^_].*\.md", name):
                yield join(base, "agents", name), base in project


def _skill_files(disk: Disk, source: SourceFolder) -> list[str]:
    """Return the skill files, weakest first."""
    names = [name for name in disk.names(source.path) if not name.startswith(".") and name != "node_modules"]
    return [path for holder in ("", *reversed(names)) if disk.exists(path := join(source.path, holder, SKILL_FILE))]
