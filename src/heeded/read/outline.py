"""Which lines of a log a second reading can pass over. It holds numbers alone, and nothing that the log says."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

from msgspec import Struct


class LogOutline(Struct, frozen=True, array_like=True, gc=False):
    """It holds for as long as the log and the documents stay the same."""

    with_reads: tuple[int, ...]
    """The lines whose results hold a document."""
    lines: bytes
    """Packed flags: for each line, whether it is needed."""
    answered: bytes
    """Packed flags: for each call, whether the line of its result is passed over, as that only says that it worked."""

    def needed_lines(self) -> Iterator[int]:
        return chain(zlib.decompress(self.lines), repeat(True))

    def answered_calls(self) -> Iterator[int]:
        return chain(zlib.decompress(self.answered), repeat(False))


def outline_of(with_reads: Iterable[int], passed_over: set[int], plain_results: Iterable[int | None]) -> LogOutline:
    """Return an outline. `plain_results` has for each call the line of its result, if that only says that it worked."""
    lines = bytearray([True]) * max(passed_over, default=0)
    for line in passed_over:
        lines[line - 1] = False
    answered = bytes(map(passed_over.__contains__, plain_results))
    return LogOutline(tuple(sorted(set(with_reads))), zlib.compress(lines, 1), zlib.compress(answered, 1))
