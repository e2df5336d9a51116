"""Context cost, for a terminal."""

from collections.abc import Sequence

from heeded.agents import get_agent
from heeded.loaded.compare.diff import Comparison
from heeded.loaded.scan import Cost, FileCost, Report
from heeded.loaded.section_costs import SectionCost
from heeded.model.record import Budget, tokens
from heeded.project.wording import counted, listed
from heeded.render.changes import changes_text
from heeded.render.scans import findings_text, of_agents_in_use, summary, unknown_note
from heeded.render.style import Style, safe, shorten
from heeded.render.uncounted import MEASURE, OWN_PART, described, new_sentence, tally
from heeded.text.lines import describe

_CAVEAT = (
    f"No figure holds {OWN_PART}. Tokens are estimated as bytes / 4. "
    "Instructions are the list items, table rows, paragraphs and descriptions that "
    "are sent. Size is a cost: it does not say what will be followed."
)
_ON_DISK = "bullets, steps and headings on disk"
_MAX_SECTIONS, _SMALL_TOKENS = 6, 25
_LONGEST_HEADING = 44


def costs_text(report: Report, style: Style, everything: bool = False) -> list[str]:
    lines: list[str] = []
    spelt_out: set[FileCost] = set()
    report = report if everything else of_agents_in_use(report)
    for record in report.records:
        here, *below = [cost for cost in report.costs if cost.agent == record.agent]
        rows: list[list[str]] = [[f"{here.agent}, from {here.cwd}/", "bytes", "≈ tokens", "instructions"]]
        for name, files in by_row(here).items():
            rows.append([name, *_figures(files)])
            # Agents that get the same text of a file share its rows.
            rows += _section_rows(files[0].sections, everything) if everything or files[0] not in spelt_out else []
            spelt_out.add(files[0])
        rows.append(["files always loaded", *_figures(here.files)])
        rows += [[f"  {_ON_DISK}", "", "", f"{here.published_count:,}"]] if everything else []
        rows.append(["on demand, at most", f"{here.on_demand_bytes:,}", f"{tokens(here.on_demand_bytes):,}", ""])
        rows += [[f"always, from {cost.cwd}/", *_figures(cost.files)] for cost in below if cost.bytes != here.bytes]
        lines += style.table(rows, right=True)
        lines += [line for budget in here.budgets for line in style.wrap(room(budget), 2)]
        if unknown := unknown_note(record):
            lines += style.wrap(f"Not counted: {unknown}.", 2)
        if here.uncounted:
            names = listed(described(here.uncounted), len(here.uncounted) if everything else 6)
            lines += style.wrap(f"Not counted: {tally(here.uncounted)}: {names}.", 2)
        lines.append("")
    findings = f"{summary(report.findings)} `heeded` without --cost shows them." if report.findings else ""
    return [*lines, *style.bullets(report.notes), *style.wrap(f"{_caveat(report)} {findings}")]


def _caveat(report: Report) -> str:
    return f"{_CAVEAT} {MEASURE}" if any(get_agent(record.agent).probe for record in report.records) else _CAVEAT


def _section_rows(sections: Sequence[SectionCost], everything: bool) -> list[list[str]]:
    """Return rows for a file's largest sections, and one for the rest. `everything` gives all, in the file's order."""
    largest = sorted(sections, key=lambda one: -one.bytes)[:_MAX_SECTIONS]
    shown = sections if everything else [one for one in largest if one.tokens >= _SMALL_TOKENS]
    if len(sections) < 2 or not shown:
        return []
    rest = [one for one in sections if not everything and one not in shown]
    if len(rest) == 1:
        shown, rest = [*shown, *rest], []
    sizes = [(section_name(one), one.bytes) for one in shown]
    sizes += [(f"{counted(len(rest), 'smaller section')} (--all)", sum(one.bytes for one in rest))] if rest else []
    return [[f"  {name}", f"{size:,}", f"{tokens(size):,}", ""] for name, size in sizes]


def section_name(section: SectionCost) -> str:
    """Return words such as `Testing, lines 40-62`."""
    heading = shorten(safe(section.heading), _LONGEST_HEADING) if section.level else "(before the first heading)"
    span = describe(((section.lines[0][0], section.lines[-1][1]),)) if section.lines else ""
    return f"{heading}, {'lines' if '-' in span else 'line'} {span}" if span else heading


def comparison_text(comparison: Comparison, subject: str, baseline: str, style: Style) -> list[str]:
    lines = style.wrap(f"The files that are always loaded in {subject}, against {baseline}:")
    for change in comparison.changes:
        now, was = change.subject, change.baseline
        if not (now.files or was.files or now.uncounted or was.uncounted):
            continue
        rows = [
            [change.agent, "this", "against", "change"],
            ["bytes", *_change(now.bytes, was.bytes)],
            ["≈ tokens", *_change(now.tokens, was.tokens)],
            ["instructions", *_change(now.instructions, was.instructions)],
            [_ON_DISK, *_change(now.published_count, was.published_count)],
        ]
        sizes = [
            {name: sum(file.bytes for file in files) for name, files in by_row(side).items()} for side in (now, was)
        ]
        for name in sizes[0] | sizes[1]:
            pair = [side.get(name, 0) for side in sizes]
            rows += [[f"  bytes of {name}", *_change(*pair)]] if pair[0] != pair[1] else []
        if now.uncounted or was.uncounted:
            rows.append(["not counted", tally(now.uncounted) or "-", tally(was.uncounted) or "-", ""])
        lines += ["", *style.table(rows, right=True)]
    if added := new_sentence(comparison.new_uncounted):
        lines += ["", *style.wrap(added)]
    lines += changes_text(comparison.instruction_changes, baseline, style)
    lines += ["", *style.bullets(comparison.subject.notes), *style.wrap(_caveat(comparison.subject))]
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
