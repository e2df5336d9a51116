"""Checking the repository against its lock and the requirements of `heeded.toml`, and what cannot be checked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names, get_agent
from heeded.loaded.compare.diff import state_of
from heeded.loaded.compare.lock import (
    ABSENT,
    LOCK_FILE,
    Lock,
    Pin,
    commits_with_lock,
    coverage,
    pinned_states,
    read_lock,
    states,
)
from heeded.loaded.findings import links
from heeded.loaded.findings.collect import fails, find, settle
from heeded.loaded.status import LoadedFile
from heeded.loaded.survey import Project, View, view_of
from heeded.loaded.use import shows_signs
from heeded.model.errors import InputError
from heeded.model.findings import FailOn, Finding
from heeded.model.record import SCHEMA, LoadRecord, tokens
from heeded.on_disk.files import is_outside
from heeded.project.config import CONFIG_FILE, Cap, Config, Requirement, read_config
from heeded.project.setup import Setup, for_agent, moved_to
from heeded.project.wording import because, fill, listed
from heeded.system import git
from heeded.system.paths import in_work_tree, inside, join
from heeded.system.world import World
from heeded.text.lines import split, squeeze, trim
from heeded.text.outline import prose

_NO_LOCK = f"If the project keeps no lock, put `lock = false` at the top of {CONFIG_FILE}."


class RequirementResult(Struct, frozen=True, kw_only=True):
    """One requirement for one agent, with the place of the file, heading or needle."""

    requirement: str
    agent: str
    met: bool
    path: str | None
    line: int | None
    explanation: str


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

    def fails(self, fail_on: FailOn | None = None) -> bool:
        return fails(self.findings, fail_on or self.fail_on)


def run_check(world: World, setup: Setup, probe: Callable[[View], View] | None, others: Sequence[Finding]) -> Check:
    """Run the check. `others` are findings on the rules and guards, which, like gaps, no baseline accepts."""
    lock = read_lock(world)
    versions = {pin.agent: pin.version for pin in lock.pin} if lock else {}
    project, lost_links = gate_project(world, setup, versions, restore_links=not probe)
    world = project.world
    _require_known_owners(project, lock)
    measured: dict[tuple[str, str], View] = {}

    def view_from(view: View, cwd: str) -> View:
        if (view.name, cwd) not in measured:
            there = view if cwd == "." else view_of(view.agent, moved_to(view.world, _located(world, cwd)), "error")
            measured[view.name, cwd] = probe(there) if probe and view.agent.spec.dialect else there
        return measured[view.name, cwd]

    gate: list[Finding] = []
    outcomes: list[RequirementResult] = []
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
            result = _outcome(project, view_from(view, _folder(world, wanted.cwd)), wanted)
            outcomes.append(result)
            if not result.met:
                gate.append(_unmet(view, result, wanted.cwd))
        for cap in (one for one in project.config.cap if view.name in (one.agents or [view.name])):
            gate += _over_cap(view_from(view, _folder(world, cap.cwd)), cap)
    scanned, silenced = find(project)
    new = coverage(world, scanned, lock.baseline if lock else ()).beyond
    failures, more_silenced = settle(project, _once_for_all_folders(gate))
    unguarded = [*_gaps(project, lock), *others, *lost_links]
    reported = [one for one in unguarded if not any(entry.covers(one, None) for entry in project.config.ignores)]
    return Check(
        records=tuple(measured[view.name, "."].resolution.record for view in project.views),
        findings=(*reported, *failures, *new),
        requirements=tuple(outcomes),
        locked=lock is not None,
        pins=sum(pin.agent in {view.name for view in project.views} for pin in lock.pin) if lock else 0,
        accepted=len(scanned) - len(new),
        silenced=silenced + more_silenced + len(unguarded) - len(reported),
        fail_on=project.config.fail_on,
        notes=tuple(_notes(project, lock, [measured[view.name, "."] for view in project.views])),
    )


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
        by_signs = not config.agents and (adopt or not locked) and shows_signs(world, agent)
        if setup.agents or setup.version or name in named or by_signs:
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


def _gone_with_their_folders(view: View, own: list[Pin]) -> Iterator[Finding]:
    """Report deleted files that only the pins of deleted start folders name, which no other pin would miss."""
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
    upgrade = ""
    if pin.version != record.version:
        upgrade = f" It was locked at version {pin.version}, and this is {record.version}."
    for path in sorted(before | now):
        was, state, load = before.get(path, ABSENT), now.get(path, ABSENT), view.loads.get(path)
        if was == state or _loses_no_more(was, state):
            continue
        old, new = was.partition(" #")[0], state.partition(" #")[0]
        if old == new:
            message = f"The text of {path} that {{agent}} gets has changed."
        elif load and load.status == "unknown":
            message = f"Whether {path} still reaches {{agent}} is unknown: {because(view.agent, load)}.{upgrade}"
        elif state == ABSENT:
            gates = [f" The flag {flag.name} is {flag.state} ({flag.gate})." for flag in record.flags if flag.gate]
            gate = "".join(gates) if load and (load.reason or "").startswith("flag_") else ""
            why = state_of(record, load) if load else "it is gone, or nothing leads to it"
            message = f"{path} no longer reaches {{agent}}: {why}.{gate}{upgrade}"
        else:
            message = f"For {{agent}}, {path} was {old} and is now {new}.{upgrade}"
        remedy = fill(view.agent.reason(load.reason).fix, load) if load and load.reason else ""
        fix = f"{remedy} If the change is meant, run `heeded lock`.".strip()
        line, reason = (load.cut_line, load.reason) if load else (None, None)
        yield view.finding("lock", path, message, fix, line=line, reason=reason, cwd=None if at_root else pin.cwd)


def _loses_no_more(was: str, state: str) -> bool:
    """Return whether a cut loses no more lines than before. Rewording moves the line of a cut."""
    lost = [re.fullmatch(r"cut, (\d+) lines lost", each) for each in (was, state)]
    return bool(lost[0] and lost[1] and int(lost[1][1]) <= int(lost[0][1]))


def _once_for_all_folders(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Drop repeated findings: a loss at the root is a loss from every sub-folder too."""
    seen = set()
    for finding in findings:
        key = (finding.check, finding.path, finding.agents, None if finding.check == "lock" else finding.message)
        if key not in seen:
            seen.add(key)
            yield replace(finding, message=f"Started in {finding.cwd}/: {finding.message}") if finding.cwd else finding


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


def _notes(project: Project, lock: Lock | None, measured: Sequence[View]) -> Iterator[str]:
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


def _outcome(project: Project, view: View, wanted: Requirement) -> RequirementResult:
    """Check one requirement for one agent. Text that is in several files needs to arrive from only one."""
    label = f'the heading "{wanted.heading}"' if wanted.heading else f'the needle "{wanted.needle}"'
    label = label if wanted.heading or wanted.needle else str(wanted.file)
    results = []
    for path, lines in _places(project, wanted):
        file = LoadedFile(project, view, path)
        if wanted.needle:
            met = squeeze(wanted.needle) in squeeze(file.sent_text)
            explained = file.explain(lines[0], wanted.needle)
            line: int | None = lines[0]
        elif wanted.heading:
            failing = next((line for line in lines if file.status(line) not in ("yes", "listed")), None)
            met, line, explained = failing is None, lines[0], file.explain(failing or lines[0])
        else:
            # Front matter and comments are stripped by design, and a skill reaches an agent by being listed.
            met = file.load.status in ("loaded", "listed") and not file.load.garbled
            line, explained = file.load.cut_line, file.explain(file.load.cut_line)
        met = met or (wanted.on_demand and explained.status == "on_demand")
        explanation = explained.sentence.replace("{agent}", view.title)
        results.append(
            RequirementResult(
                requirement=label, agent=view.name, met=met, path=path, line=line, explanation=explanation
            )
        )
    missing = RequirementResult(
        requirement=label, agent=view.name, met=False, path=None, line=None, explanation="no file of the project has it"
    )
    return max(results, key=lambda one: one.met, default=missing)


def _unmet(view: View, result: RequirementResult, cwd: str) -> Finding:
    place = f" ({result.path}:{result.line})" if result.line else ""
    start = "" if cwd == "." else f" from {cwd}/"
    message = f"{CONFIG_FILE} requires {result.requirement}{place} to reach {{agent}}{start}, but {result.explanation}."
    fix = "Restore it, or change the requirement."
    return view.finding("requirement", result.path or CONFIG_FILE, message, fix, line=result.line)


def _over_cap(view: View, cap: Cap) -> Iterator[Finding]:
    """Report loads over the cap. Personal files do not count, so that every machine measures alike."""
    loads = [load for load in view.loads.values() if load.reached and load.scope == "project"]
    sizes = {load.path: load.bytes for load in loads}
    world = view.world
    unknown = {
        load.path: world.disk.size(world.absolute(load.path))
        for load in view.loads.values()
        if load.status == "unknown" and load.scope == "project" and load.kind in ("instructions", "import", "rule")
    }
    for measure, limit, unit in ((int, cap.bytes, "bytes"), (tokens, cap.tokens, "estimated tokens")):
        certain, most = measure(sum(sizes.values())), measure(sum((sizes | unknown).values()))
        if limit is None or most <= max(limit, 0):
            continue
        if certain > limit and sizes:
            path, size = max(sizes.items(), key=lambda item: item[1])
            amount = f"The project puts {certain:,}"
        else:
            path, size = max(unknown.items(), key=lambda item: item[1])
            amount = f"How much of {path} loads is unknown, so the project may put {most:,}"
        message = f"{amount} {unit} into every session of {{agent}}, and the cap is {limit:,}."
        fix = f"Shorten {path} ({size:,} bytes), or raise the cap in {CONFIG_FILE}."
        yield view.finding("size-cap", path, message, fix)


def _places(project: Project, wanted: Requirement) -> Iterator[tuple[str, list[int]]]:
    world = project.world
    if wanted.file:
        real = world.disk.real(world.absolute(wanted.file.replace("\\", "/")))
        # A report must not tell a stranger what lies in a file outside the repository.
        paths = [world.shown(real)] if world.disk.is_file(real) and in_work_tree(real, world.root) else []
    else:
        loads = (load for view in project.every_view for load in view.loads.values())
        own = (load.path for load in loads if load.scope == "project" and load.kind != "settings")
        paths = [path for path in dict.fromkeys(own) if not is_outside(path)]
    for path in paths:
        text = project.world.readable(path)
        if wanted.needle:
            if found := re.search(r"\s+".join(map(re.escape, wanted.needle.split())), text):
                yield path, [text.count("\n", 0, found.start()) + 1]
        elif wanted.heading:
            yield from ((path, lines) for lines in _sections(text, wanted.heading))
        else:
            yield path, []


def _sections(text: str, heading: str) -> Iterator[list[int]]:
    """Yield the numbers of the lines with text, comments apart, under each heading of that title."""
    title = squeeze(heading).lstrip("# ").casefold()
    uncommented = re.sub(r"<!--.*?(?:-->|\Z)", lambda match: "\n" * match[0].count("\n"), text, flags=re.DOTALL)
    filled = [bool(trim(line)) for line in uncommented.split("\n")]
    found = (re.match(r"\ufeff?(#{1,6})\s+(.*)", line) for line in split(prose(text)))
    headings = [(number, len(match[1]), match[2]) for number, match in enumerate(found, 1) if match]
    for index, (start, level, words) in enumerate(headings):
        if squeeze(words).rstrip("# ").casefold() == title:
            end = next((number for number, depth, _ in headings[index + 1 :] if depth <= level), len(filled) + 1)
            yield [start, *(number for number in range(start + 1, end) if filled[number - 1])]
