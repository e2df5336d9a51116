"""A repository as it was at a git revision, on today's machine. Nothing is checked out."""

import os

from heeded.machine import git
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.findings import Link
from heeded.scanning.worlds import edited

_LINK_MODE = "120000"
_READ_SUFFIXES = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".json", ".jsonc", ".toml", ".yaml", ".yml")
_LARGEST_READ = 8 * 1024 * 1024


def commit_of(world: World, revision: str) -> str | None:
    arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    printed = git.output(git.start(world.root, world.env, *arguments))
    return printed.decode().strip() if printed else None


def at_revision(world: World, revision: str) -> World:
    """Files that git ignores stay as they are now. So does the content of source files, which hold no instructions."""
    commit = commit_of(world, revision)
    listing = commit and git.output(git.start(world.root, world.env, "ls-tree", "-r", "-l", "-z", commit))
    if commit is None or not isinstance(listing, bytes):
        raise InputError(f"{revision} is neither a folder nor a git revision of {world.root}")
    present = set(world.inventory.files)
    overlay: dict[str, bytes | Link | None] = {}
    wanted: list[tuple[str, str, bool]] = []
    for entry in os.fsdecode(listing).split("\0")[:-1]:
        details, _, name = entry.partition("\t")
        mode, kind, blob, size = details.split()
        path = join(world.root, name)
        base = name.rpartition("/")[2].lower()
        may_be_read = base.endswith(_READ_SUFFIXES) or "." not in base[1:]
        if kind == "blob" and (mode == _LINK_MODE or (may_be_read and int(size) <= _LARGEST_READ)):
            wanted.append((path, blob, mode == _LINK_MODE))
        elif kind == "blob" and name not in present:
            overlay[path] = b""
        present.discard(name)
    overlay |= dict.fromkeys(join(world.root, name) for name in present)
    for (path, _, is_link), content in zip(wanted, blobs(world, [blob for _, blob, _ in wanted]), strict=True):
        overlay[path] = Link(os.fsdecode(content)) if is_link else content
    return edited(world, overlay)


def blobs(world: World, names: list[str]) -> list[bytes]:
    process = git.start(world.root, world.env, "cat-file", "--batch")
    printed = git.output(process, "".join(f"{name}\n" for name in names).encode()) or b""
    contents, position = [], 0
    for _ in names:
        start = printed.find(b"\n", position) + 1
        header = printed[position:start].split()
        if len(header) != 3:
            raise InputError(f"git cannot read that revision's files in {world.root}; is the clone partial?")
        contents.append(printed[start : start + int(header[2])])
        position = start + int(header[2]) + 1
    return contents
