"""What is lost, or nearly so, when an agent is started further down."""

from collections.abc import Iterable, Iterator, Sequence

from heeded.loaded.findings.folder_groups import FolderGroup, folder_groups
from heeded.loaded.findings.garbled import garbled
from heeded.loaded.findings.losses import loss
from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.model.record import Budget, Load
from heeded.project.wording import because, counted, fill, listed

NEARLY_SPENT = 0.9
# A nearer skill of the same name is meant to win.
_REPLACED = ("shadowed_by_same_name", "duplicate")


def check(project: Project) -> Iterator[Finding]:
    return check_groups(project, folder_groups(project))


def check_groups(project: Project, groups: Sequence[FolderGroup]) -> Iterator[Finding]:
    for view in project.in_use:
        representatives = _representatives(project, view, groups)
        below = {folder: project.view_from(view, folder) for folder in representatives.values()}
        for nested in below.values():
            found = (loss(project, nested, load, nested.resolution.record.cwd) for load in _new_losses(view, nested))
            yield from filter(None, found)
            found = (
                garbled(project, nested, load, nested.resolution.record.cwd) for load in _newly_garbled(view, nested)
            )
            yield from filter(None, found)
        yield from _left_behind(project, view, representatives, below)
        yield from _budgets([view, *below.values()])


def _representatives(project: Project, view: View, groups: Iterable[FolderGroup]) -> dict[str, str]:
    """Map each start folder to the one that represents it: the largest of its group, if that has headroom."""
    representatives: dict[str, str] = {}
    for folders, largest in groups:
        has_headroom = all(_has_headroom(view, project.view_from(view, folder)) for folder in largest)
        representatives |= {folder: largest[0] if has_headroom else folder for folder in folders}
    return {folder: representatives[folder] for folder in project.start_folders}


def _has_headroom(view: View, nested: View) -> bool:
    if any(_new_losses(view, nested)):
        return False
    pushed_out = (load for load in nested.loads.values() if not load.reached and _reached(view, load.path))
    if any(load.reason and view.agent.reason(load.reason).check == "cut" for load in pushed_out):
        return False
    above = view.resolution.record.budgets
    spent = {budget.name for budget in above if budget.used > budget.limit}
    return all(
        budget in above or budget.name in spent or budget.used < budget.limit * NEARLY_SPENT
        for budget in nested.resolution.record.budgets
    )


def _reached(view: View, path: str) -> bool:
    return path in view.loads and view.loads[path].reached


def _new_losses(view: View, nested: View) -> Iterator[Load]:
    """Yield the files that only come into play from there, and are then cut or hidden."""
    for load in nested.loads.values():
        before = view.loads.get(load.path)
        known = before is not None and (before.reached or before.reason == load.reason)
        if load.reason == "over_limit":
            known = before is not None and before.reason == load.reason
        if not known and load.reason and view.agent.reason(load.reason).check:
            yield load


def _newly_garbled(view: View, nested: View) -> Iterator[Load]:
    for load in nested.loads.values():
        if load.garbled and not (load.path in view.loads and view.loads[load.path].garbled):
            yield load


def _may_arrive(load: Load) -> bool:
    return load.reached or load.reason in _REPLACED or load.status == "unknown"


def _left_behind(
    project: Project, view: View, representatives: dict[str, str], below: dict[str, View]
) -> Iterator[Finding]:
    reached = [load for load in view.loads.values() if load.reached and load.scope == "project" and not load.trigger]
    arriving = {
        folder: {path for path, load in nested.loads.items() if _may_arrive(load)} for folder, nested in below.items()
    }
    everywhere = set.intersection(*arriving.values()) if arriving and view.resolution.record.starts else None
    lost = [] if everywhere is None else [load for load in reached if load.path not in everywhere]

    def finding(load: Load, what: str, at_most: Severity) -> Finding:
        losing = [
            folder for folder, representative in representatives.items() if load.path not in arriving[representative]
        ]
        return _finding(project, project.view_from(view, losing[0]), load, losing, what, at_most)

    yield from (
        finding(load, load.path, "warning") for load in lost if load.status != "listed" and load.kind != "settings"
    )
    if listings := [load for load in lost if load.status == "listed"]:
        others = f" and {counted(len(listings) - 1, 'other listing')}" if listings[1:] else ""
        yield finding(listings[0], listings[0].path + others, "info")


def _finding(project: Project, view: View, load: Load, losing: list[str], what: str, at_most: Severity) -> Finding:
    there = view.loads.get(load.path)
    folders = [f"{project.world.shown(folder)}/" for folder in losing]
    why = f": {because(view.agent, there)}" if there and there.reason else ""
    fix = fill(view.agent.reason(there.reason).fix, there) if there and there.reason else ""
    return view.finding(
        "subfolder-loss",
        load.path,
        f"Started in {listed(folders, 1)}, {{agent}} loses {what}{why}.",
        fix or f"Start the agent in {project.world.shown(project.world.cwd)}/, or link what it needs into the folder.",
        at_most=at_most if any(project.start_folders[folder] for folder in losing) else "info",
        reason=there.reason if there else None,
        cwd=view.resolution.record.cwd,
    )


def _budgets(views: list[View]) -> Iterator[Finding]:
    """Yield for each budget the start folder that comes nearest to it without passing it."""
    budgets = [(budget, view) for view in views for budget in view.resolution.record.budgets if budget.path]
    passed = {budget.path for budget, _ in budgets if budget.used > budget.limit}
    near = [(budget, view) for budget, view in budgets if _is_nearly_spent(budget) and budget.path not in passed]
    for budget, view in sorted(near, key=lambda pair: -pair[0].used):
        cwd = None if view is views[0] else view.resolution.record.cwd
        room = f"{budget.limit - budget.used:,} of its {budget.limit:,} {budget.unit}"
        message = f"{f'Started in {cwd}/, ' if cwd else ''}{{agent}} has only {room} left for {budget.name}."
        fix = "Shorten the text before the next addition is cut."
        yield view.finding("budget-near", budget.path or "", message, fix, cwd=cwd)


def _is_nearly_spent(budget: Budget) -> bool:
    return 0 < budget.limit * NEARLY_SPENT <= budget.used <= budget.limit
