"""What the gate cannot check. A gap that makes it pointless is a finding, and any other is a note."""

from collections.abc import Iterator, Sequence

from heeded.agents import agent_names, get_agent
from heeded.loaded.compare.earlier import commits_with_lock
from heeded.loaded.compare.lock import LOCK_FILE, Lock
from heeded.loaded.survey import Project, View, shows_signs
from heeded.model.findings import Finding
from heeded.project.config import CONFIG_FILE
from heeded.project.wording import listed
from heeded.system import git
from heeded.system.world import World

_NO_LOCK = f"If the project keeps no lock, put `lock = false` at the top of {CONFIG_FILE}."


def findings(project: Project, lock: Lock | None) -> Iterator[Finding]:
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
    """Why the lack of a lock fails the check; None if it is certain that there never was one."""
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


def require_known_owners(project: Project, lock: Lock | None) -> None:
    """Refuses to go on if only git could tell whether a file that counts is the project's or a personal one."""
    inventory = project.world.inventory
    if not inventory.git_problem:
        return
    paths = {path for view in project.views for path in view.loads if view.gets(path) and ".local." not in path}
    paths |= {path for pin in (lock.pin if lock else ()) for path in pin.loads}
    if doubtful := sorted(filter(inventory.ignores, paths)):
        inventory.require_git(f"{doubtful[0]} fits an ignore pattern, so the check")


def notes(project: Project, lock: Lock | None, measured: Sequence[View]) -> Iterator[str]:
    world, config = project.world, project.config
    checked = {view.name for view in project.views}
    in_use = {*config.agents, *(pin.agent for pin in (lock.pin if lock else ()))}
    in_use |= {agent for one in config.require for agent in one.agents}
    in_use |= {agent for cap in config.cap for agent in cap.agents}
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
