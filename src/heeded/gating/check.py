"""The gate: writing the lock, and holding the repository to it and to `heeded.toml`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names
from heeded.documents.shapes import require_known
from heeded.gating import requirements
from heeded.gating.diff import state_of
from heeded.gating.lock import ABSENT, LOCK_FILE, LOCK_VERSION, Lock, Pin, baseline_of, pinned_states, pins, states
from heeded.gating.requirements import Outcome
from heeded.machine.paths import inside, join
from heeded.machine.versioned import read_versioned
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, LoadRecord
from heeded.model.resolution import Resolution
from heeded.scanning.config import CONFIG_FILE, read_config
from heeded.scanning.findings import fails, find, settle
from heeded.scanning.project import Project, View, shows_signs, view_of
from heeded.scanning.setup import Setup
from heeded.scanning.wording import fill
from heeded.scanning.worlds import for_agent, moved_to

Probe = Callable[[View], tuple[World, Resolution]]


class Check(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    records: tuple[LoadRecord, ...]
    findings: tuple[Finding, ...]
    requirements: tuple[Outcome, ...]
    locked: bool
    """Whether there is a lock."""
    pins: int
    accepted: int
    """Findings that the baseline covers."""
    silenced: int
    fail_on: FailOn

    def fails(self, fail_on: FailOn | None = None) -> bool:
        return fails(self.findings, fail_on or self.fail_on)


def read_lock(world: World) -> Lock | None:
    path = os.path.join(world.root, LOCK_FILE)
    if not world.disk.exists(path):
        return None
    lock = read_versioned(world.disk, path, Lock, LOCK_VERSION)
    for pin in lock.pin:
        require_known("agent", pin.agent, agent_names(), LOCK_FILE)
    return lock


def make_lock(world: World, setup: Setup, hashes: bool | None, baseline: bool) -> Lock:
    """Locking some agents keeps the others' pins. `hashes` of None keeps the present choice."""
    try:
        old = read_lock(world) or Lock(version=LOCK_VERSION)
    except InputError:
        # Writing it anew is the way out of a merge conflict, but not of a newer format or of a link.
        path = os.path.join(world.root, LOCK_FILE)
        versions = re.findall(r"(?m)^version *= *(\d{1,9})", world.readable(LOCK_FILE))
        if max(map(int, versions), default=0) > LOCK_VERSION or world.disk.is_link(path):
            raise
        old = Lock(version=LOCK_VERSION)
    hashes = old.hashes if hashes is None else hashes
    # An agent that the project has begun to use since the last lock joins it.
    project = _project(world, setup, old, adopt=True)
    if not project.views:
        raise InputError("this project has no instructions for any agent; name one with --agent to lock that")
    names = {view.name for view in project.views}
    kept = [pin for pin in old.pin if pin.agent not in names]
    if kept and hashes != old.hashes:
        raise InputError("hashes are on or off for the whole lock: run this without --agent")
    fresh = [pin for view in project.in_use for pin in pins(view, project.views_below(view), hashes)]
    findings = [one for one in find(project)[0] if one.severity != "info" and not one.path.startswith(("~", "/"))]
    accepted = [*(one for one in old.baseline if one.agent not in names), *(baseline_of(findings) if baseline else ())]
    ordered = sorted([*kept, *fresh], key=lambda pin: agent_names().index(pin.agent))
    return Lock(version=LOCK_VERSION, hashes=hashes, pin=tuple(ordered), baseline=tuple(accepted))


def run_check(world: World, setup: Setup, probe: Probe | None = None) -> Check:
    lock = read_lock(world)
    project = _project(world, setup, lock)
    measured: dict[tuple[str, str], View] = {}

    def view_from(view: View, cwd: str) -> View:
        if (view.name, cwd) not in measured:
            there = view if cwd == "." else view_of(view.agent, moved_to(view.world, join(world.root, cwd)), "error")
            if probe and view.agent.spec.dialect:
                own, resolution = probe(there)
                there = view_of(view.agent, own, "error", resolution)
            measured[view.name, cwd] = there
        return measured[view.name, cwd]

    gate: list[Finding] = []
    outcomes: list[Outcome] = []
    for view in project.views:
        view_from(view, ".")
        own = [pin for pin in lock.pin if pin.agent == view.name] if lock else []
        if lock and not own:
            gate.append(view.finding("lock", LOCK_FILE, "The lock has nothing on {agent}.", "Run `heeded lock`."))
        at_root = next((pin.loads for pin in own if pin.cwd == "."), {})
        for pin in (pin for pin in own if _is_start_folder(world, pin.cwd)):
            diverging = partial(_divergences, pin, pinned_states(pin, at_root), bool(lock and lock.hashes))
            # Only a divergence needs a verdict on every file, for its cause.
            if pin.cwd == "." or probe or any(diverging(project.view_from(view, join(world.root, pin.cwd)))):
                gate += diverging(view_from(view, pin.cwd))
        gate += _gone_with_their_folders(view, own)
        for wanted in (one for one in project.config.require if view.name in (one.agents or [view.name])):
            outcomes.append(
                result := requirements.outcome(project, view_from(view, _folder(world, wanted.cwd)), wanted)
            )
            gate += [] if result.met else [requirements.unmet(view, result, wanted.cwd)]
        for cap in (one for one in project.config.cap if view.name in (one.agents or [view.name])):
            gate += requirements.over_cap(view_from(view, _folder(world, cap.cwd)), cap)
    scanned, silenced = find(project)
    new = list(_beyond_baseline(scanned, lock))
    failures, more_silenced = settle(project, _once_for_all_folders(gate))
    return Check(
        records=tuple(measured[view.name, "."].resolution.record for view in project.views),
        findings=(*failures, *new),
        requirements=tuple(outcomes),
        locked=lock is not None,
        pins=sum(pin.agent in {view.name for view in project.views} for pin in lock.pin) if lock else 0,
        accepted=len(scanned) - len(new),
        silenced=silenced + more_silenced,
        fail_on=project.config.fail_on,
    )


def _project(world: World, setup: Setup, lock: Lock | None, adopt: bool = False) -> Project:
    """The agents are the project's, whatever is installed. One that is not installed has its locked version."""
    world = moved_to(world, world.root)
    config = read_config(world)
    locked = {pin.agent: pin.version for pin in lock.pin} if lock else {}
    named = {*locked, *config.agents, *(agent for one in config.require for agent in one.agents)}
    named |= {agent for cap in config.cap for agent in cap.agents}
    views = []
    for agent in setup.chosen():
        name = agent.spec.name
        by_signs = not config.agents and (adopt or not locked) and shows_signs(world, agent)
        if setup.agents or setup.version or name in named or by_signs:
            own = for_agent(world, agent, setup.version)
            if own.version_source == "assumed" and name in locked:
                own = for_agent(world, agent, locked[name])
            views.append(view_of(agent, own, "error"))
    return Project(world, config, views)


def _is_start_folder(world: World, cwd: str) -> bool:
    folder = join(world.root, cwd)
    return world.disk.is_folder(folder) and inside(world.disk.real(folder), world.root)


def _folder(world: World, cwd: str) -> str:
    if not _is_start_folder(world, cwd):
        raise InputError(f"{CONFIG_FILE}: cwd = {cwd!r} is not a folder of the repository")
    return world.shown(join(world.root, cwd))


def _gone_with_their_folders(view: View, own: list[Pin]) -> Iterator[Finding]:
    """Files that only the pins of vanished start folders name, and that no other pin can miss."""
    world = view.world
    held = {path for pin in own if _is_start_folder(world, pin.cwd) for path in pin.loads}
    pinned = {path for pin in own for path, state in pin.loads.items() if state != ABSENT}
    for path in sorted(pinned - held):
        if not world.disk.exists(world.absolute(path)):
            message = f"{path} no longer reaches {{agent}}: it is gone, with its folder."
            yield view.finding("lock", path, message, "If the change is meant, run `heeded lock`.")


def _divergences(pin: Pin, before: dict[str, str], hashes: bool, view: View) -> Iterator[Finding]:
    record, at_root = view.resolution.record, pin.cwd == "."
    now = states(view, hashes, later=at_root)
    upgrade = (
        f" It was locked at version {pin.version}, and this is {record.version}."
        if pin.version != record.version
        else ""
    )
    for path in sorted(before | now):
        was, state, load = before.get(path, ABSENT), now.get(path, ABSENT), view.loads.get(path)
        if was == state or _loses_no_more(was, state):
            continue
        if was.partition(" #")[0] == state.partition(" #")[0]:
            message = f"The text of {path} that {{agent}} gets has changed."
        elif state == ABSENT:
            gates = [f" The flag {flag.name} is {flag.state} ({flag.gate})." for flag in record.flags if flag.gate]
            gate = "".join(gates) if load and (load.reason or "").startswith("flag_") else ""
            why = state_of(record, load) if load else "it is gone, or nothing leads to it"
            message = f"{path} no longer reaches {{agent}}: {why}.{gate}{upgrade}"
        else:
            message = (
                f"For {{agent}}, {path} was {was.partition(' #')[0]} and is now {state.partition(' #')[0]}.{upgrade}"
            )
        remedy = fill(view.agent.reason(load.reason).fix, load) if load and load.reason else ""
        fix = f"{remedy} If the change is meant, run `heeded lock`.".strip()
        line, reason = (load.cut_line, load.reason) if load else (None, None)
        yield view.finding("lock", path, message, fix, line=line, reason=reason, cwd=None if at_root else pin.cwd)


def _loses_no_more(was: str, state: str) -> bool:
    """Rewording moves the line of a cut."""
    lost = [re.fullmatch(r"cut, (\d+) lines lost", each) for each in (was, state)]
    return bool(lost[0] and lost[1] and int(lost[1][1]) <= int(lost[0][1]))


def _once_for_all_folders(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A loss at the root is a loss from every sub-folder too."""
    seen = set()
    for finding in findings:
        key = (finding.check, finding.path, finding.agents, None if finding.check == "lock" else finding.message)
        if key not in seen:
            seen.add(key)
            yield replace(finding, message=f"Started in {finding.cwd}/: {finding.message}") if finding.cwd else finding


def _beyond_baseline(findings: Sequence[Finding], lock: Lock | None) -> Iterator[Finding]:
    room = {(one.check, one.path, one.agent): one.count for one in lock.baseline} if lock else {}
    for finding in findings:
        keys = [(finding.check, finding.path, agent) for agent in finding.agents]
        if not all(room.get(key, 0) > 0 for key in keys):
            yield finding
        for key in keys:
            room[key] = room.get(key, 0) - 1
