"""Building the world that resolvers and probes work in."""

import os
import re
import sys
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from heeded.agents import all_places
from heeded.agents.protocol import Agent
from heeded.agents.shared.installation import VERSION, find_program, installed_version
from heeded.model.errors import InputError
from heeded.system.disk import Disk, Overlay
from heeded.system.git import git_root
from heeded.system.inventory import Inventory, WhileWaiting, take_inventory, with_overlay
from heeded.system.paths import StrPath
from heeded.system.world import World

MAX_FOLDER_DEPTH = 100
"""Each start folder costs a walk to the top."""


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
    found = [*places.in_repository(disk, world.root, inventory), *places.around(disk, world.cwd, world.home)]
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
