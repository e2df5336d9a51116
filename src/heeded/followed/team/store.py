"""Writing counts: those that this machine keeps of each project, and a summary to share."""

import os
from collections.abc import Sequence

import msgspec

from heeded.followed.team.counts import ProjectCounts, SummaryFile, added, key_of, read_summary, to_share, with_sessions
from heeded.model.errors import InputError
from heeded.read.summaries import is_summary
from heeded.system.world import World
from heeded.system.writing import OWNER_ONLY, is_stream, locked_files, private_folder, state_folder, write_atomically


def keep(world: World, new: ProjectCounts) -> ProjectCounts:
    """Add this machine's sessions to the counts that it keeps of the project, and return all of those."""
    path = os.path.join(state_folder(world.env), "counts", f"{key_of(world.root)}.json")
    own = with_sessions(new, (one for one in new.sessions if one.machine))
    if not (own.sessions or os.path.exists(path)):
        return own
    private_folder(os.path.dirname(path))
    with locked_files([path]):
        before = read_summary(path, world.shown(path)).projects if os.path.exists(path) else ()
        if (after := added(own, before[0]) if before else own) not in before:
            write_atomically(path, _encoded([after]), OWNER_ONLY)
    return after


def require_summary_or_nothing(path: str) -> None:
    if os.path.lexists(path) and not is_stream(path) and (os.path.islink(path) or not _is_ours(path)):
        raise InputError(f"{path} exists and is no summary, so it was left as it is; name another file, or remove it")


def _is_ours(path: str) -> bool:
    return os.path.isfile(path) and (not os.path.getsize(path) or is_summary(path))


def write_summary(path: str, projects: Sequence[ProjectCounts]) -> None:
    """Write the counts without those of personal rules. The sessions that the file has already stay in it."""
    is_piped = os.path.lexists(path) and is_stream(path)
    with locked_files([] if is_piped else [path]):
        require_summary_or_nothing(path)
        before = read_summary(path, path).projects if not is_piped and is_summary(path) else ()
        merged: dict[str, ProjectCounts] = {}
        for project in (*before, *map(to_share, projects)):
            key = project.address or project.name
            merged[key] = added(project, merged[key]) if key in merged else project
        write_atomically(path, _encoded(list(merged.values())))


def _encoded(projects: Sequence[ProjectCounts]) -> bytes:
    return msgspec.json.encode(SummaryFile(projects=tuple(projects))) + b"\n"
