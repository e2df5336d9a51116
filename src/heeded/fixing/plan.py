"""Choosing remedies, by trying each on a pretended disk."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.documents.lines import numbers
from heeded.fixing.remedies import remedies
from heeded.machine.paths import in_work_tree
from heeded.machine.world import World
from heeded.model.findings import Edit, Finding, Link, Remedy
from heeded.model.record import SCHEMA
from heeded.scanning.findings import find
from heeded.scanning.project import Project, View
from heeded.scanning.setup import Setup, survey
from heeded.scanning.worlds import edited


class Fix(Struct, frozen=True):
    summary: str
    ends: tuple[Finding, ...]


class Change(Struct, frozen=True):
    """One path before and after; None where there is no file."""

    path: str
    before: bytes | Link | None
    after: bytes | Link | None
    moved_from: str | None = None


class FixPlan(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    root: str
    fixes: tuple[Fix, ...]
    changes: tuple[Change, ...]
    remaining: tuple[Finding, ...]
    """The errors and warnings that are left once the changes are made."""


class _Step(Struct, eq=False):
    remedy: Remedy
    ends: list[Finding]


def plan_fixes(world: World, setup: Setup, checks: Sequence[str] = ()) -> FixPlan:
    project = survey(world, setup)
    findings = _serious(project)
    steps: list[_Step] = []
    tried: set[object] = set()
    while waiting := [one for one in findings if _key(one) not in tried and (not checks or one.check in checks)]:
        tried.add(_key(finding := waiting[0]))
        for agent, remedy in _options(project, finding):
            after = survey(edited(project.world, {edit.path: edit.content for edit in remedy.edits}), setup)
            left = _serious(after)
            if _improves(finding, agent, findings, left) and not loses_anything(project, after, remedy.edits):
                keys = set(map(_key, left))
                steps.append(_Step(remedy, [one for one in findings if _key(one) not in keys]))
                project, findings = after, left
                break
    steps = _needed(steps, world, setup, project)
    edits = _edits(steps)
    fixes = (Fix(step.remedy.summary, tuple(step.ends)) for step in steps)
    changes = (Change(path, content_at(world, path), edit.content, edit.moved_from) for path, edit in edits.items())
    kept = tuple(change for change in changes if change.before != change.after)
    return FixPlan(root=world.root, fixes=tuple(fixes), changes=kept, remaining=tuple(findings))


def _edits(steps: Sequence[_Step]) -> dict[str, Edit]:
    return {edit.path: edit for step in steps for edit in step.remedy.edits}


def _needed(steps: list[_Step], world: World, setup: Setup, fixed: Project) -> list[_Step]:
    """Without the steps that a later one makes needless: two routes to one file can send it twice."""
    left = set(map(_key, _serious(fixed)))
    for step in list(steps):
        paths = {one.path for one in step.ends}
        later = steps[steps.index(step) + 1 :]
        heir = next((other for other in later if paths & {one.path for one in other.ends}), None)
        others = [other for other in steps if other is not step]
        edits = _edits(others)
        if heir is None or any(edit.path in edits for edit in step.remedy.edits):
            continue
        without = survey(edited(world, {path: edit.content for path, edit in edits.items()}), setup)
        if set(map(_key, _serious(without))) == left and not loses_anything(fixed, without, step.remedy.edits):
            heir.ends[:0] = step.ends
            steps, fixed = others, without
    return steps


def content_at(world: World, path: str) -> bytes | Link | None:
    disk = world.disk
    return Link(disk.link_target(path)) if disk.is_link(path) else disk.read(path) if disk.is_file(path) else None


def loses_anything(before: Project, after: Project, edits: Sequence[Edit | Change]) -> bool:
    """Whether any agent, used or not, from any start folder, gets less of a file that the edits leave alone."""
    touched = {before.world.shown(edit.path) for edit in edits}
    for old, new in zip(before.every_view, after.every_view, strict=True):
        pairs = [(old, new)]
        for folder in before.start_folders:
            pairs.append((old.varied(replace(old.world, cwd=folder)), new.varied(replace(new.world, cwd=folder))))
        if any(_gets_less(was, now, touched) for was, now in pairs):
            return True
    return False


def _gets_less(old: View, new: View, touched: set[str]) -> bool:
    if old.resolution.record.starts and not new.resolution.record.starts:
        return True
    for path, load in old.loads.items():
        now = new.loads.get(path)
        if not old.gets(path) or (path in touched and (now is None or new.gets(path))):
            continue
        if now is None or not (now.reached if load.reached else new.gets(path)):
            return True
        if not numbers(load.lines) <= numbers(now.lines):
            return True
    return False


def _serious(project: Project) -> list[Finding]:
    return [finding for finding in find(project)[0] if finding.severity != "info"]


def _key(finding: Finding) -> object:
    return finding.check, finding.path, finding.line, finding.cwd, finding.agents


def _improves(finding: Finding, agent: str, before: list[Finding], after: list[Finding]) -> bool:
    def count(findings: list[Finding]) -> int:
        return sum((one.check, one.path) == (finding.check, finding.path) and agent in one.agents for one in findings)

    def errors(findings: list[Finding]) -> set[tuple[str, str, str]]:
        return {(one.check, one.path, name) for one in findings if one.severity == "error" for name in one.agents}

    return count(after) < count(before) and errors(after) <= errors(before)


def _options(project: Project, finding: Finding) -> Iterator[tuple[str, Remedy]]:
    """An agent that is merely installed here is no reason to change a team's repository."""
    world = project.world
    for view in project.in_use:
        if view.name in finding.agents and view.ceiling == "error":
            there = view.varied(replace(view.world, cwd=world.absolute(finding.cwd))) if finding.cwd else view
            for remedy in remedies(project, there, finding):
                edits = tuple(replace(edit, path=_written_at(world, edit)) for edit in remedy.edits)
                if all(may_write(world, edit.path) for edit in edits):
                    yield view.name, Remedy(remedy.summary, edits)


def _written_at(world: World, edit: Edit) -> str:
    """New text goes to the file behind a link, which keeps the link."""
    return world.disk.real(edit.path) if isinstance(edit.content, bytes) else world.disk.located(edit.path)


def may_write(world: World, path: str) -> bool:
    return in_work_tree(path, world.root) and (
        world.disk.is_link(path) or world.disk.problem(path) in (None, "missing")
    )
