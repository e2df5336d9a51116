"""What needs attention in a project, in sentences and in the order of the stages."""

from collections import Counter
from typing import NamedTuple

from heeded.loaded.scan import Report
from heeded.model.record import Load
from heeded.project.wording import counted, listed
from heeded.render import advice
from heeded.render.audits import EVIDENCE, document_sentence, rule_sentence
from heeded.render.loads import Cell, rows_of
from heeded.render.page.rendering import title
from heeded.trace.overview import Overview


class Item(NamedTuple):
    stage: str
    severity: str
    says: str
    path: str
    line: int | None = None
    fix: str = ""
    advice: "advice.Advice | None" = None
    rule: str | None = None


def attention(overview: Overview) -> list[Item]:
    items = [
        Item(
            "not loaded" if one.severity == "error" else "at risk",
            one.severity,
            one.message,
            one.path,
            one.line,
            one.fix,
        )
        for one in overview.scan.findings
        if one.severity != "info"
    ]
    for document in sorted(overview.documents, key=lambda one: one.opened.count - one.opened.of):
        if said := advice.for_document(document):
            items.append(Item("not read", "error", document_sentence(document), document.path, advice=said))
    for rule in sorted(overview.rules, key=lambda one: -one.violated):
        if rule.violated:
            says = f"“{rule.text}” was {rule_sentence(rule)}"
            items.append(Item("not followed", "error", says, rule.file, rule.line, "", advice.for_rule(rule), rule.id))
        elif rule.not_loaded:
            says = f"{counted(rule.not_loaded, 'session')} went against “{rule.text}” without having it loaded."
            items.append(Item("at risk", "warning", says, rule.file, rule.line, rule=rule.id))
    return sorted(items, key=lambda item: item.severity != "error")


def grouped(items: list[Item]) -> list[list[Item]]:
    """Where only the file differs, one sentence serves for all."""
    groups: dict[object, list[Item]] = {}
    for item in items:
        groups.setdefault((item.severity, item.says.replace(item.path, ""), item.fix, item.advice), []).append(item)
    return list(groups.values())


def headline(items: list[Item]) -> str:
    stages = Counter(item.stage for item in items)
    parts = [
        f"{counted(stages[stage], noun)} {rest}".strip()
        for stage, noun, rest in (
            ("not loaded", "fault", "in loading"),
            ("not read", "document", "seldom read"),
            ("not followed", "rule", "broken"),
            ("at risk", "warning", ""),
        )
        if stages[stage]
    ]
    return f"{listed(parts, 4)}." if parts else "Nothing needs attention."


def matrix(scan: Report) -> list[tuple[Load, list[Cell]]]:
    """Every file, with a cell for each agent."""
    rows = [(load, list(cells)) for load, cells in rows_of(scan)]
    return sorted(rows, key=lambda row: (all(tone in (None, "dim") for _, tone in row[1]), row[0].path))


def basis(overview: Overview) -> str:
    """The evidence behind a report."""
    records = [record for record in overview.scan.records if record.agent in overview.agents]
    agents = listed([f"{title(record.agent)} {record.version}" for record in records], 9)
    loads = f"Loads are {records[0].evidence} from {records[0].cwd}/ for {agents}."
    if not overview.sessions:
        return f"{loads} No session was found, so what was read and followed is unknown."
    days = f", {overview.days[0]} to {overview.days[1]}" if overview.days else ""
    evidence = listed([f"{EVIDENCE[name]} in {count:,}" for name, count in overview.loads_evidence.items()])
    return f"{loads} Read and followed are from {counted(overview.sessions, 'session')}{days} (loads {evidence})."
