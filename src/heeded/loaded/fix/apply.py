"""Making a plan's changes, and checking on the real disk that they did what was planned."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence

from heeded.loaded.findings.collect import find
from heeded.loaded.fix.objections import loses_anything
from heeded.loaded.fix.plan import Change, FixPlan, content_at
from heeded.loaded.survey import survey
from heeded.model.errors import InputError, MeasureError
from heeded.model.findings import Finding
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.system.writing import locked, write_atomically


def apply_fixes(plan: FixPlan, folder: StrPath = ".", setup: Setup = DEFAULT) -> None:
    """Make a plan's changes and scan again. If that does not confirm them, or on an error, all are undone."""
    # Before the lock too, which makes the folders of the files.
    _require_unchanged(plan, setup.open(folder))
    with locked_files(change.path for change in plan.changes):
        _apply(plan, folder, setup)


@contextlib.contextmanager
def locked_files(paths: Iterable[str]) -> Iterator[None]:
    """Hold the lock of each file, which for every command is that of the real folder that the file lies in."""
    with contextlib.ExitStack() as stack:
        # In one order, so that two commands never wait for each other.
        for folder in sorted({os.path.realpath(os.path.dirname(path)) for path in paths}):
            stack.enter_context(locked(folder))
        yield


def _require_unchanged(plan: FixPlan, world: World) -> None:
    for change in plan.changes:
        if content_at(world, change.path) != change.before or world.disk.located(change.path) != change.path:
            raise InputError(f"{world.shown(change.path)} changed after the plan was made; nothing was written")


def _apply(plan: FixPlan, folder: StrPath, setup: Setup) -> None:
    world = setup.open(folder)
    _require_unchanged(plan, world)
    before = survey(world, setup)
    # Read all that the comparison needs while the disk is still unchanged.
    loses_anything(before, before, ())
    make_changes(plan.changes)
    try:
        after = survey(setup.open(folder), setup)
        ended = _places(finding for fix in plan.fixes for finding in fix.ends) - _places(plan.remaining)
        found = _places(finding for finding in find(after)[0] if finding.severity != "info")
        if found & ended or loses_anything(before, after, [change.path for change in plan.changes]):
            raise MeasureError("a new scan did not confirm the fixes, so they were undone")
    except BaseException:
        _undo(_removals_last(plan.changes))
        raise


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
    """An interruption then leaves a file twice, and never not at all."""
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
