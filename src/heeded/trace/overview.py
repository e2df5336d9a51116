"""A scan and an audit, joined into what a report shows. Its size does not grow with the number of sessions."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import islice
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.audit.results import Audit, DocumentSummary, Observation, Rate, RuleSummary, Session, unknown_calls
from heeded.followed.audit.summary import documents_to_open, rate, scripted_sessions
from heeded.followed.corrections.results import Correction
from heeded.followed.team.results import Team
from heeded.followed.usage.results import ItemUsage
from heeded.loaded.scan import WITHHELD, Cost, Report, report_of
from heeded.loaded.survey import Project
from heeded.model.instructions import Instruction, InstructionStatus
from heeded.model.inventory import RuleInventory
from heeded.model.record import SCHEMA, Evidence, Ranges
from heeded.model.rules import Verdict
from heeded.on_disk.files import STANDING_KINDS
from heeded.on_disk.instructions import InstructionSet
from heeded.system.paths import shortener
from heeded.system.world import World
from heeded.text.secrets import redact_all
from heeded.trace.context import StartupContext, startup_contexts
from heeded.trace.coverage import MAX_COLUMNS, FileCoverage, covered_files, is_withheld, why_withheld
from heeded.trace.scan import conflicts_in
from heeded.trace.status import Tracer

MAX_BROKEN, MAX_FOLLOWED = 20, 5
MAX_INSTRUCTIONS = 25_000
_PERSONAL = "a rule in a personal file"
_SEE_SCAN = "Run `heeded scan` to see the cause and the fix. A report quotes nothing from outside the repository."
Unit = Literal["day", "week", "month"]
_UNITS: dict[Unit, float] = {"day": 14, "week": 112, "month": float("inf")}
T = TypeVar("T")


class Funnel(Struct, frozen=True, kw_only=True):
    """One agent through the four stages."""

    agent: str
    sessions: int
    on_disk: int
    """The instructions in the repository's instruction files, for whichever agent they were written."""
    loaded: int
    later: int
    inside: int = 0
    """Those that load only if the agent is started in their folder."""
    unknown: int
    read: Rate
    """Opened, of the times that a session was offered a document or skill, or opened one, that was relevant to it."""
    followed: Rate
    """Followed, of the times that a session followed or broke a rule."""
    checks: int = 0
    """How many checks those times are of."""


class Period(Struct, frozen=True, kw_only=True):
    start: str
    sessions: int
    read: Rate
    followed: Rate


class VerdictExcerpt(Struct, frozen=True):
    agent: str
    started: str | None
    verdict: Verdict


class SessionPlace(Struct, frozen=True):
    agent: str
    started: str | None
    log: str | None
    """None if there are only its counts."""


class AdvisedSection(Struct, frozen=True, kw_only=True):
    """What `trim` advises for a section, or for one with those under it."""

    path: str
    lines: Ranges
    heading: str
    tokens: int
    advice: str
    evidence: str
    command: str | None = None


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
    instructions: tuple[Instruction, ...] = ()
    statuses: tuple[InstructionStatus, ...] = ()
    """One for each instruction and agent."""
    files: tuple[FileCoverage, ...]
    documents: tuple[DocumentSummary, ...]
    unopened: dict[str, tuple[SessionPlace, ...]] = {}
    """For each document, the latest sessions that did not open it; of those that were told to, if there are any."""
    rules: tuple[RuleSummary, ...]
    unloaded: dict[str, dict[str, int]] = {}
    """For each rule and agent, the sessions that went against it without having it loaded."""
    inventory: RuleInventory = RuleInventory()
    """All the rules of the instructions, of which `rules` check some."""
    excerpts: dict[str, tuple[VerdictExcerpt, ...]]
    """For each rule, the latest sessions that went against it, and the latest that followed it."""
    observations: tuple[Observation, ...] = ()
    corrections: tuple[Correction, ...] = ()
    """Without what the users said and what the agent had done, since a report is made to be shared."""
    usage: tuple[ItemUsage, ...] = ()
    """Of the skills, commands, subagents and servers that the repository defines."""
    contexts: tuple[StartupContext, ...] = ()
    sections: tuple[AdvisedSection, ...] = ()
    """Of the repository's files that are sent in every session."""
    team: Team | None = None
    counted: int = 0
    """Those of the `sessions` of which there are counts, and no log."""
    unit: Unit
    trend: tuple[Period, ...]
    skipped_lines: int
    unknown_calls: dict[str, int] = {}
    """Calls that were not understood, by tool."""
    unread: tuple[str, ...]


def overview_of(project: Project, instructions: InstructionSet, audit: Audit) -> Overview:
    world, scan, sessions = project.world, report_of(project, conflicts_in(project)), audit.conversations
    affected = (agent for one in scan.findings if one.severity != "info" for agent in one.agents)
    used = {*scan.in_use, *affected, *(session.agent for session in sessions)}
    views = [view for view in project.views if view.name in used] or project.views
    agents = [view.name for view in views]
    tracer = Tracer(project, instructions, audit)
    statuses = {one.id: [tracer.status(one, view) for view in views] for one in instructions}
    quoted = {path for path, file in instructions.files.items() if not why_withheld(world, path, file.kind)}
    shown = [_shown_instruction(tracer, one, one.path in quoted) for one in islice(instructions, MAX_INSTRUCTIONS)]
    standing = [
        statuses[one.id]
        for one in instructions
        if instructions.files[one.path].kind in STANDING_KINDS and one.path in quoted
    ]
    rules = [_shown_rule(world, rule, number) for number, rule in enumerate(audit.rules, 1)]
    names = {rule.id: shown_rule.id for rule, shown_rule in zip(audit.rules, rules, strict=True)}
    dated = [(day, session) for session in sessions if (day := _day(session))]
    days = sorted(day for day, _ in dated)
    span = (days[-1] - days[0]).days if days else 0
    unit = next(unit for unit, longest in _UNITS.items() if span < longest)
    return Overview(
        project=os.path.basename(world.root) or world.root,
        agents=tuple(agents),
        scan=private(world, _without_outside_text(world, scan)),
        sessions=len(sessions),
        scripted=scripted_sessions(audit),
        days=(days[0].isoformat(), days[-1].isoformat()) if days else None,
        loads_evidence=dict(Counter(session.loads_evidence for session in sessions)),
        funnels=tuple(_funnel(name, [each[index] for each in standing], sessions) for index, name in enumerate(agents)),
        instructions=tuple(shown),
        statuses=tuple(
            replace(status, checks=tuple(names[each] for each in status.checks))
            for one in shown
            for status in statuses[one.id]
        ),
        files=tuple(covered_files(project, tracer, audit, agents, scan.findings)),
        documents=tuple(replace(one, sessions=()) for one in documents_to_open(audit)),
        unopened=private(world, _unopened(audit)),
        rules=tuple(rules),
        unloaded={
            rule.id: dict(Counter(one.agent for one in sessions if one.verdicts[index].not_loaded))
            for index, rule in enumerate(rules)
            if rule.not_loaded
        },
        inventory=_shown_inventory(world, audit.inventory, shown, rules, names),
        excerpts={
            rule.id: tuple(private(world, one) for one in _excerpts(index, sessions) if rule.text != _PERSONAL)
            for index, rule in enumerate(rules)
        },
        observations=tuple(
            private(world, replace(one, evidence=one.evidence[:MAX_BROKEN]))
            for one in audit.observations
            if not (one.file and is_withheld(world, one.file))
        ),
        corrections=tuple(_shown_corrections(world, audit.corrections)),
        usage=tuple(
            replace(one, named_in=tuple(path for path in one.named_in if not is_withheld(world, path)))
            for one in audit.usage
            if not is_withheld(world, one.path)
        ),
        contexts=private(world, tuple(startup_contexts(world, [one for one in scan.costs if one.agent in agents]))),
        team=private(world, audit.team),
        counted=sum(session.summary is not None for session in sessions),
        unit=unit,
        trend=tuple(_trend(dated, unit)),
        unknown_calls=unknown_calls(audit),
        skipped_lines=sum(log.unparsed_lines for log in audit.sessions),
        unread=tuple(
            private(world, cause) for cause in (*audit.notes, *audit.rules_left_out, *audit.unread)[:MAX_BROKEN]
        ),
    )


def _shown_instruction(tracer: Tracer, instruction: Instruction, is_quoted: bool) -> Instruction:
    shown = tracer.masked(instruction) if is_quoted else replace(instruction, heading="", text="")
    return replace(shown, text=shown.text[:MAX_COLUMNS], heading=shown.heading[:MAX_COLUMNS])


def _shown_inventory(
    world: World,
    inventory: RuleInventory,
    instructions: Sequence[Instruction],
    rules: Sequence[RuleSummary],
    names: dict[str, str],
) -> RuleInventory:
    """Return the inventory with only those words that the report shows elsewhere."""
    texts: dict[str | None, str] = {one.id: one.text for one in instructions}
    in_words = {rule.id: rule.in_words for rule in rules}
    entries = (
        replace(
            entry,
            text=texts.get(entry.instruction, "")[: len(entry.text)],
            checks=tuple(names[each] for each in entry.checks),
            in_words=tuple(in_words[names[each]] for each in entry.checks),
        )
        for entry in inventory.directives
    )
    return private(world, replace(inventory, directives=tuple(entries)))


def _shown_corrections(world: World, corrections: Sequence[Correction]) -> Iterator[Correction]:
    for one in corrections:
        quoted = one.draft.contradicts if one.draft else one.covered_by
        if not (quoted and is_withheld(world, quoted.file)):
            unquoted = tuple(replace(each, quotation="", after="") for each in one.occurrences)
            yield private(world, replace(one, occurrences=unquoted))


def _shown_rule(world: World, rule: RuleSummary, number: int) -> RuleSummary:
    """Return a rule's counts. A draft's words and id quote its file, which may be the user's own."""
    if rule.drafted and is_withheld(world, rule.file):
        rule = replace(rule, id=f"personal-{number}", text=_PERSONAL, in_words="")
    return private(world, replace(rule, violations=()))


def private(world: World, value: T) -> T:
    """Return a value with secrets masked, and with paths from the repository or from `~`."""
    masked: T = redact_all(value, world.to_mask, shortener({world.home: "~/", world.root: ""}))
    return masked


def _without_outside_text(world: World, scan: Report) -> Report:
    """Return the scan without the findings' and details' quotations of files outside the repository."""
    findings = (
        replace(one, message=f"{one.path} has a problem of the kind “{one.check}”.", fix=_SEE_SCAN)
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
    costs = (_without_outside_names(world, cost) for cost in scan.costs)
    return replace(scan, findings=tuple(findings), records=tuple(records), costs=tuple(costs))


def _without_outside_names(world: World, cost: Cost) -> Cost:
    files = (replace(one, sections=()) if why_withheld(world, one.path, one.kind) else one for one in cost.files)
    uncounted = (
        replace(one, name=WITHHELD, plugin=None) if is_withheld(world, one.path) and one.kind != "hook" else one
        for one in cost.uncounted
    )
    return replace(cost, files=tuple(files), uncounted=tuple(uncounted))


def _funnel(agent: str, statuses: Sequence[InstructionStatus], sessions: Sequence[Session]) -> Funnel:
    loaded = Counter(status.loaded for status in statuses)
    own = [session for session in sessions if session.agent == agent]
    return Funnel(
        agent=agent,
        sessions=len(own),
        on_disk=len(statuses),
        loaded=loaded["yes"],
        later=loaded["later"],
        inside=loaded["inside"],
        unknown=loaded["unknown"],
        read=_read(own),
        followed=_followed(own),
        checks=len(
            {one.rule for session in own for one in session.verdicts if one.outcome in ("followed", "violated")}
        ),
    )


def _read(sessions: Sequence[Session]) -> Rate:
    opened = [use.opened for session in sessions for use in session.uses if use.was_a_choice]
    return rate(sum(opened), len(opened))


def _followed(sessions: Sequence[Session]) -> Rate:
    outcomes = Counter(verdict.outcome for session in sessions for verdict in session.verdicts)
    return rate(outcomes["followed"], outcomes["followed"] + outcomes["violated"])


def _excerpts(rule: int, sessions: Sequence[Session]) -> Iterator[VerdictExcerpt]:
    room = {"violated": MAX_BROKEN, "not_loaded": MAX_FOLLOWED, "followed": MAX_FOLLOWED}
    for session in reversed(sessions):
        verdict = session.verdicts[rule]
        kind = "not_loaded" if verdict.not_loaded else verdict.outcome
        if verdict.exhibits and room.get(kind):
            room[kind] -= 1
            yield VerdictExcerpt(session.agent, session.started, verdict)


def _unopened(audit: Audit) -> dict[str, tuple[SessionPlace, ...]]:
    ordered = {one.path for one in audit.documents if one.ordered and one.ordered.of}
    found: dict[str, list[SessionPlace]] = {}
    for session in reversed(audit.conversations):
        for use in session.uses:
            if use.was_a_choice and not use.opened and (use.ordered or use.path not in ordered):
                own = found.setdefault(use.path, [])
                if len(own) < (MAX_BROKEN if use.path in ordered else MAX_FOLLOWED):
                    own.append(SessionPlace(session.agent, session.started, None if session.summary else session.path))
    return {path: tuple(own) for path, own in found.items()}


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
