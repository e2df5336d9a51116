"""A scan and an audit, joined into what a report shows. Its size does not grow with the number of sessions."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.audit.results import Audit, DocumentSummary, Rate, RuleSummary, Session
from heeded.followed.audit.run import audit
from heeded.followed.audit.summary import documents_to_open, rate, scripted_sessions
from heeded.loaded.scan import Report, scan
from heeded.model.errors import Announce
from heeded.model.record import SCHEMA, Evidence
from heeded.model.rules import Verdict
from heeded.project.setup import DEFAULT, Setup
from heeded.read.selection import SessionFilter
from heeded.system.paths import StrPath, shortener
from heeded.system.world import World
from heeded.text.secrets import redact_all
from heeded.trace.coverage import FileCoverage, Mark, covered_files, is_withheld, marks_of_all_lines

MAX_BROKEN, MAX_FOLLOWED = 20, 5
_SEE_SCAN = "`heeded scan` gives its words, which are left out here because the file is outside the repository."
Unit = Literal["day", "week", "month"]
T = TypeVar("T")


class Funnel(Struct, frozen=True, kw_only=True):
    """One agent through the four stages."""

    agent: str
    sessions: int
    on_disk: int
    """Distinct lines of text in the repository's instruction files, for whichever agent they were written."""
    loaded: int
    later: int
    unknown: int
    read: Rate
    """Opened, of the times that a session was offered a document or skill, or opened one, that was relevant to it."""
    followed: Rate
    """Followed, of the times that a session followed or broke a rule."""


class Period(Struct, frozen=True, kw_only=True):
    start: str
    sessions: int
    read: Rate
    followed: Rate


class Excerpt(Struct, frozen=True):
    agent: str
    started: str | None
    verdict: Verdict


class Overview(Struct, frozen=True, kw_only=True):
    """It holds no text of a file outside the repository, and secrets are masked."""

    schema: int = SCHEMA
    project: str
    agents: tuple[str, ...]
    """Those that the project uses or that have sessions; all, if there is no sign of any."""
    scan: Report
    sessions: int
    scripted: int
    days: tuple[str, str] | None
    loads_evidence: dict[Evidence, int]
    funnels: tuple[Funnel, ...]
    files: tuple[FileCoverage, ...]
    documents: tuple[DocumentSummary, ...]
    rules: tuple[RuleSummary, ...]
    excerpts: dict[str, tuple[Excerpt, ...]]
    """For each rule, the latest sessions that went against it, and the latest that followed it."""
    unit: Unit
    trend: tuple[Period, ...]
    skipped_lines: int
    unread: tuple[str, ...]


def overview(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    logs: Sequence[StrPath] = (),
    only: SessionFilter | None = None,
    index: bool = True,
    progress: Callable[[int, int], None] | None = None,
    announce: Announce | None = None,
) -> Overview:
    """A scan joined with an audit of the repository's sessions, or of `logs`: every line through the four stages."""
    audited = audit(folder, setup, logs=logs, only=only, index=index, progress=progress, announce=announce)
    return overview_of(setup.open(folder), scan(folder, setup), audited)


def overview_of(world: World, scan: Report, audit: Audit) -> Overview:
    sessions = audit.conversations
    scanned = [record.agent for record in scan.records]
    used = {*scan.in_use, *(session.agent for session in sessions)}
    agents = [name for name in scanned if name in used] or scanned
    files = tuple(covered_files(world, scan, audit, agents))
    dated = [(day, session) for session in sessions if (day := _day(session))]
    days = sorted(day for day, _ in dated)
    span = (days[-1] - days[0]).days if days else 0
    unit: Unit = "day" if span < 14 else "week" if span < 112 else "month"
    return Overview(
        project=os.path.basename(world.root) or world.root,
        agents=tuple(agents),
        scan=_private(world, _without_outside_text(world, scan)),
        sessions=len(sessions),
        scripted=scripted_sessions(audit),
        days=(days[0].isoformat(), days[-1].isoformat()) if days else None,
        loads_evidence=dict(Counter(session.loads_evidence for session in sessions)),
        funnels=tuple(_funnel(name, marks_of_all_lines(world, scan, files, name), sessions) for name in agents),
        files=files,
        documents=tuple(replace(one, sessions=()) for one in documents_to_open(audit)),
        rules=tuple(_private(world, replace(rule, violations=())) for rule in audit.rules),
        excerpts={
            rule.id: tuple(_private(world, one) for one in _excerpts(index, sessions))
            for index, rule in enumerate(audit.rules)
        },
        unit=unit,
        trend=tuple(_trend(dated, unit)),
        skipped_lines=sum(log.unparsed_lines for log in audit.sessions),
        unread=tuple(
            _private(world, cause) for cause in (*audit.notes, *audit.rules_left_out, *audit.unread)[:MAX_BROKEN]
        ),
    )


def _private(world: World, value: T) -> T:
    """With secrets masked, and paths from the repository or from `~`."""
    masked: T = redact_all(value, world.to_mask, shortener({world.home: "~/", world.root: ""}))
    return masked


def _without_outside_text(world: World, scan: Report) -> Report:
    """Findings and details can quote their file."""
    findings = (
        replace(one, message=f"{one.path} has a finding [{one.check}].", fix=_SEE_SCAN)
        if is_withheld(world, one.path)
        else one
        for one in scan.findings
    )
    records = (
        replace(
            record,
            loads=tuple(replace(load, detail=None) if is_withheld(world, load.path) else load for load in record.loads),
        )
        for record in scan.records
    )
    return replace(scan, findings=tuple(findings), records=tuple(records))


def _funnel(agent: str, lines: Iterable[tuple[str, Mark]], sessions: Sequence[Session]) -> Funnel:
    # A line that two files share counts once, so that a copy kept for another agent is no loss.
    marks: dict[str, set[str]] = {}
    for text, mark in lines:
        if any(map(str.isalnum, text)):
            marks.setdefault(text.strip(), set()).add(mark)
    best = Counter(next((mark for mark in ("yes", "later", "unknown") if mark in own), "no") for own in marks.values())
    own = [session for session in sessions if session.agent == agent]
    return Funnel(
        agent=agent,
        sessions=len(own),
        on_disk=len(marks),
        loaded=best["yes"],
        later=best["later"],
        unknown=best["unknown"],
        read=_read(own),
        followed=_followed(own),
    )


def _read(sessions: Sequence[Session]) -> Rate:
    uses = (use for session in sessions for use in session.uses if use.path not in session.loaded)
    opened = [use.opened for use in uses if use.relevant and not use.unknown]
    return rate(sum(opened), len(opened))


def _followed(sessions: Sequence[Session]) -> Rate:
    outcomes = Counter(verdict.outcome for session in sessions for verdict in session.verdicts)
    return rate(outcomes["followed"], outcomes["followed"] + outcomes["violated"])


def _excerpts(rule: int, sessions: Sequence[Session]) -> Iterator[Excerpt]:
    room = {"violated": MAX_BROKEN, "not_loaded": MAX_FOLLOWED, "followed": MAX_FOLLOWED}
    for session in reversed(sessions):
        verdict = session.verdicts[rule]
        kind = "not_loaded" if verdict.not_loaded else verdict.outcome
        if verdict.exhibits and room.get(kind):
            room[kind] -= 1
            yield Excerpt(session.agent, session.started, verdict)


def _day(session: Session) -> date | None:
    try:
        return date.fromisoformat((session.started or "")[:10])
    except ValueError:
        return None


def _trend(dated: Sequence[tuple[date, Session]], unit: Unit) -> Iterator[Period]:
    periods: dict[date, list[Session]] = {}
    for day, session in dated:
        back = {"day": 0, "week": day.weekday(), "month": day.day - 1}[unit]
        periods.setdefault(day - timedelta(back), []).append(session)
    for start, own in sorted(periods.items()):
        yield Period(start=start.isoformat(), sessions=len(own), read=_read(own), followed=_followed(own))
