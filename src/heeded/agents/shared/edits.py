"""The edits that remedies are made of."""

import os
from collections.abc import Iterator

from heeded.model.findings import Edit, Link, Remedy
from heeded.system.paths import inside, relative
from heeded.system.world import World
from heeded.text.lines import BOM


def link(world: World, path: str, target: str, *, replace: bool = False) -> Iterator[Remedy]:
    if inside(target, world.root) and (replace or not world.disk.exists(path)):
        edit = Edit(world.disk.located(path), Link(relative(target, world.disk.real(os.path.dirname(path)))))
        yield Remedy(f"Link {world.shown(path)} to {world.shown(target)}", (edit,))


def rename(world: World, path: str, target: str) -> Iterator[Remedy]:
    if not world.disk.exists(target) and world.disk.problem(path) is None:
        edits = (Edit(target, world.disk.read(path), moved_from=path), Edit(path, None))
        yield Remedy(f"Rename {world.shown(path)} to {world.shown(target)}", edits)


def add_import(world: World, importer: str, target: str, line: str) -> Iterator[Remedy]:
    """Yield an edit that adds `line` as the last paragraph, with the file's line ending. A UTF-16 file gets none."""
    disk = world.disk
    real = disk.real(importer)
    if not inside(real, world.root) or disk.problem(real) not in (None, "missing"):
        return
    before = disk.read(real) if disk.exists(real) else b""
    newline = b"\r\n" if b"\r\n" in before else b"\n"
    gap = b""
    if before.removeprefix(BOM.encode()).strip() and not before.endswith(newline * 2):
        gap = newline if before.endswith(newline) else newline * 2
    if b"\0" not in before:
        edit = Edit(real, before + gap + os.fsencode(line) + newline)
        yield Remedy(f"Import {world.shown(target)} from {world.shown(real)}", (edit,))
