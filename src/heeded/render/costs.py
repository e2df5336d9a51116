"""Context cost, for a terminal."""

from collections.abc import Sequence

from heeded.loaded.compare.diff import Comparison
from heeded.loaded.scan import Cost, FileCost, Report
from heeded.model.record import Budget, tokens
from heeded.render.changes import changes_text
from heeded.render.scans import findings_text, summary, unknown_note
from heeded.render.style import Style

_CAVEAT = (
    "Tokens are estimated as bytes / 4. Instructions are the list items, table rows, paragraphs and descriptions that "
    "are sent; the published count is of bullets, numbered lines and headings on disk. Size is a cost: it does not "
    "say what will be followed."
)


def costs_text(report: Report, style: Style) -> list[str]:
    lines: list[str] = []
    for record in report.records:
        here, *below = [cost for cost in report.costs if cost.agent == record.agent]
        rows: list[list[str]] = [[f"{here.agent}, from {here.cwd}/", "bytes", "≈ tokens", "instructions"]]
        rows += [[name, *_figures(files)] for name, files in by_row(here).items()]
        rows.append([f"always loaded (published count {here.published_count})", *_figures(here.files)])
        rows.append(["on demand, at most", f"{here.on_demand_bytes:,}", f"{tokens(here.on_demand_bytes):,}", ""])
        rows += [[f"always, from {cost.cwd}/", *_figures(cost.files)] for cost in below if cost.bytes != here.bytes]
        lines += style.table(rows, right=True)
        lines += [line for budget in here.budgets for line in style.wrap(room(budget), 2)]
        if unknown := unknown_note(record):
            lines += style.wrap(f"Not counted: {unknown}.", 2)
        lines.append("")
    findings = f"{summary(report.findings)} `heeded` without --cost shows them." if report.findings else ""
    return [*lines, *style.bullets(report.notes), *style.wrap(f"{_CAVEAT} {findings}")]


def comparison_text(comparison: Comparison, subject: str, baseline: str, style: Style) -> list[str]:
    lines = style.wrap(f"Always loaded in {subject}, against {baseline}:")
    for change in comparison.changes:
        now, was = change.subject, change.baseline
        if not (now.files or was.files):
            continue
        rows = [
            [change.agent, "this", "against", "change"],
            ["bytes", *_change(now.bytes, was.bytes)],
            ["≈ tokens", *_change(now.tokens, was.tokens)],
            ["instructions", *_change(now.instructions, was.instructions)],
            ["published count", *_change(now.published_count, was.published_count)],
        ]
        sizes = [
            {name: sum(file.bytes for file in files) for name, files in by_row(side).items()} for side in (now, was)
        ]
        for name in sizes[0] | sizes[1]:
            pair = [side.get(name, 0) for side in sizes]
            rows += [[f"  bytes of {name}", *_change(*pair)]] if pair[0] != pair[1] else []
        lines += ["", *style.table(rows, right=True)]
    lines += changes_text(comparison.instruction_changes, baseline, style)
    lines += ["", *style.bullets(comparison.subject.notes), *style.wrap(_CAVEAT)]
    lines += findings_text(comparison.new_findings, style)
    return [*lines, "", f"New in {subject}: {summary(comparison.new_findings).lower()}"]


def by_row(cost: Cost) -> dict[str, list[FileCost]]:
    rows: dict[str, list[FileCost]] = {}
    for file in cost.files:
        is_listing = file.kind in ("skill", "command", "subagent")
        rows.setdefault(f"{file.kind} listing" if is_listing else file.path, []).append(file)
    return rows


def _figures(files: Sequence[FileCost]) -> list[str]:
    size = sum(file.bytes for file in files)
    return [f"{size:,}", f"{tokens(size):,}", f"{sum(file.instructions for file in files):,}"]


def _change(now: int, was: int) -> list[str]:
    return [f"{now:,}", f"{was:,}", f"{now - was:+,}"]


def room(budget: Budget) -> str:
    left = budget.limit - budget.used
    return f"{budget.name}: {abs(left):,} {budget.unit} {'left of' if left >= 0 else 'over'} {budget.limit:,}"
