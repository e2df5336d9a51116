"""When a rule in `.cursor/rules` applies."""

import re
from functools import lru_cache

from msgspec import Struct

from heeded.model.errors import OverLimit
from heeded.text.front_matter import excess, split_header
from heeded.text.globs import Matcher, expand_braces, gitignore_matcher, split_commas


class RuleFile(Struct, frozen=True):
    body: str
    always: bool = False
    globs: tuple[str, ...] = ()
    description: str = ""
    fields: dict[str, str] = {}

    def matches(self, path: str) -> bool:
        return matches(self.globs, path)


def matches(globs: tuple[str, ...], path: str) -> bool:
    return _matcher(globs)(path)


@lru_cache(maxsize=1024)
def _matcher(globs: tuple[str, ...]) -> Matcher:
    return gitignore_matcher(tuple(each.removeprefix("./") for each in expand_braces(*globs)))


def read_rule(text: str) -> RuleFile:
    """Read a rule's header line by line, because Cursor itself writes `globs: *.ts`, which is not YAML."""
    header = split_header(text)
    if header is None:
        return RuleFile(text)
    if cause := excess(header.yaml):
        raise OverLimit(f"as to its front matter, {cause}", text)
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
    return RuleFile(header.body, fields.get("alwaysApply") == "true", globs, description, fields)
