"""The user's rules that keep files and tools from the model: `claudeMdExcludes` and denied permissions."""

import os
import re
from fnmatch import fnmatchcase
from typing import Any

from heeded.agents.claude.load.config import Config
from heeded.agents.shared import arguments
from heeded.agents.shared.reasons import Skip
from heeded.system.paths import inside, join, relative
from heeded.text.globs import gitignore_matcher, shell_matcher
from heeded.text.settings import strings

_RULE = re.compile(r"([\w*]+)(?:\((.*)\))?", re.DOTALL)
_OLD_NAMES = {"Task": "Agent"}


def _tool_names(lists: list[str]) -> set[str]:
    return {_OLD_NAMES.get(name, name) for name in re.findall(r"([\w*]+)(?:\([^)]*\))?", " ".join(lists))}


class Permissions:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._world = world = config.world
        self._excludes = [(pattern, layer.path) for pattern, layer in config.each("claudeMdExcludes") if pattern]
        rules = [(rule, layer.path, layer.source) for rule, layer in config.each("permissions", "deny")]
        given = " ".join(arguments.values(world.args, "--disallowedTools", "--disallowed-tools", many=True))
        rules += [(rule, "--disallowedTools", "flag") for rule in re.findall(r"\w+(?:\([^)]*\))?", given)]
        tools = arguments.values(world.args, "--tools", many=True)
        self._offered = [(_tool_names(tools), Skip("disabled_by_flag", "--tools"))] if tools else []
        self._denied: list[tuple[str, str, str]] = []
        self._read_patterns: dict[tuple[str, str], list[str]] = {}
        for rule, by, source in rules:
            if parts := _RULE.fullmatch(rule):
                tool, target = _OLD_NAMES.get(parts[1], parts[1]), parts[2] or "*"
                self._denied.append((tool, target, by))
                if tool == "Read":
                    base, pattern = self._anchored(target, config.folder if source == "user" else world.cwd)
                    self._read_patterns.setdefault((base, by), []).append(pattern)

    def take_role(self, path: str, fields: dict[str, Any]) -> None:
        """Limit the tools to those of the subagent that the main conversation runs as, given its front matter."""
        if "tools" in fields:
            self._offered.append((_tool_names(strings(fields["tools"])), Skip("excluded", path)))
        self._denied += [(tool, "*", path) for tool in _tool_names(strings(fields.get("disallowedTools")))]

    def excludes(self, path: str) -> Skip | None:
        spelled = path.replace(os.sep, "/")
        for pattern, by in self._excludes:
            if self._exclude_matches(pattern.removeprefix("!"), spelled) != pattern.startswith("!"):
                return Skip("excluded", by)
        return None

    def denies_read(self, path: str) -> Skip | None:
        if by := self._denier("Read", "*"):
            return Skip("read_denied", by)
        for (base, by), patterns in self._read_patterns.items():
            matches = gitignore_matcher(tuple(patterns), ignore_case=True)
            if any(inside(each, base) and matches(relative(each, base)) for each in self._spellings(path)):
                return Skip("read_denied", by)
        return None

    def _spellings(self, path: str) -> set[str]:
        """Return the path, each link on the way from it, and where they end."""
        disk, found = self._world.disk, {path}
        while (
            disk.is_link(path)
            and (path := join(os.path.dirname(disk.located(path)), disk.link_target(path))) not in found
        ):
            found.add(path)
        return found | {disk.real(path)}

    def withholds(self, tool: str, target: str = "*") -> Skip | None:
        """Return why the model lacks a tool, or may not use it on one target."""
        for offered, cause in self._offered:
            if offered.isdisjoint((tool, "default", "*")):
                return cause
        by = self._denier(tool, "*") or self._denier(tool, target)
        return Skip("disabled_by_flag" if by.startswith("--") else "excluded", by) if by else None

    def in_working_folders(self, path: str) -> bool:
        world, config = self._world, self._config
        more = [world.expand(folder) for folder, _ in config.each("permissions", "additionalDirectories")]
        folders = [form for folder in (world.cwd, *config.added, *more) for form in (folder, world.disk.real(folder))]
        return all(any(inside(each, folder) for folder in folders) for each in (path, world.disk.real(path)))

    def _denier(self, tool: str, target: str) -> str | None:
        return next((by for name, own, by in self._denied if own == target and fnmatchcase(tool, name)), None)

    def _anchored(self, pattern: str, project: str) -> tuple[str, str]:
        """Return the folder that a rule's path starts from, and the rest as a line of .gitignore."""
        if pattern.startswith("//"):
            base, pattern = os.path.abspath(os.sep), pattern[1:]
        elif pattern.startswith("~/"):
            base, pattern = self._world.home, pattern[1:]
        else:
            base, pattern = project if pattern.startswith("/") else self._world.cwd, pattern.removeprefix("./")
        return base, pattern.removesuffix("/**") or "/**"

    def _exclude_matches(self, pattern: str, path: str) -> bool:
        forms = [pattern.replace("\\", "/")]
        if pattern.startswith("/"):
            fixed = os.path.dirname(re.split(r"[*?{\[]", forms[0])[0])
            forms.append(self._world.disk.real(fixed) + forms[0][len(fixed) :])
        # A closing /** also matches the file that it follows.
        forms += [form.removesuffix("/**") for form in forms if form.endswith("/**") and not form.endswith("*/**")]
        return shell_matcher(tuple(forms))(path)
