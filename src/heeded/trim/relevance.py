"""The sessions in which some commands were run, or some paths were worked on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from heeded.followed.audit.analyse import Analyser
from heeded.followed.audit.results import Audit
from heeded.followed.audit.targets import AuditScope, digest_of
from heeded.model.errors import InputError
from heeded.model.events import Call
from heeded.model.release import READING
from heeded.read.index import Index
from heeded.read.timeline import Timeline
from heeded.read.workers import MAX_JOBS, in_parallel
from heeded.text.globs import gitignore_matcher

_SESSIONS_TO_A_JOB = 8


class Activity(NamedTuple):
    """A session shows it if it runs one of the commands, or reads or changes a file that matches one of the paths."""

    commands: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """Patterns, as in .gitignore."""


def sessions_with(
    scope: AuditScope, audit: Audit, activities: Iterable[Activity], index: bool = True
) -> dict[Activity, set[int]]:
    """Return for each activity the numbers of the audit's conversations that show it."""
    world, sought = scope.world, sorted(set(activities))
    logs: dict[str, list[str]] = {}
    sizes: dict[str, list[int]] = {}
    for log in audit.sessions:
        logs.setdefault(log.session, []).append(world.absolute(log.path))
        sizes.setdefault(log.session, []).append(log.tool_calls)
    owners = {path: number for number, each in enumerate(audit.conversations) for path in (each.path, *each.joined)}
    digest = digest_of([READING, sought, scope.targets.tasks])
    stamps = {path: f"{digest} {sizes[path]}" for path in owners}
    found: dict[Activity, set[int]] = {each: set() for each in sought}
    with Index(world, index) as cache:
        shown = {path: cache.take("activity", logs[path][0], stamps[path], list[int]) for path in owners}
        due = [(path, audit.conversations[owners[path]].started) for path, known in shown.items() if known is None]
        for path, numbers in _read(scope, due, logs, sought):
            shown[path] = numbers
            cache.put("activity", logs[path][0], stamps[path], msgspec.msgpack.encode(numbers))
    for path, known in shown.items():
        for number in known or ():
            found[sought[number]].add(owners[path])
    return found


def _read(
    scope: AuditScope, due: Sequence[tuple[str, str | None]], logs: dict[str, list[str]], sought: Sequence[Activity]
) -> Iterator[tuple[str, list[int]]]:
    analyser = Analyser(scope)
    size = max(_SESSIONS_TO_A_JOB, 1 + len(due) // MAX_JOBS)

    def job(number: int) -> bytes:
        shown = {}
        for path, started in due[number * size : (number + 1) * size]:
            try:
                shown[path] = list(_shown_by(analyser.read(logs[path], started).timeline, sought))
            except InputError:
                # It was deleted since the audit read it.
                continue
        return msgspec.msgpack.encode(list(shown.items()))

    for _, result in in_parallel(job, -(-len(due) // size)):
        yield from msgspec.msgpack.decode(result, type=list[tuple[str, list[int]]])


def _shown_by(timeline: Timeline, sought: Sequence[Activity]) -> Iterator[int]:
    files = {change.path for change in timeline.changes()}
    calls = (entry.event for entry in timeline.entries if isinstance(entry.event, Call))
    files.update(filter(None, (timeline.in_project(call.target, call.cwd) for call in calls if call.kind == "read")))
    for number, (commands, paths) in enumerate(sought):
        if any(timeline.first_run([each]) for each in commands) or (
            paths and any(map(gitignore_matcher(paths), files))
        ):
            yield number
