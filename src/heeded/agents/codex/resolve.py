"""Predicting what Codex loads, with reasons for the files that it passes over and notices on idle settings."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from heeded.agents.codex import SPEC, instructions
from heeded.agents.codex.config import CONFIG_FILE, Layer, Settings, read_toml
from heeded.agents.codex.instructions import BASE_FILE_KEY, BUDGET_KEY, FALLBACK_KEY, MAIN, OVERRIDE
from heeded.agents.codex.listing import list_skills, list_subagents, subagents
from heeded.agents.codex.skills import DEEPEST, enabled_skills, send_named, skill_roots
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import SourceFolder
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import SearchArea, right_spelling
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import tables
from heeded.agents.shared.strays import (
    notice_added_folder,
    notice_wrong_file,
    notice_wrong_folders,
    skip_stray_skills,
    usual_fixes,
)
from heeded.model.record import Load, Resolution, Scenario
from heeded.system.git import main_checkout
from heeded.system.paths import inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.mentions import mentions
from heeded.text.settings import lookup, strings

_LOADING_KEYS = (BUDGET_KEY, FALLBACK_KEY, "project_root_markers", BASE_FILE_KEY, "developer_instructions")
_MOVED = Skip("config_dir_moved", "CODEX_HOME")
_LIKELY_NAMES = frozenset({"agent.md", "agents.local.md", "codex.md"})
_SKILL_FOLDERS = tuple(os.path.normpath(f"/{folder}/skills") + os.sep for folder in (".agents", ".codex"))


def resolve(world: World, scenario: Scenario) -> Resolution:
    """Predict the loads. Nothing that the model reads makes Codex load more; only starting a custom agent does."""
    ledger = Ledger(world, SPEC, scenario)
    config = Settings(world)
    for fault in config.faults:
        ledger.halt(fault.path, fault.line, fault.cause, fault.fix)
        ledger.skip(fault.path, "settings", "config_error")
    instructions.send_settings(world, config, ledger)
    instructions.send_memory(world, config, ledger)
    instructions.send_user_file(world, config, ledger)
    instructions.send_project_files(world, config, ledger)
    roots = skill_roots(world, config)
    skills = enabled_skills(world, config, ledger, roots)
    list_skills(world, config, ledger, roots, skills)
    send_named(world, ledger, skills, scenario.prompt)
    agents = subagents(world, config, ledger)
    list_subagents(world, config, ledger, agents)
    for ledger.step, step in enumerate(scenario.steps, 1):
        agent = agents.get(step.target) if step.kind == "subagent" else None
        if agent and agent.file and (text := agent.settings.get("developer_instructions")):
            ledger.send(agent.file, "subagent", text)
    if not world.loads_only:
        instructions.note_hooks(world, config, ledger)
        NotLoaded(world, config, ledger, roots).sweep()
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    """Name the mode: `fallback` where a project's text comes only from files with other names."""
    names = {os.path.basename(load.link or load.path) for load in loads if load.reached and load.kind == "instructions"}
    if names & {MAIN, OVERRIDE}:
        return "agents-md"
    return "fallback" if names else "none"


class NotLoaded:
    def __init__(self, world: World, config: Settings, ledger: Ledger, roots: list[SourceFolder]) -> None:
        self._world, self._config, self._ledger = world, config, ledger
        self._area = SearchArea(world=world, skill_folders=roots)
        self._names = instructions.file_names(config)
        self._default_home = os.path.join(world.home, ".codex")
        self._imported = dict(self._imports())

    def sweep(self) -> None:
        self._explain_settings()
        world, ledger = self._world, self._ledger
        skip_stray_skills(ledger, self._area.skill_folders)
        ledger.sweep(self._explain, [*self._more(), *self._imported])
        fixes = usual_fixes([MAIN], [".agents/skills"], MAIN)
        for folder in arguments.values(world.args, "--add-dir"):
            notice_added_folder(ledger, world.expand(folder, self._config.cwd), "--add-dir", fixes)
        notice_wrong_file(ledger, join(self._config.home, "instructions.md"), join(self._config.home, MAIN))
        notice_wrong_folders(ledger, world.root, dict.fromkeys((".agents/skill", ".codex/skill"), ".agents/skills"))

    def _imports(self) -> Iterator[tuple[str, str]]:
        """Yield the files that loaded ones name with @, which means nothing to Codex."""
        world = self._world
        for folder in (self._config.home, *self._config.walk):
            for path in (os.path.join(folder, name) for name in self._names):
                if self._ledger.status(path) in ("loaded", "truncated"):
                    for mention in mentions(world.disk.text_or_empty(path)):
                        target = world.expand(mention.target[1:], folder)
                        if mention.target.startswith("@") and world.disk.is_file(target):
                            yield target, path

    def _more(self) -> Iterator[str]:
        world, config = self._world, self._config
        disk = world.disk
        yield os.path.join(config.home, "instructions.md")
        yield from world.places.survey_config(disk, config.home)
        wished = {name for layer in config.layers for name in _wished_names(layer.values)}
        for folder in (config.home, *config.walk):
            yield from (os.path.join(folder, name) for name in disk.names(folder) if name.lower() in _LIKELY_NAMES)
            yield from filter(disk.is_file, (join(folder, name) for name in sorted(wished)))
        for folder in (*config.walk, main_checkout(disk, world.root), *arguments.values(world.args, "--add-dir")):
            yield from world.places.survey(disk, world.expand(folder, config.cwd))
        if fallbacks := set(self._names) - {MAIN, OVERRIDE}:
            named = world.inventory.named(fallbacks)
            yield from (join(world.root, path) for path in named if os.path.basename(path) in fallbacks)
        for root in self._area.skill_folders:
            for path in disk.walk(root.path, depth=DEEPEST + 2, enter=lambda folder: not folder.endswith(".system")):
                if os.path.basename(path) == SKILL_FILE:
                    yield path

    def _explain(self, path: str) -> Skip | None:
        skip = self._of_skill(path) if self._world.places.kind_of(path) == "skill" else self._of_file(path)
        if skip is None and (key := self._overridden_key(path)):
            self._ledger.skip(path, "instructions", "unknown_name", by=self._config.set_by(key))
        elif skip is None and path in self._imported:
            self._ledger.skip(path, "document", "not_imported", via=self._imported[path])
        return skip

    def _overridden_key(self, path: str) -> str | None:
        """Return the key under which a weaker layer of settings names the file, if a stronger one sets it anew."""
        config = self._config
        for layer in config.active:
            names = strings(layer.values.get(FALLBACK_KEY))
            if os.path.dirname(path) in config.walk and os.path.basename(path) in names:
                return FALLBACK_KEY if config.origin(FALLBACK_KEY) is not layer else None
        return None

    def _of_skill(self, path: str) -> Skip | None:
        is_skill_file = os.path.basename(path) == SKILL_FILE
        root = self._area.folder_of_skill(path)
        if root is None:
            if inside(path, os.path.join(self._default_home, "skills")):
                return _MOVED
            holder = next((path.partition(each)[0] for each in _SKILL_FOLDERS if each in path), None)
            return self._off_the_walk(holder) if holder and is_skill_file else None
        if not is_skill_file:
            return self._area.of_skill(path)
        if self._world.disk.is_link(path):
            detail, fix = "A SKILL.md that is itself a link is passed over.", "Link the skill's folder instead."
        elif "/." in "/" + relative(path, root.path):
            detail, fix = "It lies in a hidden folder.", "Remove the dot from that folder's name."
        else:
            detail, fix = f"It lies over {DEEPEST} folders deep.", "Move its folder up."
        return Skip("skill_layout", detail=detail, fix=fix)

    def _of_file(self, path: str) -> Skip | None:
        config, places = self._config, self._world.places
        folder, name = os.path.split(path)
        if folder == self._default_home != config.home and name in (MAIN, OVERRIDE):
            return _MOVED
        names = self._names if folder != config.home else [MAIN, OVERRIDE]
        if name not in names:
            right = right_spelling(name, names)
            return Skip("wrong_case", right) if right and folder in (config.home, *config.walk) else None
        endings = (os.path.normpath(f"/{each.lstrip('/')}") for each in places.config_folders | places.system_folders)
        return None if folder in config.walk or folder.endswith(tuple(endings)) else self._off_the_walk(folder)

    def _off_the_walk(self, folder: str) -> Skip:
        return Skip("nested_not_loaded" if inside(folder, self._config.cwd) else "outside_walk")

    def _explain_settings(self) -> None:
        world, config, ledger = self._world, self._config, self._ledger
        for layer in config.layers:
            by = "--ignore-user-config" if layer.off == "setting_source_off" else None
            ledger.skip(layer.path, "settings", layer.off or "settings_not_sent", by=by)
            if layer.source != "flags":
                self._note_idle_settings(layer)
        for name in world.disk.names(config.home):
            if name.endswith(f".{CONFIG_FILE}"):
                ledger.skip(os.path.join(config.home, name), "settings", "profile_not_selected")
        ledger.skip_for(os.path.join(self._default_home, CONFIG_FILE), "settings", _MOVED)

    def _note_idle_settings(self, layer: Layer) -> None:
        world = self._world
        written = read_toml(world.disk, layer.path)
        if not isinstance(written, dict):
            return

        def notice(key: str, cause: str, fix: str) -> None:
            message = f"Codex ignores {key} in {world.shown(layer.path)}: {cause}."
            self._ledger.notice_at("ignored-setting", layer.path, key, message, fix)

        for key in _LOADING_KEYS:
            if any(key in table for table in _tables(written)):
                notice(key, "it stands below a table's header", "Move it above the first [table].")
        if "experimental_instructions_file" in written:
            notice("experimental_instructions_file", "the key is no longer read", f"Rename it to {BASE_FILE_KEY}.")
        if layer.source == "project":
            for key in ("project_root_markers", "skills.config"):
                if lookup(written, *key.split(".")) is not None:
                    notice(key, "a project cannot set it", "Move it to the user's config.toml.")
            idle = next((key for key in _LOADING_KEYS if key in layer.values), None)
            if layer.off and idle and not self._config.untrusted:
                notice(idle, "the project is not trusted on this machine", "Trust the project when Codex asks.")
        elif layer.source == "user":
            for path in strings([rule.get("path") for rule in tables(lookup(written, "skills", "config"))]):
                if world.disk.is_folder(world.expand(path, layer.folder)):
                    notice(path, "skills.config wants the path of the file", f"Add /{SKILL_FILE} to the path.")


def _tables(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the tables in which a key meant for the top level tends to land. Profiles really hold such keys."""
    for name, table in values.items():
        if isinstance(table, dict) and name not in ("profiles", "agents", "auto_review"):
            yield table
            yield from (inner for inner in table.values() if isinstance(inner, dict))


def _wished_names(values: dict[str, Any]) -> Iterator[str]:
    """Yield the files that a setting names, whether or not it is in effect."""
    for table in (values, *_tables(values)):
        yield from strings(table.get(FALLBACK_KEY))
        yield from strings(table.get(BASE_FILE_KEY))
