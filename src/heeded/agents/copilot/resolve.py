"""Predicting what Copilot CLI loads, with reasons for the files that it does not look at when it starts."""

import os
import re
from collections.abc import Iterator, Sequence

from heeded.agents.copilot import SPEC, instructions, listing
from heeded.agents.copilot.instructions import INNER_FILES, OWN_RULES, RULE_SUFFIX, USER_FILE, InstructionFiles
from heeded.agents.copilot.layout import SETTINGS_FILE, Locations
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import SourceFolder
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import SearchArea
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.strays import notice_added_folder, notice_wrong_folders, skip_stray_skills, usual_fixes
from heeded.model.record import Load, Resolution, Scenario
from heeded.system.paths import inside, join
from heeded.system.world import World

_NAMES = "|".join(map(re.escape, INNER_FILES))
_RULES = r"\.github/instructions/.*(?i:\.instructions\.md)|\.claude/rules/.*(?i:\.md)"
_INSTRUCTION = re.compile(rf"(.*?)/(?:{_RULES}|(?i:{_NAMES}))")
_LISTED = (
    r"(.*)/(?:\.(?:github|agents|claude)/skills/(?:.*/)?SKILL"
    r"|\.(?:github|claude)/agents/.*|\.claude/commands/[^/]*)\.md"
)
_LIKELY_NAMES = frozenset({"agent.md", "context.md", "agents.local.md"})
_LIKE_RULE_FOLDER = (".github/copilot-instructions", ".github/instruction", ".github/copilot", ".github/rules")


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    layout = Locations(world)
    files = InstructionFiles(world, layout, ledger)
    files.at_start()
    searched = listing.sources(world, layout)
    skills = listing.enabled_skills(layout, ledger, searched)
    listing.list_skills(layout, ledger, skills)
    agents = listing.subagents(world, layout, ledger)
    listing.list_subagents(layout, ledger, agents)
    if chosen := arguments.last(world.args, "--agent"):
        if (main := listing.named(agents, chosen)) is None:
            ledger.halt("<--agent>", None, f"there is no custom agent {chosen!r}.", "Name one of the custom agents.")
        elif main.header.body.strip():
            ledger.send(main.path, "subagent", main.header.body)
    not_loaded = NotLoaded(world, layout, ledger, searched)
    if not world.loads_only:
        not_loaded.defer_nested(files)
    for ledger.step, step in enumerate(scenario.steps, 1):
        if step.kind == "read":
            files.on_view(step.target)
        elif step.kind == "skill":
            for skill in skills:
                if skill.name == step.target and not skill.header.by_name_only and skill.header.body.strip():
                    ledger.send(skill.path, skill.kind, skill.header.body)
        elif step.kind == "subagent" and (agent := listing.named(agents, step.target)) and agent.header.body.strip():
            ledger.send(agent.path, "subagent", agent.header.body)
    if not world.loads_only:
        not_loaded.sweep()
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    """Name the mode. No file takes the place of another, so there is only one."""
    return "combined" if any(load.reached and load.kind in ("instructions", "rule") for load in loads) else "none"


class NotLoaded:
    def __init__(self, world: World, layout: Locations, ledger: Ledger, searched: list[SourceFolder]) -> None:
        self._world, self._layout, self._ledger = world, layout, ledger
        usual = [join(world.home, ".copilot", name) for name in (USER_FILE, "instructions", "skills", "agents")]
        self._area = SearchArea(
            world=world,
            skill_folders=[source for source in searched if source.kind == "skill"],
            moved=[*usual, join(world.home, ".agents", "skills")],
            moved_by=layout.moved_by,
        )
        self._extra = layout.listed_folders(instructions.INSTRUCTION_FOLDERS)

    def defer_nested(self, found: InstructionFiles) -> None:
        layout = self._layout
        holders = {holder for path in self._world.candidates if (holder := self._holder(path))}
        for holder in sorted(holders - set(layout.walk)):
            if inside(holder, layout.root):
                found.defer(holder)

    def sweep(self) -> None:
        world, layout, ledger = self._world, self._layout, self._ledger
        if error := layout.settings_error:
            path = os.path.join(layout.home, SETTINGS_FILE)
            message = f"Copilot CLI ignores all of {world.shown(path)}: it is {error}."
            ledger.notice("broken-settings", path, error.line, message, "Correct the file.")
        settings, folders = layout.project_skill_folders()
        searched = [source.path for source in self._area.skill_folders]
        idle = [(folder, "untrusted_settings", settings) for folder in folders if folder not in searched]
        for plugin in layout.plugins():
            idle += [(folder, "plugin_disabled", None) for folder in plugin.paths("skills") if not plugin.enabled]
        for folder, reason, by in idle:
            for path in listing.skill_files(world.disk, SourceFolder(folder)):
                ledger.skip(path, "skill", reason, by=by)
        skip_stray_skills(ledger, self._area.skill_folders)
        ledger.sweep(self._explain, list(self._more()))
        for folder in layout.added_folders():
            notice_added_folder(ledger, folder, "--add-dir", usual_fixes([*INNER_FILES, OWN_RULES], (), SPEC.main_file))
        notice_wrong_folders(ledger, layout.root, dict.fromkeys(_LIKE_RULE_FOLDER, OWN_RULES), RULE_SUFFIX)
        notice_wrong_folders(ledger, layout.root, {".github/skill": ".github/skills"})

    def _more(self) -> Iterator[str]:
        world, layout = self._world, self._layout
        disk = world.disk
        yield from world.places.survey_config(disk, layout.home)
        for folder in (*layout.walk, *self._extra, *layout.added_folders()):
            yield from world.places.survey(disk, folder)
            yield from (os.path.join(folder, name) for name in disk.names(folder) if name.lower() in _LIKELY_NAMES)

    def _holder(self, path: str) -> str | None:
        """Return the folder whose instructions the file would be."""
        match = _INSTRUCTION.fullmatch(path.replace(os.sep, "/"))
        holder = join(match[1] or os.sep) if match else None
        is_config_folder = holder and os.path.basename(holder) in self._world.places.config_folders
        return None if is_config_folder else holder

    def _explain(self, path: str) -> Skip | None:
        world, layout = self._world, self._layout
        if moved := self._area.config_moved(path):
            return moved
        if inside(path, os.path.join(world.home, ".claude")):
            return None
        if self._area.folder_of_skill(path):
            return self._area.of_skill(path)
        if listed := re.fullmatch(_LISTED, path.replace(os.sep, "/")):
            return None if join(listed[1] or os.sep) in (layout.cwd, *layout.inherited) else Skip("outside_walk")
        holder = self._holder(path)
        if holder in self._extra and os.path.basename(path) == "AGENTS.md":
            return Skip("unknown_name", detail="The model is told its path, not its text.")
        if holder is None or holder in (*layout.ends, *self._extra, layout.home):
            self._note_wrong_suffix(path)
            return None
        if holder in layout.walk:
            return Skip("middle_folder") if path in instructions.rules_of(world.disk, holder) else None
        return None if inside(holder, layout.root) else Skip("outside_walk")

    def _note_wrong_suffix(self, path: str) -> None:
        in_rule_folder = any(inside(path, join(folder, OWN_RULES)) for folder in self._layout.ends)
        if in_rule_folder and not path.lower().endswith(RULE_SUFFIX):
            right = re.sub(r"[.-]instructions?$", "", os.path.basename(path).partition(".")[0]) + RULE_SUFFIX
            detail = f"A name here must end in {RULE_SUFFIX}."
            self._ledger.skip_for(path, "rule", Skip("unknown_name", None, detail, f"Rename it to {right}."))
