"""Checking the repository against its lock and the requirements of `heeded.toml`, and what cannot be checked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names, get_agent
from heeded.loaded.compare.changes import AgentChanges, Transition, renames_in, transitions
from heeded.loaded.compare.divergences import Divergences
from heeded.loaded.compare.lock import (
    LOCK_FILE,
    Lock,
    commits_with_lock,
    coverage,
    following,
    read_lock,
)
from heeded.loaded.compare.pinning import LoadSnapshot, locked_snapshot, snapshot_of
from heeded.loaded.compare.requirements import RequirementResult, outcome, over_cap, unmet
from heeded.loaded.findings import links
from heeded.loaded.findings.collect import fails, find, settle
from heeded.loaded.findings.losses import loss
from heeded.loaded.scan import Uncounted, uncounted_in
from heeded.loaded.survey import Project, View, view_of
from heeded.loaded.use import is_used, shows_signs
from heeded.model.errors import InputError
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, LoadRecord
from heeded.project.config import CONFIG_FILE, Cap, Config, Requirement, read_config
from heeded.project.revisions import at_revision
from heeded.project.setup import Setup, for_agent, moved_to
from heeded.project.wording import listed
from heeded.system import git
from heeded.system.paths import inside, join
from heeded.system.world import World

_NO_LOCK = f"If the project keeps no lock, put `lock = false` at the top of {CONFIG_FILE}."


class Check(Struct, frozen=True, kw_only=True):
    """How a repository stands against its lock and `heeded.toml`."""

    schema: int = SCHEMA
    records: tuple[LoadRecord, ...]
    findings: tuple[Finding, ...]
    requirements: tuple[RequirementResult, ...]
    locked: bool
    """Whether there is a lock."""
    pins: int
    accepted: int
    """Findings that the baseline covers."""
    silenced: int
    fail_on: FailOn
    notes: tuple[str, ...] = ()
    """What was not checked, and why."""
    changed: bool = False
    """Whether any instruction differs from the lock, also in a way that passes."""
    untold: tuple[str, ...] = ()
    """The files of whose text the lock holds nothing, since an older heeded wrote it."""
    changes: tuple[AgentChanges, ...] = ()
    since: str = LOCK_FILE
    """What `changes` are counted from: the lock, or a revision."""
    uncounted: dict[str, tuple[Uncounted, ...]] = {}
    """For each agent, the servers, hooks and plugins whose text is in no figure."""

    def fails(self, fail_on: FailOn | None = None) -> bool:
        return fails(self.findings, fail_on or self.fail_on)


def run_check(
    world: World,
    setup: Setup,
    probe: Callable[[View], View] | None,
    others: Sequence[Finding],
    strict: bool = False,
    against: str | None = None,
) -> Check:
    """Run the check. `others` are findings on the rules and guards, which, like gaps, no baseline accepts."""
    lock = read_lock(world)
    versions = {pin.agent: pin.version for pin in lock.pin} if lock else {}
    project, lost_links = gate_project(world, setup, versions, restore_links=not probe)
    world, strict = project.world, strict or project.config.strict
    _require_known_owners(project, lock)
    measured: dict[tuple[str, str], View] = {}

    def view_from(view: View, cwd: str) -> View:
        if (view.name, cwd) not in measured:
            there = view if cwd == "." else view_of(view.agent, moved_to(view.world, _located(world, cwd)), "error")
            measured[view.name, cwd] = probe(there) if probe and view.agent.spec.dialect else there
        return measured[view.name, cwd]

    probed = (lambda view, folder: view_from(view, world.shown(folder))) if probe else None
    now = snapshot_of(project, project.views if lock or against else (), bool(lock and lock.hashes), probed)
    since_lock = {each.view.name: each for each in transitions(locked_snapshot(lock, now), now)} if lock else {}
    gate: list[Finding] = []
    outcomes: list[RequirementResult] = []
    for view in project.views:
        if lock and view.name in since_lock:
            gate += Divergences(since_lock[view.name], lock, partial(view_from, view)).findings(strict)
        elif lock or strict:
            gate.append(view.finding("lock", LOCK_FILE, "The lock has nothing on {agent}.", "Run `heeded lock`."))
        for wanted in (one for one in project.config.require if view.name in (one.agents or [view.name])):
            result = outcome(project, view_from(view, _folder(world, wanted.cwd)), wanted)
            outcomes.append(result)
            if not result.met:
                gate.append(unmet(view, result, wanted.cwd))
        for cap in (one for one in project.config.cap if view.name in (one.agents or [view.name])):
            gate += over_cap(view_from(view, _folder(world, cap.cwd)), cap)
    scanned, silenced = find(project)
    baseline = following(lock.baseline, renames_in(list(since_lock.values()))) if lock else []
    new = coverage(world, scanned, baseline).beyond
    failures, more_silenced = settle(project, gate)
    unguarded = [*_gaps(project, lock), *others, *lost_links, *_too_old(since_lock, strict)]
    unguarded += settle(project, _displaced(project, lock))[0] if lock and not setup.agents else []
    reported = [one for one in unguarded if not any(entry.covers(one, None) for entry in project.config.ignores)]
    at_root = [view_from(view, ".") for view in project.views]
    untold = sorted({path for each in since_lock.values() for path in each.untold})
    since, shown, notes = LOCK_FILE, list(since_lock.values()), list(_notes(project, lock, at_root, untold))
    try:
        if against:
            since, shown = against, transitions(_snapshot_at(project, against), now)
    except git.GitError as error:
        notes.append(f"The changes since {against} are unknown: {error}.")
    return Check(
        records=tuple(view.resolution.record for view in at_root),
        findings=(*reported, *failures, *new),
        requirements=tuple(outcomes),
        locked=lock is not None,
        pins=sum(pin.agent in {view.name for view in project.views} for pin in lock.pin) if lock else 0,
        accepted=len(scanned) - len(new),
        silenced=silenced + more_silenced + len(unguarded) - len(reported),
        fail_on=project.config.fail_on,
        notes=tuple(notes),
        untold=tuple(untold),
        changed=any(each.outcomes for each in since_lock.values()),
        changes=tuple(each.changes() for each in shown),
        since=since,
        uncounted={view.name: uncounted_in(view) for view in at_root},
    )


def _snapshot_at(project: Project, revision: str) -> LoadSnapshot:
    """Return what the same agents, in the same versions, got at a revision."""
    world = at_revision(project.world, revision)
    views = [view_of(view.agent, for_agent(world, view.agent, view.world.version), "error") for view in project.views]
    return snapshot_of(Project(world, project.config, views), views)


def _too_old(since_lock: Mapping[str, Transition], strict: bool) -> Iterator[Finding]:
    """Fail where every change must, and the lock would not show one."""
    blind = tuple(
        agent
        for agent, each in since_lock.items()
        if any(" #" not in each.before.pins[agent][0].loads[path] for path in each.untold)
    )
    if strict and blind:
        message = f"{LOCK_FILE} is too old to show every change."
        yield Finding(
            check="lock", severity="error", agents=blind, path=LOCK_FILE, message=message, fix="Run `heeded lock`."
        )


def _displaced(project: Project, lock: Lock) -> Iterator[Finding]:
    """Report what a new file hides from an agent that is not in the lock, since that file is the first sign of it."""
    world, checked = project.world, {view.name for view in project.views}
    for view in project.every_view if lock.text and not project.config.agents else ():
        if view.name in checked or not shows_signs(world, view.agent):
            continue
        for load in (load for load in view.loads.values() if load.by and load.path in lock.text):
            rival = world.disk.real(world.absolute(load.by or ""))
            is_new = world.shown(rival) not in lock.text and world.scope(rival) == "project"
            if is_new and world.places.kind_of(rival) == "instructions":
                yield from filter(None, [loss(project, replace(view, ceiling="error"), load)])


def gate_project(
    world: World, setup: Setup, locked: Mapping[str, str | None], *, adopt: bool = False, restore_links: bool = True
) -> tuple[Project, list[Finding]]:
    """Survey the project's agents, whatever is installed. One that is not installed has its `locked` version.

    Links that this clone holds as plain files are its own loss, and no change of the repository. So they are surveyed
    as links, and the findings on them are returned apart.
    """
    world = moved_to(world, world.root)
    config = read_config(world)
    named = {*locked, *_agents_named(config)}
    views = []
    for agent in setup.chosen():
        name = agent.spec.name
        may_join = not config.agents and (adopt or not locked)
        if setup.agents or setup.version or name in named or (may_join and is_used(world, agent)):
            own = for_agent(world, agent, setup.version)
            if own.version_source == "assumed" and locked.get(name):
                own = for_agent(world, agent, locked[name])
            views.append(view_of(agent, own, "error"))
    project = Project(world, config, views)
    if not restore_links or (linked := links.with_links(project)) is world:
        return project, []
    restored, _ = gate_project(linked, setup, locked, adopt=adopt, restore_links=False)
    return restored, settle(project, links.check(project))[0]


def _agents_named(config: Config) -> set[str]:
    entries: list[Requirement | Cap] = [*config.require, *config.cap]
    return {*config.agents, *(agent for entry in entries for agent in entry.agents)}


def _located(world: World, cwd: str) -> str:
    return world.absolute(join(world.root, cwd))


def _is_start_folder(world: World, cwd: str) -> bool:
    folder = _located(world, cwd)
    return world.disk.is_folder(folder) and inside(world.disk.real(folder), world.root)


def _folder(world: World, cwd: str) -> str:
    if not _is_start_folder(world, cwd):
        raise InputError(f"{CONFIG_FILE}: cwd = {cwd!r} is not a folder of the repository")
    return world.shown(_located(world, cwd))


def _gaps(project: Project, lock: Lock | None) -> Iterator[Finding]:
    """Report the gaps that make the check pointless. Any other is a note."""
    world, config = project.world, project.config

    def finding(check: str, path: str, message: str, fix: str) -> Finding:
        agents = tuple(view.name for view in project.views)
        return Finding(check=check, severity="error", agents=agents, path=path, message=message, fix=fix)

    if lock is None:
        if config.lock and (message := _why_missed(world)):
            fix = f"Restore it, or run `heeded lock` and commit the result. {_NO_LOCK}"
            yield finding("lock", LOCK_FILE, message, fix)
    elif not lock.pin and not project.views:
        yield finding("lock", LOCK_FILE, f"{LOCK_FILE} pins nothing.", "Restore it, or run `heeded lock`.")
    elif config.lock and world.inventory.ignores(LOCK_FILE) and not world.inventory.git_problem:
        message = f"Git ignores {LOCK_FILE}, so no other clone is held to it."
        yield finding("lock", LOCK_FILE, message, f"Run `git add --force {LOCK_FILE}`. {_NO_LOCK}")
    for check, table, entries in (("requirement", "require", config.require), ("size-cap", "cap", config.cap)):
        if not project.views and any(not one.agents for one in entries):
            message = f"A [[{table}]] of {CONFIG_FILE} applies to no agent, since the project has no files for any."
            fix = f"Restore the instructions, or list the `agents` in {CONFIG_FILE}."
            yield finding(check, CONFIG_FILE, message, fix)


def _why_missed(world: World) -> str | None:
    """Return why the lack of a lock fails the check; None if it is certain that there never was one."""
    unknown = f"There is no {LOCK_FILE}, and whether it was deleted is unknown"
    if not git.is_checkout(world.disk, world.root):
        # CI unpacks an archive where git is missing. Elsewhere, such a folder has never tracked a lock.
        return f"{unknown}: this is no git repository." if world.env.get("CI") else None
    if world.inventory.git_problem:
        return f"{unknown}: {world.inventory.git_problem}."
    if LOCK_FILE in world.inventory.files:
        return f"{LOCK_FILE} was deleted, though git tracks it."
    try:
        if commits := commits_with_lock(world):
            return f"{LOCK_FILE} was deleted; the last commit to touch it is {commits[0][:12]}."
        return f"{unknown}: the clone is shallow." if git.shallow_commits(world.root, world.env) else None
    except git.GitError as error:
        return f"{unknown}: {error}."


def _require_known_owners(project: Project, lock: Lock | None) -> None:
    """Raise if only git could tell whether a file that counts is the project's or a personal one."""
    inventory = project.world.inventory
    if not inventory.git_problem:
        return
    paths = {path for view in project.views for path in view.loads if view.gets(path) and ".local." not in path}
    paths |= {path for pin in (lock.pin if lock else ()) for path in pin.loads}
    if doubtful := sorted(filter(inventory.ignores, paths)):
        inventory.require_git(f"{doubtful[0]} fits an ignore pattern, so the check")


def _notes(project: Project, lock: Lock | None, measured: Sequence[View], untold: Sequence[str]) -> Iterator[str]:
    if untold:
        yield (
            f"{LOCK_FILE} holds nothing of the text of {listed(untold)}, since an older heeded wrote it. So whether "
            "instructions were deleted, moved or added there is unknown, and was not checked. `heeded lock` adds it."
        )
    world, config = project.world, project.config
    checked = {view.name for view in project.views}
    in_use = {*_agents_named(config), *(pin.agent for pin in (lock.pin if lock else ()))}
    for name in (name for name in agent_names() if name not in checked):
        agent = get_agent(name)
        if name in in_use:
            yield f"{agent.spec.title} was not checked, since --agent leaves it out."
        elif lock and not config.agents and shows_signs(world, agent):
            yield f"{agent.spec.title} has files here and was not checked; `heeded lock` adds it to the lock."
    for view in measured:
        unknown = [load.path for load in view.loads.values() if load.status == "unknown" and load.scope == "project"]
        if unknown:
            yield f"What {view.title} gets of {listed(unknown)} is unknown, and was not checked."
    yield from world.inventory.notes
