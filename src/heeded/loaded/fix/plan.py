"""Planning fixes, then applying the plan and confirming it."""

import contextlib
import os
from collections.abc import Callable, Sequence

from msgspec import Struct

from heeded.loaded.fix.objections import losses
from heeded.loaded.fix.search import RemedySearch, edits_of, places, to_end
from heeded.loaded.survey import Project, survey
from heeded.model.errors import InputError, MeasureError
from heeded.model.findings import CHECKS, Finding, Link
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup, edited
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.system.writing import locked_files, write_atomically
from heeded.text.settings import require_known


class Fix(Struct, frozen=True):
    summary: str
    ends: tuple[Finding, ...]
    why: str = ""
    """What is wrong without it."""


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


def plan_fixes(folder: StrPath = ".", setup: Setup = DEFAULT, *, checks: Sequence[str] = ()) -> FixPlan:
    """Work out the edits that end findings, of all checks or the given ones. Nothing is written."""
    for check in checks:
        require_known("check", check, CHECKS, "--check")
    world = setup.open(folder)
    world.inventory.require_git("a fix")
    search = RemedySearch(survey(world, setup), setup, checks)
    search.run()
    edits = edits_of(search.steps)
    changes = (Change(path, content_at(world, path), edit.content, edit.moved_from) for path, edit in edits.items())
    return FixPlan(
        root=world.root,
        fixes=tuple(Fix(step.remedy.summary, tuple(step.ends), step.finding.message) for step in search.steps),
        changes=tuple(change for change in changes if change.before != change.after),
        remaining=tuple(one for one in search.findings if one.severity != "info"),
        notes=search.objections,
    )


def content_at(world: World, path: str) -> bytes | Link | None:
    disk = world.disk
    if disk.is_link(path):
        return Link(disk.link_target(path))
    return disk.read(path) if disk.is_file(path) else None


def apply_fixes(plan: FixPlan, folder: StrPath = ".", setup: Setup = DEFAULT) -> None:
    """Make a plan's changes and scan again. If that does not confirm them, or on an error, all are undone."""
    ended = set(places(finding for fix in plan.fixes for finding in fix.ends)) - set(places(plan.remaining))
    apply_confirmed(plan.changes, folder, setup, "fixes", lambda after: ended.isdisjoint(places(to_end(after))))


def apply_confirmed(
    changes: Sequence[Change], folder: StrPath, setup: Setup, name: str, is_confirmed: Callable[[Project], bool]
) -> None:
    """Make the changes, and undo them unless a new scan confirms them and shows no loss in another file."""
    # Before the lock too, which makes the folders of the files.
    _require_unchanged(changes, setup.open(folder))
    with locked_files(change.path for change in changes):
        world = setup.open(folder)
        _require_unchanged(changes, world)
        before = survey(world, setup)
        paths = [change.path for change in changes]
        # Read all that the comparison needs while the disk is still unchanged.
        list(losses(before, survey(edited(world, {change.path: change.after for change in changes}), setup), paths))
        make_changes(changes)
        try:
            after = survey(setup.open(folder), setup)
            if not is_confirmed(after) or any(losses(before, after, paths)):
                raise MeasureError(f"a new scan did not confirm the {name}, so they were undone")
        except BaseException:
            _undo(_removals_last(changes))
            raise


def _require_unchanged(changes: Sequence[Change], world: World) -> None:
    for change in changes:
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
