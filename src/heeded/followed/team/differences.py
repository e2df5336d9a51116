"""Where machines load different things."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from heeded.followed.audit.targets import AuditScope
from heeded.followed.rules.placing import globs_in
from heeded.followed.team.counts import CountedSession, Received
from heeded.followed.team.results import LoadDifference
from heeded.on_disk.files import STANDING_KINDS
from heeded.on_disk.history import seconds

_ALWAYS = 0.8
"""A machine loads an instruction if this share of its sessions had it, since the first that did."""


class MachineSession(NamedTuple):
    machine: str
    row: CountedSession
    received: Received


def differences(
    scope: AuditScope, wordings: Mapping[str, Sequence[tuple[str, set[int]]]], sessions: Sequence[MachineSession]
) -> Iterator[LoadDifference]:
    by_agent: dict[str, dict[str, list[MachineSession]]] = {}
    for one in sorted(sessions, key=lambda one: one.row.day or ""):
        by_agent.setdefault(one.row.agent, {}).setdefault(one.machine, []).append(one)
    # What loads for some folders or paths differs with the task, and not with the machine.
    files = (each for each in scope.targets.files if each.kind in STANDING_KINDS and not each.scope)
    always = [each.path for each in files if each.path in wordings and globs_in(scope.world.ungarbled(each.path)) == ()]
    for agent, machines in by_agent.items():
        for path in always if len(machines) > 1 else ():
            yield from _of_file(scope, agent, path, {key for key, _ in wordings[path]}, machines)


def _of_file(
    scope: AuditScope, agent: str, path: str, keys: set[str], machines: Mapping[str, list[MachineSession]]
) -> Iterator[LoadDifference]:
    parsed: dict[tuple[str, bool], frozenset[str]] = {}

    def had(one: MachineSession) -> frozenset[str]:
        # Its lines count if any file that has them was loaded. A session that opened the file did not load it.
        is_loaded = path in one.received.loaded or all(use.path != path or not use.opened for use in one.row.uses)
        if (key := (one.received.instructions, is_loaded)) not in parsed:
            parsed[key] = frozenset(keys.intersection(key[0].split()) if is_loaded else ())
        return parsed[key]

    told = {name: [one for one in own if path in one.received.known] for name, own in machines.items()}
    told = {name: own for name, own in told.items() if own}
    usual = {name: _usual([had(one) for one in own]) for name, own in told.items()}
    somewhere = frozenset[str]().union(*usual.values())
    first_days: dict[frozenset[str], str] = {}
    for one in (one for own in told.values() for one in own):
        first_days[had(one)] = min(day := one.row.day or "", first_days.get(had(one), day))
    today = scope.world.ungarbled(path)
    lacking: dict[frozenset[str], list[str]] = {}
    for name, own in told.items():
        never, last = somewhere.difference(*{had(one) for one in own}), own[-1].row.day
        if never and (scope.history.doubt(path, seconds(last)) or scope.history.text_at(path, seconds(last)) != today):
            # Its sessions may be older than the words.
            never &= frozenset[str]().union(*(each for each, day in first_days.items() if day <= (last or "")))
        lacking.setdefault(never, []).append(name)
    for never, names in lacking.items():
        if never:
            having = [name for name in told if never & usual[name]]
            yield LoadDifference(
                agent=agent,
                path=path,
                instructions=len(never),
                of=len(keys),
                loaded_on=tuple(having),
                missing_on=tuple(names),
                versions_with=_versions([told[name][-1] for name in having]),
                versions_without=_versions([told[name][-1] for name in names]),
                sessions_without=sum(len(told[name]) for name in names),
            )


def _usual(had: Sequence[frozenset[str]]) -> frozenset[str]:
    """Return the instructions that nearly all of a machine's sessions had, from the first that had each."""
    counts, first = Counter[str](), dict[str, int]()
    starts = {each: number for number, each in reversed(list(enumerate(had)))}
    for each, times in Counter(had).items():
        for key in each:
            counts[key] += times
            first[key] = min(starts[each], first.get(key, len(had)))
    return frozenset(key for key in counts if counts[key] >= _ALWAYS * (len(had) - first[key]))


def _versions(sessions: Sequence[MachineSession]) -> tuple[str, ...]:
    return tuple(sorted({one.row.version for one in sessions if one.row.version}))
