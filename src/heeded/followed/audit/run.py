"""An audit: find the sessions, analyse those that the index does not hold, and add up."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from heeded.followed.audit import observations, summary
from heeded.followed.audit.results import Analysis, Audit, Session
from heeded.followed.audit.targets import AuditScope, digest_of
from heeded.followed.corrections.kept import kept_answers
from heeded.followed.corrections.recurring import all_said, recurring_corrections
from heeded.followed.team.counting import SessionCounter
from heeded.followed.team.counts import ProjectCounts
from heeded.followed.team.merging import Merger
from heeded.followed.team.store import keep, require_summary_or_nothing, write_summary
from heeded.followed.usage.summary import usage_of
from heeded.loaded.survey import Project
from heeded.model.errors import Announce, InputError, silent
from heeded.model.events import Header
from heeded.model.release import READING
from heeded.project.config import read_config
from heeded.project.setup import DEFAULT, Setup
from heeded.read.checkpoints import is_stored
from heeded.read.discovery import FoundLogs, SessionFilter, SessionLogs, admits_models, admits_start, find_logs
from heeded.read.index import Index
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.system.writing import state_folder
from heeded.text.patterns import PatternError

# Below this, starting processes costs more than it saves.
_BYTES_TO_A_JOB = 8 * 1024 * 1024

Progress = Callable[[int, int], None]
_OUTCOME: "msgspec.msgpack.Decoder[Analysis | str]" = msgspec.msgpack.Decoder(Analysis | str)
_RECORD_WINDOW_SECONDS = (-600, 12 * 3600)


class SessionAnalyses(NamedTuple):
    analyses: list[Analysis]
    """Oldest first."""
    unread: list[str]
    """Why some logs have none."""
    ids: dict[str, str]
    """For each session's log, what tells it from all others on any machine."""
    summaries: Sequence[str]
    """The summaries that were named with the logs."""


def audit(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    documents: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    index: bool = True,
    summary: StrPath | None = None,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> Audit:
    """Audit what the repository's sessions, or `logs`, read and followed. `progress` gets bytes done and due.

    `logs` may name summaries too. The counts of the sessions are added to the file `summary`.
    """
    if summary is not None:
        require_summary_or_nothing(os.fspath(summary))
    world = setup.open(folder)
    scope = AuditScope(Project(world, read_config(world)), documents)
    read = analyses_of(scope, setup, logs, only, index, progress, announce)
    result, counts = with_counts(scope, setup, read, only, index and not logs, announce)
    if summary is not None and result.conversations:
        write_summary(os.fspath(summary), [counts])
    return result


def audit_of(
    scope: AuditScope,
    setup: Setup,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    index: bool = True,
    progress: Progress | None = None,
    announce: Announce | None = None,
    *,
    logs_alone: bool = False,
) -> Audit:
    """Audit a project that is open already. With `logs_alone`, no counts are kept or added."""
    read = analyses_of(scope, setup, logs, only, index, progress, announce)
    if logs_alone:
        return _added_up(scope, read, summary.joined(read.analyses), [], announce)
    return with_counts(scope, setup, read, only, index and not logs, announce)[0]


def with_counts(
    scope: AuditScope,
    setup: Setup,
    read: SessionAnalyses,
    only: SessionFilter | None,
    keeps: bool,
    announce: Announce | None,
) -> tuple[Audit, ProjectCounts]:
    """Return the audit of the logs, the summaries and, if it `keeps` them, the kept counts; and the counts of all."""
    logged, counter = summary.joined(read.analyses), SessionCounter(scope)
    merger = Merger(scope, counter, only or SessionFilter(), named_agents(setup))
    counts = counter.counts(logged, read.analyses, read.ids)
    if keeps:
        try:
            merger.add_kept(keep(scope.world, counts))
        except InputError as error:
            (announce or silent)(f"the counts of these sessions are not kept: {error}")
    for path in read.summaries:
        merger.add_summary(path)
    merged = merger.merged(counts)
    if merger.unread and not (logged or merged.sessions or merged.team):
        raise InputError(merger.unread[0])
    result = _added_up(scope, read, logged, merged.sessions, announce)
    return replace(result, team=merged.team, unread=(*result.unread, *merger.unread)), merged.counts


def _added_up(
    scope: AuditScope, read: SessionAnalyses, logged: list[Session], counted: list[Session], announce: Announce | None
) -> Audit:
    world, analyses = scope.world, read.analyses
    sessions = sorted([*logged, *counted], key=lambda one: one.started or "") if counted else logged
    return Audit(
        sessions=tuple(log for analysis in analyses for log in analysis.logs),
        rules=tuple(summary.of_rules(scope, sessions)),
        inventory=scope.inventory(),
        documents=tuple(summary.of_documents(scope, sessions)),
        conversations=tuple(sessions),
        observations=tuple(observations.of_sessions(logged, scope.targets.prescribed, world.to_mask)),
        corrections=recurring_corrections(scope, all_said(analyses, logged), logged, kept_answers(world, announce)),
        usage=usage_of(scope, analyses, logged),
        unread=tuple(read.unread),
        rules_left_out=scope.targets.left_out,
        files=scope.targets.searched,
        notes=tuple(summary.unknown_past(scope.history, logged)),
    )


def named_agents(setup: Setup) -> list[str]:
    return [agent.spec.name for agent in setup.chosen()] if setup.agents else []


def analyses_of(
    scope: AuditScope,
    setup: Setup,
    logs: Sequence[StrPath] | FoundLogs = (),
    only: SessionFilter | None = None,
    index: bool = True,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> SessionAnalyses:
    """Analyse the project's sessions, or those in some paths, or those that were found already."""
    for cause in scope.targets.left_out:
        (announce or silent)(cause)
    world, only = scope.world, only or SessionFilter()
    stamp, checks = stamper(scope), " ".join(scope.checks)
    analyses: list[Analysis] = []
    with Index(world, index, announce) as cache:
        found = logs if isinstance(logs, FoundLogs) else find_logs(world, logs, named_agents(setup), cache)
        unread: list[str] = []
        stale: list[SessionLogs] = []
        outdated: dict[str, Analysis] = {}
        for family in found.families:
            if not admits_start(only, family[0].header):
                continue
            known = cache.take("analysis", family[0].path, stamp(family), Analysis)
            if known and known.checks == checks and known.documents == scope.documents:
                analyses.append(known)
            else:
                stale.append(family)
                outdated |= {family[0].path: known} if known else {}
        done, total = 0, sum(map(_size, stale))
        for family, encoded in _analysed(scope, stale, outdated) if stale else ():
            if isinstance(outcome := _OUTCOME.decode(encoded), Analysis):
                analyses.append(outcome)
                cache.put("analysis", family[0].path, stamp(family), encoded)
            else:
                unread.append(outcome)
            if progress:
                progress(done := done + _size(family), total)
        listed = {log.path for family in found.families for log in family}
        # With named logs, the checkpoints were not looked at.
        cache.forget(lambda path: not (path in listed or os.path.exists(path) or (logs and is_stored(path))))
    unread = [*found.unread, *sorted(unread)]
    if logs and found is not logs and unread and not (analyses or found.summaries):
        raise InputError(unread[0])
    analyses = [one for one in analyses if not one.is_empty and admits_models(only, one.logs[0].models)]
    analyses.sort(key=lambda one: (one.session.started or "", one.session.path))
    own_logs = {world.shown(family[0].path): family[0].header for family in found.families}
    ids = {one.session.path: _identity(one, own_logs.get(one.session.path)) for one in analyses}
    return SessionAnalyses(analyses, unread, ids, found.summaries)


def _identity(analysis: Analysis, header: Header | None) -> str:
    session = analysis.session
    return (header and header.id) or next(iter(analysis.keys), f"{session.started} {os.path.basename(session.path)}")


def _size(family: SessionLogs) -> int:
    return sum([log.size for log in family])


def _analysed(
    scope: AuditScope, families: list[SessionLogs], outdated: Mapping[str, Analysis]
) -> Iterator[tuple[SessionLogs, bytes]]:
    """Yield each session with its analysis, or with why it has none, as MessagePack."""
    from heeded.followed.audit.analyse import Analyser
    from heeded.read.workers import MAX_JOBS, in_parallel

    analyser = Analyser(scope)

    def outcome(family: SessionLogs) -> Analysis | str:
        logs, started = [log.path for log in family], family[0].header.started
        try:
            return analyser.analyse(logs, started, outdated.get(logs[0]))
        except PatternError:
            raise
        except InputError as error:
            return str(error).encode(errors="replace").decode()
        except MemoryError:
            return f"{scope.world.shown(family[0].path)} cannot be read: it takes more memory than there is"

    # In order of time, so that a job needs few versions of the documents.
    share = max(_BYTES_TO_A_JOB, 1 + sum(map(_size, families)) // (MAX_JOBS - 1))
    jobs: list[list[SessionLogs]] = []
    filled = share
    for family in sorted(families, key=lambda family: (_size(family) < share, family[0].header.started or "")):
        if filled >= share:
            jobs.append([])
            filled = 0
        jobs[-1].append(family)
        filled += _size(family)
    for job, result in in_parallel(lambda job: msgspec.msgpack.encode([*map(outcome, jobs[job])]), len(jobs)):
        yield from zip(jobs[job], map(bytes, msgspec.msgpack.decode(result, type=list[msgspec.Raw])), strict=True)


def stamper(scope: AuditScope) -> Callable[[SessionLogs], str]:
    """Return a function that stamps a session with all that its cached analysis depends on, but rules and documents."""
    world, targets = scope.world, scope.targets
    digest = digest_of([READING, world.root, world.home, targets.files, targets.sources, targets.skills, targets.tasks])
    recorded = _times_of_records(world)

    def stamp(family: SessionLogs) -> str:
        own = family[0]
        near = sum(_around(recorded, own.modified) if recorded and own.modified else recorded)
        return f"{digest} {own.root!a} {near} {' '.join([log.stamp for log in family])}"

    return stamp


def _around(recorded: list[float], end: float) -> list[float]:
    """Return the times of the records that were written at about the time when a log ends."""
    first, last = [bisect_left(recorded, end + edge) for edge in _RECORD_WINDOW_SECONDS]
    return recorded[first:last]


def _times_of_records(world: World) -> list[float]:
    if not os.path.isdir(state_folder(world.env)):
        return []
    from heeded.loaded.record.store import Store

    try:
        with os.scandir(Store(world.env).folder) as entries:
            return sorted(entry.stat().st_mtime for entry in entries if entry.name.endswith(".json"))
    except OSError:
        return []
