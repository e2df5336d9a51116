"""Splits what an agent sends on one connection into requests: HTTP/1.1, and WebSocket messages after an upgrade.

It does no input or output. A copy is parsed, and every byte is handed back as it came, for a proxy to pass on.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import h11

from heeded.wire.exchange import MAX_BYTES, TOO_LARGE, BadRequest, Request, decoded, read_body

MAX_HEAD_BYTES = 256 * 1024
_HEAD_TOO_LARGE = f"a request's head is over {MAX_HEAD_BYTES >> 10} KiB"
# Deflate grows a thousandfold at most, and the WebSocket library inflates all that it is given.
_BYTES_AT_A_TIME = 16 * 1024


class Head(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    raw: bytes
    """The head as it was sent."""

    @property
    def opens_a_socket(self) -> bool:
        return self.headers.get("upgrade", "").lower() == "websocket"


class RawRequest(NamedTuple):
    """A whole request, not yet parsed."""

    head: Head
    parts: list[bytes] | BadRequest

    @property
    def size(self) -> int:
        return 0 if isinstance(self.parts, BadRequest) else sum(map(len, self.parts))

    def request(self) -> Request:
        if isinstance(self.parts, BadRequest):
            raise self.parts
        method, path, headers, _ = self.head
        data = decoded(b"".join(self.parts), headers.get("content-encoding", ""))
        return Request(method, path, headers, read_body(data), len(data))


Piece = Head | bytes | RawRequest


class Framing:
    """The parser of one connection."""

    def __init__(self) -> None:
        self._socket: _WebSocket | None = None
        self._unparsed = b""
        self._start_request()

    def feed(self, data: bytes) -> Iterator[Piece]:
        """Yield each request's head, then the bytes that follow it, then the whole. Raise BadRequest if not HTTP."""
        for start in range(0, len(data), _BYTES_AT_A_TIME):
            some = data[start : start + _BYTES_AT_A_TIME]
            yield from self._socket.feed(some) if self._socket else self._feed_http(some)

    def _start_request(self) -> None:
        # h11 reads a connection's next request only after a reply, and replies are not parsed. So each gets a new one.
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._body = _Body()
        if self._unparsed:
            self._http.receive_data(self._unparsed)

    def _feed_http(self, data: bytes) -> Iterator[Piece]:
        self._unparsed += data
        self._http.receive_data(data)
        while (event := self._next_event()) is not h11.NEED_DATA:
            rest = self._http.trailing_data[0]
            raw, self._unparsed = self._unparsed[: len(self._unparsed) - len(rest)], rest
            if isinstance(event, h11.Request):
                self._head = _head(event, raw)
                yield self._head
                if self._head.opens_a_socket:
                    self._socket = _WebSocket(self._head)
                    yield from self._socket.feed(rest)
                    return
            elif isinstance(event, h11.Data):
                yield raw
                self._body.add(bytes(event.data))
            else:
                yield raw
                yield self._body.message(self._head)
                self._start_request()

    def _next_event(self) -> object:
        try:
            return self._http.next_event()
        except h11.RemoteProtocolError as error:
            # h11's own message can quote the request, and so a key.
            is_too_large = error.error_status_hint == 431
            raise BadRequest(_HEAD_TOO_LARGE if is_too_large else "a request is not valid HTTP/1.1") from None


class _WebSocket:
    """The parser of an upgraded connection. Each message counts as a POST to the socket's path."""

    def __init__(self, head: Head) -> None:
        from wsproto.extensions import PerMessageDeflate
        from wsproto.frame_protocol import FrameProtocol

        deflate = PerMessageDeflate()
        deflate.accept("permessage-deflate")
        self._frames = FrameProtocol(client=False, extensions=[deflate])
        self._head = head._replace(method="POST")
        self._body = _Body()
        self._has_failed = False

    def feed(self, data: bytes) -> Iterator[Piece]:
        """Yield the bytes, then the messages that they complete. After a failure, bytes pass unread."""
        from wsproto.frame_protocol import ParseFailed

        yield data
        if self._has_failed:
            return
        self._frames.receive_bytes(data)
        try:
            for frame in self._frames.received_frames():
                if not (frame.opcode.iscontrol() or isinstance(frame.payload, tuple)):
                    self._body.add(frame.payload.encode() if isinstance(frame.payload, str) else frame.payload)
                    if frame.message_finished:
                        yield self._body.message(self._head)
                        self._body = _Body()
        except (ParseFailed, zlib.error):
            self._has_failed = True
            yield RawRequest(self._head, BadRequest("a WebSocket frame is broken"))
            return
        if self._body.size > MAX_BYTES:
            self._has_failed = True
            yield self._body.message(self._head)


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

    def message(self, head: Head) -> RawRequest:
        return RawRequest(head, self._parts if self.size <= MAX_BYTES else BadRequest(TOO_LARGE))


def _head(request: h11.Request, raw: bytes) -> Head:
    # h11 limits only a head that has not ended yet.
    if len(raw) > MAX_HEAD_BYTES:
        raise BadRequest(_HEAD_TOO_LARGE)
    headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
    return Head(request.method.decode(), request.target.decode(), headers, raw)
