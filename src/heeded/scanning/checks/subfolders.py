"""What is lost when an agent is started further down."""

from collections.abc import Iterator

from heeded.model.findings import Finding, Severity
from heeded.model.record import Load
from heeded.scanning.checks.losses import loss
from heeded.scanning.project import Project, View
from heeded.scanning.wording import because, counted, fill, listed


def check(project: Project) -> Iterator[Finding]:
    for view, below in project.subfolder_views:
        yield from _new_losses(project, view, below)
        yield from _left_behind(project, view, below)


def _new_losses(project: Project, view: View, below: list[View]) -> Iterator[Finding]:
    """Files that only come into play from there, and are then cut or hidden."""
    for nested in below:
        for load in nested.loads.values():
            before = view.loads.get(load.path)
            known = before is not None and (before.reached or before.reason == load.reason)
            if not known and (finding := loss(project, nested, load, nested.resolution.record.cwd)):
                yield finding


def _left_behind(project: Project, view: View, below: list[View]) -> Iterator[Finding]:
    reached = [load for load in view.loads.values() if load.reached and load.scope == "project" and not load.trigger]
    listings: list[tuple[Load, list[View]]] = []
    for load in reached if view.resolution.record.starts else ():
        losing = [nested for nested in below if not _still_arrives(nested.loads.get(load.path))]
        if losing and load.status == "listed":
            listings.append((load, losing))
        elif losing and load.kind != "settings":
            yield _finding(project, load, losing, load.path, "warning")
    if listings:
        load, losing = listings[0]
        what = load.path if len(listings) == 1 else f"{load.path} and {counted(len(listings) - 1, 'other listing')}"
        yield _finding(project, load, losing, what, "info")


def _still_arrives(load: Load | None) -> bool:
    """A nearer skill of the same name is meant to win."""
    return load is not None and (load.reached or load.reason in ("shadowed_by_same_name", "duplicate"))


def _finding(project: Project, load: Load, losing: list[View], what: str, at_most: Severity) -> Finding:
    view = losing[0]
    there = view.loads.get(load.path)
    folders = [f"{nested.resolution.record.cwd}/" for nested in losing]
    why = f": {because(view.agent, there)}" if there and there.reason else ""
    fix = fill(view.agent.reason(there.reason).fix, there) if there and there.reason else ""
    return view.finding(
        "subfolder-loss",
        load.path,
        f"Started in {listed(folders, 1)}, {{agent}} loses {what}{why}.",
        fix or f"Start the agent in {project.world.shown(project.world.cwd)}/, or link what it needs into the folder.",
        at_most=at_most if any(project.start_folders[nested.world.cwd] for nested in losing) else "info",
        reason=there.reason if there else None,
        cwd=view.resolution.record.cwd,
    )
