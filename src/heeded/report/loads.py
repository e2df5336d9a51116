"""The table of files by agents."""

from collections.abc import Sequence

from heeded.model.record import Load, LoadRecord
from heeded.report.style import Style
from heeded.scanning.report import Report

MAX_ROWS = 24
_GROUP_FROM = 3
LOSSES = frozenset({"shadowed", "cut", "turned-off", "wrong-name", "unreadable", "front-matter", "skill-unseen"})
_PLURALS = {"skill": "skills", "rule": "rules", "subagent": "subagents", "command": "commands"}
LEGEND = {
    "yes": "sent at start-up",
    "cut": "stops in that line",
    "listed": "offered by name",
    "later": "sent on demand",
    "inside": "sent if started in its folder",
    "LOST": "see below",
    "-": "not loaded from here",
    "?": "unknown",
}

Cell = tuple[str, str | None]


def table(report: Report, style: Style, every_file: bool = False) -> list[str]:
    lost = {(one.path, agent) for one in report.findings if one.check in LOSSES and not one.cwd for agent in one.agents}
    by_path: dict[str, dict[str, Load]] = {}
    for record in report.records:
        for load in record.loads:
            by_path.setdefault(load.path, {})[record.agent] = load
    rows: list[tuple[Load, tuple[Cell, ...]]] = []
    for path, loads in by_path.items():
        cells = tuple(cell_of(loads.get(one.agent), (path, one.agent) in lost) for one in report.records)
        if every_file or any(text != "-" for text, _ in cells):
            rows.append((next((load for load in loads.values() if load.reached), next(iter(loads.values()))), cells))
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
    used = {text.split()[0] for _, cells in named for text, _ in cells}
    legend = "; ".join(f"{word} {meaning}" for word, meaning in LEGEND.items() if word in used)
    return [*lines, *(style.paint(line, "dim") for line in style.wrap(f"({legend})"))]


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


def cell_of(load: Load | None, is_lost: bool) -> Cell:
    if load is None:
        return "-", "dim"
    if load.status == "truncated":
        return f"cut {load.cut_line or ''}".strip(), "error"
    if is_lost:
        return "LOST", "error"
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
    at_start = any(text.startswith(("yes", "cut")) for text, _ in cells)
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
    costs = report.costs[: len(report.records)]
    return [("≈ tokens in every session", "dim"), *((f"{cost.tokens:,}", "dim") for cost in costs)]
