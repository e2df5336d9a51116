"""Thin skills, a first heeded.toml, and the demo."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from heeded.model.errors import Announce, InputError
from heeded.project.setup import DEFAULT, Setup
from heeded.system.paths import StrPath

if TYPE_CHECKING:
    from heeded.generate.demo import Demo
    from heeded.generate.install import InstalledSkill
    from heeded.generate.settings import FirstSettings
    from heeded.generate.skill import MadeSkill


def make_skill(
    document: StrPath,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    when: str | None = None,
    name: str | None = None,
    command: str | None = None,
    into: StrPath | None = None,
) -> "MadeSkill":
    """Write `NAME/SKILL.md` into the folder `into`, by default the repository's `skills/`."""
    from heeded.generate.skill import make

    return make(setup.open(folder), os.fspath(document), when, name, command, os.fspath(into) if into else None)


def install_skill(
    skill: StrPath,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    user: bool = False,
    probe: bool = True,
    run_command: bool | Callable[[str], bool] = False,
    announce: Announce | None = None,
) -> "InstalledSkill":
    """Copy a thin skill to where the agents look, for the project or the `user`.

    Its command is tried only if `run_command` is true, or is a function that returns true for that command.
    """
    from heeded.generate.install import install

    def may_run(command: str) -> bool:
        return run_command(command) if callable(run_command) else run_command

    return install(setup.open(folder), setup, os.fspath(skill), user, probe, may_run, announce)


def init(folder: StrPath = ".", setup: Setup = DEFAULT, *, write: bool = True) -> "FirstSettings":
    """A commented `heeded.toml` for the repository. One that exists is never replaced."""
    from heeded.api.loads import scan
    from heeded.generate.settings import FirstSettings, first_settings
    from heeded.project.config import CONFIG_FILE
    from heeded.system.writing import locked, write_atomically

    world = setup.open(folder)
    path = os.path.join(world.root, CONFIG_FILE)
    with locked(world.root) if write else contextlib.nullcontext():
        if write and os.path.lexists(path):
            raise InputError(f"{CONFIG_FILE} exists already; `heeded init --print` shows what a new one would hold")
        text = first_settings(world, scan(world.root, setup))
        if write:
            write_atomically(path, text.encode())
    return FirstSettings(path=path, text=text, written=write)


def build_demo(folder: StrPath | None = None) -> "Demo":
    """Write the sample project and its scripted sessions into an empty folder, by default a new temporary one."""
    import tempfile

    from heeded.generate.demo import write_demo

    return write_demo(tempfile.mkdtemp(prefix="heeded-demo-") if folder is None else os.fspath(folder))
