"""The same repository on other people's machines."""

import os

from msgspec.structs import replace

from heeded.agents.protocol import Agent, MachineCondition
from heeded.project.worlds import edited
from heeded.system.paths import inside, join
from heeded.system.world import World

_KEPT_VARIABLES = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT")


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
