"""The front matter of skills, commands and custom agents. It must be strict YAML with values of the right types."""

import os
import re
from collections.abc import Mapping

from heeded.agents.shared.definitions import (
    BY_NAME_ONLY,
    FileHeader,
    invalid,
)
from heeded.agents.shared.settings import Check, is_a
from heeded.system.disk import Disk
from heeded.system.places import SKILL_FILE
from heeded.text.encodings import is_utf8, utf16_length
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.settings import strings

LONGEST_DESCRIPTION = 1024
_SKILL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._: -]{0,63}")
_LINES_FOR_A_DESCRIPTION = 3

_Type = tuple[Check, str]
_TEXT: _Type = (is_a(str), "text")
_SWITCH: _Type = (is_a(bool), "true or false")
_NAMES: _Type = (lambda value: isinstance(value, str) or value == strings(value), "text or a list of text")
_SHARED = {"name": _TEXT, "description": _TEXT, BY_NAME_ONLY: _SWITCH, "user-invocable": _SWITCH}
_OF_SKILLS = _SHARED | {"allowed-tools": _NAMES, "argument-hint": _TEXT}
_OF_AGENTS = _SHARED | {"infer": _SWITCH, "tools": _NAMES}


def read_skill(disk: Disk, path: str) -> FileHeader:
    """Read a SKILL.md, or a command, which may do without front matter."""
    folder, file = os.path.split(path)
    text = disk.text_or_empty(path)
    typed = _typed(text, _OF_SKILLS)
    # A byte order mark is enough to make a command's header count as prose if it is not YAML.
    header = split_header(text)
    if file != SKILL_FILE and not text.lstrip().startswith("---") and (header is None or parse_yaml(header.yaml).error):
        typed = FileHeader(body=text)
    if typed.rejected:
        return typed
    fields, body = typed.fields, typed.body
    name = fields.get("name", os.path.basename(folder) if file == SKILL_FILE else file[: -len(".md")])
    if not _SKILL_NAME.fullmatch(name):
        return invalid("A name is up to 64 ASCII letters, digits, spaces and ._:- and starts with a letter or digit.")
    description = fields["description"] if "description" in fields else _opening(body)
    if "description" in fields and utf16_length(description) > LONGEST_DESCRIPTION:
        return invalid(None, "description_too_long")
    return FileHeader(fields, body, "-".join(name.split()), description, fields.get(BY_NAME_ONLY, False))


def read_agent(disk: Disk, path: str) -> FileHeader:
    """Read a custom agent. The name is empty where the file's own stands in."""
    if not is_utf8(disk.read(path)):
        return invalid(None, "not_utf8")
    typed = _typed(disk.text_or_empty(path), _OF_AGENTS)
    if typed.rejected:
        return typed
    fields, body = typed.fields, typed.body
    if "description" not in fields:
        return invalid("Its front matter has no description.")
    hidden = fields.get(BY_NAME_ONLY, not fields.get("infer", True))
    return FileHeader(fields, body, fields.get("name", ""), fields["description"], hidden)


def _typed(text: str, types: Mapping[str, _Type]) -> FileHeader:
    header = split_header(text)
    if header is None:
        return invalid("It does not start with a closed --- block.")
    parsed = parse_yaml(header.yaml, old_breaks=True)
    if parsed.error or not isinstance(parsed.value, dict | None):
        return invalid(f"Its front matter does not parse: {parsed.error or 'it is not a mapping'}.")
    fields = parsed.value or {}
    for key, (fits, wanted) in types.items():
        if key in fields and not fits(fields[key]):
            return invalid(f"Its {key} must be {wanted}.")
    return FileHeader(fields, header.body)


def _opening(body: str) -> str:
    lines = [text for line in body.split("\n") if (text := line.strip()) and not text.startswith("#")]
    return " ".join(lines[:_LINES_FOR_A_DESCRIPTION])[:LONGEST_DESCRIPTION]
