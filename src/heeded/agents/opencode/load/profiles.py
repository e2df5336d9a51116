"""What OpenCode calls agents: the primary one that runs the session, the subagents, and their permissions."""

import os
from collections.abc import Iterator
from typing import Any

from heeded.agents.opencode.load.config import Config, Layer
from heeded.agents.opencode.load.headers import read_document
from heeded.agents.opencode.load.search import tree_files
from heeded.agents.shared import arguments
from heeded.system.paths import join, relative
from heeded.text.globs import fits_stars
from heeded.text.lines import line_of, trim
from heeded.text.settings import SettingsError, merged, parse_json

BUILT_IN: dict[str, dict[str, Any]] = {
    **{name: {"mode": "primary"} for name in ("build", "plan")},
    **{name: {"mode": "subagent"} for name in ("general", "explore")},
    **{name: {"mode": "primary", "hidden": True} for name in ("compaction", "title", "summary")},
}


class Profiles:
    """The agents that settings and files define. `origins` has the files that set each field, weakest first."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.fields = dict(BUILT_IN)
        self.origins: dict[tuple[str, str], list[str]] = {}
        self.faults = [source for source in config.sources if source.error]
        self.unreadable: list[str] = []
        self.rivals: dict[str, str] = {}
        """Files that give one name in one settings folder; which of them counts differs from run to run."""
        for step in config.steps:
            if isinstance(step, Layer):
                for name, fields in step.values.get("agent", {}).items():
                    self._add(step.path, name, fields)
            else:
                self._read_folder(step)
        for source in config.sources:
            for name, fields in source.values.get("mode", {}).items():
                self._add(source.path, name, fields | {"mode": "primary"})
        self.enabled = {name: fields for name, fields in self.fields.items() if not fields.get("disable")}
        self.primary = self._primary()
        self._rules = list(self._permission_rules())

    def origin(self, name: str, field: str) -> str | None:
        return self.origins.get((name, field), [None])[-1]

    def denies(self, permission: str, subject: str) -> bool:
        """Return whether the primary agent is refused this, or lacks the tool. The last rule that fits decides."""
        rules = [(pattern, action) for name, pattern, action in self._rules if fits_stars(name, permission)]
        fitting = [action for pattern, action in rules if fits_stars(pattern, subject)]
        return fitting[-1:] == ["deny"]

    def _add(self, path: str, name: str, fields: dict[str, Any]) -> None:
        fields = fields | {"permission": _permissions(fields)}
        self.fields[name] = merged(self.fields.get(name, {}), fields)
        for field in fields:
            self.origins.setdefault((name, field), []).append(path)

    def _read_folder(self, folder: str) -> None:
        disk = self._config.world.disk
        if not disk.is_folder(folder):
            return
        for kind in ("command", "agent", "mode"):
            named: dict[str, str] = {}
            for path, usual_name in markdown_files(self._config, folder, kind):
                from heeded.agents.opencode.load import schema

                document = disk.memo(read_document, path)
                fault = (schema.command_fault if kind == "command" else schema.agent_fault)(document.fields)
                if document.broken or disk.problem(path) or (fault and kind == "mode"):
                    self.unreadable.append(path)
                elif fault:
                    error = SettingsError(fault.cause, line_of(disk.text(path), f"{fault.key}:"))
                    self.faults.append(Layer(path, {}, error))
                elif kind != "command":
                    forced = {"prompt": trim(document.body)} | ({"mode": "primary"} if kind == "mode" else {})
                    name = str(document.fields.get("name", usual_name))
                    if disk.real(first := named.setdefault(name, path)) != disk.real(path):
                        self.rivals |= {first: path, path: first}
                    self._add(path, name, document.fields | forced)

    def _primary(self) -> str:
        config = self._config
        usable = [name for name, fields in self.enabled.items() if fields.get("mode") != "subagent"]
        if (asked := arguments.last(config.world.args, "--agent")) in usable:
            return str(asked)
        visible = [name for name in usable if not self.enabled[name].get("hidden")]
        chosen = config.values.get("default_agent") or next(iter(visible), "build")
        if chosen not in visible:
            path = next((each.path for each in reversed(config.sources) if "default_agent" in each.values), config.cwd)
            line = line_of(config.world.disk.text_or_empty(path), "default_agent")
            self.faults.append(Layer(path, {}, SettingsError(f"not valid: {chosen} is no primary agent", line)))
        return str(chosen)

    def _permission_rules(self) -> Iterator[tuple[str, str, str]]:
        values = self._config.values
        try:
            extra = parse_json(self._config.world.env.get("OPENCODE_PERMISSION") or "{}")
        except SettingsError:
            extra = {}
        if isinstance(extra, dict):
            values = merged(values, {"permission": extra})
        if self.primary == "plan":
            yield "task", "general", "deny"
        for table in (_permissions(values), self.fields.get(self.primary, {}).get("permission", {})):
            for permission, rule in table.items():
                for pattern, action in rule.items() if isinstance(rule, dict) else [("*", rule)]:
                    yield permission, pattern, action


def markdown_files(config: Config, folder: str, kind: str) -> Iterator[tuple[str, str]]:
    """Yield the agents, modes or commands of a settings folder, each with the name that its path gives it."""
    for top in (join(folder, f"{kind}s"), join(folder, kind)):
        for path in tree_files(config.world.disk, top, hidden=True):
            if path.endswith(".md") and (kind != "mode" or os.path.dirname(path) == top):
                yield path, relative(path, top).removesuffix(".md")


def _permissions(fields: dict[str, Any]) -> dict[str, Any]:
    """Return an agent's permissions, with those under `tools`, which is the older and weaker key."""
    given = fields.get("permission", {})
    older = {tool: "allow" if on else "deny" for tool, on in fields.get("tools", {}).items()}
    return older | ({"*": given} if isinstance(given, str) else given)
