"""A loopback relay to one upstream. Replies are never parsed: their bytes, stalls and hang-ups pass as they come."""

import asyncio
import contextlib
import queue
import socket
import struct
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

from heeded.wire.exchange import MAX_BODY_BYTES, Request, parse_body
from heeded.wire.upstream import Streams, Upstream

_CHUNK = 1 << 20
_BACKLOG = 32
_REFUSED = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)

Copy = tuple[str, str, dict[str, str], list[bytes]]


class Proxy:
    """`observe` gets a copy of each request, on a thread of its own, once the reply has begun."""

    def __init__(self) -> None:
        self.missed = 0
        """Requests that were forwarded and could not be observed."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._copies: queue.Queue[Copy | None] = queue.Queue(_BACKLOG)
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)
        self._stop = asyncio.Event()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        for thread in self._threads:
            thread.join()
        self._listener.close()
        self._loop.close()

    def start(self, upstream: Upstream, observe: Callable[[Request], None]) -> None:
        self._loop.run_until_complete(upstream.check())
        self._threads = [
            threading.Thread(target=self._loop.run_until_complete, args=(self._serve(upstream),), daemon=True),
            threading.Thread(target=self._observe, args=(observe,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    async def _serve(self, upstream: Upstream) -> None:
        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Any:
            return _Connection(upstream, (reader, writer), self._offer).run()

        server = await asyncio.start_server(connected, sock=self._listener, limit=_CHUNK)
        await self._stop.wait()
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        self._copies.put(None)

    def _offer(self, copy: Copy) -> None:
        try:
            self._copies.put_nowait(copy)
        except queue.Full:
            self.missed += 1

    def _observe(self, observe: Callable[[Request], None]) -> None:
        while copy := self._copies.get():
            method, path, headers, parts = copy
            try:
                observe(
                    Request(method, path, headers, parse_body(b"".join(parts), headers.get("content-encoding", "")))
                )
            except Exception:
                # A failure to record never breaks the run.
                self.missed += 1


class _Connection:
    """One connection from the agent, with one of its own to the upstream."""

    def __init__(self, upstream: Upstream, agent: Streams, offer: Callable[[Copy], None]) -> None:
        self._upstream = upstream
        self._reader, self._writer = agent
        self._offer = offer
        self._waiting: list[Copy] = []

    async def run(self) -> None:
        out: asyncio.StreamWriter | None = None
        try:
            head = await self._reader.readuntil(b"\r\n\r\n")
            if not _is_for_the_origin(head):
                self._writer.write(_REFUSED)
                return
            try:
                replies, out = await self._upstream.connect()
            except _BROKEN:
                # The agent gets a broken connection, as it would have; what it meant to send is still worth keeping.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._request(head, None), 1)
                raise
            sending = asyncio.create_task(self._requests(head, out))
            try:
                while data := await replies.read(_CHUNK):
                    self._writer.write(data)
                    await self._writer.drain()
                    self._release()
            finally:
                sending.cancel()
        except _BROKEN:
            with contextlib.suppress(OSError):
                self._writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
        finally:
            self._release()
            for writer in filter(None, (self._writer, out)):
                writer.close()

    def _release(self) -> None:
        while self._waiting:
            self._offer(self._waiting.pop(0))

    async def _requests(self, head: bytes, out: asyncio.StreamWriter) -> None:
        with contextlib.suppress(*_BROKEN):
            while _is_for_the_origin(head):
                await self._request(head, out)
                head = await self._reader.readuntil(b"\r\n\r\n")
        # The agent has hung up, and the upstream must learn of it.
        out.close()

    async def _request(self, head: bytes, out: asyncio.StreamWriter | None) -> None:
        request_line, *fields = head[:-4].split(b"\r\n")
        method, path = request_line.decode("latin-1").split(" ")[:2]
        pairs = (field.decode("latin-1").partition(":") for field in fields)
        headers = {name.lower(): value.strip() for name, _, value in pairs}
        if out:
            out.write(self._upstream.head(request_line, fields))
        parts: list[bytes] = []
        size = 0
        async for data, is_content in self._body(headers):
            size += len(data)
            parts += [data] if is_content and size <= MAX_BODY_BYTES else []
            if out:
                out.write(data)
                await out.drain()
        if out and headers.get("upgrade", "").lower() == "websocket":
            await self._socket_messages(path, headers, out)
        elif parts:
            self._waiting.append((method, path, headers, parts))

    async def _body(self, headers: dict[str, str]) -> AsyncIterator[tuple[bytes, bool]]:
        chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        left = 0 if chunked else int(headers.get("content-length", 0))
        while left > 0 or chunked:
            if left <= 0:
                yield (line := await self._reader.readuntil(b"\r\n")), False
                left = int(line.partition(b";")[0], 16)
                if not left:
                    while line != b"\r\n":
                        yield (line := await self._reader.readuntil(b"\r\n")), False
                    return
            if not (data := await self._reader.read(min(left, _CHUNK))):
                raise EOFError
            left -= len(data)
            yield data, True
            if chunked and not left:
                yield await self._reader.readexactly(2), False

    async def _socket_messages(self, path: str, headers: dict[str, str], out: asyncio.StreamWriter) -> None:
        """Each text message counts as a POST to the socket's path."""
        from wsproto.extensions import PerMessageDeflate
        from wsproto.frame_protocol import FrameProtocol, ParseFailed

        deflate = PerMessageDeflate()
        deflate.accept("permessage-deflate")
        frames: FrameProtocol | None = FrameProtocol(client=False, extensions=[deflate])
        parts: list[bytes] = []
        while data := await self._reader.read(_CHUNK):
            out.write(data)
            await out.drain()
            if frames is None:
                continue
            frames.receive_bytes(data)
            try:
                for frame in frames.received_frames():
                    if isinstance(frame.payload, str):
                        parts.append(frame.payload.encode())
                        if frame.message_finished:
                            self._waiting.append(("POST", path, headers, parts))
                            parts = []
            except ParseFailed:
                frames = None
        raise EOFError


def _is_for_the_origin(head: bytes) -> bool:
    """A CONNECT or a full URL asks for another host, and this is no general proxy."""
    return head.partition(b" ")[2].startswith(b"/")
