"""A loopback server that stands in for the model, and as a proxy refuses everything."""

import contextlib
import socket
import threading
from collections.abc import Sequence
from typing import Self

from heeded.wire.exchange import Answer, BadRequest, Dialect, Request, Response
from heeded.wire.framing import Framing, Head, RawRequest

LOOPBACK = "127.0.0.1"
_CHUNK = 1 << 18
_NOT_FOUND = Response(b'{"error":{"type":"not_found_error","message":"not found"}}', status=404)
_REFUSED = Response(b"", status=403)


class Recorder:
    """A server that answers each turn from `script`. The turn after the last sets `finished` and gets no reply."""

    def __init__(self, dialect: Dialect, script: Sequence[Answer] = ()) -> None:
        self.requests: list[Request] = []
        self.turns: list[Request] = []
        self.refused: list[str] = []
        self.unreadable: str | None = None
        """Why a request could not be read, which also sets `finished`."""
        self.finished = threading.Event()
        self._dialect = dialect
        self._script = script
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._sockets: list[socket.socket] = []
        listener = socket.create_server((LOOPBACK, 0))
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.serve(listener)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def serve(self, listener: socket.socket) -> None:
        """Accept connections from another listener too, such as one inside a network namespace."""
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def respond(self, request: Request) -> Response | None:
        if request.method == "CONNECT" or not request.path.startswith("/"):
            self.refused.append(request.path.rpartition("://")[2].partition("/")[0].rpartition("@")[2])
            return _REFUSED
        with self._lock:
            if not self.finished.is_set():
                self.requests.append(request)
                if not self._dialect.is_model_call(request):
                    return _NOT_FOUND
                if not self._dialect.is_turn(request):
                    return self._dialect.reply(request, "ok", len(self.requests))
                self.turns.append(request)
                if len(self.turns) <= len(self._script):
                    return self._dialect.reply(request, self._script[len(self.turns) - 1], len(self.requests))
                self.finished.set()
        self._closed.wait()
        return None

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self._sockets.append(connection)
                threading.Thread(target=self._converse, args=(connection,), daemon=True).start()

    def _converse(self, connection: socket.socket) -> None:
        framing = Framing()
        # The agent is killed in mid-conversation, so broken connections are normal.
        with contextlib.suppress(OSError, BadRequest), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := connection.recv(_CHUNK):
                for piece in framing.feed(data):
                    if isinstance(piece, Head) and piece.opens_a_socket:
                        # On this status alone an agent falls back to plain HTTP at once.
                        connection.sendall(_encoded(Response(b"", status=426), piece))
                        return
                    if isinstance(piece, Head) and piece.headers.get("expect", "").lower() == "100-continue":
                        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
                    if isinstance(piece, RawRequest):
                        if (response := self._response_to(piece)) is None:
                            return
                        connection.sendall(_encoded(response, piece.head))
                        if piece.head.headers.get("connection", "").lower() == "close":
                            return

    def _response_to(self, message: RawRequest) -> Response | None:
        try:
            return self.respond(message.request())
        except BadRequest as error:
            self.unreadable = str(error)
            self.finished.set()
            return Response(b"", status=400)


def _encoded(response: Response, head: Head) -> bytes:
    fields = f"Content-Type: {response.content_type}\r\nContent-Length: {len(response.body)}"
    body = b"" if head.method == "HEAD" else response.body
    return f"HTTP/1.1 {response.status} \r\n{fields}\r\n\r\n".encode() + body
