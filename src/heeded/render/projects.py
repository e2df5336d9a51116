"""Many projects at once, for a terminal: the audit of all of a machine's, and the scan of a folder of repositories."""

import shlex
from collections.abc import Iterator, Sequence

from heeded.loaded.findings.collect import by_cause
from heeded.model.findings import Finding
from heeded.model.inventory import RuleInventory
from heeded.project.wording import counted, listed
from heeded.render.audits import evidence_lines
from heeded.render.inventory import checked_count
from heeded.render.style import Style
from heeded.render.teams import retention_sentence
from heeded.trace.projects import PersonalRule, ProjectAudit, ProjectsAudit
from heeded.trace.repositories import RepositoryScan

_MAX_ROWS, _MAX_EXPLAINED = 30, 5
Cells = list[str | tuple[str, str | None]]


def _findings_cell(findings: Sequence[Finding], error: str | None) -> tuple[str, str | None]:
    if error:
        return "could not be read", "error"
    causes = [group[0].severity for group in by_cause(findings)]
    said = [counted(causes.count(each), each) for each in ("error", "warning") if each in causes]
    return (", ".join(said), causes[0]) if said else ("none", "dim")


def projects_text(audited: ProjectsAudit, style: Style, everything: bool) -> list[str]:
    projects = audited.projects if everything else audited.projects[:_MAX_ROWS]
    sessions, real = sum(one.sessions for one in audited.projects), [one for one in audited.projects if one.path]
    lines = [*style.wrap(f"{counted(sessions, 'session')} in {counted(len(real), 'project')}, worst first."), ""]
    lines += style.table(
        [["project", "sessions", "last", "findings", "rules checked", "broken"], *map(_cells, projects)]
    )
    if len(projects) < len(audited.projects):
        lines.append(f"… and {len(audited.projects) - len(projects):,} more; --all shows them")
    troubled = [one for one in real if one.error or one.broken or one.findings]
    lines += ["", style.paint("Needs attention", "bold")] if troubled else []
    for one in troubled if everything else troubled[:_MAX_EXPLAINED]:
        lines += style.wrap(f"{one.path}: {' '.join(_troubles(one))}", 4, "  -")
    lines += _personal(audited, style, everything)
    notes = [*audited.unread[:_MAX_EXPLAINED], *retention_sentence({name for one in projects for name in one.agents})]
    if len(real) < len(audited.projects):
        notes.append("(no project) has the sessions whose folder is gone, or is no project. Only your own rules apply.")
    return [*lines, "", *style.bullets(notes), "`heeded audit` in a project's folder has its evidence."]


def _cells(one: ProjectAudit) -> Cells:
    known = one.path and not one.error
    checked = f"{one.checked:,} of {one.rules:,}" if known else "-"
    otherwise = f"{one.unknown:,} unknown" if one.unknown else "none" if one.checked else "-"
    broken = (counted(len(one.broken), "check"), "error") if one.broken else (otherwise, "dim")
    findings = _findings_cell(one.findings, one.error) if one.path else ("-", "dim")
    return [one.path or one.name, f"{one.sessions:,}", one.last_day or "?", findings, checked, broken]


def _troubles(one: ProjectAudit) -> Iterator[str]:
    if one.error:
        yield f"{one.error.rstrip('.')}."
    for finding in one.findings[:1]:
        yield f"{finding.message} Fix: {finding.fix}"
    for rule in one.broken[:1]:
        yield f'"{rule.text}" was broken in {rule.violated:,} of {counted(rule.rate.of, "session")} where it applied.'


def _personal(audited: ProjectsAudit, style: Style, everything: bool) -> list[str]:
    rules = audited.personal_rules
    if not audited.personal_total:
        return []
    lines = ["", style.paint("Your personal rules, in all projects", "bold")]
    checked = len({(one.file, one.line) for one in rules})
    lines += style.wrap(f"{checked_count(RuleInventory(total=audited.personal_total, checked=checked))}.", 2)
    shown = [one for one in rules if everything or one.rate.of or one.unknown or one.not_loaded]
    for one in shown:
        lines += style.wrap(_rule_sentence(one), 4, "  -", "error" if one.violated else None)
        lines += [
            line for verdict in one.violations[: None if everything else 1] for line in evidence_lines(verdict, style)
        ]
    if len(shown) < len(rules):
        lines += style.wrap(f"{counted(len(rules) - len(shown), 'check')} never applied; --all shows them.", 4, "  …")
    return lines


def _rule_sentence(one: PersonalRule) -> str:
    applied = f"{counted(one.rate.of, 'session')} where it applied"
    worst = sorted(one.by_project.items(), key=lambda each: each[1].count - each[1].of)
    places = [f"{name} ({own.of - own.count:,} of {own.of:,})" for name, own in worst if own.count < own.of]
    said = (
        f"broken in {one.violated:,} of {applied}: {listed(places)}" if one.violated else f"followed in all {applied}"
    )
    parts = [said if one.rate.of else "not seen to apply"]
    parts += [f"unknown in {one.unknown:,}"] if one.unknown else []
    parts += [f"{one.not_loaded:,} more went against it without having it loaded"] if one.not_loaded else []
    return f'"{one.text}" ({one.file}:{one.line}): {"; ".join(parts)}.'


def repositories_text(folder: str, rows: Sequence[RepositoryScan], style: Style) -> list[str]:
    table: list[Cells] = [["repository", "findings", "≈ tokens of instructions in every session"]]
    for row in rows:
        tokens = ", ".join(f"{agent} {size:,}" for agent, size in row.tokens.items()) or "no agent in use"
        table.append([row.path, _findings_cell(row.findings, row.error), (tokens, None if row.tokens else "dim")])
    lines = style.table(table)
    troubled = [row for row in rows if row.error or row.findings][:_MAX_EXPLAINED]
    lines += (
        ["", *style.bullets(f"{row.path}: {row.error or row.findings[0].message}" for row in troubled)]
        if troubled
        else []
    )
    first = rows[0].path if folder == "." else f"{folder.rstrip('/')}/{rows[0].path}"
    number = f"{len(rows):,} {'repository' if len(rows) == 1 else 'repositories'}"
    step = f"`heeded scan {shlex.quote(first)}` shows one in full; `heeded audit --all-projects` reads their sessions."
    return [*lines, "", *style.wrap(f"{number}. {step}")]
