"""Sharing work among forked copies of this process.

`multiprocessing` hangs or leaves orphans when a process is killed, and where it does not fork it starts Python anew,
with the current folder, which may be a stranger's, on the module path.
"""

import contextlib
import gc
import os
import selectors
import signal
import struct
from collections.abc import Callable, Iterator

MAX_WORKERS = 4
MAX_JOBS = 1024
"""All their numbers must fit into a pipe."""
_NUMBER, _FRAME = struct.Struct("H"), struct.Struct("HQ")


def in_parallel(work: Callable[[int], bytes], jobs: int) -> Iterator[tuple[int, bytes]]:
    """Each job's number with its result. What no worker delivers is done here, so that its error is raised here."""
    left = set(range(jobs))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (workers := min(MAX_WORKERS, cores, jobs)) > 1 and hasattr(os, "fork"):
        with _started(work, jobs, workers) as pipes:
            for number, result in _results(pipes):
                left.remove(number)
                yield number, result
    yield from ((number, work(number)) for number in sorted(left))


@contextlib.contextmanager
def _started(work: Callable[[int], bytes], jobs: int, workers: int) -> Iterator[list[int]]:
    queue, feed = os.pipe()
    os.write(feed, b"".join(map(_NUMBER.pack, range(jobs))))
    os.close(feed)
    pipes, children = [], []
    try:
        with contextlib.suppress(OSError):
            for _ in range(workers):
                reading, writing = os.pipe()
                pipes.append(reading)
                try:
                    children.append(os.fork() or _serve(work, queue, writing, pipes))
                finally:
                    os.close(writing)
        yield pipes
    finally:
        for child in children:
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        for pipe in (queue, *pipes):
            os.close(pipe)


def _serve(work: Callable[[int], bytes], queue: int, results: int, parents_ends: list[int]) -> int:
    """It never returns. Once the parent is gone, the next write fails."""
    try:
        for pipe in parents_ends:
            os.close(pipe)
        # A collection would touch, and so copy, every page that is shared with the parent.
        gc.freeze()
        with open(results, "wb") as file:
            while taken := os.read(queue, _NUMBER.size):
                (number,) = _NUMBER.unpack(taken)
                result = work(number)
                file.write(_FRAME.pack(number, len(result)) + result)
                file.flush()
    finally:
        os._exit(0)


def _results(pipes: list[int]) -> Iterator[tuple[int, bytes]]:
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            for ready, _ in selector.select():
                try:
                    number, size = _FRAME.unpack(_exactly(ready.fd, _FRAME.size))
                    yield number, _exactly(ready.fd, size)
                except EOFError:
                    selector.unregister(ready.fd)


def _exactly(pipe: int, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := os.read(pipe, size - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)
