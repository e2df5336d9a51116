"""A project's report as one HTML page, as Markdown and as CSV."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from heeded.followed.audit.results import Incident, Rate, RuleSummary
from heeded.loaded.findings.collect import by_cause
from heeded.loaded.scan import Report
from heeded.model.record import Load
from heeded.on_disk.pointers import Pointer
from heeded.project.wording import counted, listed
from heeded.render import usage
from heeded.render.audits import (
    EVIDENCE,
    Advice,
    advice_for_document,
    advice_for_rule,
    document_sentence,
    document_sentences,
    has_applied,
    is_missed,
    percent,
    rule_names,
    rule_sentence,
    scripted_sentence,
)
from heeded.render.corrections import next_step
from heeded.render.costs import by_row, room
from heeded.render.inventory import checked_count, inventory_sentence
from heeded.render.page.rendering import render, title
from heeded.render.scans import LEGEND, Cell, rows_of
from heeded.render.style import Row, markdown_table, markdown_text, shorten
from heeded.render.uncounted import described, tally, uncounted_sentence
from heeded.trace.coverage import FileCoverage, Line
from heeded.trace.overview import Funnel, Overview

_FOLD_FROM, _AROUND_A_FOLD = 24, 4
_MAX_OPEN = 3
MAX_POINTERS = 24
WIDTH, HEIGHT, MARGIN = 290, 46, 32
_ACROSS, _DOWN = 380, 58


class AttentionItem(NamedTuple):
    stage: str
    severity: str
    says: str
    path: str
    line: int | None = None
    fix: str = ""
    advice: Advice | None = None
    rule: str | None = None
    evidence: tuple[Incident, ...] = ()
    cause: int | None = None


class Graph(NamedTuple):
    nodes: dict[str, tuple[int, int]]
    """Each file's top left corner."""
    edges: list[str]
    """SVG paths."""
    width: int
    height: int


class Stretch(NamedTuple):
    lines: Sequence[Line]
    folded: bool


class FileView(NamedTuple):
    """One file as the page shows it."""

    file: FileCoverage
    stretches: list[Stretch]
    rules: dict[int, list[RuleSummary]]
    cuts: dict[int, list[str]]
    reasons: dict[str, list[str]]
    """Why it, or a part of it, is not there at start-up, with the agents for which that holds."""
    open: bool


class Anchors:
    """The page's link targets. They are numbers, so that no text of the user's is ever part of a link."""

    def __init__(self, overview: Overview) -> None:
        self._files = {file.path: (index, len(file.lines)) for index, file in enumerate(overview.files)}
        self._rules = {rule.id: index for index, rule in enumerate(overview.rules)}

    def file(self, path: str, line: int | None = None) -> str | None:
        if path not in self._files:
            return None
        index, shown = self._files[path]
        return f"f{index}-{line}" if line and line <= shown else f"f{index}"

    def rule(self, identity: str) -> str:
        return f"r{self._rules[identity]}"


def project_html(overview: Overview) -> str:
    """Return a project's report as one HTML page, which needs no network and holds no script."""
    items = _attention(overview)
    wanted: dict[str, set[int]] = {}
    for item in items:
        wanted.setdefault(item.path, set()).add(item.line or 1)
    opened = [*(file.path for file in overview.files[:1]), *wanted][:_MAX_OPEN]
    costs = [cost for cost in overview.scan.costs if cost.agent in overview.agents]
    return render(
        "project.html",
        overview=overview,
        basis=_basis(overview),
        scripted=scripted_sentence(overview.scripted, overview.sessions) if overview.scripted else "",
        groups=_grouped(items),
        headline=_headline(overview, items),
        checked=inventory_sentence(overview.inventory),
        has_applied=has_applied,
        idle=[rule for rule in overview.rules if not has_applied(rule)],
        anchors=Anchors(overview),
        sheets=[_sheet(overview, file, wanted.get(file.path, ()), file.path in opened) for file in overview.files],
        matrix=_matrix(overview.scan),
        legend=LEGEND,
        graph=_lay_out(overview.scan.pointers),
        layout={"MAX_POINTERS": MAX_POINTERS, "WIDTH": WIDTH, "HEIGHT": HEIGHT, "MARGIN": MARGIN},
        documents={one.path: one for one in overview.documents},
        costs=[(cost, by_row(cost)) for cost in costs],
        tally=tally,
        usage=usage,
        described=described,
        most_bytes=max((cost.bytes for cost in costs), default=0),
        room=room,
        shorten=shorten,
        rule_sentence=rule_sentence,
        document_sentences=document_sentences,
        is_missed=is_missed,
    )


def _sheet(overview: Overview, file: FileCoverage, noted: Collection[int], is_open: bool) -> FileView:
    rules: dict[int, list[RuleSummary]] = {}
    for rule in overview.rules:
        if rule.file == file.path and rule.line:
            rules.setdefault(rule.line, []).append(rule)
    cuts = {line: [agent for agent, own in file.cuts.items() if own == line] for line in file.cuts.values()}
    reasons: dict[str, list[str]] = {}
    for agent, reason in file.reasons.items():
        reasons.setdefault(reason, []).append(agent)
    return FileView(file, list(_stretches(file.lines, {*noted, *rules, *cuts})), rules, cuts, reasons, is_open)


def _stretches(lines: Sequence[Line], noted: Collection[int]) -> Iterator[Stretch]:
    """Split the lines so that the middle of a long run with the same marks is folded."""
    shown: list[Line] = []
    for _, alike in groupby(lines, lambda line: (line.marks, line.read, line.number in noted)):
        run = list(alike)
        if len(run) < _FOLD_FROM or run[0].number in noted or len(run) == len(lines):
            shown += run
            continue
        yield Stretch([*shown, *run[:_AROUND_A_FOLD]], False)
        yield Stretch(run[_AROUND_A_FOLD:-_AROUND_A_FOLD], True)
        shown = run[-_AROUND_A_FOLD:]
    if shown:
        yield Stretch(shown, False)


def _attention(overview: Overview) -> list[AttentionItem]:
    """List what needs attention: errors first, then in the order of the stages."""
    items = []
    for number, cause in enumerate(by_cause(one for one in overview.scan.findings if one.severity != "info"), 1):
        severity = cause[0].severity
        stage = "not loaded" if severity == "error" else "at risk"
        first_at = {(one.path, one.line): one for one in reversed(cause)}
        for one in (one for one in cause if first_at[one.path, one.line] is one):
            items.append(AttentionItem(stage, severity, one.message, one.path, one.line, one.fix, cause=number))
    for document in sorted(overview.documents, key=lambda one: one.opened.count - one.opened.of):
        if said := advice_for_document(document):
            items.append(AttentionItem("not read", "error", document_sentence(document), document.path, advice=said))
    sharing = Counter((rule.file, rule.text) for rule in overview.rules)
    for rule in sorted(overview.rules, key=lambda one: -one.violated):
        if rule.violated:
            says = f"“{rule.text}” was {rule_sentence(rule)}"
            if rule.in_words and sharing[rule.file, rule.text] > 1:
                says += f" The check: {rule.in_words}"
            items.append(
                AttentionItem("not followed", "error", says, rule.file, rule.line, "", advice_for_rule(rule), rule.id)
            )
        elif rule.not_loaded:
            says = f"{counted(rule.not_loaded, 'session')} went against “{rule.text}” without having it loaded."
            items.append(AttentionItem("at risk", "warning", says, rule.file, rule.line, rule=rule.id))
    for seen in overview.observations:
        place = (seen.file or "", seen.line)
        items.append(AttentionItem("observed", "warning", seen.message, *place, seen.next_step, evidence=seen.evidence))
    for told in (one for one in overview.corrections if one.stage != "written_later"):
        path, line = (told.covered_by.file, told.covered_by.line) if told.covered_by else ("", None)
        says = f"Users corrected this in {counted(told.sessions, 'session')}: {told.summary}"
        items.append(AttentionItem("corrected", "warning", says, path, line, next_step(told)))
    return sorted(items, key=lambda item: item.severity != "error")


def _grouped(items: list[AttentionItem]) -> list[list[AttentionItem]]:
    """Group the items in which only the file differs, so that one sentence serves for all."""
    groups: dict[object, list[AttentionItem]] = {}
    for item in items:
        groups.setdefault(
            item.cause or (item.severity, item.says.replace(item.path, ""), item.fix, item.advice), []
        ).append(item)
    return list(groups.values())


def _headline(overview: Overview, items: list[AttentionItem]) -> str:
    stages = Counter(item.stage for item in items)
    parts = [
        f"{counted(stages[stage], noun)} {rest}".strip()
        for stage, noun, rest in (
            ("not loaded", "fault", "in loading"),
            ("not read", "document", "seldom read"),
            ("not followed", "rule", "broken"),
            ("at risk", "warning", ""),
            ("observed", "observation", ""),
            ("corrected", "recurring correction", ""),
        )
        if stages[stage]
    ]
    found = f"{listed(parts, 4)}." if parts else "Nothing needs attention."
    return f"{checked_count(overview.inventory)}. {found}" if overview.inventory.total else found


def _matrix(scan: Report) -> list[tuple[Load, list[Cell]]]:
    """Return every file, with a cell for each agent."""
    rows = [(load, list(cells)) for load, cells in rows_of(scan)]
    return sorted(rows, key=lambda row: (all(tone in (None, "dim") for _, tone in row[1]), row[0].path))


def _basis(overview: Overview) -> str:
    """Say what evidence is behind a report."""
    records = [record for record in overview.scan.records if record.agent in overview.agents]
    agents = listed([f"{title(record.agent)} {record.version}" for record in records], 9)
    loads = f"Loads are {records[0].evidence} from {records[0].cwd}/ for {agents}."
    if not overview.sessions:
        return f"{loads} No session was found, so what was read and followed is unknown."
    days = f", {overview.days[0]} to {overview.days[1]}" if overview.days else ""
    evidence = listed([f"{EVIDENCE[name]} in {count:,}" for name, count in overview.loads_evidence.items()])
    return f"{loads} Read and followed are from {counted(overview.sessions, 'session')}{days} (loads {evidence})."


def _lay_out(pointers: Sequence[Pointer]) -> Graph:
    """Lay out the pointer graph, with a column for each hop. A file is no higher than the first that points to it."""
    shown = sorted(pointers, key=lambda one: (one.hops, one.source.count("/")))[:MAX_POINTERS]
    sources = {one.source for one in shown if one.hops == 1}
    cells: dict[str, tuple[int, int]] = {}
    free: dict[int, int] = {}

    def place(path: str, column: int, least: int) -> None:
        if path not in cells:
            cells[path] = column, max(least, free.get(column, 0))
            free[column] = cells[path][1] + 1

    for one in shown:
        place(one.source, 0, free.get(1, 0))
        place(one.target, 0 if one.target in sources else one.hops, cells[one.source][1])
    nodes = {path: (MARGIN + column * _ACROSS, 2 + row * _DOWN) for path, (column, row) in cells.items()}
    return Graph(
        nodes,
        [_curve(nodes[one.source], nodes[one.target]) for one in shown],
        max((x for x, _ in nodes.values()), default=0) + WIDTH + 2,
        max((y for _, y in nodes.values()), default=0) + HEIGHT + 2,
    )


def _curve(source: tuple[int, int], target: tuple[int, int]) -> str:
    """Return an arrow's path. Within a column, or back to an earlier one, it leaves on the left."""
    x, y, end_y = source[0] + WIDTH, source[1] + HEIGHT // 2, target[1] + HEIGHT // 2
    if target[0] > source[0]:
        return f"M{x} {y}C{x + 45} {y} {target[0] - 45} {end_y} {target[0] - 2} {end_y}"
    end_x, bend = (target[0] - 2, -36) if target[0] == source[0] else (target[0] + WIDTH + 2, 36)
    return f"M{source[0]} {y + 10}C{source[0] - 36} {y + 10} {end_x + bend} {end_y - 10} {end_x} {end_y - 10}"


def project_markdown(overview: Overview) -> list[str]:
    lines = [f"# Instructions in {markdown_text(overview.project)}", "", markdown_text(_basis(overview)), ""]
    if overview.scripted:
        lines += [f"**{scripted_sentence(overview.scripted, overview.sessions)}**", ""]
    items = _attention(overview)
    lines += ["## Needs attention", "", _headline(overview, items), ""]
    for item in items:
        remedy = f" Fix: {item.fix}" if item.fix else ""
        remedy += f" Worth testing: {'; or '.join(item.advice.remedies)}." if item.advice else ""
        lines.append(f"- **{item.stage}**: {markdown_text(item.says + remedy)}")
    lines += [f"- **note**: {markdown_text(note)}" for note in (*overview.scan.notes, *overview.unread)]
    funnels = [
        (title(one.agent), one.on_disk, one.loaded, one.later, one.sessions, _rate(one.read), _kept(one))
        for one in overview.funnels
    ]
    heading = ("agent", "instructions on disk", "loaded", "on demand", "sessions", "read", "followed")
    lines += ["", "## From disk to followed", "", *markdown_table([heading, *funnels])]
    agents = [title(record.agent) for record in overview.scan.records]
    files = [(load.path, *(text for text, _ in cells)) for load, cells in _matrix(overview.scan)]
    lines += ["## Files by agents", "", *markdown_table([("file", *agents), *files])]
    for name, sentences in (
        ("Read", document_sentences(overview.documents)),
        ("Followed", _followed_sentences(overview)),
    ):
        if sentences and overview.sessions:
            lines += [f"## {name}", "", *(f"- {markdown_text(each)}" for each in sentences), ""]
    costs = [(title(one.agent), f"{one.bytes:,}", f"{one.tokens:,}", one.instructions) for one in overview.scan.costs]
    lines += ["## Context cost", "", *markdown_table([("agent", "bytes", "≈ tokens", "instructions"), *costs])]
    uncounted = uncounted_sentence({one.agent: one.uncounted for one in overview.scan.costs})
    lines.append(f"Tokens are estimated as bytes / 4. {uncounted}")
    if overview.trend:
        trend = [(one.start, one.sessions, _rate(one.read), _rate(one.followed)) for one in overview.trend]
        lines += ["", "## Over time", "", *markdown_table([(overview.unit, "sessions", "read", "followed"), *trend])]
    return lines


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
