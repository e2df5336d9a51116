"""Faults that no file's status expresses."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial

from heeded.agents.claude.load import agents_md
from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.files import SentFile, imports_of
from heeded.agents.claude.load.headers import is_unread, read_header, scope_matches
from heeded.agents.claude.load.instructions import Scoped
from heeded.agents.claude.load.settings import Layer
from heeded.agents.shared.definitions import (
    BY_NAME_ONLY,
    Definition,
)
from heeded.agents.shared.ledger import Ledger
from heeded.text.lines import line_at
from heeded.text.settings import lookup

_OTHER_AGENTS_SCOPES = ("globs", "glob", "applyTo", "path")
_SKILL_KEYS = {"disable_model_invocation": BY_NAME_ONLY, "when-to-use": "when_to_use"}
_MEANT_AS_A_FILE = r"\.\.?/.|.*\.(?:md|txt)$"


class Notices:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._config = config
        self._world = config.world
        self._ledger = ledger

    def about_settings(self) -> None:
        for layer in self._config.layers:
            if layer.problem:
                says = f"ignores all of {self._world.shown(layer.path)}: {layer.problem}"
                self._notice("broken-settings", layer.path, layer.line, says, "Correct it; one fault voids the file.")
            self._idle_settings(layer)

    def about_files(self, files: Iterable[SentFile]) -> None:
        for file in {file.path: file for file in files}.values():
            self._unresolved_imports(file)
            if file.kind == "rule":
                self._rule_header(file)
            elif file.kind == "instructions" and file.patterns:
                says = f"ignores paths in {self._ledger.shown(file.path)}, and loads it whatever the file at hand"
                self._at("ignored-key", file.path, "paths:", says, "Move the text to a file in .claude/rules.")

    def about_scopes(self, rules: Iterable[Scoped]) -> None:
        for file, base in rules:
            matches = partial(scope_matches, file.patterns)
            if file.owner == "project" and self._world.matches_nothing(file.patterns, base, matches):
                dotted = any(pattern.startswith("./") for pattern in file.patterns)
                fix = "Remove the leading ./ from its patterns." if dotted else "Correct its patterns, or remove it."
                says = f"never loads {self._ledger.shown(file.path)}: its paths match no file"
                self._at("rule-scope", file.path, "paths:", says, fix)

    def about_definitions(self, definitions: Sequence[Definition]) -> None:
        for each in definitions:
            if each.source.plugin or each.path.startswith("<"):
                continue
            shown = self._ledger.shown(each.path)
            for wrong, right in _SKILL_KEYS.items():
                if each.kind != "subagent" and wrong in each.header.fields and right not in each.header.fields:
                    self._at("ignored-key", each.path, f"{wrong}:", f"ignores {wrong} in {shown}", f"Spell it {right}.")

    def _idle_settings(self, layer: Layer) -> None:
        shown = self._world.shown(layer.path)
        if "claudeMd" in layer.values and layer.source != "managed":
            says = f"ignores claudeMd in {shown}: only managed settings may hold it"
            self._at("ignored-setting", layer.path, '"claudeMd"', says, "Move the text to a CLAUDE.md.")
        choice = lookup(layer.values, *agents_md.OPTIONS, "instructionFiles")
        if choice is not None and layer.source in ("project", "local") and self._world.cwd != self._world.home:
            says = f"ignores instructionFiles in {shown}: a project may not set it"
            fix = "Import AGENTS.md from CLAUDE.md, or set it in ~/.claude/settings.json."
            self._at("ignored-setting", layer.path, '"instructionFiles"', says, fix)
        elif choice is not None and choice not in agents_md.CHOICES:
            says = f"ignores instructionFiles in {shown}: its value is unknown"
            self._at("ignored-setting", layer.path, '"instructionFiles"', says, f"Use {', '.join(agents_md.CHOICES)}.")
        for pattern in layer.values.get("claudeMdExcludes", ()):
            if re.match(r"[\w.~]", pattern) and not os.path.isabs(pattern):
                says = f"excludes nothing by {pattern} in {shown}: claudeMdExcludes is matched against absolute paths"
                self._at("ignored-setting", layer.path, f'"{pattern}"', says, "Start the pattern with **/ or /.")

    def _unresolved_imports(self, file: SentFile) -> None:
        world = self._world
        if file.kind == "import" and not file.path.endswith(".md"):
            return
        for mention, target in imports_of(world, file.path):
            name = mention.target
            # A personal file is imported in case it exists.
            is_personal = file.owner == "project" and (name.startswith("~") or world.scope(target) == "local")
            is_folder = world.disk.is_folder(target) and "/" in name
            if not is_personal and (is_folder or (re.match(_MEANT_AS_A_FILE, name) and not world.disk.exists(target))):
                source = world.disk.text_or_empty(file.path)
                offset = len(source) - len(read_header(world, file.path).body) + mention.offset
                why = "folders and patterns are not expanded" if is_folder or "*" in name else "there is no such file"
                says = f"cannot import @{name} in {self._ledger.shown(file.path)}: {why}"
                fix = "Name one file, by its path from the importing file's folder."
                self._notice("import-unresolved", file.path, line_at(source, offset), says, fix)

    def _rule_header(self, rule: SentFile) -> None:
        header, shown = read_header(self._world, rule.path), self._ledger.shown(rule.path)
        source = self._world.disk.text_or_empty(rule.path)
        if is_unread(header) and re.search(r"(?m)^paths:", source):
            says = f"cannot read the front matter of {shown}, so it ignores paths and always loads the rule"
            fix = "Open it with --- on line 1, close it with ---, and quote each pattern."
            self._at("ignored-key", rule.path, "paths:", says, fix)
        for key in () if rule.patterns or header.fields.get("alwaysApply") is True else _OTHER_AGENTS_SCOPES:
            if header.fields.get(key):
                says = f"ignores {key} in {shown}, and always loads the rule"
                self._at("ignored-key", rule.path, f"{key}:", says, f"Rename {key} to paths.")

    def _at(self, check: str, path: str, needle: str, says: str, fix: str) -> None:
        self._ledger.notice_at(check, path, needle, f"Claude Code {says}.", fix)

    def _notice(self, check: str, path: str, line: int | None, says: str, fix: str) -> None:
        self._ledger.notice(check, path, line, f"Claude Code {says}.", fix)
