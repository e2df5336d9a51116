"""A project's report as Markdown and as CSV."""

from collections.abc import Callable, Iterator

from heeded.followed.audit.results import Rate
from heeded.render.audits import document_sentence, percent, rule_sentence, scripted_sentence
from heeded.render.page.project import attention, basis, headline, matrix
from heeded.render.page.rendering import title
from heeded.render.style import Row, markdown_table, markdown_text
from heeded.trace.overview import Overview


def project_markdown(overview: Overview) -> list[str]:
    lines = [f"# Instructions in {markdown_text(overview.project)}", "", markdown_text(basis(overview)), ""]
    if overview.scripted:
        lines += [f"**{scripted_sentence(overview.scripted, overview.sessions)}**", ""]
    items = attention(overview)
    lines += ["## Needs attention", "", headline(items), ""]
    for item in items:
        remedy = f" Fix: {item.fix}" if item.fix else ""
        remedy += f" Worth testing: {'; or '.join(item.advice.remedies)}." if item.advice else ""
        lines.append(f"- **{item.stage}**: {markdown_text(item.says + remedy)}")
    lines += [f"- **note**: {markdown_text(note)}" for note in (*overview.scan.notes, *overview.unread)]
    funnels = [
        (title(one.agent), one.on_disk, one.loaded, one.later, one.sessions, _rate(one.read), _rate(one.followed))
        for one in overview.funnels
    ]
    heading = ("agent", "instructions on disk", "loaded", "on demand", "sessions", "read", "followed")
    lines += ["", "## From disk to followed", "", *markdown_table([heading, *funnels])]
    agents = [title(record.agent) for record in overview.scan.records]
    files = [(load.path, *(text for text, _ in cells)) for load, cells in matrix(overview.scan)]
    lines += ["## Files by agents", "", *markdown_table([("file", *agents), *files])]
    for name, sentences in (
        ("Read", [document_sentence(one) for one in overview.documents]),
        ("Followed", [f"“{rule.text}” ({rule.file}): {rule_sentence(rule)}" for rule in overview.rules]),
    ):
        if sentences and overview.sessions:
            lines += [f"## {name}", "", *(f"- {markdown_text(each)}" for each in sentences), ""]
    costs = [(title(one.agent), f"{one.bytes:,}", f"{one.tokens:,}", one.instructions) for one in overview.scan.costs]
    lines += ["## Context cost", "", *markdown_table([("agent", "bytes", "≈ tokens", "instructions"), *costs])]
    lines.append("Tokens are estimated as bytes / 4.")
    if overview.trend:
        trend = [(one.start, one.sessions, _rate(one.read), _rate(one.followed)) for one in overview.trend]
        lines += ["", "## Over time", "", *markdown_table([(overview.unit, "sessions", "read", "followed"), *trend])]
    return lines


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
    yield "path", "kind", "offered", "relevant", "opened", "whole", "unknown"
    for one in overview.documents:
        yield one.path, one.kind, one.offered, one.opened.of, one.opened.count, one.whole, one.unknown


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
