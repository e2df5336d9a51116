"""Opening a session's log, whichever agent wrote it and however it was packed."""

import contextlib
from collections.abc import Iterator
from functools import cache
from io import BufferedReader
from itertools import chain, islice
from typing import IO, cast

from heeded.agents import agent_names, get_agent
from heeded.agents.logs import Lines, SessionDatabase, SessionReader
from heeded.model.errors import InputError
from heeded.model.events import Event, Header, Unparsed
from heeded.wire.exchange import parse_body

IN_DATABASE = "#session="
MAX_RECORD_BYTES = 256 * 1024 * 1024
_ROWS_TO_TELL = 200


class UnknownFormat(InputError):
    pass


@cache
def readers() -> dict[str, SessionReader]:
    agents = map(get_agent, agent_names())
    return {agent.spec.name: cast(SessionReader, agent.part("sessions")) for agent in agents if agent.has("sessions")}


def databases() -> dict[str, SessionDatabase]:
    agents = map(get_agent, agent_names())
    return {agent.spec.name: cast(SessionDatabase, agent.part("database")) for agent in agents if agent.has("database")}


def read_log(header: Header) -> Iterator[Event]:
    """The events of the file at `header.path`. `header` is complete once they have all been taken."""
    database, mark, session = header.path.rpartition(IN_DATABASE)
    for owner, reader in databases().items() if mark else ():
        header.agent = owner
        yield from readers()[owner].events(header, [(1, reader.export(database, session))])
        return
    try:
        with _opened(header.path) as file:
            lines = _lines(file)
            start = list(islice(lines, 1))
            while start and not (name := _agent_of(start[-1][1])) and len(start) < _ROWS_TO_TELL:
                if (following := next(lines, None)) is None:
                    break
                start.append(following)
            if not start or not name:
                raise UnknownFormat(f"{header.path} is not a session log in any format that heeded knows")
            header.agent = name
            try:
                yield from readers()[name].events(header, chain(start, lines))
            except EOFError:
                yield Unparsed(line=0, cause="the compressed file ends early", malformed=True)
    except (OSError, EOFError) as error:
        raise InputError(f"{header.path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


@contextlib.contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    with open(path, "rb", buffering=1 << 17) as file:
        magic = cast(BufferedReader, file).peek(4)[:4]
        if magic.startswith(b"\x1f\x8b"):
            import gzip

            yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
        elif magic == b"\x28\xb5\x2f\xfd":
            import zstandard

            yield BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        else:
            yield file


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    first = file.readline(MAX_RECORD_BYTES)
    whole: Lines = [(1, first + file.read(MAX_RECORD_BYTES) if first.strip() == b"{" else first)]
    return chain(whole, enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 2))


def _agent_of(line: bytes) -> str | None:
    row = parse_body(line)
    return next((name for name, reader in readers().items() if reader.recognises(row)), None)
