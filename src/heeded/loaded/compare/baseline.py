"""The lock's baseline: which findings it covers, and the entries that cover them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from heeded.loaded.compare.lock import Accepted
from heeded.model.findings import Finding
from heeded.system.world import World
from heeded.text.lines import split

# One file can have several findings of these checks, each about a path, key or pattern that it holds.
_SEVERAL_IN_A_FILE = (
    "dead-pointer",
    "import-lost",
    "import-unresolved",
    "ignored-key",
    "ignored-setting",
    "rule-scope",
)
_LONGEST_LINE = 4000
NEVER_ACCEPTED = "over-limit"
"""Accepting it would let the check pass on loads that nobody knows."""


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
    """The first name in the message that also stands on the finding's line, so that moving or rewording it is free."""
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
