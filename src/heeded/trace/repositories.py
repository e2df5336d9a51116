"""A scan of each repository in a folder that is itself in none."""

import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from heeded.model.errors import HeededError, InputError
from heeded.model.findings import FailOn, Finding
from heeded.project.setup import DEFAULT, Setup
from heeded.system import git
from heeded.system.disk import Disk
from heeded.system.paths import StrPath, inside, relative
from heeded.text.secrets import redact_all
from heeded.trace.scan import scan_of, surveyed

MAX_REPOSITORIES, _MAX_DEPTH = 1000, 3
_NO_PROJECTS = ("node_modules", "Library", "AppData")


class RepositoryScan(Struct, frozen=True, kw_only=True):
    """One repository of a folder. `heeded PATH` has the rest."""

    path: str
    """From that folder."""
    tokens: dict[str, int] = {}
    """For each agent in use, those of the files that every session gets."""
    findings: tuple[Finding, ...] = ()
    """Errors and warnings."""
    fails: bool = False
    error: str | None = None
    """Why it could not be scanned."""


def repositories_in(folder: StrPath, setup: Setup) -> list[str]:
    """Return the repositories up to three levels below a folder; none if the folder is in a repository."""
    disk = Disk()
    top = disk.real(os.path.abspath(folder))
    root = git.git_root(disk, top)
    # Some people keep their home folder in git, for its settings.
    if root and not (inside(disk.real(setup.variables.get("HOME") or os.path.expanduser("~")), root) and root != top):
        return []
    return list(_below(disk, top, _MAX_DEPTH))


def _below(disk: Disk, folder: str, depth: int) -> Iterator[str]:
    for name in sorted(each for each in disk.names(folder) if not each.startswith(".") and each not in _NO_PROJECTS):
        path = os.path.join(folder, name)
        if disk.is_folder(path) and git.is_checkout(disk, path):
            yield path
        elif depth > 1 and disk.is_folder(path) and not disk.is_link(path):
            yield from _below(disk, path, depth - 1)


def scan_repositories(
    folder: StrPath = ".", setup: Setup = DEFAULT, *, fail_on: FailOn | None = None
) -> tuple[RepositoryScan, ...]:
    """Scan each repository below a folder that is in none. Those with errors come first."""
    from heeded.read.workers import in_parallel

    top, paths = os.path.realpath(folder), repositories_in(folder, setup)
    if len(paths) > MAX_REPOSITORIES:
        raise InputError(f"{os.fspath(folder)} holds over {MAX_REPOSITORIES:,} repositories; name a folder with fewer")

    def job(number: int) -> bytes:
        name = relative(paths[number], top).encode(errors="backslashreplace").decode()
        try:
            project = surveyed(paths[number], setup)
            report, to_mask = scan_of(project), project.world.to_mask
        except HeededError as error:
            return msgspec.msgpack.encode(RepositoryScan(path=name, error=str(error).encode(errors="replace").decode()))
        row = RepositoryScan(
            path=name,
            tokens={cost.agent: cost.tokens for cost in report.costs if cost.agent in report.in_use},
            findings=redact_all(tuple(one for one in report.findings if one.severity != "info"), to_mask),
            fails=report.fails(fail_on),
        )
        return msgspec.msgpack.encode(row)

    rows = (msgspec.msgpack.decode(result, type=RepositoryScan) for _, result in in_parallel(job, len(paths)))
    return tuple(sorted(rows, key=lambda row: (not (row.fails or row.error), not row.findings, row.path)))
