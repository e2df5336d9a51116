"""Adding counted sessions to those that were read from logs. Each session counts once."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from heeded.followed.audit.results import Session
from heeded.followed.audit.targets import AuditScope
from heeded.followed.team.counting import SessionCounter, this_machine
from heeded.followed.team.counts import CountedSession, ProjectCounts, Received, read_summary, with_sessions
from heeded.followed.team.differences import MachineSession, differences
from heeded.followed.team.results import OtherProject, SessionGroup, Team
from heeded.model.errors import InputError
from heeded.model.events import Header
from heeded.read.discovery import SessionFilter, admits_models, admits_start

KEPT = "kept counts"
"""Stands for a summary's name where the counts are those that this machine keeps."""
_THIS_MACHINE, _ANYONE = "this machine", "the repository's checkpoints"


class CountsSource(NamedTuple):
    name: str
    project: ProjectCounts


class Merged(NamedTuple):
    sessions: list[Session]
    """The counted sessions that are not among the logged ones."""
    counts: ProjectCounts
    """Of those and the logged ones."""
    team: Team | None


class Merger:
    def __init__(self, scope: AuditScope, counter: SessionCounter, only: SessionFilter, agents: Sequence[str]) -> None:
        self._scope, self._counter, self._only, self._agents = scope, counter, only, agents
        self._ours: list[CountsSource] = []
        self._others: list[ProjectCounts] = []
        self._summaries = 0
        self.unread: list[str] = []

    def add_kept(self, counts: ProjectCounts) -> None:
        self._ours.append(CountsSource(KEPT, counts))

    def add_summary(self, path: str) -> None:
        name = self._scope.world.shown(path).encode(errors="replace").decode()
        try:
            projects = read_summary(path, name).projects
        except InputError as error:
            self.unread.append(str(error))
            return
        self._summaries += 1
        for project in projects:
            if self._counter.knows(project):
                self._ours.append(CountsSource(name, project))
            else:
                self._others.append(project)

    def merged(self, logged: ProjectCounts) -> Merged:
        sources = [CountsSource("", logged), *self._ours]
        chosen, repeated = self._each_once([source.project for source in sources])
        sessions = [
            session
            for source, rows in zip(sources[1:], chosen[1:], strict=True)
            for session in self._counter.sessions(source.project, rows, source.name)
        ]
        checks = {key: table for source in sources for key, table in source.project.checks.items()}
        received = {key: table for source in sources for key, table in source.project.received.items()}
        counts = with_sessions(replace(logged, checks=checks, received=received), chain(*chosen))
        if not self._summaries:
            return Merged(sessions, counts, None)
        names = self._machine_names(sources)
        placed = [
            MachineSession(names[row.machine], row, source.project.received.get(row.received, Received()))
            for source, rows in zip(sources, chosen, strict=True)
            for row in rows
        ]
        found = differences(self._scope, self._counter.wordings, [one for one in placed if one.row.machine])
        team = Team(
            summaries=self._summaries,
            repeated=repeated,
            groups=tuple(_groups(placed)),
            differences=tuple(found),
            other_projects=tuple(self._other_projects()),
        )
        return Merged(sessions, counts, team)

    def _admits(self, row: CountedSession) -> bool:
        is_in_time = admits_start(self._only, Header(path="", started=row.day))
        return (
            is_in_time and admits_models(self._only, (row.model or "",)) and row.agent in (self._agents or [row.agent])
        )

    def _each_once(self, projects: Sequence[ProjectCounts]) -> tuple[list[list[CountedSession]], int]:
        """Return each project's sessions that count, and how many stood in several. The first has precedence."""
        rows = [
            (number, row)
            for number, each in enumerate(projects)
            for row in each.sessions
            if not number or self._admits(row)
        ]
        # The order in which summaries are given must not decide which copy counts.
        rows.sort(key=lambda each: (each[0] > 0, -each[1].calls, -_known(each[1]), each[1].verdicts))
        chosen: list[list[CountedSession]] = [[] for _ in projects]
        seen: set[str] = set()
        repeated: set[str] = set()
        for number, row in rows:
            if seen.isdisjoint(row.ids):
                chosen[number].append(row)
            else:
                repeated.add(row.ids[0])
            seen.update(row.ids)
        return chosen, len(repeated)

    def _machine_names(self, sources: Sequence[CountsSource]) -> dict[str, str]:
        names, taken = {"": _ANYONE}, set[str]()
        own = this_machine(self._scope.world)
        for source in sorted(sources, key=lambda source: source.name in ("", KEPT)):
            name = _THIS_MACHINE if source.name in ("", KEPT) else os.path.basename(source.name)
            for machine in dict.fromkeys(row.machine for row in source.project.sessions if row.machine not in names):
                names[machine] = (
                    name if name not in taken else f"{name} ({'this machine' if machine == own else machine[:6]})"
                )
                taken.add(name)
        return names

    def _other_projects(self) -> Iterator[OtherProject]:
        same: dict[str, list[ProjectCounts]] = {}
        for project in self._others:
            same.setdefault(project.address or project.name, []).append(project)
        for copies in same.values():
            rows = [row for own in self._each_once([self._counter.empty, *copies])[0] for row in own]
            followed, violated = _totals(rows)
            yield OtherProject(name=copies[0].name, sessions=len(rows), followed=followed, violated=violated)


def _known(row: CountedSession) -> int:
    return len(row.verdicts) - row.verdicts.count("?")


def _totals(rows: Sequence[CountedSession]) -> tuple[int, int]:
    letters = Counter("".join(row.verdicts for row in rows))
    return letters["f"], sum(letters[each] for each in "vabc")


def _groups(sessions: Sequence[MachineSession]) -> Iterator[SessionGroup]:
    groups: dict[tuple[str, str, str, str], list[CountedSession]] = {}
    for machine, row, _ in sessions:
        groups.setdefault((machine, row.agent, row.version or "", row.model or ""), []).append(row)
    for (machine, agent, version, model), rows in sorted(groups.items(), key=lambda each: each[0]):
        followed, violated = _totals(rows)
        yield SessionGroup(
            machine=machine,
            agent=agent,
            version=version or None,
            model=model or None,
            sessions=len(rows),
            followed=followed,
            violated=violated,
            last_day=max(row.day or "" for row in rows) or None,
        )
