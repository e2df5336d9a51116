"""Finding the logs to audit, and joining subagents' logs to their parents'."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from heeded.auditing.index import Index
from heeded.auditing.logs import IN_DATABASE, databases, read_log, readers
from heeded.machine.git import main_checkout
from heeded.machine.paths import inside, join
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.events import Header
from heeded.scanning.worlds import StrPath

_SUFFIXES = (".jsonl", ".json", ".ndjson", ".gz", ".zst", ".db")
_EVENTS_TO_A_HEADER = 5


class Log(Struct, frozen=True):
    header: Header
    stamp: str
    size: int


class Found(Struct, frozen=True):
    families: list[list[Log]]
    unread: list[str]


def checkouts(world: World) -> list[str]:
    """The repository's root and each of its worktrees."""
    main = main_checkout(world.disk, world.root)
    folder = join(main, ".git", "worktrees")
    others = (world.disk.text_or_empty(join(folder, name, "gitdir")).strip() for name in world.disk.names(folder))
    return list(dict.fromkeys([world.root, main, *(os.path.dirname(path) for path in others if path)]))


def find_logs(world: World, paths: Sequence[StrPath], agents: Sequence[str], index: Index) -> Found:
    """A file that was named must be a log. In a folder, other files are listed as unread."""
    named = [os.path.abspath(path) for path in paths]
    roots = checkouts(world)
    logs, unread = [], []
    for file in dict.fromkeys(_in_paths(world, named) if named else _of_agents(world, roots, agents)):
        try:
            for path, stamp, size in _sessions_in(file):
                header = index.get(f"header {path}", stamp, Header)
                if header is None:
                    list(islice(read_log(header := Header(path=path)), _EVENTS_TO_A_HEADER))
                    index.put(f"header {path}", stamp, header)
                is_ours = named or header.cwd is None or any(inside(header.cwd, root) for root in roots)
                if is_ours and (not agents or header.agent in agents):
                    logs.append(Log(header, stamp, size))
        except InputError as error:
            if file in named:
                raise
            unread.append(str(error).replace(file, world.shown(file)))
    if unread and not logs and named:
        raise InputError(unread[0])
    return Found(_families(logs), unread)


def _in_paths(world: World, paths: list[str]) -> Iterator[str]:
    for path in paths:
        if world.disk.is_folder(path):
            files = world.disk.walk(path, depth=8)
            yield from (
                file
                for file in files
                if file.endswith(_SUFFIXES) and not file.endswith(".meta.json") and world.disk.is_file(file)
            )
        elif world.disk.is_file(path):
            yield path
        else:
            raise InputError(f"{path}: {'not a regular file' if world.disk.exists(path) else 'no such file or folder'}")


def _of_agents(world: World, roots: list[str], agents: Sequence[str]) -> Iterator[str]:
    for name, reader in readers().items():
        for root in roots if not agents or name in agents else ():
            yield from filter(world.disk.is_file, reader.log_files(replace(world, root=root)))


def _sessions_in(file: str) -> Iterator[tuple[str, str, int]]:
    try:
        status = os.stat(file)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from None
    if not file.endswith(".db"):
        yield file, f"{status.st_size}-{status.st_mtime_ns}", status.st_size
        return
    for database in databases().values():
        yield from ((f"{file}{IN_DATABASE}{session}", stamp, 0) for session, _, stamp in database.sessions(file))


def _families(logs: list[Log]) -> list[list[Log]]:
    """A subagent whose parent is not at hand stands alone."""
    by_id = {(log.header.agent, log.header.id): log for log in logs if log.header.id and log.header.format == "log"}
    families: dict[str, list[Log]] = {}
    for log in sorted(logs, key=lambda log: (log.header.parent is not None, log.header.started or "")):
        top = log
        for _ in range(10):
            top = by_id.get((top.header.agent, top.header.parent), top) if top.header.parent else top
        family = families.setdefault(top.header.path, [])
        family.insert(0 if log is top else len(family), log)
    return list(families.values())
