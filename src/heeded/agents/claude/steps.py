"""What loads in a session: at start-up, and after each thing that the model does."""

import re
from collections.abc import Iterable, Sequence

from heeded.agents.claude import Since, prompt
from heeded.agents.claude.config import Permissions, Settings, is_true
from heeded.agents.claude.files import SentFile, settled
from heeded.agents.claude.instructions import NO_PROJECT_FILES_FLAG, InstructionFiles
from heeded.agents.claude.listing import Skills, find_subagents, list_subagents
from heeded.agents.claude.markup import shortened
from heeded.agents.claude.prompt import NO_INDEX_FLAG, resolve_memory
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import BY_NAME_ONLY, Definition
from heeded.agents.shared.ledger import Ledger
from heeded.model.resolution import Step
from heeded.system.world import World
from heeded.text.encodings import utf16_length
from heeded.text.settings import strings

MAX_NESTED_AGENTS_MD = 100_000
_PREVIEW = 2000
_MENTION = re.compile(r'(?<!\S)@(?:"([^"]+)"|([^\s"#][^\s#]*\b))')


def mentioned_files(world: World, text: str) -> list[str]:
    """Return the files that a prompt or a skill's body attaches with @. Paths start from the start folder."""
    paths = (world.expand(quoted or plain) for quoted, plain in _MENTION.findall(text))
    return [path for path in dict.fromkeys(paths) if world.disk.is_file(path)]


def skill_body(world: World, skill: Definition, given: str = "") -> str:
    body = skill.header.body.replace("${CLAUDE_SKILL_DIR}", skill.folder).replace("${CLAUDE_PROJECT_DIR}", world.cwd)
    return body.replace("$ARGUMENTS", given)


class Simulation:
    def __init__(self, config: Settings, ledger: Ledger) -> None:
        self.config = config
        self.permissions = Permissions(config)
        self.instructions = InstructionFiles(config, self.permissions)
        self.skills = Skills(config, self.permissions, ledger)
        self.subagents: dict[str, Definition] = {}
        self.files: list[SentFile] = []
        """The instruction files sent so far."""
        self._world = config.world
        self._ledger = ledger
        self._in_context: set[str] = set()
        self._from_plugin: set[str] = set()

    def start(self) -> None:
        config, ledger = self.config, self._ledger
        ledger.flag(self.instructions.policy.flag)
        for name in (NO_PROJECT_FILES_FLAG, NO_INDEX_FLAG):
            if config.flag(name).state == "on":
                ledger.flag(config.flag(name))
        found = find_subagents(config)
        self.subagents = {each.name: each for each in found if not (each.off or config.stripped)}
        if main := self.subagents.get(config.main_agent):
            self._send_body(main, main.header.body)
            self.permissions.take_role(main.path, main.header.fields)
        list_subagents(config, self.permissions, ledger, found, self.subagents)
        prompt.resolve_arguments(config, ledger)
        prompt.resolve_settings(config, self.permissions, ledger)
        prompt.resolve_style(config, ledger)
        self._send(self.instructions.at_start())
        resolve_memory(config, ledger)
        self.skills.at_start()

    def ask(self, text: str) -> None:
        """Handle the user's prompt, which can call a skill by name and attach files."""
        name, _, given = text[1:].partition(" ")
        if text.startswith("/") and (skill := self._skill(name)):
            self._use(skill, given)
        else:
            self._attach(text)
        self.skills.announce()

    def take(self, step: Step) -> None:
        world, permissions = self._world, self.permissions
        if step.kind == "read" and not (permissions.denies_read(step.target) or permissions.withholds("Read")):
            self._read(step.target)
        elif step.kind == "write" and self._may_write(step.target):
            self._touch([step.target], claude=world.at_least(Since.WRITES_LOAD_NESTED), agents=False)
        elif step.kind == "shell" and world.at_least(Since.SHELL_LOADS_NESTED) and not permissions.withholds("Bash"):
            from heeded.agents.claude.shell_reads import files_read

            paths = files_read(world, step.target)
            if not any(map(permissions.denies_read, paths)):
                self._in_context.update(paths)
                self._send(file for path in paths for file in self.instructions.on_touch(path))
        elif step.kind == "skill" and (skill := self._skill(step.target)):
            if not (permissions.withholds("Skill", skill.name) or is_true(skill.header.text(BY_NAME_ONLY))):
                self._use(skill, "")
        elif step.kind == "subagent" and (subagent := self.subagents.get(step.target)):
            self._send_body(subagent, subagent.header.body)
            names = re.findall(r"[^,\s]+", " ".join(strings(subagent.header.fields.get("skills"))))
            for skill in filter(None, map(self._skill, names)):
                self._send_body(skill, skill_body(world, skill))
        self.skills.announce()

    def _read(self, path: str) -> None:
        if self._world.disk.is_folder(path) or not (self.permissions.in_working_folders(path) or self._allowed("Read")):
            return
        exists = self._world.disk.is_file(path)
        if exists:
            self._in_context.add(path)
            self._from_plugin.add(path)
        self._touch([path], claude=True, agents=exists)

    def _may_write(self, path: str) -> bool:
        mode = arguments.last(self._world.args, "--permission-mode") or self.config.get("permissions", "defaultMode")
        allowed = mode in ("acceptEdits", "bypassPermissions") or self._allowed("Write")
        return allowed and not (self.permissions.withholds("Write") or self.permissions.denies_read(path))

    def _allowed(self, tool: str) -> bool:
        given = " ".join(arguments.values(self._world.args, "--allowedTools", "--allowed-tools", many=True))
        return tool in (*re.split(r"[,\s]+", given), *(rule for rule, _ in self.config.each("permissions", "allow")))

    def _skill(self, name: str) -> Definition | None:
        return None if self.config.stripped else next((each for each in self.skills.known if each.name == name), None)

    def _use(self, skill: Definition, given: str) -> None:
        body = skill_body(self._world, skill, given)
        self._send_body(skill, body)
        self._attach(body)

    def _send_body(self, definition: Definition, body: str) -> None:
        reason = "model_invocation_disabled" if is_true(definition.header.text(BY_NAME_ONLY)) else None
        self._ledger.send_body(definition.path, definition.kind, body, reason=reason)

    def _attach(self, text: str) -> None:
        world = self._world
        paths = [path for path in mentioned_files(world, text) if not self.permissions.denies_read(path)]
        if not paths or self.config.mentions_off:
            return
        for path in paths:
            self._ledger.send(path, "document", world.disk.text_or_empty(path))
        self._in_context.update(paths)
        self._touch(paths, claude=True, agents=world.at_least(Since.MENTIONS_LOAD_AGENTS_MD))

    def _touch(self, paths: Sequence[str], *, claude: bool, agents: bool) -> None:
        instructions = self.instructions
        if claude:
            self._send(file for path in paths for file in instructions.on_touch(path))
        for path in paths if agents else ():
            for file in instructions.agents_files_in(instructions.below_start(path)):
                if file.path not in self._from_plugin:
                    self._from_plugin.add(file.path)
                    self._send_file(file, _previewed(file))
        self.skills.on_touch(paths, [folder for path in paths for folder in instructions.below_start(path)])

    def _send(self, files: Iterable[SentFile]) -> None:
        new = {file.path: file for file in files if file.path not in self._in_context}
        self._in_context.update(new)
        for file in settled(self._world, list(new.values()), lambda file: file.path):
            self._send_file(file, file.text)

    def _send_file(self, file: SentFile, text: str) -> None:
        cut = text != file.text
        self.files.append(file)
        self._ledger.send(file.path, file.kind, text, cut=cut, reason=None if cut else file.stripped, via=file.via)


def _previewed(file: SentFile) -> str:
    """Return what is shown of a nested AGENTS.md. It travels as a hook's output, which is cut if it is very long."""
    heading = f"Contents of {file.path}:\n\n"
    if utf16_length(heading + file.text) <= MAX_NESTED_AGENTS_MD:
        return file.text
    start = shortened(heading + file.text, _PREVIEW)
    last_break = start.rfind("\n")
    return start[len(heading) : last_break if last_break > _PREVIEW // 2 else None]
