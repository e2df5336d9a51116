"""An audit: find the sessions, analyse those that the index does not hold, and add up."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from heeded.auditing import summary
from heeded.auditing.discovery import Log, checkouts, find_logs
from heeded.auditing.index import Index
from heeded.auditing.results import Analysis, Audit
from heeded.auditing.subject import Subject, subject_of
from heeded.documents.patterns import PatternError
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.events import Header
from heeded.scanning.setup import Setup
from heeded.scanning.worlds import StrPath

if TYPE_CHECKING:
    from heeded.auditing.analyse import Analyser

# Below this, starting processes costs more than it saves.
_PARALLEL_FROM_BYTES = 64 * 1024 * 1024
_MAX_WORKERS = 4
_in_worker: list["Analyser"] = []

Progress = Callable[[int, int], None]


class Filter(Struct, frozen=True, kw_only=True):
    """Dates are `YYYY-MM-DD`, in UTC and inclusive. `branch` is a pattern, and `model` a part of a name."""

    since: str | None = None
    until: str | None = None
    model: str | None = None
    branch: str | None = None

    def admits(self, header: Header) -> bool:
        day = (header.started or "")[:10]
        in_time = not (self.since or self.until) or (bool(day) and (self.since or "") <= day <= (self.until or "9"))
        return in_time and (not self.branch or fnmatch(header.branch or "", self.branch))

    def admits_models(self, analysis: Analysis) -> bool:
        return not self.model or any(fnmatch(model, f"*{self.model}*") for model in analysis.logs[0].models)


def run_audit(
    paths: Sequence[StrPath],
    folder: StrPath,
    setup: Setup,
    documents: Sequence[StrPath],
    only: Filter,
    use_index: bool,
    progress: Progress | None,
) -> Audit:
    world = setup.open(folder)
    subject = subject_of(world, documents)
    agents = [agent.spec.name for agent in setup.chosen()] if setup.agents else []
    analyses: list[Analysis] = []
    with Index(world, use_index) as index:
        found = find_logs(world, paths, agents, index)
        unread, stale = found.unread, []
        for family in (family for family in found.families if only.admits(family[0].header)):
            known = index.get(_key(family), _stamp(family, subject), Analysis)
            analyses += [known] if known else []
            stale += [] if known else [family]
        done, total = 0, sum(log.size for family in stale for log in family)
        for family, outcome in zip(stale, _analysed(world, setup, subject, stale, total), strict=True):
            if isinstance(outcome, Analysis):
                analyses.append(outcome)
                index.put(_key(family), _stamp(family, subject), outcome)
            else:
                unread.append(outcome)
            if progress:
                progress(done := done + sum(log.size for log in family), total)
    if paths and unread and not analyses:
        raise InputError(unread[0])
    analyses = sorted(
        filter(only.admits_models, analyses), key=lambda one: (one.session.started or "", one.session.path)
    )
    sessions = summary.joined([analysis.session for analysis in analyses])
    return Audit(
        sessions=tuple(log for analysis in analyses for log in analysis.logs),
        rules=tuple(summary.of_rules(world, subject, sessions)),
        documents=tuple(summary.of_documents(world, subject, sessions)),
        conversations=tuple(sessions),
        unread=tuple(unread),
    )


def _key(family: list[Log]) -> str:
    return f"session {family[0].header.path}"


def _stamp(family: list[Log], subject: Subject) -> str:
    return " ".join([subject.fingerprint, *(log.stamp for log in family)])


def _analysed(
    world: World, setup: Setup, subject: Subject, families: list[list[Log]], size: int
) -> Iterator[Analysis | str]:
    if not families:
        return
    from heeded.auditing.analyse import Analyser

    jobs = [[log.header for log in family] for family in families]
    workers = min(_MAX_WORKERS, os.cpu_count() or 1, len(jobs))
    if size < _PARALLEL_FROM_BYTES or workers < 2:
        analyser = Analyser(world, subject, checkouts(world))
        yield from (_analyse(job, analyser) for job in jobs)
        return
    from multiprocessing import Pool

    with Pool(workers, _start_worker, (replace(setup, env=dict(world.env)), world.cwd, subject)) as pool:
        yield from pool.imap(_analyse, jobs, max(1, min(8, len(jobs) // (8 * workers))))


def _start_worker(setup: Setup, folder: str, subject: Subject) -> None:
    import signal

    from heeded.auditing.analyse import Analyser

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    world = setup.open(folder)
    _in_worker.append(Analyser(world, subject, checkouts(world)))


def _analyse(logs: list[Header], analyser: "Analyser | None" = None) -> Analysis | str:
    try:
        return (analyser or _in_worker[0]).analyse(logs)
    except PatternError:
        raise
    except InputError as error:
        return str(error)
