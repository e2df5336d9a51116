"""A session's log as events, whichever agent wrote it."""

import os
from collections.abc import Iterator
from functools import cache
from io import BufferedReader, FileIO
from itertools import chain, islice

from heeded.agents import all_agents
from heeded.agents.protocol import SessionDatabase, SessionReader
from heeded.agents.shared.logs import TOO_LONG, as_object
from heeded.model.errors import InputError
from heeded.model.events import Event, Header, Unparsed, checked_time
from heeded.read.lines import CHUNK, MAX_RECORD_BYTES, Damaged, numbered_lines

IN_DATABASE = "#session="
_ROWS_TO_TELL = 200
_EVENTS_TO_A_HEADER, _HEADER_BYTES = 5, 8192
_LONGEST_PATH, _LONGEST_NAME = 4096, 255


class UnknownFormat(InputError):
    pass


@cache
def readers() -> dict[str, SessionReader]:
    return {agent.spec.name: agent.sessions() for agent in all_agents() if agent.sessions}


@cache
def databases() -> dict[str, SessionDatabase]:
    return {agent.spec.name: agent.database() for agent in all_agents() if agent.database}


def read_header(path: str) -> Header:
    """As much as the start of the log says."""
    header = Header(path=path)
    for _ in islice(read_log(header, _HEADER_BYTES), _EVENTS_TO_A_HEADER):
        if header.cwd:
            break
    return tidied(header)


def read_log(header: Header, buffer: int = CHUNK) -> Iterator[Event]:
    """The events of the file at `header.path`. `header` is complete once they have all been taken."""
    database, mark, session = header.path.rpartition(IN_DATABASE)
    if mark and os.path.isfile(database):
        ((header.agent, reader),) = databases().items()
        yield from readers()[header.agent].events(header, [(1, reader.export(database, session))])
        tidied(header)
        return
    try:
        with BufferedReader(FileIO(header.path), buffer) as file:
            yield from _events(header, numbered_lines(file))
    except Damaged:
        if not header.agent:
            raise InputError(f"{header.path} cannot be read: it is damaged, and cannot be unpacked") from None
        yield Unparsed(line=0, cause="the rest of a packed file, which is damaged or ends early")
    except UnknownFormat:
        raise
    except (OSError, InputError) as error:
        raise InputError(f"{header.path} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    tidied(header)


def tidied(header: Header) -> Header:
    """Without values that no folder, version, branch or time can have."""
    cwd = header.cwd
    header.cwd = cwd if cwd and len(cwd) <= _LONGEST_PATH and "\0" not in cwd else None
    header.started = checked_time(header.started)
    for field in ("version", "branch"):
        if len(getattr(header, field) or "") > _LONGEST_NAME:
            setattr(header, field, None)
    return header


def _events(header: Header, lines: Iterator[tuple[int, bytes]]) -> Iterator[Event]:
    start, size = [], 0
    for numbered in islice(lines, _ROWS_TO_TELL):
        start.append(numbered)
        row = as_object(numbered[1])
        for name, reader in readers().items():
            if reader.recognises(row):
                header.agent = name
                return reader.events(header, chain(start, lines))
        if numbered[1].startswith(TOO_LONG):
            raise InputError(f"its line {numbered[0]} has over {MAX_RECORD_BYTES >> 20} MiB")
        if (size := size + len(numbered[1])) > MAX_RECORD_BYTES:
            break
    raise UnknownFormat(f"{header.path} is not a session log in any format that heeded knows")
