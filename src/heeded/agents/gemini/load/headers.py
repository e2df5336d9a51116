"""What Gemini CLI makes of the front matter of skills and subagents."""

import codecs
import re
from typing import Any

from heeded.agents.gemini import SPEC
from heeded.agents.shared.definitions import (
    FileHeader,
    invalid,
)
from heeded.system.disk import Disk
from heeded.text.front_matter import parse_yaml, split_header, with_dates
from heeded.text.settings import lookup

_FIELD = r"([ \t]*)([\w-]+)[ \t]*:(.*)"
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SUBAGENT_KEYS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("kind", "name", "description", "display_name", "model"), (str,)),
    **dict.fromkeys(("max_turns", "timeout_mins"), (int,)),
    "tools": (list,),
    "mcp_servers": (dict,),
    "temperature": (int, float),
}
_TOOLS = (
    r"\*|glob|grep_search|search_file_content|list_directory|read_file|read_many_files|write_file|replace|write_todos"
    r"|run_shell_command|google_web_search|web_fetch|get_internal_docs|activate_skill|ask_user|(?:enter|exit)_plan_mode"
    r"|update_topic|complete_task|invoke_agent|read_mcp_resource|list_mcp_resources|discovered_tool_.*"
    r"|tracker_(?:(?:create|update|get)_task|list_tasks|add_dependency|visualize)"
    r"|mcp_(?:\*|[A-Za-z0-9.:-]+_(?:\*|[\w.:-]+))"
)


def read_skill(disk: Disk, path: str) -> FileHeader:
    start = disk.head(path, 4)
    encoding = next((name for mark, name in _WIDE_MARKS.items() if start.startswith(mark)), None)
    header = split_header(disk.read(path).decode(encoding, "replace") if encoding else disk.text(path))
    if header is None:
        return invalid("It does not start with front matter.")
    parsed = parse_yaml(header.yaml)
    name, description = lookup(parsed.value, "name"), lookup(parsed.value, "description")
    if not (isinstance(name, str) and isinstance(description, str)):
        loose = _loose_fields(header.yaml)
        name, description = loose.get("name"), loose.get("description")
    if name is None or description is None:
        return invalid(f"Its front matter has no {'name' if name is None else 'description'}.")
    fields = parsed.value if isinstance(parsed.value, dict) else {}
    name = re.sub(r'[:\\/<>*?"|]', "-", name)
    return FileHeader(fields, header.body, name, description, error=parsed if parsed.error else None)


def _loose_fields(yaml: str) -> dict[str, str]:
    """Read name and description line by line, at any depth and in any letter case. A description may run on."""
    parts: dict[str, list[str]] = {}
    open_at: int | None = None
    for line in yaml.replace("\r\n", "\n").split("\n"):
        field = re.match(_FIELD, line, re.ASCII)
        if field and (key := field[2].lower()) in ("name", "description"):
            value = field[3].strip()
            parts[key] = [] if key == "description" and re.fullmatch(r"[>|][-+]?", value) else [value]
            open_at = len(field[1]) if key == "description" else None
        elif open_at is None or line.strip()[:1] in ("", "#") or (field and len(field[1]) <= open_at):
            open_at = None
        else:
            parts["description"].append(line.strip())
    return {key: re.sub(r"""^(["'])(.*)\1$""", r"\2", " ".join(lines).strip()) for key, lines in parts.items()}


def read_subagent(disk: Disk, path: str) -> FileHeader:
    header = split_header(disk.text(path))
    if header is None:
        return invalid("It does not start with front matter.")
    fields, error, _ = parse_yaml(header.yaml)
    if error:
        return invalid(f"Its front matter is not valid YAML: {error}.")
    if remote_names(disk, path):
        return FileHeader()
    if fault := _subagent_fault(with_dates(fields, header.yaml)):
        return invalid(fault)
    return FileHeader(fields, header.body, fields["name"], fields["description"])


def remote_names(disk: Disk, path: str) -> list[str]:
    """Return the names of the file's subagents that run elsewhere."""
    header = split_header(disk.text(path))
    value = parse_yaml(header.yaml).value if header else None
    each: list[Any] = value if isinstance(value, list) else [value]
    return [str(one.get("name")) for one in each if lookup(one, "agent_card_url") or lookup(one, "agent_card_json")]


def _subagent_fault(fields: Any) -> str | None:
    if not lookup(fields, "name") or not lookup(fields, "description"):
        return "Its front matter needs a name and a description."
    for key, value in fields.items():
        if key not in _SUBAGENT_KEYS:
            return f"{SPEC.title} rejects the key {key}."
        if type(value) not in _SUBAGENT_KEYS[key] or (_SUBAGENT_KEYS[key] == (int,) and value < 1):
            return f"Its {key} has a value of the wrong kind."
    if not re.fullmatch(r"[a-z0-9_-]+", fields["name"]):
        return "Its name may hold only small letters, digits, - and _."
    if fields.get("kind", "local") != "local":
        return "Its kind must be local."
    unknown = [tool for tool in fields.get("tools", ()) if not re.fullmatch(_TOOLS, str(tool))]
    return f"{SPEC.title} has no tool named {unknown[0]}." if unknown else None
