"""Where Codex finds hooks, and what turns them off."""

from heeded.agents.codex.load.config import Config, Table, read_toml, system_folder
from heeded.system.git import git_root, main_checkout
from heeded.system.paths import inside, join, relative
from heeded.system.world import World
from heeded.text.settings import SettingsError, lookup, parse_json

HOOKS_FILE = "hooks.json"
_KEYS = {"hooks", "description"}


def requirements_file(world: World) -> str:
    return world.system(f"{system_folder(world)}/requirements.toml")


def in_main_checkout(world: World, cwd: str, path: str) -> str:
    """Return the same place in the main checkout, from which a linked worktree takes its project's hooks."""
    root = git_root(world.disk, cwd)
    return join(main_checkout(world.disk, root), relative(path, root)) if root and inside(path, root) else path


def read_hooks(world: World, path: str) -> Table | SettingsError:
    """Return a hook file's values or its error; no values if there is no such file."""
    if world.disk.problem(path):
        return {}
    try:
        values = parse_json(world.disk.read(path).decode())
    except UnicodeDecodeError:
        return SettingsError("not UTF-8 text")
    except SettingsError as error:
        return error
    if not isinstance(values, dict) or values.keys() - _KEYS:
        return SettingsError("not an object with only the keys hooks and description")
    return values


def hooks_off_by(world: World, config: Config, *, managed: bool = False) -> str | None:
    """Return the setting that turns off the user's and the project's hooks; with `managed`, the administrator's."""
    required = read_toml(world.disk, requirements_file(world))
    if lookup(required, "allow_managed_hooks_only") is True and not managed:
        return "allow_managed_hooks_only"
    name = "codex_hooks" if config.get("features", "hooks") is None else "hooks"
    return None if config.feature(name, True) else f"features.{name}"
