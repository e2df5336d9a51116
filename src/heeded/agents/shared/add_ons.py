"""Reading MCP servers and hooks from settings, in the forms that several agents share."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from heeded.agents.shared.settings import tables
from heeded.model.add_ons import AddOn
from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.text import patterns
from heeded.text.lines import BOM
from heeded.text.settings import SettingsError, lookup, parse_json, strings

Part = tuple[str, Any]
"""A file, and the values in it."""


def read_part(disk: Disk, path: str, *, comments: bool = False) -> Part:
    """Return a JSON file with its values. One that is missing or broken has none."""
    try:
        text = disk.text_or_empty(path).removeprefix(BOM) or "{}"
        return path, parse_json(text, comments=comments, trailing_commas=comments)
    except SettingsError:
        return path, {}


def plugin_parts(disk: Disk, folder: str, manifest: str, value: Any) -> Iterator[Part]:
    """Yield what one key of a plugin's manifest gives: values in place, paths of files, or a list of both."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield manifest, item
        elif isinstance(item, str) and inside(path := join(folder, item), folder):
            yield read_part(disk, path)


def unwrapped(values: Any, key: str) -> Any:
    """Return the table under a key that a file may leave out."""
    return values.get(key, values) if isinstance(values, dict) else None


def server_entries(table: Any) -> dict[str, dict[str, Any]]:
    """Return the entries of a table of servers that say what to start or connect to."""
    entries = table.items() if isinstance(table, dict) else ()
    return {name: entry for name, entry in entries if any(lookup(entry, key) for key in ("command", "url", "httpUrl"))}


def servers(path: str, table: Any, plugin: str | None = None) -> list[AddOn]:
    return [AddOn(kind="mcp", name=name, path=path, plugin=plugin) for name in server_entries(table)]


def last_of_each_name(found: Iterable[AddOn]) -> list[AddOn]:
    return list({each.name: each for each in found}.values())


def start_hooks(table: Any, events: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each hook of these events that a new session runs, with its event. It may stand in a group or alone."""
    for event in events:
        for group in tables(lookup(table, event)):
            if event != "SessionStart" or _fits_start(group.get("matcher")):
                yield from ((event, hook) for hook in (tables(group["hooks"]) if "hooks" in group else [group]))


def command_of(hook: dict[str, Any]) -> str | None:
    """Return what a hook runs, with any arguments, or the address or tool that it calls."""
    keys = ("command", "bash", "powershell", "url", "tool")
    program = next((hook[key] for key in keys if isinstance(hook.get(key), str)), None)
    return program and " ".join([program, *strings(hook.get("args"))])


def _fits_start(matcher: Any) -> bool:
    if not isinstance(matcher, str) or matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|, ]+", matcher):
        return "startup" in re.split(r"[|, ]", matcher)
    try:
        return patterns.search(matcher, "startup") is not None
    except patterns.PatternError:
        return False
