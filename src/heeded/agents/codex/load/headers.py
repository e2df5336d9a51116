"""What Codex makes of a SKILL.md's front matter, and of the policy file beside it."""

import os
import re
from typing import Any

from heeded.agents.shared.definitions import (
    FileHeader,
    invalid,
)
from heeded.system.disk import Disk
from heeded.text.front_matter import Parsed, excess, parse_yaml
from heeded.text.lines import BOM
from heeded.text.settings import lookup, strings

POLICY_FILE = os.path.join("agents", "openai.yaml")
_LONGEST_NAME = 64
_KNOWN_KEYS = ("name", "description", "metadata")
_HEADER = re.compile(r"[^\S\n]*+---[^\S\n]*+\n(.*?)^[^\S\n]*+---[^\S\n]*+$", re.DOTALL | re.MULTILINE)
_BARE_VALUE = r"([^:]+:\s+)([^\s'\"|>#].*)"
_OPENS_BLOCK = r"[^:]+:\s+[|>]"


def read_header(disk: Disk, path: str) -> FileHeader:
    real_path = disk.real(path)
    try:
        text = disk.read(real_path).decode()
    except UnicodeDecodeError:
        return invalid(None, "not_utf8")
    match = _HEADER.match(text)
    if match is None:
        mark = "A byte order mark comes before its front matter."
        return invalid(mark if text.startswith(BOM) else "It does not start with a closed --- block.")
    yaml = match[1].replace("\r\n", "\n")
    strict = parse_yaml(yaml, old_breaks=True)
    parsed = _without_repeats(yaml)
    if parsed.error and not excess(yaml):
        parsed = _without_repeats(_quote_prose(yaml))
    if parsed.error or not isinstance(fields := parsed.value, dict):
        return invalid(f"Its front matter does not parse: {strict.error or 'it is not a mapping'}.")
    metadata = fields.get("metadata")
    texts = (fields.get("name"), fields.get("description"), lookup(metadata, "short-description"))
    if any(isinstance(value, list | dict) for value in texts) or not isinstance(metadata, dict | None):
        return invalid("Its name and description must be text, and its metadata a mapping.")
    name = _as_written(yaml, "name", texts[0]) or " ".join(os.path.basename(os.path.dirname(real_path)).split())
    description = _as_written(yaml, "description", texts[1])
    if len(name) > _LONGEST_NAME:
        return invalid(f"Its name is longer than {_LONGEST_NAME} characters.")
    if not description:
        return invalid("Its front matter has no description.")
    return FileHeader(fields, name=name, description=description, error=strict if strict.error else None)


def policy_reason(disk: Disk, policy_file: str) -> str | None:
    """Return why the file keeps its skill out of the listing. A value of the wrong type voids the whole file."""
    if not disk.is_file(policy_file):
        return None
    policy = lookup(parse_yaml(disk.text_or_empty(policy_file)).value, "policy")
    implicit, products = lookup(policy, "allow_implicit_invocation"), lookup(policy, "products")
    names = {product.lower() for product in strings(products)}
    if not (isinstance(implicit, bool | None) and isinstance(products, list | None)):
        return None
    if not names <= {"codex", "chatgpt", "atlas"}:
        return None
    if names and "codex" not in names:
        return "other_product"
    return "model_invocation_disabled" if implicit is False else None


def _as_written(yaml: str, key: str, value: Any) -> str:
    """Return a value as one line of text. A number or boolean counts as the text that spells it."""
    if not isinstance(value, str | None):
        spelled = re.search(rf"^{key}:\s+(\S+)", yaml, re.MULTILINE)
        value = spelled[1] if spelled else str(value)
    return " ".join((value or "").split())


def _without_repeats(yaml: str) -> Parsed:
    """Parse YAML in which only the keys that Codex reads must be unique."""
    parsed = parse_yaml(yaml, old_breaks=True)
    if "duplicate key" not in (parsed.error or ""):
        return parsed
    unique = re.sub(
        r"^[\w-]+(?=:)", lambda key: key[0] if key[0] in _KNOWN_KEYS else f"k{key.start()}", yaml, flags=re.MULTILINE
    )
    return parse_yaml(unique, old_breaks=True)


def _quote_prose(yaml: str) -> str:
    """Quote the one-line values that hold a colon, or that start like YAML syntax and are none."""
    lines = []
    block_indent = None
    for line in yaml.split("\n"):
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is None or (line.strip() and indent <= block_indent):
            block_indent = indent if re.match(_OPENS_BLOCK, line) else None
            entry = re.fullmatch(_BARE_VALUE, line)
            if entry and _is_prose(value := re.split(r"\s#", entry[2], maxsplit=1)[0].rstrip()):
                line = "{}'{}'".format(entry[1], value.replace("'", "''"))
        lines.append(line)
    return "\n".join(lines)


def _is_prose(value: str) -> bool:
    return re.search(r":\s", value) is not None or (value[0] in "[{@`" and parse_yaml(value).error is not None)
