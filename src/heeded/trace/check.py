"""Checking a repository against its lock, its requirements, its rules and its guards."""

from heeded.followed.guards.health import findings
from heeded.loaded.compare.check import Check, run_check
from heeded.model.errors import Announce
from heeded.project.setup import DEFAULT, Setup, moved_to
from heeded.system.paths import StrPath


def check(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    probe: bool = False,
    program: str | None = None,
    timeout: float = 60.0,
    announce: Announce | None = None,
    strict: bool = False,
    against: str | None = None,
) -> Check:
    """Check the repository against `heeded.lock` and `heeded.toml`; if `probe`, with the real agents.

    With `strict`, every change fails. With `against`, the changes are reported from that revision, not from the lock.
    """
    world = setup.open(folder)
    on_rules = findings(moved_to(world, world.root))
    if not probe:
        return run_check(world, setup, None, on_rules, strict, against)
    from heeded.loaded.probe.run import Prober

    return run_check(world, setup, Prober(setup, program, timeout, announce).probe_view, on_rules, strict, against)
