"""`heeded.lock`: what of the project reaches each agent from each start folder, and the accepted findings."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from heeded.agents import agent_names
from heeded.loaded.compare.contents import SECTION
from heeded.model.errors import InputError, OverLimit
from heeded.model.findings import Finding
from heeded.system import git
from heeded.system.disk import FILE_LIMIT, MAX_FILE_BYTES, MAX_FILE_LINES
from heeded.system.paths import join
from heeded.system.versioned import read_versioned
from heeded.system.world import World
from heeded.text.lines import split
from heeded.text.settings import require_known

LOCK_FILE = "heeded.lock"
LOCK_VERSION = 3
ABSENT = "not loaded"
INSIDE = "from its folder"
BY_NAME = "for use by name"
_HEADING = "# Written by `heeded lock`, and checked by `heeded check`. Review a change to it like a change to code."
# One file can have several findings of these checks, each about a path, key or pattern that it holds.
_SEVERAL_IN_A_FILE = (
    "dead-pointer",
    "stale-reference",
    "import-lost",
    "import-unresolved",
    "ignored-key",
    "ignored-setting",
    "rule-scope",
)
_LONGEST_LINE = 4000
_MAX_COMMITS = 20
NEVER_ACCEPTED = "over-limit"
"""Accepting it would let the check pass on loads that nobody knows."""


class Pin(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one agent loads from the root, or what it loses from a sub-folder. Other sub-folders have no pin."""

    agent: str
    cwd: str
    version: str
    mode: str
    loads: dict[str, str] = {}
    lost: dict[str, int] = {}
    """For each file that is cut, how many of its last instructions do not arrive whole."""


class Accepted(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Findings that the team has accepted, and that do not fail the check."""

    check: str
    path: str
    agent: str
    count: int = 1
    about: str | None = None
    """Which of a file's findings of that check, such as the missing import. None stands for any."""


class Lock(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What of the project reaches each agent, as `heeded.lock` pins it."""

    version: int
    hashes: bool = False
    pin: tuple[Pin, ...] = ()
    baseline: tuple[Accepted, ...] = ()
    text: dict[str, tuple[Annotated[str, Meta(pattern=SECTION)], ...]] = {}
    """For each file's sections, their size and a fingerprint of each instruction. Versions 1 and 2 have none."""


def read_lock(world: World) -> Lock | None:
    path = join(world.root, LOCK_FILE)
    if not world.disk.exists(path):
        return None
    try:
        lock = read_versioned(world.disk, path, Lock, LOCK_VERSION)
    except InputError:
        if not world.disk.is_link(path) and re.search(r"(?m)^<{7,}(?:\s|$)", world.readable(LOCK_FILE)):
            raise InputError(f"{LOCK_FILE} has merge conflicts; `heeded lock` resolves them") from None
        raise
    for pin in lock.pin:
        require_known("agent", pin.agent, agent_names(), LOCK_FILE)
    return lock


def commits_with_lock(world: World) -> list[str]:
    """Return the latest commits that added, changed or deleted the lock. Raise `GitError` if git cannot tell."""
    if not git.has_commits(world.root, world.env):
        return []
    options = ("--full-history", f"--max-count={_MAX_COMMITS}")
    return git.ask(world.root, world.env, "rev-list", *options, "HEAD", "--", LOCK_FILE).decode().split()


def upgraded(pins: Sequence[Pin]) -> Iterator[Pin]:
    """Yield one agent's pins as they are written today. Versions 1 and 2 listed all that each sub-folder adds."""
    root = next((pin for pin in pins if pin.cwd == "."), None)
    if root is None:
        return
    below = [pin for pin in pins if pin.cwd != "."]
    inside = {
        path: INSIDE + "".join(state.partition(" #")[1:])
        for pin in below
        for path, state in pin.loads.items()
        if state != ABSENT and path not in root.loads
    }
    yield replace(root, loads=dict(sorted((root.loads | inside).items())))
    for pin in below:
        if losses := {path: state for path, state in pin.loads.items() if is_loss(root.loads.get(path, ABSENT), state)}:
            yield replace(pin, loads=losses)


def is_loss(at_root: str, there: str) -> bool:
    """Return whether a sub-folder's pin holds a file: it is cut there, or is sent from the root and not from there."""
    if there == ABSENT:
        return at_root.startswith(("loaded", "cut", "garbled"))
    return there.startswith("cut") and there != at_root


def lock_text(lock: Lock) -> str:
    """Return the lock as TOML: one file a line, in a fixed order, so that a review sees only what changed."""

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

    lines = [_HEADING, f"version = {lock.version}", f"hashes = {str(lock.hashes).lower()}"]
    if lock.baseline:
        lines += ["", "baseline = ["]
        for one in lock.baseline:
            fields = f"check = {quoted(one.check)}, path = {quoted(one.path)}, agent = {quoted(one.agent)}"
            if one.about is not None:
                fields += f", about = {quoted(one.about)}"
            if one.count > 1:
                fields += f", count = {one.count}"
            lines.append(f"  {{ {fields} }},")
        lines.append("]")
    for pin in lock.pin:
        lines += ["", "[[pin]]"]
        lines += [f"{key} = {quoted(getattr(pin, key))}" for key in ("agent", "cwd", "version", "mode")]
        lines += [f"loads.{quoted(path)} = {quoted(state)}" for path, state in pin.loads.items()]
        lines += [f"lost.{quoted(path)} = {count}" for path, count in pin.lost.items()]
    lines += ["", "[text]"] if lock.text else []
    for path, sections in lock.text.items():
        # Git merges changes to two lines only if a third lies between them.
        if len(sections) > 2:
            lines += [f"{quoted(path)} = [", *(line for each in sections for line in (f'  "{each}",', ""))]
            lines[-1] = "]"
        else:
            lines.append(f"{quoted(path)} = [{', '.join(map(quoted, sections))}]")
        lines.append("")
    text = "\n".join(lines).rstrip() + "\n"
    if len(lines) > MAX_FILE_LINES or len(text.encode()) > MAX_FILE_BYTES:
        raise OverLimit(f"it would be too large to check, since heeded reads {FILE_LIMIT}", file=LOCK_FILE)
    return text


class Key(NamedTuple):
    check: str
    path: str
    agent: str
    about: str | None


class Coverage(NamedTuple):
    used: list[Key]
    """One for each finding and agent that the baseline covers."""
    beyond: list[Finding]
    """The findings that it does not cover for every one of their agents."""


def coverage(world: World, findings: Iterable[Finding], baseline: Iterable[Accepted]) -> Coverage:
    room = counts_of(baseline)
    found = Coverage([], [])
    for finding in findings:
        is_covered = finding.check != NEVER_ACCEPTED
        for key in keys_of(world, finding) if is_covered else ():
            entry = key if room[key] > 0 else key._replace(about=None)
            if room[entry] > 0:
                room[entry] -= 1
                found.used.append(key)
            else:
                is_covered = False
        if not is_covered:
            found.beyond.append(finding)
    return found


def following(baseline: Iterable[Accepted], renames: Mapping[str, str]) -> list[Accepted]:
    """Return the baseline with today's names of its files."""
    return [replace(one, path=renames.get(one.path, one.path)) for one in baseline]


def keys_of(world: World, finding: Finding) -> list[Key]:
    about = _about(world, finding)
    return [Key(finding.check, finding.path, agent, about) for agent in finding.agents]


def counts_of(baseline: Iterable[Accepted]) -> Counter[Key]:
    counts: Counter[Key] = Counter()
    for one in baseline:
        counts[Key(one.check, one.path, one.agent, one.about)] += one.count
    return counts


def entries_of(counts: Counter[Key]) -> tuple[Accepted, ...]:
    ordered = sorted(counts, key=lambda key: key._replace(about=key.about or ""))
    return tuple(Accepted(**key._asdict(), count=counts[key]) for key in ordered)


def _about(world: World, finding: Finding) -> str | None:
    """Return the first name in the message that is also on the finding's line, so that the line may move or change."""
    # The lock is shared, so it quotes no personal file.
    if finding.check not in _SEVERAL_IN_A_FILE or world.scope(world.absolute(finding.path)) != "project":
        return None
    lines = split(world.readable(finding.path))
    if not finding.line or finding.line > len(lines):
        return None
    line = lines[finding.line - 1][:_LONGEST_LINE]
    words = (word.strip(".:@") for word in re.findall(r"""[^\s,;"'`()]+""", finding.message))
    names = [word for word in words if re.search(r"[./*_-]|[a-z][A-Z]", word) and word != finding.path]
    # A message may spell a path from the root, where the line spells it from its own folder.
    return next((name for name in names if (name.rpartition("/")[2] or name) in line), None)
