"""An audit: find the sessions, analyse those that the index does not hold, and add up."""

import os
from collections.abc import Callable, Iterator, Sequence

import msgspec

from heeded.followed.audit import summary
from heeded.followed.audit.results import Analysis, Audit
from heeded.followed.audit.stamps import stamper
from heeded.followed.audit.targets import Subject, subject_of
from heeded.model.errors import Announce, InputError
from heeded.on_disk.history import History, history_of
from heeded.project.setup import DEFAULT, Setup
from heeded.read.discovery import Family, find_logs
from heeded.read.index import Index
from heeded.read.selection import SessionFilter, admits_models, admits_start
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.text.patterns import PatternError

# Below this, starting processes costs more than it saves.
_BYTES_TO_A_JOB = 8 * 1024 * 1024

Progress = Callable[[int, int], None]
_OUTCOME: "msgspec.msgpack.Decoder[Analysis | str]" = msgspec.msgpack.Decoder(Analysis | str)


def audit(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    documents: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    index: bool = True,
    progress: Progress | None = None,
    announce: Announce | None = None,
) -> Audit:
    """What the repository's sessions, or those in `logs`, read and followed. `progress` gets bytes done and due."""
    world = setup.open(folder)
    only = only or SessionFilter()
    subject = subject_of(world, documents)
    if announce:
        for cause in subject.left_out:
            announce(cause)
    history = history_of(world, subject.files)
    agents = [agent.spec.name for agent in setup.chosen()] if setup.agents else []
    stamp = stamper(world, subject, history)
    analyses: list[Analysis] = []
    with Index(world, index, announce) as cache:
        found = find_logs(world, logs, agents, cache)
        unread: list[str] = []
        stale: list[Family] = []
        for family in found.families:
            if not admits_start(only, family[0].header):
                continue
            if known := cache.take("analysis", family[0].path, stamp(family), Analysis):
                analyses.append(known)
            else:
                stale.append(family)
        done, total = 0, sum(map(_size, stale))
        for family, encoded in _analysed(world, subject, history, stale) if stale else ():
            if isinstance(outcome := _OUTCOME.decode(encoded), Analysis):
                analyses.append(outcome)
                cache.put("analysis", family[0].path, stamp(family), encoded)
            else:
                unread.append(outcome)
            if progress:
                progress(done := done + _size(family), total)
        listed = {log.path for family in found.families for log in family}
        cache.forget(lambda path: path not in listed and not os.path.exists(path))
    unread = [*found.unread, *sorted(unread)]
    if logs and unread and not analyses:
        raise InputError(unread[0])
    analyses = [one for one in analyses if admits_models(only, one.logs[0].models)]
    analyses.sort(key=lambda one: (one.session.started or "", one.session.path))
    sessions = summary.joined(analyses)
    return Audit(
        sessions=tuple(log for analysis in analyses for log in analysis.logs),
        rules=tuple(summary.of_rules(world, subject, history, sessions)),
        documents=tuple(summary.of_documents(world, subject, sessions)),
        conversations=tuple(sessions),
        unread=tuple(unread),
        rules_left_out=subject.left_out,
        notes=tuple(summary.unknown_past(history, sessions)),
    )


def _size(family: Family) -> int:
    return sum([log.size for log in family])


def _analysed(
    world: World, subject: Subject, history: History, families: list[Family]
) -> Iterator[tuple[Family, bytes]]:
    """Each with its analysis, or with why it has none, as MessagePack."""
    from heeded.followed.audit.analyse import Analyser
    from heeded.read.workers import MAX_JOBS, in_parallel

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
