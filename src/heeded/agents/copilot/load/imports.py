"""`@path` imports in AGENTS.md, CLAUDE.md and copilot-instructions.md."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.text.encodings import is_utf8
from heeded.text.lines import BOM
from heeded.text.mentions import may_import

MAX_HOPS = 8
MAX_FILES = 64
MAX_BYTES = 512 * 1024

_TOKEN = re.compile(r"`+|@[^\s\"'<>`@][^\s\"'<>`]*")
_GLUE = r"[A-Za-z0-9_%+.-]"
_CLOSING = "!),.:;?]}"
_DOCUMENT = r"[\w./~-]+\.(?i:md|mdx|mdc|markdown|txt|rst)"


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
