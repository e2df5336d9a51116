"""Reading one file as Copilot CLI does: its `@path` imports, or the scope that a rule's front matter gives it."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.text.encodings import is_utf8
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.globs import Matcher, shell_matcher, split_commas
from heeded.text.lines import BOM
from heeded.text.mentions import may_import
from heeded.text.settings import strings

MAX_HOPS = 8
MAX_FILES = 64
MAX_BYTES = 512 * 1024

_TOKEN = re.compile(r"`+|@[^\s\"'<>`@][^\s\"'<>`]*")
_GLUE = r"[A-Za-z0-9_%+.-]"
_CLOSING = "!),.:;?]}"
_DOCUMENT = r"[\w./~-]+\.(?i:md|mdx|mdc|markdown|txt|rst)"

RULE_SUFFIX = ".instructions.md"
RULE_FOLDERS = ((os.path.join(".github", "instructions"), RULE_SUFFIX), (os.path.join(".claude", "rules"), ".md"))
_EVERYTHING = frozenset({"*", "**", "**/*"})
_THIS_AGENT = frozenset({"coding-agent", "cloud-agent"})
# A bare !pattern is a YAML tag, with no value after it.
_TAG = r"(?m)(?<=[:-] )![^\s{}\[\],]*(?=\r?$)"
_SCOPE_LINE = r"(?m)^(?:applyTo|paths):[ \t]*(\S.*)"


class Reference(NamedTuple):
    target: str
    line: int
    problem: str | None
    """Why it is not read as an import."""


class Import(Struct, frozen=True):
    path: str
    via: str
    line: int
    outcome: str
    """`loaded`, `repeated`, `missing`, or the reason why it does not load."""


def references(text: str) -> Iterator[Reference]:
    """Yield each @ word. Any fence of its character closes a code block, and an open span ends with its line."""
    if not may_import(text):
        return
    fence = None
    for number, line in enumerate(text.split("\n"), 1):
        opener = line.lstrip()[:3]
        is_fence = opener in ("```", "~~~")
        span = None
        for token in _TOKEN.finditer(line) if "@" in line else ():
            if token[0][0] == "`":
                span = None if span == token[0] else span or token[0]
                continue
            target = token[0][1:].rstrip(_CLOSING)
            glued = token.start() > 0 and re.match(_GLUE, line[token.start() - 1])
            is_path = ("." in target or "/" in target) and not os.path.isabs(target)
            problem = "import_in_code" if fence or is_fence or span else None
            yield Reference(target, number, problem or (None if is_path and not glued else "import_not_parsed"))
        if is_fence:
            fence = None if fence == opener else fence or opener


def imports_of(disk: Disk, path: str, boundary: str, home: str) -> tuple[Import, ...]:
    """Return all that one instruction file names with @, in the order sent. Each such file has limits of its own."""
    seen = {disk.real(path)}
    lost: set[str] = set()
    found: list[Import] = []
    room = MAX_BYTES

    def visit(file: str, hops: int) -> None:
        nonlocal room
        for target, line, problem in references(disk.text_or_empty(file).removeprefix(BOM)):
            from_home = target.startswith("~/")
            real = disk.real(join(home, target[2:]) if from_home else os.path.join(os.path.dirname(file), target))
            if not disk.is_file(real):
                if problem is None and re.fullmatch(_DOCUMENT, target) and not disk.kind(real):
                    found.append(Import(target, file, line, "missing"))
                continue
            outside = from_home or not inside(real, disk.real(boundary))
            outcome = problem or ("import_outside_root" if outside else judge(real, hops))
            found.append(Import(real, file, line, outcome))
            if outcome == "loaded":
                seen.add(real)
                room -= disk.size(real)
                visit(real, hops + 1)
            elif outcome == "import_too_deep" and real not in lost and hops < MAX_FILES:
                lost.add(real)
                visit(real, hops + 1)

    def judge(real: str, hops: int) -> str:
        if hops >= MAX_HOPS:
            return "import_too_deep"
        if real in seen:
            return "repeated"
        if len(seen) > MAX_FILES or disk.size(real) > room:
            return "import_limit"
        disk.require_whole(real)
        return disk.problem(real) or ("loaded" if is_utf8(disk.read(real)) else "not_utf8")

    visit(path, 0)
    return tuple(found)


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


def rules_in(disk: Disk, folder: str, suffix: str) -> Iterator[str]:
    """Yield a folder's rule files, passing over hidden entries and linked folders."""
    for path in disk.walk(folder, links=False, enter=lambda each: not os.path.basename(each).startswith(".")):
        name = os.path.basename(path)
        if name.lower().endswith(suffix) and not name.startswith(".") and not disk.is_folder(path):
            yield path


def rules_of(disk: Disk, holder: str) -> Iterator[str]:
    for folder, suffix in RULE_FOLDERS:
        yield from rules_in(disk, os.path.join(holder, folder), suffix)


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


def rule_matcher(rule: RuleFile) -> Matcher:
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
