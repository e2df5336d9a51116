"""Planning fixes by trying each remedy on a simulated disk, then applying the plan and confirming it."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.loaded.findings.collect import find
from heeded.loaded.findings.pointers import NOT_EXPANDED
from heeded.loaded.fix.objections import Checkout, loses_anything, unwanted_arrival
from heeded.loaded.fix.remedies import remedies
from heeded.loaded.survey import Project, survey
from heeded.model.errors import InputError, MeasureError
from heeded.model.findings import CHECKS, Edit, Finding, Link, Remedy
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup, edited
from heeded.system.paths import StrPath, in_work_tree
from heeded.system.world import World
from heeded.system.writing import locked_files, write_atomically
from heeded.text.settings import require_known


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
    """The edits that would end findings, and the findings that would remain."""

    schema: int = SCHEMA
    root: str
    fixes: tuple[Fix, ...]
    changes: tuple[Change, ...]
    remaining: tuple[Finding, ...]
    """The errors and warnings that are left once the changes are made."""
    notes: tuple[str, ...] = ()
    """Why edits for the remaining findings were held back."""


class _ChosenRemedy(Struct, eq=False):
    remedy: Remedy
    ends: list[Finding]


def plan_fixes(folder: StrPath = ".", setup: Setup = DEFAULT, *, checks: Sequence[str] = ()) -> FixPlan:
    """Work out the edits that end findings, of all checks or the given ones. Nothing is written."""
    for check in checks:
        require_known("check", check, CHECKS, "--check")
    world = setup.open(folder)
    world.inventory.require_git("a fix")
    project = survey(world, setup)
    findings = _serious(project)
    steps: list[_ChosenRemedy] = []
    tried: set[object] = set()
    checkout = Checkout(world)
    held_back: defaultdict[object, list[str]] = defaultdict(list)
    while waiting := [one for one in findings if _key(one) not in tried and (not checks or one.check in checks)]:
        tried.add(_key(finding := waiting[0]))
        for agent, remedy in _options(project, finding):
            if objection := next(filter(None, map(checkout.objection, remedy.edits)), None):
                held_back[_key(finding)].append(objection)
                continue
            after = survey(edited(project.world, {edit.path: edit.content for edit in remedy.edits}), setup)
            left = _serious(after)
            if not _improves(finding, agent, findings, left) or loses_anything(project, after, _paths(remedy)):
                continue
            if objection := unwanted_arrival(project, after) or _in_other_clones(checkout, project, after, setup):
                held_back[_key(finding)].append(objection)
                continue
            keys = set(map(_key, left))
            steps.append(_ChosenRemedy(remedy, [one for one in findings if _key(one) not in keys]))
            project, findings = after, left
            break
    steps = _needed(steps, world, setup, project)
    edits = _edits(steps)
    fixes = (Fix(step.remedy.summary, tuple(step.ends)) for step in steps)
    changes = (Change(path, content_at(world, path), edit.content, edit.moved_from) for path, edit in edits.items())
    kept = tuple(change for change in changes if change.before != change.after)
    notes = tuple(dict.fromkeys(objection for one in findings for objection in held_back[_key(one)]))
    return FixPlan(root=world.root, fixes=tuple(fixes), changes=kept, remaining=tuple(findings), notes=notes)


def _in_other_clones(checkout: Checkout, before: Project, after: Project, setup: Setup) -> str | None:
    """Return an objection from clones in which links are links, since the edit is committed for everyone."""
    if not checkout.links_as_files:
        return None
    return unwanted_arrival(*(survey(edited(one.world, checkout.links_as_files), setup) for one in (before, after)))


def _paths(remedy: Remedy) -> list[str]:
    return [edit.path for edit in remedy.edits]


def _edits(steps: Sequence[_ChosenRemedy]) -> dict[str, Edit]:
    return {edit.path: edit for step in steps for edit in step.remedy.edits}


def _needed(steps: list[_ChosenRemedy], world: World, setup: Setup, fixed: Project) -> list[_ChosenRemedy]:
    """Drop the steps that a later one makes needless: two routes to one file can send it twice."""
    left = set(map(_key, _serious(fixed)))
    for step in list(steps):
        paths = {one.path for one in step.ends}
        later = steps[steps.index(step) + 1 :]
        successor = next((other for other in later if paths & {one.path for one in other.ends}), None)
        others = [other for other in steps if other is not step]
        edits = _edits(others)
        if successor is None or any(edit.path in edits for edit in step.remedy.edits):
            continue
        without = survey(edited(world, {path: edit.content for path, edit in edits.items()}), setup)
        if set(map(_key, _serious(without))) == left and not loses_anything(fixed, without, _paths(step.remedy)):
            successor.ends[:0] = step.ends
            steps, fixed = others, without
    return steps


def content_at(world: World, path: str) -> bytes | Link | None:
    disk = world.disk
    if disk.is_link(path):
        return Link(disk.link_target(path))
    return disk.read(path) if disk.is_file(path) else None


def _serious(project: Project) -> list[Finding]:
    return [finding for finding in find(project)[0] if finding.severity != "info"]


def _key(finding: Finding) -> object:
    return finding.check, finding.path, finding.line, finding.cwd, finding.agents


def _improves(finding: Finding, agent: str, before: list[Finding], after: list[Finding]) -> bool:
    def count(findings: list[Finding]) -> int:
        return sum((one.check, one.path) == (finding.check, finding.path) and agent in one.agents for one in findings)

    def errors(findings: list[Finding]) -> set[tuple[str, str, str]]:
        return _places(one for one in findings if one.severity == "error" or one.reason == NOT_EXPANDED)

    return count(after) < count(before) and errors(after) <= errors(before)


def _options(project: Project, finding: Finding) -> Iterator[tuple[str, Remedy]]:
    """Yield the remedies for the team's agents. One that is only installed here is no reason for an edit."""
    world = project.world
    for view in project.in_use:
        if view.name in finding.agents and view.ceiling == "error":
            there = view.varied(replace(view.world, cwd=world.absolute(finding.cwd))) if finding.cwd else view
            for remedy in remedies(project, there, finding):
                edits = tuple(replace(edit, path=_written_at(world, edit)) for edit in remedy.edits)
                if all(_may_write(world, edit.path) for edit in edits):
                    yield view.name, Remedy(remedy.summary, edits)


def _written_at(world: World, edit: Edit) -> str:
    """Return the path to write. New text goes to the file behind a link, which keeps the link."""
    return world.disk.real(edit.path) if isinstance(edit.content, bytes) else world.disk.located(edit.path)


def _may_write(world: World, path: str) -> bool:
    return in_work_tree(path, world.root) and (
        world.disk.is_link(path) or world.disk.problem(path) in (None, "missing")
    )


def apply_fixes(plan: FixPlan, folder: StrPath = ".", setup: Setup = DEFAULT) -> None:
    """Make a plan's changes and scan again. If that does not confirm them, or on an error, all are undone."""
    # Before the lock too, which makes the folders of the files.
    _require_unchanged(plan, setup.open(folder))
    with locked_files(change.path for change in plan.changes):
        world = setup.open(folder)
        _require_unchanged(plan, world)
        before = survey(world, setup)
        # Read all that the comparison needs while the disk is still unchanged.
        loses_anything(before, before, ())
        make_changes(plan.changes)
        try:
            after = survey(setup.open(folder), setup)
            ended = _places(finding for fix in plan.fixes for finding in fix.ends) - _places(plan.remaining)
            paths = [change.path for change in plan.changes]
            if _places(_serious(after)) & ended or loses_anything(before, after, paths):
                raise MeasureError("a new scan did not confirm the fixes, so they were undone")
        except BaseException:
            _undo(_removals_last(plan.changes))
            raise


def _require_unchanged(plan: FixPlan, world: World) -> None:
    for change in plan.changes:
        if content_at(world, change.path) != change.before or world.disk.located(change.path) != change.path:
            raise InputError(f"{world.shown(change.path)} changed after the plan was made; nothing was written")


def make_changes(changes: Sequence[Change]) -> None:
    made: list[Change] = []
    try:
        for change in _removals_last(changes):
            _make(change)
            made.append(change)
    except BaseException:
        _undo(made)
        raise


def _removals_last(changes: Sequence[Change]) -> list[Change]:
    """Sort removals last, so that an interruption leaves a file twice rather than not at all."""
    return sorted(changes, key=lambda change: change.after is None)


def _places(findings: Iterable[Finding]) -> set[tuple[str, str, str]]:
    return {(finding.check, finding.path, agent) for finding in findings for agent in finding.agents}


def _make(change: Change) -> None:
    try:
        if change.after is None:
            os.unlink(change.path)
        else:
            source = change.moved_from if change.moved_from and os.path.exists(change.moved_from) else None
            write_atomically(change.path, change.after, os.stat(source).st_mode & 0o7777 if source else None)
    except OSError as error:
        raise InputError(f"{change.path} could not be changed: {error.strerror}") from None


def _undo(made: Sequence[Change]) -> None:
    for change in reversed(made):
        with contextlib.suppress(InputError):
            _make(Change(change.path, change.after, change.before))
