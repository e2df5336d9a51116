"""Front matter as OpenCode reads it, for skills, agents and commands alike."""

import re
from typing import Any

from msgspec import Struct

from heeded.system.disk import Disk
from heeded.text.front_matter import Parsed, excess, parse_yaml
from heeded.text.lines import BOM

_BLANKS = " \t"
_WITH_COLON = r"(?m)^([A-Za-z_]\w*)[ \t]*:[ \t]*([^\s\"'][^\r\n]*)\r?$"


class Document(Struct, frozen=True):
    fields: dict[str, Any]
    body: str
    error: Parsed | None = None
    """Strict YAML's complaint."""
    readable: bool = True
    runs_code: bool = False
    """The fence names JavaScript as its language, and the agent evaluates what follows."""


def read_document(disk: Disk, path: str) -> Document:
    whole = disk.text_or_empty(path)
    text = whole.removeprefix(BOM)
    if not text.startswith("---") or text.startswith("----"):
        return Document({}, text)
    language, _, rest = text[3:].partition("\n")
    if language.strip().lower() not in ("", "yaml", "yml", "json"):
        return Document({}, text, readable=False, runs_code=language.strip().lower() in ("js", "javascript"))
    # Any line that starts with three dashes ends the header; without one, all is header.
    yaml, _, body = f"\n{rest}".partition("\n---")
    yaml = yaml[1:].removesuffix("\r") + "\n"
    strict = parsed = parse_yaml(yaml)
    if strict.error:
        mendable = re.match(r"---\r?\n", whole) and not excess(yaml)
        mended = re.sub(_WITH_COLON, _as_block, yaml.replace("\r\n", "\n")) if mendable else yaml
        if mended == yaml:
            # A second try at the same text succeeds, with no fields and the header left in the body.
            return Document({}, text, strict)
        parsed = parse_yaml(mended)
    fields = parsed.value if isinstance(parsed.value, dict) else {}
    return Document(fields, body, strict if strict.error else None, readable=not parsed.error)


def _as_block(entry: re.Match[str]) -> str:
    """A second try takes each unquoted value that holds a colon word for word."""
    return f"{entry[1]}: |-\n  {entry[2].rstrip(_BLANKS)}" if ":" in entry[2] else entry[0]
