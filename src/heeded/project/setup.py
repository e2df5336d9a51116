"""Opening a project: which agents to look at, the world that they start in, and that world varied."""

import contextlib
import os
import re
import sys
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names, all_agents, all_places, get_agent
from heeded.agents.protocol import Agent, MachineCondition
from heeded.agents.shared.installation import VERSION, find_program, installed_version
from heeded.model.errors import InputError
from heeded.system.disk import Disk, Overlay
from heeded.system.git import git_root
from heeded.system.inventory import Inventory, WhileWaiting, take_inventory, with_overlay
from heeded.system.paths import StrPath, ancestors, inside, join
from heeded.system.world import World
from heeded.text.secrets import MAX_SECRETS, secrets_of

MAX_FOLDER_DEPTH = 100
"""Each start folder costs a walk to the top."""
_KEPT_VARIABLES = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT")


class Setup(Struct, frozen=True, kw_only=True):
    """The options that all functions on loads share."""

    agents: Sequence[str] = ()
    """By default, all."""
    version: str | None = None
    """By default the installed one, else the newest verified. It needs a single agent."""
    args: Sequence[str] = ()
    """The agent's own arguments."""
    system_root: StrPath | None = None
    """Stands for `/` when looking for managed files."""
    env: Mapping[str, str] | None = None
    """By default this process's. It also gives the home folder."""

    @property
    def variables(self) -> Mapping[str, str]:
        return os.environ if self.env is None else self.env

    def open(self, folder: StrPath, while_waiting: WhileWaiting = None) -> World:
        world = open_world(
            folder, env=self.env, system_root=self.system_root, args=self.args, while_waiting=while_waiting
        )
        return replace(world, find_secrets=SettingsSecrets())

    def chosen(self) -> list[Agent]:
        names = [self.agents] if isinstance(self.agents, str) else dict.fromkeys(self.agents)
        agents = [get_agent(name) for name in names or agent_names()]
        if self.version and len(agents) > 1:
            # Version numbers of different agents lie far apart, so the major and minor parts name one.
            series = self.version.split(".")[:2]
            fitting = [agent for agent in agents if any(each.split(".")[:2] == series for each in agent.spec.versions)]
            if names or len(fitting) != 1:
                raise InputError("a version belongs to one agent: give --agent once")
            return fitting
        return agents

    def single(self) -> Agent:
        agents = self.chosen()
        if len(agents) != 1:
            raise InputError(f"choose one agent with --agent: {', '.join(agent_names())}")
        return agents[0]


DEFAULT = Setup()


def from_folder(world: World, path: StrPath) -> str:
    """Return a path from the command line: from the current folder if it is there, else from the start folder."""
    spelt = os.fspath(path)
    options = (os.path.abspath(spelt), world.expand(spelt), world.absolute(spelt))
    ordered = sorted(options, key=lambda option: not world.disk.real(option).startswith(world.root))
    return next((option for option in ordered if world.disk.exists(option)), world.expand(spelt))


class SettingsSecrets:
    """Finds the secrets in all agents' settings, since one can print another's. Each start folder is searched once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}

    def __call__(self, world: World) -> tuple[str, ...]:
        start = (world.cwd, world.args)
        if start not in self._found:
            self._found[start] = _settings_secrets(world)
        return self._found[start]


def _settings_secrets(world: World) -> tuple[str, ...]:
    found: set[str] = set()
    for agent in all_agents():
        # Arguments can add settings, and can turn a file's off.
        for args in {world.args, ()}:
            # The scan reports settings that cannot be read.
            with contextlib.suppress(InputError):
                found.update(secrets_of(agent.find_secret_sources(for_agent(replace(world, args=args), agent))))
        if len(found) > MAX_SECRETS:
            raise InputError(f"with those of {agent.spec.title}, the agents' settings hold over {MAX_SECRETS} secrets")
    return tuple(sorted(found))


def open_world(
    folder: StrPath = ".",
    *,
    env: Mapping[str, str] | None = None,
    system_root: StrPath | None = None,
    args: Sequence[str] = (),
    while_waiting: WhileWaiting = None,
) -> World:
    """Return the machine as an agent started in `folder` would find it. `env` defaults to this process's."""
    env = dict(os.environ if env is None else env)
    disk = Disk()
    cwd = _existing_folder(disk, folder)
    home = env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")
    root = git_root(disk, cwd) or cwd
    places = all_places()
    hidden_folders = frozenset(folder.partition("/")[0] for folder in places.config_folders)
    world = World(
        cwd=cwd,
        root=root,
        home=disk.real(os.path.abspath(home)),
        system_root=_existing_folder(disk, system_root or os.sep),
        env=env,
        platform=sys.platform,
        disk=disk,
        places=places,
        inventory=Inventory(()),
        candidates=(),
        args=tuple(args),
    )
    return _with_inventory(world, take_inventory(disk, root, env, hidden_folders, while_waiting))


def edited(world: World, overlay: Overlay) -> World:
    """Return the world as it would be with some files changed."""
    disk = Disk({**world.disk.overlay, **overlay})
    world = replace(world, disk=disk)
    return world if world.loads_only else _with_inventory(world, with_overlay(world.inventory, disk, world.root))


def moved_to(world: World, folder: str) -> World:
    """Return the same repository from another start folder."""
    return world if folder == world.cwd else _with_inventory(replace(world, cwd=folder), world.inventory)


def for_agent(world: World, agent: Agent, version: str | None = None, program: str | None = None) -> World:
    """Return the world with the agent's version: the given one, else the installed one, else the newest verified."""
    if version is not None and agent.spec.executable:
        if not re.fullmatch(rf"{VERSION}[\w.+-]*", version):
            raise InputError(f"{version!r} is not a version: give all three numbers, such as 1.2.3")
        return replace(world, version=version, version_source="given")
    program = program or find_program(agent.spec, world.env)
    if program and (installed := installed_version(agent.spec, program)):
        return replace(world, version=installed, version_source="installed")
    return replace(world, version=agent.spec.versions[-1], version_source="assumed")


def _with_inventory(world: World, inventory: Inventory) -> World:
    places, disk = world.places, world.disk
    found = list(places.in_repository(disk, world.root, inventory))
    for folder in (*ancestors(world.cwd), world.home):
        found += places.survey(disk, folder)
    for folder in sorted(places.system_folders):
        found += places.survey_config(disk, world.system(folder))
    too_deep = {path for path in found if path.count(os.sep) > MAX_FOLDER_DEPTH}
    disk.unsearched |= dict.fromkeys(sorted(too_deep), f"it lies over {MAX_FOLDER_DEPTH} folders deep")
    # A file's own path comes before links to it, so that it is judged by its own name first.
    candidates = sorted(set(found) - too_deep, key=lambda path: (disk.real(path) != path, path))
    return replace(world, inventory=inventory, candidates=tuple(candidates))


def _existing_folder(disk: Disk, folder: StrPath) -> str:
    try:
        path = disk.real(os.path.abspath(folder))
    except FileNotFoundError:
        raise InputError("the current folder no longer exists") from None
    if not disk.is_folder(path):
        raise InputError(f"{os.fspath(folder)}: {'not a folder' if disk.exists(path) else 'no such folder'}")
    return path


def fresh_install(world: World, agent: Agent) -> MachineCondition:
    """Return the condition of no personal or managed settings, and no files that git leaves out."""
    disk, places = world.disk, agent.spec.places
    personal = [world.system(folder) for folder in places.system_folders]
    for folder in places.config_folders:
        top = folder.partition("/")[0]
        if world.home != world.root:
            beside = [name for name in disk.names(world.home) if name.startswith(f"{top}.") and top == folder]
            personal += [join(world.home, name) for name in (folder, *beside)]
        config = join(world.cwd, folder)
        personal += [path for name in disk.names(config) if world.scope(path := os.path.join(config, name)) == "local"]
    personal += [path for path in world.candidates if inside(path, world.root) and world.scope(path) == "local"]
    kept = (*_KEPT_VARIABLES, *agent.spec.case_env)
    return MachineCondition(
        name="fresh install",
        about="no personal files, settings or variables",
        env={name: None for name in world.env if name not in kept},
        files={disk.located(path): None for path in personal if disk.exists(path) and not inside(world.root, path)},
    )


def under(world: World, condition: MachineCondition) -> World:
    env = {name: value for name, value in {**world.env, **condition.env}.items() if value is not None}
    world = replace(world, env=env, args=(*world.args, *condition.args))
    return edited(world, condition.files) if condition.files else world
