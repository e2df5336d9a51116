"""What OpenCode loads, and why it passes over a file that looks as if it were meant for it."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from heeded.agents.opencode import SPEC
from heeded.agents.opencode.config import NAMES, NO_PROJECT, OWN_FOLDER, Settings, file_references, is_url
from heeded.agents.opencode.listing import Profiles, offer_agents, offer_skills, send_prompt, skill_folders
from heeded.agents.shared.ledger import Ledger, as_written
from heeded.agents.shared.not_loaded import SearchArea
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.strays import skip_stray_skills
from heeded.model.record import Kind, Load, Resolution, Scenario, Step
from heeded.system.paths import ancestors, inside, join, relative
from heeded.system.world import World
from heeded.text.lines import trim
from heeded.text.mentions import mentions
from heeded.text.settings import strings

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_BINARIES = (".zip", ".tar", ".gz", ".exe", ".dll", ".so", ".class", ".jar", ".bin", ".dat", ".o", ".wasm", ".pyc")
_MODES = dict(zip(NAMES, ("agents-md", "claude-md", "context-md"), strict=True))

_SKILL_PLACES = (".claude/skills", ".agents/skills", ".opencode/skill", ".opencode/skills")
_NEAR_MISSES = 50


def resolve(world: World, scenario: Scenario) -> Resolution:
    ledger = Ledger(world, SPEC, scenario)
    config = Settings(world)
    ledger.substitutes = config.substitutes
    simulation = Simulation(config, ledger)
    not_loaded = NotLoaded(config, ledger)
    if not world.loads_only:
        not_loaded.before_steps()
    for ledger.step, step in enumerate(scenario.steps, 1):
        simulation.take(step)
    ledger.step = 0
    ledger.sweep(not_loaded.explain, not_loaded.other_files())
    return ledger.finish(mode)


def mode(world: World, loads: Sequence[Load]) -> str:
    own = [load for load in loads if load.status == "loaded" and load.scope != "user" and not load.trigger]
    names = {os.path.basename(load.link or load.path) for load in own}
    if names >= set(NAMES[:2]):
        return "both"
    return next((label for name, label in _MODES.items() if name in names), "custom" if names else "none")


class Simulation:
    def __init__(self, config: Settings, ledger: Ledger) -> None:
        self._config = config
        self._world = config.world
        self._disk = config.world.disk
        self._ledger = ledger
        self._names, self._switch = config.usable_names()
        self._sent: set[str] = set()
        self._profiles = Profiles(config)
        self._send_user_file()
        self._send_project_files()
        self._send_listed_files()
        self._skills = offer_skills(config, self._profiles, ledger)
        offer_agents(config, self._profiles, ledger)
        for path, _, error, _ in self._profiles.faults:
            ledger.halt(path, error.line if error else None, f"{self._world.shown(path)} is {error}.", "Correct it.")

    def take(self, step: Step) -> None:
        if step.kind == "read":
            self._read(step.target)
        elif step.kind == "skill" and (skill := self._skills.get(step.target)):
            self._ledger.send_body(skill.path, "skill", skill.header.body)
        elif step.kind == "subagent" and step.target in self._profiles.enabled:
            send_prompt(self._profiles, self._ledger, step.target)

    def _send_user_file(self) -> None:
        own, borrowed = self._config.user_files()
        self._send(own)
        if self._switch:
            self._ledger.skip(borrowed, "instructions", "disabled_by_env", by=self._switch)
        elif self._is_there(own):
            self._ledger.skip(borrowed, "instructions", "shadowed_by_agents_md", by=own)
        else:
            self._send(borrowed)

    def _send_project_files(self) -> None:
        """Send the files of the first name that is anywhere on the walk. It hides the other names everywhere on it."""
        winner: str | None = None
        for name in NAMES:
            paths = [join(folder, name) for folder in self._config.walk]
            switch = None if name in self._names else self._switch
            if self._config.no_project:
                switch = NO_PROJECT
            for path in paths:
                if switch:
                    self._ledger.skip(path, "instructions", "disabled_by_env", by=switch)
                elif winner and self._is_there(path):
                    reason = "shadowed_by_agents_md" if winner.endswith(NAMES[0]) else "shadowed_by_claude_md"
                    self._ledger.skip(path, "instructions", reason, by=winner)
                else:
                    self._send(path)
            winner = winner or next((path for path in paths if not switch and self._is_there(path)), None)

    def _send_listed_files(self) -> None:
        for path, _, source in self._config.listed_files():
            self._send(path, "rule" if self._world.places.kind_of(path) == "rule" else "instructions", source.path)
        for entry, _ in () if self._world.loads_only else self._config.instructions():
            if any(search.is_cut_short(self._disk) for search in self._config.searches(entry)):
                written = as_written(entry, self._config.substitutes)
                self._ledger.unknown(f"<more matches of {written}>", "instructions", "search_cut_short")
        urls = [entry for entry, _ in self._config.instructions() if is_url(entry)]
        for url in (*urls, *self._config.skill_paths("urls")):
            # A query or a user name may be a credential.
            label = as_written(re.sub(r"(?<=://)[^/]*@|[?#].*", "", url), self._config.substitutes)
            self._ledger.unknown(f"<{label}>", "instructions" if url in urls else "skill", "remote_source")

    def _read(self, path: str) -> None:
        config = self._config
        if self._disk.problem(path) not in (None, "too_large"):
            return
        is_picture = path.lower().endswith(_PICTURES)
        is_binary = not is_picture and (path.lower().endswith(_BINARIES) or b"\0" in self._disk.head(path, 4096))
        if is_binary or self._profiles.denies("read", relative(path, config.worktree or os.sep)):
            return
        # The agent compares the paths as text, so `app-2` passes for a folder inside `app`.
        for folder in ancestors(os.path.dirname(path)):
            if not folder.startswith(config.cwd) or folder == config.cwd:
                break
            found = next((each for name in self._names if self._is_there(each := join(folder, name))), path)
            if found != path and is_picture:
                # It counts as delivered, though the result of reading a picture leaves it out.
                self._sent.add(found)
            elif found != path:
                self._send(found)

    def _is_there(self, path: str) -> bool:
        return self._disk.kind(path) not in (None, "link")

    def _send(self, path: str, kind: Kind = "instructions", via: str | None = None) -> None:
        """Send a file once for each of its names: a link and its target are both sent."""
        text = None if path in self._sent else self._ledger.text_of(path, kind, via=via)
        if text is None:
            return
        self._sent.add(path)
        if not trim(text):
            self._ledger.skip(path, kind, "empty")
            return
        self._ledger.send(path, kind, text, via=via)
        if not self._world.loads_only:
            self._note_imports(path, text)

    def _note_imports(self, path: str, text: str) -> None:
        unquoted = (one.target for one in mentions(text) if text[one.start - 1 : one.start] != "`")
        named = [target[1:] for target in unquoted if target[0] == "@"]
        for target in (*named, *file_references(text)):
            if self._disk.is_file(meant := self._world.expand(target, os.path.dirname(path))):
                self._ledger.skip(meant, "import", "imports_unsupported", via=path)


class NotLoaded:
    def __init__(self, config: Settings, ledger: Ledger) -> None:
        self._config = config
        self._world = config.world
        self._disk = config.world.disk
        self._ledger = ledger
        self._usual_folder = join(config.world.home, ".config", "opencode")
        borrowed = config.world.env.get("CLAUDE_CONFIG_DIR")
        self._unread_folder = join(config.world.cwd, borrowed) if borrowed else None
        self._area = SearchArea(
            world=config.world,
            names=NAMES,
            skill_folders=list(skill_folders(config)),
            skill_places=_SKILL_PLACES,
            allows_notes=False,
        )

    def before_steps(self) -> None:
        for path in self._world.candidates:
            folder, name = os.path.split(path)
            is_below = folder != self._config.cwd and inside(folder, self._config.cwd)
            if name in NAMES and is_below and self._disk.is_file(path) and not self._in_settings_folder(path):
                self._nested(path)
        self._explain_entries()
        self._check_idle_keys()
        skip_stray_skills(self._ledger, self._area.skill_folders)

    def other_files(self) -> Iterator[str]:
        config = self._config
        for folder in (*config.folders, self._usual_folder, config.managed_folder, self._unread_folder):
            yield from self._world.places.survey_config(self._disk, folder) if folder else ()

    def explain(self, path: str) -> Skip | None:
        config, name = self._config, os.path.basename(path)
        kind = self._world.places.kind_of(path)
        global_file = name == NAMES[0] and os.path.dirname(path) in (config.user_folder, self._usual_folder)
        moved = config.user_folder != self._usual_folder and inside(path, self._usual_folder)
        if global_file or (moved and kind != "instructions"):
            fix = f"Link it as {self._world.shown(config.user_files()[0])}." if global_file else None
            return Skip("config_dir_moved", "XDG_CONFIG_HOME" if moved else "OPENCODE_CONFIG_DIR", fix=fix)
        if kind == "skill":
            is_unread = self._unread_folder and inside(path, self._unread_folder)
            return self._area.of_skill(path) or (Skip("outside_walk") if is_unread else None)
        if kind in ("subagent", "command"):
            return self._explain_definition(path, kind == "command")
        return None if self._in_settings_folder(path) else self._area.of_name(path)

    def _in_settings_folder(self, path: str) -> bool:
        folder = os.path.dirname(path)
        own = (*self._config.folders, self._usual_folder)
        return folder in own or os.path.basename(folder) in self._world.places.config_folders

    def _nested(self, path: str) -> None:
        folder, name = os.path.split(path)
        names, switch = self._config.usable_names()
        first = next((each for each in names if self._disk.kind(join(folder, each)) not in (None, "link")), name)
        if name not in names:
            self._ledger.skip(path, "instructions", "disabled_by_env", by=switch)
        elif first != name:
            reason = "shadowed_by_agents_md" if first == NAMES[0] else "shadowed_by_claude_md"
            self._ledger.skip(path, "instructions", reason, by=join(folder, first))
        else:
            self._ledger.defer(path, "instructions", "nested_on_demand")

    def _explain_definition(self, path: str, is_command: bool) -> Skip | None:
        config = self._config
        if not path.endswith(".md"):
            return None
        if any(inside(path, folder) for folder in config.folders):
            return Skip("command_on_demand") if is_command else None
        if config.no_project and any(inside(path, join(folder, OWN_FOLDER)) for folder in config.walk):
            return Skip("disabled_by_env", NO_PROJECT)
        return Skip("outside_walk") if OWN_FOLDER in path.split(os.sep) else None

    def _explain_entries(self) -> None:
        """Skip the files that an entry of `instructions` seems to mean, but does not bring."""
        config = self._config
        for source in config.overridden():
            self._skip_matches(source.values, config.walk, "setting_overridden", config.user_sources[-1].path)
        if config.no_project:
            folders = [folder for base in config.walk for folder in (base, join(base, OWN_FOLDER))]
            unread = [source for folder in folders for source in config.read_in(folder)]
            for source in (*config.sources, *unread):
                self._skip_matches(source.values, config.walk, "disabled_by_env", NO_PROJECT)
        for source in config.sources:
            if os.path.isabs(source.path):
                self._skip_matches(source.values, [os.path.dirname(source.path)], "outside_walk")
        for folder in ancestors(config.walk[-1])[1:]:
            for source in config.read_in(folder):
                self._skip_matches(source.values, config.walk, "unknown_name")
        for entry, source in config.instructions():
            self._check_entry(entry, source.path)
        for entry in config.skill_paths():
            if not self._disk.is_folder(config.absolute(entry, config.cwd)):
                naming = [each for each in config.sources if entry in each.values.get("skills", {}).get("paths", ())]
                fix = "Correct the path, which starts from the start folder."
                self._does_nothing(naming[-1].path, entry, "skills.paths", fix)

    def _check_idle_keys(self) -> None:
        """Report lists of files under keys that OpenCode accepts and does not load from."""
        for source in self._config.sources:
            shown = self._world.shown(source.path)
            for name, fields in source.values.get("agent", {}).items():
                if "instructions" in fields:
                    message = (
                        f"OpenCode ignores instructions under the agent {name} in "
                        f"{shown}: only the top-level list loads."
                    )
                    fix = 'Move the entries to the top-level instructions, or give the agent "prompt": "{file:./PATH}".'
                    self._ledger.notice_at("ignored-setting", source.path, f'"{name}"', message, fix)
            for key in ("instruction", "rules", "contextPaths"):
                if strings(source.values.get(key)):
                    message = f"OpenCode ignores the key {key} in {shown}."
                    fix = "Name it instructions, and give it a list of files."
                    self._ledger.notice_at("ignored-setting", source.path, f'"{key}"', message, fix)

    def _skip_matches(self, values: dict[str, Any], bases: list[str], reason: str, by: str | None = None) -> None:
        for entry in values.get("instructions", ()):
            for search in self._config.searches(entry, bases):
                for path in search.files(self._disk):
                    self._ledger.skip(path, "instructions", reason, by=by)

    def _check_entry(self, entry: str, source: str) -> None:
        tried = self._config.searches(entry)
        for search in tried:
            start = search.fixed_start()
            if "*" in start:
                start = os.path.dirname(start.partition("*")[0])
            elif inside(search.base, start):
                continue
            suffix = os.path.splitext(entry)[1] or ".md"
            alike = (path for path in self._disk.walk(start, depth=2) if path.endswith(suffix))
            for path in islice(alike, _NEAR_MISSES):
                if not self._world.places.kind_of(path):
                    self._ledger.skip(path, "document", "glob_not_matched", by=source)
        # A personal list may well name files that only some projects have.
        is_shared = self._world.scope(source) == "project"
        if tried and not any(search.files(self._disk) for search in tried) and is_shared:
            fix = "Correct it: an entry is tried in the start folder and above, not beside the settings file."
            self._does_nothing(source, entry, "instructions", fix)

    def _does_nothing(self, source: str, entry: str, key: str, fix: str) -> None:
        message = f"OpenCode finds nothing for {entry} under {key} in {self._world.shown(source)}."
        self._ledger.notice_at("ignored-setting", source, entry, message, fix, entry)
