"""Front matter as OpenCode reads it, for skills, agents and commands alike."""

import re

from msgspec.structs import replace

from heeded.agents.shared.definitions import (
    FileHeader,
    invalid,
)
from heeded.system.disk import Disk
from heeded.text.front_matter import excess, parse_yaml, with_dates
from heeded.text.lines import BOM

_BLANKS = " \t"
_WITH_COLON = r"(?m)^([A-Za-z_]\w*)[ \t]*:[ \t]*([^\s\"'][^\r\n]*)\r?$"


def read_document(disk: Disk, path: str) -> FileHeader:
    whole = disk.text_or_empty(path)
    text = whole.removeprefix(BOM)
    if not text.startswith("---") or text.startswith("----"):
        return FileHeader({}, text)
    language, _, rest = text[3:].partition("\n")
    if language.strip().lower() not in ("", "yaml", "yml", "json"):
        return FileHeader({}, text, broken=True)
    # Any line that starts with three dashes ends the header; without one, all is header.
    yaml, _, body = f"\n{rest}".partition("\n---")
    yaml = yaml[1:].removesuffix("\r") + "\n"
    strict = parsed = parse_yaml(yaml)
    if strict.error:
        repairable = re.match(r"---\r?\n", whole) and not excess(yaml)
        repaired = re.sub(_WITH_COLON, _as_block, yaml.replace("\r\n", "\n")) if repairable else yaml
        if repaired == yaml:
            # A second try at the same text succeeds, with no fields and the header left in the body.
            return FileHeader({}, text, error=strict)
        parsed = parse_yaml(repaired)
    fields = with_dates(parsed.value, yaml)
    return FileHeader(fields, body, error=strict if strict.error else None, broken=bool(parsed.error))


def read_skill(disk: Disk, path: str) -> FileHeader:
    header = disk.memo(read_document, path)
    if header.broken or (header.error and not header.fields):
        return invalid(f"Its front matter is not valid YAML{f': {header.error.error}' if header.error else ''}.")
    name, description = header.fields.get("name"), header.fields.get("description", "")
    if not isinstance(name, str):
        return invalid("Its front matter has no name that is text.")
    if not isinstance(description, str):
        return invalid("Its description is not text.")
    return replace(header, name=name, description=description)


def runs_code(disk: Disk, path: str) -> bool:
    """Return whether the opening fence names JavaScript, in which case OpenCode evaluates the header."""
    fence = disk.text_or_empty(path).removeprefix(BOM).partition("\n")[0]
    return fence.startswith("---") and fence[3:].strip().lower() in ("js", "javascript")


def _as_block(entry: re.Match[str]) -> str:
    """Rewrite an unquoted value that holds a colon as a block, so that it is taken word for word."""
    return f"{entry[1]}: |-\n  {entry[2].rstrip(_BLANKS)}" if ":" in entry[2] else entry[0]
