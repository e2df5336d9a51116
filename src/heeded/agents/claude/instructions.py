"""Which CLAUDE.md files, AGENTS.md files and rules load: at start-up, and when the model touches a file."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from heeded.agents.claude import Since
from heeded.agents.claude.config import Permissions, Settings, Source
from heeded.agents.claude.files import AGENTS_NAMES, CLAUDE_NAMES, MAX_HOPS, FileReader, Loss, Owner, SentFile
from heeded.agents.claude.markup import in_scope
from heeded.agents.shared.reasons import Skip
from heeded.model.record import Flag, Kind
from heeded.system.paths import ancestors, inside, join
from heeded.text.lines import trim
from heeded.text.settings import lookup

AGENTS_MD_FLAG = "tengu_agents_md_mod"
PLUGIN = "agents-md@builtin"
PLUGIN_OPTIONS = ("pluginConfigs", PLUGIN, "options")
FALLBACK, BOTH = "claude-md-or-agents-md", "claude-md-and-agents-md"
CHOICES = (FALLBACK, BOTH, "claude-md", "managed-only")
_OLD_CHOICES = {"agents-fallback": FALLBACK, "both": BOTH, "none": "managed-only"}
_TRUSTED: tuple[Source, ...] = ("user", "flag", "managed")

NO_PROJECT_FILES_FLAG = "tengu_paper_halyard"
_OWN = ("project", "local")


class Policy(Struct, frozen=True):
    """Whether and how Claude Code reads AGENTS.md, which a built-in plugin behind a remote flag decides."""

    flag: Flag
    choice: str
    off: Skip | None = None
    """Why no AGENTS.md loads, whatever lies beside it."""


def agents_md_policy(config: Settings) -> Policy:
    world, flag = config.world, config.flag(AGENTS_MD_FLAG)
    choice, by = _chosen_files(config)
    if not world.at_least(Since.AGENTS_MD) and (by is None or flag.state != "on"):
        return Policy(Flag(AGENTS_MD_FLAG, "not_applicable", "version"), "claude-md", Skip("version_too_old"))
    if flag.state == "off":
        return Policy(flag, "claude-md", Skip("flag_off", AGENTS_MD_FLAG))
    if flag.state != "on" and not world.at_least(Since.AGENTS_MD_WITHOUT_FLAG):
        return Policy(flag, "claude-md", Skip("flag_unavailable", flag.gate))
    switch = config.setter("enabledPlugins", PLUGIN)
    if switch and config.get("enabledPlugins", PLUGIN) is False:
        return Policy(flag, "claude-md", Skip("plugin_disabled", switch.path))
    hooks = config.setter("disableAllHooks")
    if hooks and config.get("disableAllHooks") and not world.at_least(Since.AGENTS_MD_WITHOUT_HOOKS):
        return Policy(flag, "claude-md", Skip("plugin_disabled", hooks.path))
    off = {"claude-md": "mode_claude_md", "managed-only": "mode_managed_only"}.get(choice)
    return Policy(flag, choice, Skip(off, by) if off else None)


def _chosen_files(config: Settings) -> tuple[str, str | None]:
    """Return the choice and the file that makes it. The option's older name counts unless the newer is changed."""
    layer = config.setter(*PLUGIN_OPTIONS, "instructionFiles", sources=_TRUSTED)
    if layer and config.world.at_least(Since.AGENTS_MD):
        choice = lookup(layer.values, *PLUGIN_OPTIONS, "instructionFiles")
        if choice in CHOICES and choice != FALLBACK:
            return choice, layer.path
    if layer := config.setter(*PLUGIN_OPTIONS, "projectInstructions", sources=_TRUSTED):
        return _OLD_CHOICES.get(
            str(lookup(layer.values, *PLUGIN_OPTIONS, "projectInstructions")), "claude-md"
        ), layer.path
    return FALLBACK, None


class Scoped(NamedTuple):
    """A rule that waits for a file that its patterns match."""

    file: SentFile
    base: str


class InstructionFiles:
    def __init__(self, config: Settings, permissions: Permissions) -> None:
        self.policy = agents_md_policy(config)
        self.losses: list[Loss] = []
        self.scoped: list[Scoped] = []
        self.shadow: str | None = None
        """The CLAUDE file that turns every AGENTS.md off."""
        self._config = config
        self._world = config.world
        self._permissions = permissions
        # The file system's root is never searched.
        self.walk = ancestors(config.world.cwd)[-2::-1]
        self._sent: list[SentFile] = []
        is_off = config.flag(NO_PROJECT_FILES_FLAG).state == "on"
        self._project_files_off = Skip("flag_off", NO_PROJECT_FILES_FLAG) if is_off else None

    def at_start(self) -> list[SentFile]:
        config = self._config
        reader = self._reader(config.approves_external)
        found = self._file(reader, join(config.managed_folder, "CLAUDE.md"), "managed")
        found += self._rules(reader, _rules_folder(config.managed_folder), "managed")
        found += self._file(reader, join(config.folder, "CLAUDE.md"), "user")
        found += self._rules(reader, join(config.folder, "rules"), "user")
        for folder in self.walk:
            found += self._in_folder(reader, folder)
        enabled = config.is_on("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD")
        for folder in config.added:
            found += self._in_folder(reader, folder, None if enabled else Skip("add_dir_not_enabled"))
        if self.policy.choice == "managed-only":
            found = self._drop(found, self.policy.off, ("user", *_OWN))
        found = self._drop(found, self._project_files_off, _OWN)
        self._sent = self._with_agents_files(found)
        return self._sent

    def on_touch(self, path: str) -> list[SentFile]:
        """Return the CLAUDE files and rules that touching a file brings, including any that were sent before."""
        config, world = self._config, self._world
        if config.instructions_off or config.attachments_off or not self._permissions.in_working_folders(path):
            return []
        reader = self._reader(external=False)
        found = self._matching(reader, _rules_folder(config.managed_folder), "managed", path)
        found += self._matching(reader, join(config.folder, "rules"), "user", path)
        for folder in self.below_start(path):
            found += self._files(reader, folder, CLAUDE_NAMES)
            top = _rules_folder(folder)
            rules = [] if self._off(top, "project") else reader.rules(top, "project")
            found += [rule for rule in rules if not rule.patterns or in_scope(rule.patterns, folder, path)]
        for folder in self.walk if inside(path, world.cwd) or config.added else ():
            found += self._matching(reader, _rules_folder(folder), "project", path)
        return self._drop(found, self._project_files_off, _OWN)

    def agents_files_in(self, folders: Iterable[str]) -> list[SentFile]:
        """Return the AGENTS.md files that reading a file below these nested folders adds."""
        config = self._config
        claude_reader, reader = self._plugin_reader([]), self._plugin_reader(self.losses)
        beside: list[SentFile] = []
        found: list[SentFile] = []
        for folder in folders:
            own = self._files(claude_reader, folder, CLAUDE_NAMES, "project")
            beside += own
            cause = self._agents_off(own[0].path if own else None) or config.attachments_off
            found += self._files(reader, folder, AGENTS_NAMES, "project", cause)
        return self._new(found, [*self._sent, *beside])

    def waiting_in(self, folder: str) -> list[SentFile]:
        """Return all that a nested folder can add."""
        reader, cause = self._reader(external=False), self._config.attachments_off or self._project_files_off
        return self._in_folder(reader, folder, cause) + self.agents_files_in([folder])

    def below_start(self, path: str) -> list[str]:
        """Return the folders between the start folder and a file, outermost first."""
        cwd, folder = self._world.cwd, os.path.dirname(path)
        return ancestors(folder, cwd)[-2::-1] if inside(folder, cwd) and folder != cwd else []

    def _reader(self, external: bool) -> FileReader:
        return FileReader(self._config, self._permissions, self.losses, external=external)

    def _plugin_reader(self, losses: list[Loss]) -> FileReader:
        config = self._config
        reader = FileReader(config, self._permissions, losses, external=config.approves_external)
        reader.taken |= {join(config.managed_folder, "CLAUDE.md"), join(config.folder, "CLAUDE.md")}
        return reader

    def _off(self, path: str, owner: Owner) -> Skip | None:
        config = self._config
        is_added = owner == "project" and _holder(path) in config.added and _holder(path) not in self.walk
        if cause := config.instructions_off or (None if is_added else config.source_off(owner)):
            return cause
        if owner == "project" and config.in_main_checkout(_holder(path)):
            return Skip("main_worktree")
        moved = config.folder != config.default_folder and self._world.at_least(Since.MOVED_CONFIG_HIDES_HOME)
        if owner == "project" and moved and os.path.dirname(path) == config.default_folder:
            return Skip("config_dir_moved", "CLAUDE_CONFIG_DIR")
        return None

    def _in_folder(self, reader: FileReader, folder: str, cause: Skip | None = None) -> list[SentFile]:
        found = self._files(reader, folder, CLAUDE_NAMES[:2], cause=cause)
        found += self._rules(reader, _rules_folder(folder), "project", cause)
        return found + self._files(reader, folder, CLAUDE_NAMES[2:], cause=cause)

    def _files(
        self,
        reader: FileReader,
        folder: str,
        names: Iterable[str],
        owner: Owner | None = None,
        cause: Skip | None = None,
    ) -> list[SentFile]:
        found = []
        for name in names:
            found += self._file(reader, join(folder, name), owner or ("local" if "local" in name else "project"), cause)
        return found

    def _file(self, reader: FileReader, path: str, owner: Owner, cause: Skip | None = None) -> list[SentFile]:
        if not self._world.disk.exists(path):
            return []
        if cause := self._off(path, owner) or cause:
            self._lose([path], "instructions", cause)
            return []
        return reader.file(path, owner)

    def _rules(self, reader: FileReader, folder: str, owner: Owner, cause: Skip | None = None) -> list[SentFile]:
        if cause := self._off(folder, owner) or cause:
            self._lose((path for path in self._world.disk.walk(folder) if path.endswith(".md")), "rule", cause)
            return []
        rules = reader.rules(folder, owner)
        scoped = [rule for rule in rules if rule.patterns]
        if scoped and self._config.approves_external:
            # The approval counts at start-up alone.
            later = FileReader(self._config, self._permissions, [], external=False).rules(folder, owner)
            lost = {rule.path for rule in scoped} - {rule.path for rule in later}
            self._lose(sorted(lost), "rule", Skip("scoped_rule_external"))
            scoped = [rule for rule in scoped if rule.path not in lost]
        self.scoped += [Scoped(rule, self._base(folder, owner)) for rule in scoped]
        return [rule for rule in rules if not rule.patterns]

    def _matching(self, reader: FileReader, folder: str, owner: Owner, path: str) -> list[SentFile]:
        rules = [] if self._off(folder, owner) else reader.rules(folder, owner)
        return [rule for rule in rules if rule.patterns and in_scope(rule.patterns, self._base(folder, owner), path)]

    def _base(self, rules: str, owner: Owner) -> str:
        return _holder(rules) if owner == "project" else self._world.cwd

    def _with_agents_files(self, files: list[SentFile]) -> list[SentFile]:
        named = (file.path for file in files if file.kind == "instructions" and file.owner in _OWN)
        self.shadow = next((path for path in named if _holder(path) in self.walk), None) or self._unsent_claude_file()
        reader, cause = self._plugin_reader(self.losses), self._agents_off(None)
        result = list(files)
        for folder in self.walk:
            if group := self._new(self._files(reader, folder, AGENTS_NAMES, "project", cause), files):
                position = _place_for(result, _above_claude_folder(group[0].via or group[0].path))
                result[position:position] = group
        return result

    def _unsent_claude_file(self) -> str | None:
        """Return a CLAUDE file that the plugin finds by its own search, which includes sources that are off."""
        reader = self._plugin_reader([])
        paths = (join(folder, name) for folder in self.walk for name in CLAUDE_NAMES)
        return next((path for path in paths if not self._off(path, "project") and reader.file(path, "project")), None)

    def _agents_off(self, neighbour: str | None) -> Skip | None:
        shadow = (neighbour or self.shadow) if self.policy.choice == FALLBACK else None
        return self.policy.off or (Skip("shadowed_by_claude_md", shadow) if shadow else None)

    def _new(self, files: list[SentFile], earlier: list[SentFile]) -> list[SentFile]:
        """Return the files whose path and text are both new. The plugin leaves out the others."""
        paths = {file.path for file in earlier}
        texts = {trim(file.text): file.path for file in earlier if file.owner in _OWN} if files else {}
        new = []
        for file in files:
            if twin := texts.get(trim(file.text)):
                self.losses.append(Loss(file.path, file.kind, Skip("duplicate", twin), file.via))
            elif file.path not in paths:
                new.append(file)
        return new

    def _drop(self, files: list[SentFile], cause: Skip | None, owners: tuple[str, ...]) -> list[SentFile]:
        if cause is None:
            return files
        self.losses += [Loss(file.path, file.kind, cause, file.via) for file in files if file.owner in owners]
        return [file for file in files if file.owner not in owners]

    def _lose(self, paths: Iterable[str], kind: Kind, cause: Skip) -> None:
        self.losses += [Loss(path, kind, cause) for path in paths]


def _holder(path: str) -> str:
    """Return the folder that a file, or the `.claude` folder around it, lies in."""
    above = _above_claude_folder(path)
    return os.path.dirname(path) if inside(path, join(above, ".claude", "worktrees")) else above


def _above_claude_folder(path: str) -> str:
    above, marker, _ = path.rpartition(f"{os.sep}.claude{os.sep}")
    return above if marker else os.path.dirname(path)


def _place_for(files: list[SentFile], folder: str) -> int:
    """Return the position of a folder's AGENTS.md: before the files of deeper folders, else last."""
    importers = {file.path: file.via for file in files if file.via}
    for index, file in enumerate(files):
        origin = file.path
        for _ in range(MAX_HOPS):
            origin = importers.get(origin, origin)
        holder = _above_claude_folder(origin)
        if file.owner in _OWN and inside(holder, folder) and holder != folder:
            return index
    return len(files)


def _rules_folder(folder: str) -> str:
    return join(folder, ".claude", "rules")
