"""When a rule in `.cursor/rules` applies."""

import re
from typing import NamedTuple

from heeded.documents.front_matter import split_header
from heeded.documents.globs import expand_braces, gitignore_matcher, split_commas


class Rule(NamedTuple):
    body: str
    always: bool = False
    globs: tuple[str, ...] = ()
    description: str = ""
    fields: dict[str, str] = {}  # noqa: RUF012

    def matches(self, path: str) -> bool:
        return matches(self.globs, path)


def matches(globs: tuple[str, ...], path: str) -> bool:
    expanded = tuple(each.removeprefix("./") for glob in globs for each in expand_braces(glob))
    return gitignore_matcher(expanded)(path)


def read_rule(text: str) -> Rule:
    """Cursor itself writes `globs: *.ts`, which is not YAML, so the header is read line by line."""
    header = split_header(text)
    if header is None:
        return Rule(text)
    fields: dict[str, str] = {}
    key = ""
    for line in header.yaml.splitlines():
        if entry := re.fullmatch(r"([\w-]+):(.*)", line):
            key = entry[1]
            fields[key] = entry[2].strip().lstrip(">|-") if entry[2].strip()[:1] in ">|" else entry[2].strip()
        elif key and line.strip():
            item = line.strip()
            fields[key] += f",{item[2:]}" if item.startswith("- ") else f" {item}"
    listed = fields.get("globs", "").strip()
    listed = listed[1:-1] if listed.startswith("[") and listed.endswith("]") else listed
    globs = tuple(text for glob in split_commas(listed) if (text := glob.strip("\"' ")))
    description = fields.get("description", "").strip("\"' ")
    return Rule(header.body, fields.get("alwaysApply") == "true", globs, description, fields)
