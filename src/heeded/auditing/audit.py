"""An audit: find the sessions, analyse those that the index does not hold, and add up."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch

import msgspec
from msgspec import Struct

from heeded.auditing import summary
from heeded.auditing.discovery import Family, find_logs
from heeded.auditing.history import History, history_of
from heeded.auditing.index import Index
from heeded.auditing.results import Analysis, Audit
from heeded.auditing.subject import Subject, subject_of
from heeded.documents.patterns import PatternError
from heeded.machine.folders import state_folder
from heeded.machine.world import World
from heeded.model.errors import Announce, InputError
from heeded.model.events import Header
from heeded.model.release import __version__
from heeded.scanning.setup import Setup
from heeded.scanning.worlds import StrPath

# Below this, starting processes costs more than it saves.
_BYTES_TO_A_JOB = 8 * 1024 * 1024
_RECORD_WINDOW_SECONDS = (-600, 12 * 3600)

Progress = Callable[[int, int], None]
_OUTCOME: "msgspec.msgpack.Decoder[Analysis | str]" = msgspec.msgpack.Decoder(Analysis | str)


class Filter(Struct, frozen=True, kw_only=True):
    """Dates are `YYYY-MM-DD`, in UTC and inclusive. `branch` is a pattern, and `model` a part of a name."""

    since: str | None = None
    until: str | None = None
    model: str | None = None
    branch: str | None = None


def run_audit(
    paths: Sequence[StrPath],
    world: World,
    setup: Setup,
    documents: Sequence[StrPath],
    only: Filter,
    use_index: bool,
    progress: Progress | None,
    announce: Announce | None,
) -> Audit:
    subject = subject_of(world, documents)
    history = history_of(world, subject.files)
    agents = [agent.spec.name for agent in setup.chosen()] if setup.agents else []
    stamp = _stamper(world, subject, history)
    analyses: list[Analysis] = []
    with Index(world, use_index, announce) as index:
        found = find_logs(world, paths, agents, index)
        unread: list[str] = []
        stale: list[Family] = []
        for family in found.families:
            if not _admits(only, family[0].header):
                continue
            if known := index.take("analysis", family[0].path, stamp(family), Analysis):
                analyses.append(known)
            else:
                stale.append(family)
        done, total = 0, sum(map(_size, stale))
        for family, encoded in _analysed(world, subject, history, stale) if stale else ():
            if isinstance(outcome := _OUTCOME.decode(encoded), Analysis):
                analyses.append(outcome)
                index.put("analysis", family[0].path, stamp(family), encoded)
            else:
                unread.append(outcome)
            if progress:
                progress(done := done + _size(family), total)
        listed = {log.path for family in found.families for log in family}
        index.forget(lambda path: path not in listed and not os.path.exists(path))
    unread = [*found.unread, *sorted(unread)]
    if paths and unread and not analyses:
        raise InputError(unread[0])
    if only.model:
        analyses = [one for one in analyses if any(fnmatch(name, f"*{only.model}*") for name in one.logs[0].models)]
    analyses.sort(key=lambda one: (one.session.started or "", one.session.path))
    sessions = summary.joined([analysis.session for analysis in analyses])
    return Audit(
        sessions=tuple(log for analysis in analyses for log in analysis.logs),
        rules=tuple(summary.of_rules(world, subject, history, sessions)),
        documents=tuple(summary.of_documents(world, subject, sessions)),
        conversations=tuple(sessions),
        unread=tuple(unread),
    )


def _admits(only: Filter, header: Header) -> bool:
    day = (header.started or "")[:10]
    in_time = not (only.since or only.until) or (bool(day) and (only.since or "") <= day <= (only.until or "9"))
    return in_time and (not only.branch or fnmatch(header.branch or "", only.branch))


def _size(family: Family) -> int:
    return sum([log.size for log in family])


def _stamper(world: World, subject: Subject, history: History) -> Callable[[Family], str]:
    """A stamp covers all that an analysis depends on: logs, rules, documents with their past, and stored records."""
    shared = hashlib.sha256(ascii([__version__, world.root, world.home, subject]).encode())
    for versions in history.versions.values():
        shared.update(msgspec.msgpack.encode(versions))
    digest = shared.hexdigest()[:32]
    recorded = _times_of_records(world)

    def stamp(family: Family) -> str:
        own = family[0]
        # A run's record is written at about the time when its log ends.
        first, last = [bisect_left(recorded, own.modified + edge) for edge in _RECORD_WINDOW_SECONDS]
        near = sum(recorded[first:last] if own.modified else recorded)
        return f"{digest} {own.root!a} {near} {' '.join([log.stamp for log in family])}"

    return stamp


def _times_of_records(world: World) -> list[float]:
    if not os.path.isdir(state_folder(world.env)):
        return []
    from heeded.recording.store import Store

    try:
        with os.scandir(Store(world.env).folder) as entries:
            return sorted(entry.stat().st_mtime for entry in entries if entry.name.endswith(".json"))
    except OSError:
        return []


def _analysed(
    world: World, subject: Subject, history: History, families: list[Family]
) -> Iterator[tuple[Family, bytes]]:
    """Each with its analysis, or with why it has none, as MessagePack."""
    from heeded.auditing.analyse import Analyser
    from heeded.auditing.workers import MAX_JOBS, in_parallel

    analyser = Analyser(world, subject, history)

    def outcome(family: Family) -> Analysis | str:
        try:
            return analyser.analyse([log.path for log in family], family[0].header.started)
        except PatternError:
            raise
        except InputError as error:
            return str(error).encode(errors="replace").decode()
        except MemoryError:
            return f"{world.shown(family[0].path)} cannot be read: it takes more memory than there is"

    # In order of time, so that a job needs few versions of the documents.
    share = max(_BYTES_TO_A_JOB, 1 + sum(map(_size, families)) // (MAX_JOBS - 1))
    jobs: list[list[Family]] = []
    filled = share
    for family in sorted(families, key=lambda family: (_size(family) < share, family[0].header.started or "")):
        if filled >= share:
            jobs.append([])
            filled = 0
        jobs[-1].append(family)
        filled += _size(family)
    for job, result in in_parallel(lambda job: msgspec.msgpack.encode([*map(outcome, jobs[job])]), len(jobs)):
        yield from zip(jobs[job], map(bytes, msgspec.msgpack.decode(result, type=list[msgspec.Raw])), strict=True)
