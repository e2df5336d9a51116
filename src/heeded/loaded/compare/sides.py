"""Turning what the user names (a record, a folder or a revision) into records to compare."""

import os
from collections import Counter

from heeded.loaded.compare.costs import open_side
from heeded.loaded.compare.diff import Diff, Side, Verdict, diff_records
from heeded.loaded.record.files import read_records
from heeded.loaded.record.store import Store
from heeded.loaded.survey import Project, survey
from heeded.model.errors import HeededError, InputError
from heeded.model.record import LoadRecord
from heeded.project.revisions import commit_of
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath

Named = StrPath | LoadRecord
_GRAVITY: tuple[Verdict, ...] = ("different_set", "different_mode", "same")


def diff(a: StrPath | LoadRecord, b: StrPath | LoadRecord, setup: Setup = DEFAULT) -> Diff:
    """Compare two records. Each may also be a record file, a stored record's id, a folder or a git revision."""
    if a == b == "-":
        raise InputError("only one side can come from standard input")
    first, second = (_sides(named, setup) for named in (a, b))
    by_agent = {side.record.agent: side for side in second}
    pairs = [(one, by_agent[one.record.agent]) for one in first if one.record.agent in by_agent]
    if not pairs and len(first) == len(second) == 1:
        pairs = [(first[0], second[0])]
    if not pairs:
        raise InputError("the two sides have no agent in common")
    diffs = tuple(diff_records(one, other) for one, other in pairs)
    return Diff(verdict=min((diff.verdict for diff in diffs), key=_GRAVITY.index), diffs=diffs)


def sides_of(project: Project) -> list[Side]:
    return [
        Side(view.resolution.record, {path: project.text(path) for path, load in view.loads.items() if load.lines})
        for view in project.views
    ]


def _sides(named: Named, setup: Setup) -> list[Side]:
    if isinstance(named, LoadRecord):
        return [Side(named)]
    name = os.fspath(named)
    path = name if name == "-" or (os.path.exists(name) and not os.path.isdir(name)) else None
    if path is None and not os.path.isdir(name):
        world = setup.open(".")
        try:
            commit_of(world, name, f"{name} is not a record file, a stored record's id, a folder or a git revision")
        except HeededError:
            if (path := Store(world.env).find(name)) is None:
                raise
    if path is None:
        return sides_of(survey(open_side(name, setup), setup))
    records = [record for record in read_records(path) if not setup.agents or record.agent in setup.agents]
    if not records:
        raise InputError(f"{name} holds no record{' of that agent' if setup.agents else ''}")
    agent, count = Counter(record.agent for record in records).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} holds {count} records of {agent[:40]}; keep the one to compare")
    return [Side(record) for record in records]
