"""Records of real runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from heeded.model.errors import Announce, InputError, MeasureError
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.loaded.record.install import HookChange
    from heeded.loaded.record.proxied import Recording
    from heeded.loaded.record.store import StoredRecord


def record(
    command: Sequence[str],
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    keep_text: bool = False,
    announce: Announce | None = None,
) -> "Recording":
    """Run an agent's command through a loopback proxy, and store a record. A failure to record never stops the run."""
    from heeded.loaded.record.proxied import record_run

    return record_run(command, folder, setup, keep_text, announce)


def set_hooks(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    install: bool = True,
    in_project: bool = False,
    edits: bool = False,
) -> "list[HookChange]":
    """Install or remove the hooks that record each session: of the given agents, else of those found here."""
    from heeded.agents.installation import find_program
    from heeded.loaded.record.install import set_hooks

    world = setup.open(folder)
    able = [agent for agent in setup.chosen() if agent.has("hooks")]
    if setup.agents and len(able) < len(setup.chosen()):
        raise InputError("heeded has no hooks for that agent; `heeded record` can record its runs")
    agents = [agent for agent in able if setup.agents or not install or find_program(agent.spec, world.env)]
    if not agents:
        raise MeasureError("no agent with hooks is installed; name one with --agent to install them anyway")
    return [set_hooks(world, agent, install=install, in_project=in_project, edits=edits) for agent in agents]


def records(setup: Setup = DEFAULT, *, announce: Announce | None = None) -> "list[StoredRecord]":
    """The stored records of runs, newest first. A damaged one is announced and passed over."""
    from heeded.loaded.record.store import Store

    found = []
    for entry in Store(setup.variables).each():
        if not isinstance(entry, InputError):
            found += [entry] if not setup.agents or entry.record.agent in setup.agents else []
        elif announce:
            announce(str(entry))
    return sorted(found, key=lambda stored: stored.started, reverse=True)


def prune_records(
    setup: Setup = DEFAULT, *, keep: int | None = None, days: float | None = None
) -> "list[StoredRecord]":
    """Remove the records that are beyond the newest `keep` and older than `days`, and return them."""
    import time

    from heeded.loaded.record.notes import TIME_FORMAT
    from heeded.loaded.record.store import Store

    if keep is None and days is None:
        raise InputError("say which records stay: --keep N, --days D, or both")
    if (keep or 0) < 0 or not (days or 0) >= 0:
        raise InputError("--keep and --days cannot be negative")
    limit = time.strftime(TIME_FORMAT, time.gmtime(max(0, time.time() - (days or 0) * 86400)))
    doomed = [stored for stored in records(setup)[keep or 0 :] if stored.started <= limit]
    Store(setup.variables).remove(doomed)
    return doomed
