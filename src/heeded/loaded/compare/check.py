"""The gate: holding the repository to its lock and to `heeded.toml`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from heeded.loaded.compare import gaps, requirements
from heeded.loaded.compare.baseline import coverage
from heeded.loaded.compare.diff import state_of
from heeded.loaded.compare.lock import ABSENT, LOCK_FILE, Pin, pinned_states, read_lock, states
from heeded.loaded.compare.requirements import Outcome
from heeded.loaded.findings import links
from heeded.loaded.findings.collect import fails, find, settle
from heeded.loaded.survey import Project, View, shows_signs, view_of
from heeded.model.errors import InputError
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, LoadRecord
from heeded.model.resolution import Resolution
from heeded.project.config import CONFIG_FILE, read_config
from heeded.project.setup import Setup
from heeded.project.wording import because, fill
from heeded.project.worlds import for_agent, moved_to
from heeded.system.paths import inside, join
from heeded.system.world import World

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
    notes: tuple[str, ...] = ()
    """What was not checked, and why."""

    def fails(self, fail_on: FailOn | None = None) -> bool:
        return fails(self.findings, fail_on or self.fail_on)


def run_check(world: World, setup: Setup, probe: Probe | None = None, others: Sequence[Finding] = ()) -> Check:
    """`others` are findings on the rules and guards. Like gaps in the gate, no baseline accepts them."""
    lock = read_lock(world)
    versions = {pin.agent: pin.version for pin in lock.pin} if lock else {}
    project = gate_project(world, setup, versions)
    # Links that this clone holds as plain files are its own loss, and no change of the repository.
    if not probe and (linked := links.with_links(project)) is not project.world:
        others = [*others, *settle(project, links.check(project))[0]]
        world, project = linked, gate_project(linked, setup, versions)
    gaps.require_known_owners(project, lock)
    measured: dict[tuple[str, str], View] = {}

    def view_from(view: View, cwd: str) -> View:
        if (view.name, cwd) not in measured:
            there = view if cwd == "." else view_of(view.agent, moved_to(view.world, _located(world, cwd)), "error")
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
        if lock and not any(pin.cwd == "." for pin in own):
            gate.append(view.finding("lock", LOCK_FILE, "The lock has nothing on {agent}.", "Run `heeded lock`."))
        at_root = next((pin.loads for pin in own if pin.cwd == "."), {})
        for pin in (pin for pin in own if _is_start_folder(world, pin.cwd)):
            diverging = partial(_divergences, pin, pinned_states(pin, at_root), bool(lock and lock.hashes))
            # Only a divergence needs a verdict on every file, for its cause.
            if pin.cwd == "." or probe or any(diverging(project.view_from(view, _located(world, pin.cwd)))):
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
    new = coverage(world, scanned, lock.baseline if lock else ()).beyond
    failures, more_silenced = settle(project, _once_for_all_folders(gate))
    unguarded = [*gaps.findings(project, lock), *others]
    loud = [one for one in unguarded if not any(entry.covers(one, None) for entry in project.config.ignores)]
    return Check(
        records=tuple(measured[view.name, "."].resolution.record for view in project.views),
        findings=(*loud, *failures, *new),
        requirements=tuple(outcomes),
        locked=lock is not None,
        pins=sum(pin.agent in {view.name for view in project.views} for pin in lock.pin) if lock else 0,
        accepted=len(scanned) - len(new),
        silenced=silenced + more_silenced + len(unguarded) - len(loud),
        fail_on=project.config.fail_on,
        notes=tuple(gaps.notes(project, lock, [measured[view.name, "."] for view in project.views])),
    )


def gate_project(world: World, setup: Setup, locked: Mapping[str, str | None], adopt: bool = False) -> Project:
    """The agents are the project's, whatever is installed. One that is not installed has its `locked` version."""
    world = moved_to(world, world.root)
    config = read_config(world)
    named = {*locked, *config.agents, *(agent for one in config.require for agent in one.agents)}
    named |= {agent for cap in config.cap for agent in cap.agents}
    views = []
    for agent in setup.chosen():
        name = agent.spec.name
        by_signs = not config.agents and (adopt or not locked) and shows_signs(world, agent)
        if setup.agents or setup.version or name in named or by_signs:
            own = for_agent(world, agent, setup.version)
            if own.version_source == "assumed" and locked.get(name):
                own = for_agent(world, agent, locked[name])
            views.append(view_of(agent, own, "error"))
    return Project(world, config, views)


def _located(world: World, cwd: str) -> str:
    return world.absolute(join(world.root, cwd))


def _is_start_folder(world: World, cwd: str) -> bool:
    folder = _located(world, cwd)
    return world.disk.is_folder(folder) and inside(world.disk.real(folder), world.root)


def _folder(world: World, cwd: str) -> str:
    if not _is_start_folder(world, cwd):
        raise InputError(f"{CONFIG_FILE}: cwd = {cwd!r} is not a folder of the repository")
    return world.shown(_located(world, cwd))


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
        elif load and load.status == "unknown":
            message = f"Whether {path} still reaches {{agent}} is unknown: {because(view.agent, load)}.{upgrade}"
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
