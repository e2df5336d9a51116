"""Why OpenCode passes over a file that looks as if it were meant for it."""

import os
from collections.abc import Iterator
from itertools import islice

from heeded.agents.opencode.load.config import NO_PROJECT, OWN_FOLDER, Config, Layer
from heeded.agents.opencode.load.listing import skill_folders
from heeded.agents.opencode.load.search import searches
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import SearchArea
from heeded.agents.shared.reasons import Skip
from heeded.system.paths import ancestors, inside, join

NAMES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_SKILL_PLACES = (".claude/skills", ".agents/skills", ".opencode/skill", ".opencode/skills")
_NEAR_MISSES = 50


def usable_names(config: Config) -> tuple[tuple[str, ...], str | None]:
    """Return the names, strongest first, and the variable that takes one away."""
    switch = config.switch("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT")
    return (NAMES[0], NAMES[2]) if switch else NAMES, switch


def user_files(config: Config) -> tuple[str, str]:
    """Return the user's own file, and the one that it falls back on."""
    return join(config.extra_folder or config.user_folder, NAMES[0]), join(config.world.home, ".claude", NAMES[1])


class NotLoaded:
    def __init__(self, config: Config, ledger: Ledger) -> None:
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
            return Skip("config_dir_moved", "XDG_CONFIG_HOME" if moved else "OPENCODE_CONFIG_DIR")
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
        names, switch = usable_names(self._config)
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
            self._skip_matches(source, config.walk, "setting_overridden", config.user_sources[-1].path)
        if config.no_project:
            unread = [
                one
                for base in config.walk
                for folder in (base, join(base, OWN_FOLDER))
                for one in config.read_in(folder)
            ]
            for source in (*config.sources, *unread):
                self._skip_matches(source, config.walk, "disabled_by_env", NO_PROJECT)
        for source in config.sources:
            if os.path.isabs(source.path):
                self._skip_matches(source, [os.path.dirname(source.path)], "outside_walk")
        for folder in ancestors(config.walk[-1])[1:]:
            for source in config.read_in(folder):
                self._skip_matches(source, config.walk, "unknown_name")
        for entry, source in config.instructions():
            self._check_entry(entry, source)
        for entry in config.skill_paths():
            source = next(
                each for each in reversed(config.sources) if entry in each.values.get("skills", {}).get("paths", ())
            )
            if not self._disk.is_folder(config.absolute(entry, config.cwd)):
                self._does_nothing(
                    source, entry, "skills.paths", "Correct the path, which starts from the start folder."
                )

    def _skip_matches(self, source: Layer, bases: list[str], reason: str, by: str | None = None) -> None:
        for entry in source.values.get("instructions", ()):
            for search in searches(self._config, entry, bases):
                for path in search.files(self._disk):
                    self._ledger.skip(path, "instructions", reason, by=by)

    def _check_entry(self, entry: str, source: Layer) -> None:
        tried = searches(self._config, entry)
        for search in tried:
            start = search.fixed_start()
            if "*" in start:
                start = os.path.dirname(start.partition("*")[0])
            elif inside(search.base, start):
                continue
            suffix = os.path.splitext(entry)[1] or ".md"
            for path in islice(
                (each for each in self._disk.walk(start, depth=2) if each.endswith(suffix)), _NEAR_MISSES
            ):
                if not self._world.places.kind_of(path):
                    self._ledger.skip(path, "document", "glob_not_matched", by=source.path)
        # A personal list may well name files that only some projects have.
        if (
            tried
            and not any(search.files(self._disk) for search in tried)
            and self._world.scope(source.path) == "project"
        ):
            fix = "Correct it: an entry is tried in the start folder and above, not beside the settings file."
            self._does_nothing(source, entry, "instructions", fix)

    def _does_nothing(self, source: Layer, entry: str, key: str, fix: str) -> None:
        message = f"OpenCode finds nothing for {entry} under {key} in {self._world.shown(source.path)}."
        self._ledger.notice_at("ignored-setting", source.path, entry, message, fix)
