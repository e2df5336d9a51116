"""The table of files by agents."""

from collections.abc import Sequence

from heeded.agents import get_agent
from heeded.agents.shared.reasons import OVER_LIMIT
from heeded.loaded.scan import Report
from heeded.model.record import Load, LoadRecord
from heeded.project.wording import because, is_overridden, listed
from heeded.render.style import Style

MAX_ROWS = 24
_GROUP_FROM = 3
_LOSSES = frozenset({"shadowed", "cut", "turned-off", "wrong-name", "unreadable", "front-matter", "skill-unseen"})
_LOSSES_BY_REASON = frozenset({"import-lost", "ignored-setting", "skill-listing"})
_NO_INSTRUCTIONS = ("settings", "document", "hook")
_PLURALS = {"skill": "skills", "rule": "rules", "subagent": "subagents", "command": "commands"}
LEGEND = {
    "yes": "sent at start-up",
    "cut": "stops in that line",
    "listed": "offered by name",
    "later": "sent on demand",
    "inside": "sent if started in its folder",
    "LOST": "see below",
    "garbled": "in lines that are not UTF-8",
    "off": "by a setting, variable or argument",
    "-": "not loaded from here",
    "?": "unknown",
}

Cell = tuple[str, str | None]


def table(report: Report, style: Style, every_file: bool = False) -> list[str]:
    rows = rows_of(report)
    if not every_file:
        telling = [row for row in rows if any(text.rstrip("*") != "-" for text, _ in row[1])]
        rows = telling or [row for row in rows if row[0].kind not in _NO_INSTRUCTIONS]
    if not rows:
        return ["No instruction files were found."]
    rows.sort(key=lambda row: _rank(*row))
    named = [(load.path, cells) for load, cells in rows] if every_file else _grouped(rows)
    hidden = 0 if every_file or len(named) <= MAX_ROWS + 1 else len(named) - MAX_ROWS
    if hidden:
        # Losses keep their rows.
        kept = sorted(
            range(len(named)), key=lambda index: index > 5 and all(tone != "error" for _, tone in named[index][1])
        )
        named = [named[index] for index in sorted(kept[:MAX_ROWS])]
    heading = ["file", *(record.agent for record in report.records)]
    body: list[list[str | Cell]] = [[name, *cells] for name, cells in named]
    lines = style.table([heading, *body, _totals(report)])
    if hidden:
        lines.insert(-1, style.paint(f"… {hidden} more rows; --all shows every file", "dim"))
    texts = {text for _, cells in named for text, _ in cells}
    used = {text.split()[0].rstrip("*") for text in texts}
    legend = "; ".join(f"{word} {meaning}" for word, meaning in LEGEND.items() if word in used)
    if any(text.endswith("*") for text in texts):
        legend += "; * predicted, since the probe could not show it"
    return [*lines, *(style.paint(line, "dim") for line in style.wrap(f"({legend})"))]


def rows_of(report: Report) -> list[tuple[Load, tuple[Cell, ...]]]:
    """Every file, with a cell for each agent. In a probe, a cell that was not measured has a star."""
    columns = [_column(report, record) for record in report.records]
    by_path: dict[str, Load] = {}
    for load in (load for record in report.records for load in record.loads):
        if load.path not in by_path or (load.reached and not by_path[load.path].reached):
            by_path[load.path] = load
    return [(load, tuple(column.get(path, ("-", "dim")) for column in columns)) for path, load in by_path.items()]


def _column(report: Report, record: LoadRecord) -> dict[str, Cell]:
    findings = [one for one in report.findings if record.agent in one.agents and not one.cwd]
    lost = {one.path for one in findings if one.check in _LOSSES}
    # An import's finding stands at the importing file.
    causes = {(one.path, one.reason) for one in findings if one.check in _LOSSES_BY_REASON}
    predicted = set(record.probe.predicted if record.probe else ())
    cells = {}
    for load in record.loads:
        has_cause = load.status == "skipped" and not causes.isdisjoint(
            {(load.path, load.reason), (load.via, load.reason)}
        )
        text, tone = _cell(record.agent, load, load.path in lost or has_cause)
        cells[load.path] = (f"{text}*" if load.path in predicted else text, tone)
    return cells


def skip_notes(report: Report) -> list[str]:
    """Why files are turned off; and where no agent gets any file, why each is skipped."""
    has_rows = any(load.status != "skipped" or _is_off(one.agent, load) for one in report.records for load in one.loads)
    notes = []
    for record in report.records:
        agent = get_agent(record.agent)
        paths_by_cause: dict[str, list[str]] = {}
        for load in record.loads if record.starts else ():
            is_skipped = load.status == "skipped" and load.kind not in _NO_INSTRUCTIONS
            is_unexplained = is_skipped and not has_rows and not report.findings and len(report.records) == 1
            if is_unexplained or _is_off(record.agent, load):
                cause = because(agent, load).replace("{agent}", agent.spec.title)
                paths_by_cause.setdefault(cause, []).append(load.path)
        notes += [f"{record.agent} skips {listed(paths, 2)}: {cause}." for cause, paths in paths_by_cause.items()]
    return notes


def unknown_note(record: LoadRecord) -> str | None:
    """Names the loads that are unknown because a file is past one of heeded's limits."""
    paths = [load.path for load in record.loads if load.reason in OVER_LIMIT]
    return f"what it gets of {listed(paths)} is unknown; `heeded scan` says why" if paths else None


def _is_off(agent: str, load: Load) -> bool:
    if load.status != "skipped" or load.kind in _NO_INSTRUCTIONS or load.reason is None:
        return False
    return get_agent(agent).reason(load.reason).is_switch or is_overridden(load)


def versions(records: Sequence[LoadRecord], style: Style) -> list[str]:
    marks = {"installed": "", "given": "", "assumed": "*"}
    named = [
        f"{one.agent} {one.version}{marks[one.version_source]}"
        if one.version[:1].isdigit()
        else f"{one.agent} as {one.version}"
        for one in records
    ]
    text = ", ".join(named)
    if "*" in text:
        text += " (* none found installed, so the newest verified)"
    return style.wrap(f"{records[0].evidence.capitalize()} from {records[0].cwd}/ for {text}.")


def _cell(agent: str, load: Load, is_lost: bool) -> Cell:
    if load.status == "truncated" and load.reason != "encoding":
        return f"cut {load.cut_line or ''}".strip(), "error"
    if load.garbled:
        return "garbled", "warning" if load.reason == "stray_bytes" else "error"
    if is_lost:
        return "LOST", "error"
    if _is_off(agent, load):
        return "off", "warning"
    if load.reason == "nested_not_loaded":
        return "inside", None
    cells: dict[str, Cell] = {
        "loaded": ("yes", "good"),
        "listed": ("listed", None),
        "on_demand": ("later", None),
        "unknown": ("?", "warning"),
    }
    return cells.get(load.status, ("-", "dim"))


def _rank(load: Load, cells: tuple[Cell, ...]) -> tuple[bool, bool, bool, str]:
    at_start = any(text.startswith(("yes", "cut", "garbled")) for text, _ in cells)
    return not at_start, load.kind in _PLURALS, load.scope != "project", load.path


def _grouped(rows: list[tuple[Load, tuple[Cell, ...]]]) -> list[tuple[str, tuple[Cell, ...]]]:
    """Files of one kind and place that fare alike share a row."""
    groups: dict[tuple[str, str, tuple[Cell, ...]], list[str]] = {}
    for load, cells in rows:
        parts = load.path.split("/")
        if load.kind in _PLURALS:
            folder = "/".join(parts[: -2 if parts[-1] == "SKILL.md" else -1])
            key = (f"{folder}/", _PLURALS[load.kind], cells)
        else:
            nested = len(parts) > 1 and load.scope == "project" and not load.reached and len(rows) > MAX_ROWS
            key = (f"**/{parts[-1]}", "files", cells) if nested else (load.path, "", cells)
        groups.setdefault(key, []).append(load.path)
    named = []
    for (name, noun, cells), paths in groups.items():
        many = len(paths) >= _GROUP_FROM
        named += [(f"{name} ({len(paths)} {noun})", cells)] if many else [(path, cells) for path in paths]
    return named


def _totals(report: Report) -> list[str | Cell]:
    cells: list[str | Cell] = [("≈ tokens in every session", "dim")]
    for record, cost in zip(report.records, report.costs, strict=False):
        if not any(load.reason in OVER_LIMIT for load in record.loads):
            cells.append((f"{cost.tokens:,}", "dim"))
        else:
            cells.append((f"≥ {cost.tokens:,}" if cost.tokens else "?", "dim"))
    return cells
