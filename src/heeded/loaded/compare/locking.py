"""Making a lock that keeps the choices of the one before it."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from heeded.agents import agent_names
from heeded.loaded.compare.baseline import NEVER_ACCEPTED, Key, coverage, entries_of, keys_of
from heeded.loaded.compare.check import gate_project
from heeded.loaded.compare.earlier import Earlier, earlier_lock
from heeded.loaded.compare.lock import LOCK_FILE, LOCK_VERSION, Lock, Pin, lock_text, pins
from heeded.loaded.findings import links
from heeded.loaded.findings.collect import find
from heeded.model.errors import InputError
from heeded.model.findings import Finding
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup
from heeded.project.wording import listed
from heeded.project.worlds import edited
from heeded.system.paths import StrPath, join
from heeded.system.world import World
from heeded.system.writing import locked, write_atomically
from heeded.text.shapes import require_known


class NewLock(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    lock: Lock
    accepted: tuple[Finding, ...]
    """The findings that joined the baseline."""
    unaccepted: tuple[Finding, ...]
    """The findings that are not in the baseline."""
    notes: tuple[str, ...]


def lock(
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    hashes: bool | None = None,
    baseline: bool = True,
    accept_findings: bool | None = None,
) -> Lock:
    """Write `heeded.lock`. A first lock accepts today's findings; a later one only with `accept_findings`."""
    return write_lock(folder, setup, hashes, baseline, accept_findings).lock


def write_lock(
    folder: StrPath, setup: Setup, hashes: bool | None, baseline: bool, accept_findings: bool | None
) -> NewLock:
    """As `lock`, but it also tells what the baseline took and what it did not."""
    world = setup.open(folder)
    with locked(world.root):
        made = make_lock(edited(world, {}), setup, hashes, baseline, accept_findings)
        write_atomically(join(world.root, LOCK_FILE), lock_text(made.lock).encode())
    return made


def make_lock(world: World, setup: Setup, hashes: bool | None, baseline: bool, accept: bool | None) -> NewLock:
    """Locking some agents keeps the others' pins. The arguments are those of `heeded.lock`."""
    if accept and not baseline:
        raise InputError("--accept-findings and --no-baseline contradict each other")
    world.inventory.require_git("a lock")
    found = earlier_lock(world)
    earlier = found or Earlier(hashes=False, pins={}, accepted=Counter())
    for agent in earlier.pins:
        require_known("agent", agent, agent_names(), LOCK_FILE)
    hashes = earlier.hashes if hashes is None else hashes
    if hashes is None:
        raise InputError(f"whether to pin the text is not clear from {earlier.source}; give --hashes or --no-hashes")
    # An agent that the project has begun to use since the last lock joins it.
    versions = {agent: own[0].version if own else None for agent, own in earlier.pins.items()}
    project = gate_project(world, setup, versions, adopt=True)
    # A lock is for every clone, so it pins links as links.
    if (linked := links.with_links(project)) is not project.world:
        world, project = linked, gate_project(linked, setup, versions, adopt=True)
    if not project.views:
        raise InputError("this project has no instructions for any agent; name one with --agent to lock that")
    names = {view.name for view in project.views}
    kept = _pins_of_others(earlier, names, hashes)
    fresh = [pin for view in project.in_use for pin in pins(view, project.views_below(view), hashes)]

    findings = [one for one in find(project)[0] if one.severity != "info" and not one.path.startswith(("~", "/"))]
    used, new = coverage(world, findings, entries_of(earlier.accepted) if baseline else ())
    if baseline and accept is None:
        _refuse_disputes(world, findings, earlier)
        accept = found is None
    if accept:
        used = [key for one in findings if one.check != NEVER_ACCEPTED for key in keys_of(world, one)]
    of_others: Counter[Key] = Counter({key: count for key, count in earlier.accepted.items() if key.agent not in names})

    ordered = sorted([*kept, *fresh], key=lambda pin: agent_names().index(pin.agent))
    notes = [f"The options and the baseline were taken from {earlier.source}."] if earlier.source else []
    if world.git_ignores(LOCK_FILE):
        notes.append(f"Git ignores {LOCK_FILE}, so add it with `git add --force {LOCK_FILE}`.")
    return NewLock(
        lock=Lock(
            version=LOCK_VERSION, hashes=hashes, pin=tuple(ordered), baseline=entries_of(of_others + Counter(used))
        ),
        accepted=tuple(one for one in new if accept and one.check != NEVER_ACCEPTED),
        unaccepted=tuple(one for one in new if not accept or one.check == NEVER_ACCEPTED),
        notes=(*notes, *world.inventory.notes),
    )


def _pins_of_others(earlier: Earlier, names: set[str], hashes: bool) -> list[Pin]:
    others = {agent: own for agent, own in earlier.pins.items() if agent not in names}
    unclear = {agent for agent, own in others.items() if own is None}
    unclear |= {key.agent for key in earlier.disputed} - names
    if unclear:
        agents = listed(sorted(unclear), len(unclear))
        raise InputError(f"what to keep for {agents} is not clear from {earlier.source}: run this without --agent")
    if others and hashes != earlier.hashes:
        raise InputError("hashes are on or off for the whole lock: run this without --agent")
    return [pin for own in others.values() for pin in own or ()]


def _refuse_disputes(world: World, findings: Sequence[Finding], earlier: Earlier) -> None:
    """A finding that one side of a conflict accepts, and that is still there, is for the user to decide."""
    by_both = coverage(world, findings, entries_of(earlier.accepted))
    by_either = coverage(world, findings, entries_of(earlier.accepted + earlier.disputed))
    if disputed := Counter(by_either.used) - Counter(by_both.used):
        places = listed(list(dict.fromkeys(f"{key.check} in {key.path}" for key in disputed)))
        raise InputError(
            f"only one side of the conflict in {LOCK_FILE} accepts {places}; give --accept-findings to accept "
            "all of today's findings, or --no-accept-findings to keep only what both sides accept"
        )
