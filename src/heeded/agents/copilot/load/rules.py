"""Files in rule folders: where they are found, and which files their patterns match."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from heeded.system.disk import Disk
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.globs import Matcher, shell_matcher, split_commas
from heeded.text.settings import strings

SUFFIX = ".instructions.md"
FOLDERS = ((os.path.join(".github", "instructions"), SUFFIX), (os.path.join(".claude", "rules"), ".md"))
_EVERYTHING = frozenset({"*", "**", "**/*"})
_THIS_AGENT = frozenset({"coding-agent", "cloud-agent"})
# A bare !pattern is a YAML tag, with no value after it.
_TAG = r"(?m)(?<=[:-] )![^\s{}\[\],]*(?=\r?$)"
_SCOPE_LINE = r"(?m)^(?:applyTo|paths):[ \t]*(\S.*)"


class RuleFile(Struct, frozen=True):
    scope: str = ""
    """As the table of rules shows it; empty for a rule that always applies."""
    description: str = ""
    excluded: bool = False
    idle_key: str | None = None
    """A key that is meant to give a scope, and gives none."""

    @property
    def patterns(self) -> list[str]:
        return split_commas(self.scope)


def files_in(disk: Disk, folder: str, suffix: str) -> Iterator[str]:
    """Yield a folder's rule files, passing over hidden entries and linked folders."""
    for path in disk.walk(folder, links=False, enter=lambda each: not os.path.basename(each).startswith(".")):
        name = os.path.basename(path)
        if name.lower().endswith(suffix) and not name.startswith(".") and not disk.is_folder(path):
            yield path


def files_of(disk: Disk, holder: str) -> Iterator[str]:
    for folder, suffix in FOLDERS:
        yield from files_in(disk, os.path.join(holder, folder), suffix)


def read_rule(disk: Disk, path: str) -> RuleFile:
    header = split_header(disk.text_or_empty(path))
    if header is None:
        return RuleFile()
    parsed = parse_yaml(re.sub(_TAG, "", header.yaml) if "!" in header.yaml else header.yaml)
    fields = _salvage(header.yaml) if parsed.error else parsed.value
    if not isinstance(fields, dict):
        return RuleFile()
    written = fields.get("applyTo", fields.get("paths"))
    scope = ", ".join(pattern for text in strings(written) for pattern in split_commas(text))
    description = fields.get("description")
    lookalikes = (key for key in strings(list(fields)) if key.lower() in ("applyto", "apply_to", "globs", "path"))
    return RuleFile(
        scope="" if _EVERYTHING.issuperset(split_commas(scope)) else scope,
        description=description if isinstance(description, str) else "",
        excluded=not _THIS_AGENT.isdisjoint(strings(fields.get("excludeAgent"))),
        idle_key=None if scope else next((key for key in lookalikes if key != "applyTo" and fields[key]), None),
    )


def matcher(rule: RuleFile) -> Matcher:
    """Return a matcher for paths from the root. A pattern without `/` is also tried on the name; `!` negates."""
    tests = []
    for pattern in rule.patterns:
        glob = pattern.removeprefix("!").removeprefix("./")
        tests.append((shell_matcher((glob,)), "/" not in glob, not pattern.startswith("!")))
    return lambda path: any(
        matches(path) == wanted or (by_name and matches(path.rpartition("/")[2]) == wanted)
        for matches, by_name, wanted in tests
    )


def _salvage(yaml: str) -> dict[str, Any]:
    """Return the one-line scope of a header that is not YAML, such as one with an unquoted glob."""
    values = (re.split(r"\s#", value, maxsplit=1)[0].strip().strip("\"'") for value in re.findall(_SCOPE_LINE, yaml))
    return {"applyTo": next(filter(None, values), None)}
