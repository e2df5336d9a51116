"""The project's own names for commands: package scripts, and the tasks of make, just and mise."""

import os
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from heeded.model.errors import OverLimit
from heeded.system.disk import Disk
from heeded.system.world import World
from heeded.text import task_files
from heeded.text.settings import SettingsError, lookup, parse_json, parse_toml
from heeded.text.task_files import Scripts

TaskRunner = Literal["npm", "make", "just", "mise"]
"""`npm` stands for every program that runs the scripts of a package.json."""
_MAKEFILES, _JUSTFILES = ("GNUmakefile", "makefile", "Makefile"), ("justfile", "Justfile", ".justfile")
_MISE_FILES = ("mise.toml", ".mise.toml", "tasks.toml", "config.toml")
FILE_NAMES: dict[TaskRunner, tuple[str, ...]] = {
    "npm": ("package.json",),
    "make": _MAKEFILES,
    "just": _JUSTFILES,
    "mise": ("mise.toml", ".mise.toml", "tasks.toml"),
}
_MISE_FILE = re.compile(
    r"(?:(.*?)/)??(?:\.?mise\.toml|\.config/mise\.toml|(?:\.config/|\.)?mise/config\.toml|tasks\.toml)"
)
_MISE_SCRIPT = re.compile(r"(?:(.*?)/)??(?:\.?mise-tasks|(?:\.config/|\.)?mise/tasks)/(.+)")


class TaskFile(NamedTuple):
    runner: TaskRunner
    folder: str
    """Where its tasks run, from the root, which is `""`."""
    scripts: Scripts
    package: str = ""


def task_files_of(world: World) -> list[TaskFile]:
    """Return the files that define tasks. One that cannot be parsed defines none, as its runner would refuse it."""
    inventory = world.inventory
    named = inventory.named(("package.json", *_MAKEFILES, *_JUSTFILES, *_MISE_FILES))
    scripts = filter(_MISE_SCRIPT.fullmatch, inventory.may_match(("*mise-tasks/*", "*mise/tasks/*")))
    found: list[TaskFile] = []
    for path in sorted({*named, *scripts}):
        try:
            found += world.disk.memo(_tasks_in, path, world.readable(path))
        except (SettingsError, OverLimit):
            continue
    return [file for file in found if file.scripts]


def scripts_in(path: str, text: str) -> Scripts:
    """Return the tasks that a file with this text defines."""
    try:
        return next((file.scripts for file in _defined_in(path, text)), {})
    except (SettingsError, OverLimit):
        return {}


def _tasks_in(_: Disk, path: str, text: str) -> list[TaskFile]:
    return list(_defined_in(path, text))


def _defined_in(path: str, text: str) -> Iterator[TaskFile]:
    folder, name = os.path.split(path)
    if script := _MISE_SCRIPT.fullmatch(path):
        task = os.path.splitext(script[2])[0].removesuffix("/_default").replace("/", ":")
        yield TaskFile("mise", script[1] or "", {task: task_files.shell_script(text)})
    elif name == "package.json":
        package = parse_json(text.lstrip("\ufeff"))
        own_name = lookup(package, "name")
        scripts = task_files.package_scripts(lookup(package, "scripts"))
        yield TaskFile("npm", folder, scripts, own_name if isinstance(own_name, str) else "")
    elif name in _MAKEFILES:
        yield TaskFile("make", folder, task_files.make_targets(text))
    elif name in _JUSTFILES:
        yield TaskFile("just", folder, task_files.just_recipes(text))
    elif settings := _MISE_FILE.fullmatch(path):
        table = parse_toml(text.lstrip("\ufeff"))
        tasks = table if name == "tasks.toml" else table.get("tasks")
        yield TaskFile("mise", settings[1] or "", task_files.mise_tasks(tasks))
