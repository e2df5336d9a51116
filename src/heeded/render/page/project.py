"""A project's report as one HTML page, as Markdown and as CSV."""

from collections.abc import Callable, Iterator, Sequence

from heeded.followed.audit.results import Rate
from heeded.model.findings import Finding
from heeded.model.record import tokens
from heeded.on_disk.pointers import Pointer
from heeded.project.wording import counted, listed
from heeded.render import teams, usage
from heeded.render.audits import (
    document_sentence,
    document_sentences,
    has_applied,
    is_missed,
    percent,
    rule_names,
    rule_sentence,
    scripted_sentence,
)
from heeded.render.costs import room
from heeded.render.inventory import inventory_sentence
from heeded.render.page import pointers
from heeded.render.page.context import SOURCES, context_charts
from heeded.render.page.files import FileRow, file_rows
from heeded.render.page.instructions import check_states, first_of_each_state, instruction_rows
from heeded.render.page.problems import LOADS, STATES, Problems, State
from heeded.render.page.rendering import render, script, title
from heeded.render.style import Row, markdown_table, markdown_text, shorten
from heeded.render.uncounted import described, tally, uncounted_sentence
from heeded.trace.overview import MAX_INSTRUCTIONS, Funnel, Overview

MAX_FILES, MAX_ROWS, MAX_PLACES = 2_000, 500, 50
_EVIDENCE = {
    "transcript": "is taken from the logs",
    "recorded": "is taken from stored records",
    "predicted": "is predicted from the files as they were then",
}
_TRIMS = {
    "keep": ("keep", ""),
    "delete": ("delete", "warning"),
    "scope": ("load only for its paths", "warning"),
    "skill": ("make it a skill", "warning"),
    "guard": ("enforce it", "warning"),
}


class Anchors:
    """The page's link targets. They are numbers, so that no text of the user's is ever part of a link."""

    def __init__(self, overview: Overview, files: Sequence[FileRow]) -> None:
        self._files = {row.file.path: (index, len(row.file.lines)) for index, row in enumerate(files)}
        self._rules = {rule.id: index for index, rule in enumerate(overview.rules)}
        self._agents = {agent: index for index, agent in enumerate(overview.agents)}

    def file(self, path: str, line: int | None = None) -> str | None:
        if path not in self._files:
            return None
        index, shown = self._files[path]
        return f"f{index}-{line}" if line and line <= shown else f"f{index}"

    def rule(self, identity: str) -> str:
        return f"r{self._rules[identity]}"

    def problem(self, number: int | None) -> str | None:
        return f"p{number}" if number is not None and number < MAX_ROWS else None

    def agents(self, names: Sequence[str]) -> str:
        """Return the numbers by which the filters know some agents."""
        return " ".join(str(self._agents[name]) for name in names if name in self._agents)

    def states(self, of_each_agent: Sequence[set[State]]) -> str:
        """Return what the filters match, such as `0:lost 1:fine`."""
        return " ".join(f"{index}:{state}" for index, own in enumerate(of_each_agent) for state in sorted(own))

    def state(self, state: State, names: Sequence[str] = ()) -> str:
        """Return the same for one state, of some agents or of all."""
        return " ".join(f"{index}:{state}" for name, index in self._agents.items() if name in names or not names)


def project_html(overview: Overview) -> str:
    """Return a project's report as one HTML page, which needs no network. Its one script only filters."""
    problems = Problems(overview)
    files, instructions = file_rows(overview, problems), instruction_rows(overview, problems)
    pointers_to: dict[str, list[Pointer]] = {}
    for pointer in overview.scan.pointers:
        pointers_to.setdefault(pointer.target, []).append(pointer)
    return render(
        "project.html",
        script=script("filters.js"),
        overview=overview,
        basis=_basis(overview),
        counts_only=_counts_sentence(overview),
        scripted=scripted_sentence(overview.scripted, overview.sessions) if overview.scripted else "",
        problems=problems,
        notes=_notes(overview),
        instructions=first_of_each_state(instructions, MAX_ROWS),
        instruction_count=len(instructions),
        is_capped=len(overview.instructions) >= MAX_INSTRUCTIONS,
        files=files,
        anchors=Anchors(overview, files[:MAX_FILES]),
        most={"files": MAX_FILES, "rows": MAX_ROWS, "places": MAX_PLACES},
        checked=inventory_sentence(overview.inventory),
        charts=context_charts(overview),
        graph=pointers.lay_out(overview.scan.pointers),
        layout=pointers,
        pointers_to=pointers_to,
        documents={one.path: one for one in overview.documents},
        STATES=STATES,
        LOADS=LOADS,
        SOURCES=SOURCES,
        TRIMS=_TRIMS,
        check_states=check_states(overview),
        tally=tally,
        teams=teams,
        usage=usage,
        described=described,
        room=room,
        shorten=shorten,
        rule_sentence=rule_sentence,
        document_sentence=document_sentence,
        document_sentences=document_sentences,
        is_missed=is_missed,
    )


def _notes(overview: Overview) -> list[Finding]:
    notes = (one for one in overview.scan.findings if one.severity == "info")
    return [one for one in notes if not one.agents or not set(one.agents).isdisjoint(overview.agents)]


def _counts_sentence(overview: Overview) -> str:
    if not overview.counted:
        return ""
    return (
        f"For {overview.counted:,} of the {counted(overview.sessions, 'session')} there are only counts, from a "
        "summary or from a log that has been deleted. They are in the figures, and have no excerpts."
    )


def _basis(overview: Overview) -> str:
    """Say what evidence is behind a report."""
    records = [record for record in overview.scan.records if record.agent in overview.agents]
    versions = [(one.agent, one.version if one.version[:1].isdigit() else f"(as {one.version})") for one in records]
    agents = listed([f"{title(agent)} {version}" for agent, version in versions], 9)
    start = "the repository's root" if records[0].cwd == "." else f"{records[0].cwd}/"
    loads = f"Loading is {records[0].evidence} for {agents}, started in {start}."
    if not overview.sessions:
        return f"{loads} No session was found, so what was read and followed is unknown."
    days = f", {overview.days[0]} to {overview.days[1]}" if overview.days else ""
    kinds = overview.loads_evidence
    evidence = listed(
        [_EVIDENCE[name] + (f" for {count:,}" if len(kinds) > 1 else "") for name, count in kinds.items()]
    )
    sessions = counted(overview.sessions, "session")
    return f"{loads} Read and followed come from {sessions}{days}. What they had loaded {evidence}."


def project_markdown(overview: Overview) -> list[str]:
    basis = f"{_basis(overview)} {_counts_sentence(overview)}".strip()
    lines = [f"# Instructions in {markdown_text(overview.project)}", "", markdown_text(basis), ""]
    if overview.scripted:
        lines += [f"**{scripted_sentence(overview.scripted, overview.sessions)}**", ""]
    problems = Problems(overview)
    lines += ["## Needs attention", "", problems.headline(), ""]
    for problem in problems.all:
        for place in problem.places:
            said = [place.says, problem.cause and f"Cause: {problem.cause}", place.fix and f"Fix: {place.fix}"]
            said += [f"Try {'; or '.join(problem.advice.remedies)}."] if problem.advice else []
            lines.append(f"- **{STATES[problem.state][0]}**: {markdown_text(' '.join(filter(None, said)))}")
    lines += [f"- **note**: {markdown_text(note)}" for note in (*overview.scan.notes, *overview.unread)]
    funnels = [
        (title(one.agent), one.on_disk, one.loaded, one.later, one.sessions, _rate(one.read), _kept(one))
        for one in overview.funnels
    ]
    heading = ("agent", "instructions on disk", "loaded", "on demand", "sessions", "read", "followed")
    lines += ["", "## From disk to followed", "", *markdown_table([heading, *funnels])]
    files = [
        (
            row.file.path,
            *(LOADS[fate.load][0] for fate in row.fates),
            ", ".join(STATES[state][0] for state in row.worst_first),
        )
        for row in file_rows(overview, problems)
    ]
    lines += ["## Files by agents", "", *markdown_table([("file", *map(title, overview.agents), "problems"), *files])]
    for name, sentences in (
        ("Read", document_sentences(overview.documents)),
        ("Followed", _followed_sentences(overview)),
    ):
        if sentences and overview.sessions:
            lines += [f"## {name}", "", *(f"- {markdown_text(each)}" for each in sentences), ""]
    lines += [*_team_markdown(overview), *_context_markdown(overview)]
    if overview.trend:
        trend = [(one.start, one.sessions, _rate(one.read), _rate(one.followed)) for one in overview.trend]
        lines += ["", "## Over time", "", *markdown_table([(overview.unit, "sessions", "read", "followed"), *trend])]
    return lines


def _team_markdown(overview: Overview) -> Iterator[str]:
    if team := overview.team:
        yield from ("## Team", "", markdown_text(teams.team_sentence(team)), "")
        yield from (f"- {markdown_text(teams.difference_sentence(one))}" for one in team.differences)
        yield from [""] if team.differences else []
        for rows in (teams.group_rows(team), teams.other_project_rows(team)):
            yield from markdown_table(rows) if rows[1:] else []


def _context_markdown(overview: Overview) -> Iterator[str]:
    costs = [one for one in overview.scan.costs if one.agent in overview.agents]
    rows = [(title(one.agent), f"{one.bytes:,}", f"{one.tokens:,}", one.instructions) for one in costs]
    yield from ("## Context cost", "", *markdown_table([("agent", "bytes", "≈ tokens", "instructions"), *rows]))
    yield f"Tokens are estimated as bytes / 4. {uncounted_sentence({one.agent: one.uncounted for one in costs})}"
    for one in (one for one in overview.contexts if one.recorded):
        size = tokens(sum(part.bytes for part in one.parts))
        day = markdown_text((one.recorded or "")[:10])
        yield f"The first request of {title(one.agent)}, as recorded on {day}, had about {counted(size, 'token')}."
    if trims := [one for one in overview.sections if one.advice != "keep"]:
        yield ""
    for each in trims:
        said = f"{each.path}:{each.lines[0][0]} {each.heading}, {counted(each.tokens, 'token')}. {each.evidence}"
        yield f"- **{_TRIMS[each.advice][0]}**: {markdown_text(said)}"


def _followed_sentences(overview: Overview) -> list[str]:
    applied = [rule for rule in overview.rules if has_applied(rule)]
    names = rule_names(applied, overview.rules)
    sentences = [f"{name}: {rule_sentence(rule)}" for name, rule in zip(names, applied, strict=True)]
    if idle := len(overview.rules) - len(applied):
        sentences.append(f"{counted(idle, 'check')} never applied.")
    return [inventory_sentence(overview.inventory), *sentences]


def _kept(funnel: Funnel) -> str:
    return f"{_rate(funnel.followed)}, by {counted(funnel.checks, 'check')}" if funnel.checks else "unknown"


def _rate(rate: Rate) -> str:
    return f"{rate.count:,} of {rate.of:,}, {percent(rate.count / rate.of)}" if rate.of else "unknown"


def _lines(overview: Overview) -> Iterator[Row]:
    yield "path", "line", *overview.agents, "read", "sessions", "followed", "violated", "text"
    counts: dict[tuple[str, int | None], tuple[int, int]] = {}
    for rule in overview.rules if overview.sessions else ():
        followed, violated = counts.get((rule.file, rule.line), (0, 0))
        counts[rule.file, rule.line] = followed + rule.followed, violated + rule.violated
    for file in overview.files:
        for line in file.lines:
            read = line.read if line.unknown < overview.sessions else None
            verdicts = counts.get((file.path, line.number), (None, None))
            yield file.path, line.number, *line.marks, read, overview.sessions, *verdicts, line.text


def _loads(overview: Overview) -> Iterator[Row]:
    fields = ("path", "kind", "status", "reason", "bytes", "total_lines", "cut_line")
    yield "agent", "version", "evidence", *fields
    for record in overview.scan.records:
        for load in record.loads:
            yield record.agent, record.version, record.evidence, *(getattr(load, name) for name in fields)


def _findings(overview: Overview) -> Iterator[Row]:
    yield "check", "severity", "agents", "path", "line", "message", "fix"
    for one in overview.scan.findings:
        yield one.check, one.severity, " ".join(one.agents), one.path, one.line, one.message, one.fix


def _documents(overview: Overview) -> Iterator[Row]:
    yield "path", "kind", "offered", "relevant", "opened", "whole", "unknown", "searched"
    for one in overview.documents:
        yield one.path, one.kind, one.offered, one.opened.of, one.opened.count, one.whole, one.unknown, one.searched


def _rules(overview: Overview) -> Iterator[Row]:
    fields = ("id", "file", "line", "followed", "violated", "not_applicable", "unknown", "not_loaded", "asked", "text")
    yield fields
    yield from ([getattr(rule, name) for name in fields] for rule in overview.rules)


def _trend(overview: Overview) -> Iterator[Row]:
    yield overview.unit, "sessions", "opened", "relevant", "followed", "applied"
    for one in overview.trend:
        yield one.start, one.sessions, one.read.count, one.read.of, one.followed.count, one.followed.of


TABLES: dict[str, Callable[[Overview], Iterator[Row]]] = {
    "lines": _lines,
    "loads": _loads,
    "findings": _findings,
    "documents": _documents,
    "rules": _rules,
    "trend": _trend,
}
