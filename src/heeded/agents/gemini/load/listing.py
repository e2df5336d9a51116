"""The skills and subagents that Gemini CLI offers to the model."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from heeded.agents.gemini.load.extensions import Extension
from heeded.agents.gemini.load.headers import Entry, read_skill, read_subagent
from heeded.agents.gemini.load.settings import Settings, read_layer
from heeded.agents.shared.ledger import Ledger
from heeded.model.record import Kind
from heeded.system.disk import Disk
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE
from heeded.text.lines import line_of
from heeded.text.settings import lookup

BUILT_IN_SUBAGENTS = ("codebase_investigator", "cli_help", "generalist")
ACKNOWLEDGED = "acknowledgments/agents.json"
_SKILL_FOLDERS = (".gemini/skills", ".agents/skills")

Offered = dict[str, tuple[str, Entry]]
"""By name: the file, and what it says."""


class Listings:
    def __init__(self, settings: Settings, ledger: Ledger, extensions: Sequence[Extension]) -> None:
        self._settings = settings
        self._world = settings.world
        self._ledger = ledger
        self._extensions = [extension for extension in extensions if extension.reason is None]
        self.skill_folders = [
            *(join(extension.folder, "skills") for extension in self._extensions),
            *(join(base, folder) for base in (settings.home, self._world.cwd) for folder in _SKILL_FOLDERS),
        ]
        self.skills = self._choose_skills()
        self.subagents = self._choose_subagents()

    def offer(self) -> None:
        self._offer(self.skills, "skill", "AgentSkills", "GEMINI_PROMPT_AGENTSKILLS")
        self._offer(self.subagents, "subagent", "SubAgents", "GEMINI_PROMPT_AGENTCONTEXTS")

    def _offer(self, offered: Offered, kind: Kind, placeholder: str, switch: str) -> None:
        template = self._settings.system_prompt()
        for name, (path, entry) in offered.items():
            if template and f"${{{placeholder}}}" not in self._world.disk.text_or_empty(template):
                detail = f"Put ${{{placeholder}}} in it to keep the listing."
                self._ledger.skip(path, kind, "system_prompt_replaced", by=template, detail=detail)
            elif not template and self._settings.env.get(switch, "").strip().lower() in ("0", "false"):
                self._ledger.skip(path, kind, "disabled_by_env", by=switch)
            elif not template and kind == "subagent" and (blocker := self._tool_blocker("invoke_agent")):
                self._ledger.skip(path, kind, "excluded", by=blocker)
            else:
                self._ledger.list_entry(
                    path, kind, name, self._filled(path, entry.description), f"{kind}_body_on_demand"
                )

    def _tool_blocker(self, tool: str) -> str | None:
        if any(name == tool for name, _ in self._settings.gathered("tools", "exclude")):
            return "tools.exclude"
        core = self._settings.get("tools", "core")
        return "tools.core" if isinstance(core, list) and tool not in core else None

    def _filled(self, path: str, text: str) -> str:
        """An extension's descriptions may name its own folder and the start folder."""
        for extension in self._extensions:
            if path.startswith(extension.folder + "/"):
                return text.replace("${extensionPath}", extension.folder).replace("${workspacePath}", self._world.cwd)
        return text

    def _entry(self, path: str, kind: Kind) -> Entry | None:
        if self._ledger.text_of(path, kind) is None:
            return None
        entry = self._world.disk.memo(read_skill if kind == "skill" else read_subagent, path)
        if entry.fault:
            self._ledger.skip(path, kind, "invalid_front_matter", detail=entry.fault)
            return None
        return entry

    def _choose_skills(self) -> Offered:
        settings, ledger, disk = self._settings, self._ledger, self._world.disk
        found = [
            (path, entry)
            for folder in self.skill_folders
            for path in disk.memo(_skill_files, folder)
            if (entry := self._entry(path, "skill"))
        ]
        winners = {entry.name: (path, entry) for path, entry in found}
        hidden = {name.lower(): layer.path for name, layer in settings.gathered("skills", "disabled")}
        offered: Offered = {}
        for path, entry in found:
            winner = winners[entry.name][0]
            if settings.is_off("skills", "enabled"):
                ledger.skip(path, "skill", "skill_listing_off", by="skills.enabled")
            elif disk.real(winner) != disk.real(path):
                same = disk.text(winner) == disk.text(path)
                ledger.skip(
                    path, "skill", "shadowed_by_same_name", by=winner, detail="The two are identical." * same or None
                )
            elif entry.name.lower() in hidden:
                ledger.skip(path, "skill", "skill_override", by=hidden[entry.name.lower()])
            else:
                offered[entry.name] = winners[entry.name]
                self._check_skill(path, entry)
        return offered

    def _check_skill(self, path: str, entry: Entry) -> None:
        shown = self._world.shown(self._world.disk.real(path))
        if entry.forgiven:
            message = (
                f"The front matter of {shown} is not valid YAML ({entry.forgiven.error}); Gemini CLI reads past that."
            )
            line = (entry.forgiven.line or 0) + 1
            self._ledger.notice("front-matter-fragile", path, line, message, "Quote the value.")
        for key in entry.ignored_keys:
            message = f"Gemini CLI ignores {key} in {shown} and offers the skill to the model."
            line_number = line_of(self._world.disk.text(path), key)
            self._ledger.notice("ignored-key", path, line_number, message, "List the skill under skills.disabled.")

    def _choose_subagents(self) -> Offered:
        settings, ledger, disk = self._settings, self._ledger, self._world.disk
        offered: Offered = {}
        for path, needs_approval in subagent_files(settings, self._extensions):
            if disk.is_link(path):
                ledger.skip(path, "subagent", "subagent_link")
            elif (entry := self._entry(path, "subagent")) is None:
                continue
            elif settings.is_off("experimental", "enableAgents"):
                ledger.skip(path, "subagent", "excluded", by="experimental.enableAgents")
            elif entry.remote:
                ledger.unknown(path, "subagent", "remote_subagent")
            elif needs_approval and not self._approved(path, entry.name):
                ledger.skip(path, "subagent", "subagent_unapproved")
            elif entry.name in offered or entry.name in BUILT_IN_SUBAGENTS:
                winner = offered[entry.name][0] if entry.name in offered else "a built-in subagent"
                ledger.skip(path, "subagent", "shadowed_by_same_name", by=winner)
            elif settings.is_off("agents", "overrides", entry.name, "enabled"):
                ledger.skip(path, "subagent", "excluded", by=f"agents.overrides.{entry.name}")
            else:
                offered[entry.name] = (path, entry)
        return offered

    def _approved(self, path: str, name: str) -> bool:
        disk = self._world.disk
        approvals = disk.memo(read_layer, join(self._settings.folder, ACKNOWLEDGED), False).values
        return bool(lookup(approvals, self._world.cwd, name) == hashlib.sha256(disk.text(path).encode()).hexdigest())


def subagent_files(settings: Settings, extensions: Sequence[Extension]) -> Iterator[tuple[str, bool]]:
    """Strongest first, each with whether the user must approve it."""
    project = [] if settings.in_home else [join(settings.world.cwd, ".gemini")]
    for base in (*project, settings.folder, *(extension.folder for extension in extensions)):
        for name in settings.world.disk.names(join(base, "agents")):
            if re.fullmatch(r"[^_].*\.md", name):
                yield join(base, "agents", name), base in project


def _skill_files(disk: Disk, folder: str) -> tuple[str, ...]:
    """Weakest first."""
    names = [name for name in disk.names(folder) if not name.startswith(".") and name != "node_modules"]
    return tuple(path for holder in ("", *reversed(names)) if disk.exists(path := join(folder, holder, SKILL_FILE)))
