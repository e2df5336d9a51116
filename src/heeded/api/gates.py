"""Comparing records, and the gate."""

from typing import TYPE_CHECKING

from heeded.loaded.survey import survey
from heeded.model.errors import Announce
from heeded.model.record import LoadRecord
from heeded.project.setup import DEFAULT, Setup
from heeded.project.worlds import edited, moved_to
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.loaded.compare.check import Check
    from heeded.loaded.compare.diff import Diff
    from heeded.loaded.compare.lock import Lock
    from heeded.loaded.compare.locking import NewLock
    from heeded.loaded.compare.matrix import Matrix


def diff(a: StrPath | LoadRecord, b: StrPath | LoadRecord, setup: Setup = DEFAULT) -> "Diff":
    """Compare two records. Each may also be a record file, a stored record's id, a folder or a git revision."""
    from heeded.loaded.compare.sides import diff_named

    return diff_named(a, b, setup)


def matrix(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    probe: bool = False,
    program: str | None = None,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> "Matrix":
    """The loads under each condition that splits teams. If `probe`, other versions are fetched from npm."""
    from heeded.loaded.compare.matrix import matrix_of

    world = setup.open(folder)
    if not probe:
        return matrix_of(survey(world, setup))
    from heeded.loaded.probe.prober import Prober

    prober = Prober(setup, program, timeout, announce)
    return matrix_of(prober.survey(world), lambda varied, agent: prober.measure(varied, agent).record)


def lock(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    hashes: bool | None = None,
    baseline: bool = True,
    accept_findings: bool | None = None,
) -> "Lock":
    """Write `heeded.lock`. A first lock accepts today's findings; a later one only with `accept_findings`."""
    return write_lock(folder, setup, hashes, baseline, accept_findings).lock


def write_lock(
    folder: StrPath, setup: Setup, hashes: bool | None, baseline: bool, accept_findings: bool | None
) -> "NewLock":
    """As `lock`, but it also tells what the baseline took and what it did not."""
    from heeded.loaded.compare.lock import LOCK_FILE, lock_text
    from heeded.loaded.compare.locking import make_lock
    from heeded.system.paths import join
    from heeded.system.writing import locked, write_atomically

    world = setup.open(folder)
    with locked(world.root):
        made = make_lock(edited(world, {}), setup, hashes, baseline, accept_findings)
        write_atomically(join(world.root, LOCK_FILE), lock_text(made.lock).encode())
    return made


def check(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    probe: bool = False,
    program: str | None = None,
    timeout: float = 60.0,
    announce: Announce | None = None,
) -> "Check":
    """Hold the repository to `heeded.lock` and `heeded.toml`; if `probe`, with the real agents."""
    from heeded.followed.guards.health import findings
    from heeded.loaded.compare.check import run_check

    world = setup.open(folder)
    on_rules = findings(moved_to(world, world.root))
    if not probe:
        return run_check(world, setup, others=on_rules)
    from heeded.loaded.probe.prober import Prober

    return run_check(world, setup, Prober(setup, program, timeout, announce).probe_view, on_rules)
