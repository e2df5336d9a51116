"""Cutting what an agent sends on one connection into requests: HTTP/1.1, and WebSocket messages after an upgrade.

It does no input or output, and it keeps every byte as it came, so that a proxy can pass them on.
"""

import re
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeVar

from heeded.wire.bodies import MAX_BYTES, TOO_LARGE, Unreadable, read_body
from heeded.wire.exchange import Request

MAX_HEAD_BYTES = 256 * 1024
# Deflate grows a thousandfold at most, and the WebSocket library inflates all that it is given.
_FRAME_PIECE = 16 * 1024


class Head(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    lines: list[bytes]
    """As they were sent."""

    @property
    def opens_a_socket(self) -> bool:
        return self.headers.get("upgrade", "").lower() == "websocket"


class Message(NamedTuple):
    """A whole request, not yet parsed."""

    head: Head
    parts: list[bytes] | Unreadable

    @property
    def size(self) -> int:
        return 0 if isinstance(self.parts, Unreadable) else sum(map(len, self.parts))

    def request(self) -> Request:
        if isinstance(self.parts, Unreadable):
            raise self.parts
        method, path, headers, _ = self.head
        return Request(method, path, headers, read_body(b"".join(self.parts), headers.get("content-encoding", "")))


Piece = Head | bytes | Message
_Result = TypeVar("_Result")
# Yields None to wait for more bytes.
_Steps = Generator[Piece | None, None, _Result]


class Framing:
    def __init__(self) -> None:
        self._data = b""
        self._position = 0
        self._steps = self._requests()

    def feed(self, data: bytes) -> Iterator[Piece]:
        """Each request's head, then the bytes that follow it, then the whole. Raises Unreadable if it is not HTTP."""
        self._data, self._position = self._data[self._position :] + data, 0
        return iter(self._steps.__next__, None)

    def _requests(self) -> _Steps[None]:
        while True:
            head = _head((yield from self._through(b"\r\n\r\n")))
            yield head
            if head.opens_a_socket:
                yield from self._socket_messages(head._replace(method="POST"))
            body = _Body()
            if "chunked" in head.headers.get("transfer-encoding", "").lower():
                yield from self._chunks(body)
            else:
                yield from self._content(body, _number(head.headers.get("content-length", "0"), 10))
            yield body.message(head)

    def _chunks(self, body: "_Body") -> _Steps[None]:
        while True:
            yield (line := (yield from self._through(b"\r\n")))
            if not (size := _number(line.partition(b";")[0].decode("latin-1"), 16)):
                break
            yield from self._content(body, size)
            yield (yield from self._through(b"\r\n"))
        while line != b"\r\n":
            yield (line := (yield from self._through(b"\r\n")))

    def _content(self, body: "_Body", left: int) -> _Steps[None]:
        while left:
            yield (data := (yield from self._some(left)))
            body.add(data)
            left -= len(data)

    def _socket_messages(self, head: Head) -> _Steps[None]:
        """Each message counts as a POST to the socket's path. It never returns."""
        import zlib

        from wsproto.extensions import PerMessageDeflate
        from wsproto.frame_protocol import FrameProtocol, ParseFailed

        deflate = PerMessageDeflate()
        deflate.accept("permessage-deflate")
        frames, body = FrameProtocol(client=False, extensions=[deflate]), _Body()
        try:
            while body.size <= MAX_BYTES:
                yield (data := (yield from self._some(_FRAME_PIECE)))
                frames.receive_bytes(data)
                for frame in frames.received_frames():
                    if not (frame.opcode.iscontrol() or isinstance(frame.payload, tuple)):
                        body.add(frame.payload.encode() if isinstance(frame.payload, str) else frame.payload)
                        if frame.message_finished:
                            yield body.message(head)
                            body = _Body()
            yield body.message(head)
        except (ParseFailed, zlib.error):
            yield Message(head, Unreadable("a WebSocket frame is broken"))
        while True:
            yield (yield from self._some(MAX_BYTES))

    def _some(self, most: int) -> _Steps[bytes]:
        while self._position == len(self._data):
            yield None
        data = self._data[self._position : self._position + most]
        self._position += len(data)
        return data

    def _through(self, mark: bytes) -> _Steps[bytes]:
        while (found := self._data.find(mark, self._position, self._position + MAX_HEAD_BYTES)) < 0:
            if len(self._data) - self._position >= MAX_HEAD_BYTES:
                raise Unreadable(f"a request's head is over {MAX_HEAD_BYTES >> 10} KiB")
            yield None
        return (yield from self._some(found + len(mark) - self._position))


class _Body:
    def __init__(self) -> None:
        self.size = 0
        self._parts: list[bytes] = []

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self.size > MAX_BYTES:
            self._parts.clear()
        elif self._parts and len(self._parts[-1]) + len(data) < 1024:
            # Else a body in one-byte chunks would take forty times its size.
            self._parts[-1] += data
        else:
            self._parts.append(data)

    def message(self, head: Head) -> Message:
        return Message(head, self._parts if self.size <= MAX_BYTES else Unreadable(TOO_LARGE))


def _head(data: bytes) -> Head:
    lines = data[:-4].split(b"\r\n")
    words = lines[0].decode("latin-1").split(" ")
    if len(words) != 3 or not words[2].startswith("HTTP/1."):
        raise Unreadable("a request is not HTTP/1.1")
    fields = (line.decode("latin-1").partition(":") for line in lines[1:])
    return Head(words[0], words[1], {name.lower(): value.strip() for name, _, value in fields}, lines)


def _number(text: str, base: int) -> int:
    if not re.fullmatch(r"[0-9]{1,16}" if base == 10 else r"[0-9A-Fa-f]{1,16}", text.strip()):
        raise Unreadable("a request's length is not a number")
    return int(text.strip(), base)
