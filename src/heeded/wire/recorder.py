"""A loopback server that stands in for the model, and as a proxy refuses everything."""

import contextlib
import socket
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from heeded.wire.exchange import Answer, Dialect, Request, Response, parse_body

LOOPBACK = "127.0.0.1"
_NOT_FOUND = Response(b'{"error":{"type":"not_found_error","message":"not found"}}', status=404)
_REFUSED = Response(b"", status=403)


class Recorder:
    """Answers each turn from `script`. The turn after the last answer sets `finished` and gets no reply."""

    def __init__(self, dialect: Dialect, script: Sequence[Answer] = ()) -> None:
        self.requests: list[Request] = []
        self.turns: list[Request] = []
        self.refused: list[str] = []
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
        """Also take connections from a listener, such as one inside a network namespace."""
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
                connection, address = listener.accept()
                self._sockets.append(connection)
                threading.Thread(target=self._converse, args=(connection, address), daemon=True).start()

    def _converse(self, connection: socket.socket, address: Any) -> None:
        # The agent is killed in mid-conversation, so broken connections are normal.
        with contextlib.suppress(OSError, ValueError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _Handler(connection, address, self)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Any

    def _handle(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = parse_body(self._read(headers), headers.get("content-encoding", ""))
        response = self.server.respond(Request(self.command, self.path, headers, body))
        if response is None:
            self.close_connection = True
            return
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = _handle

    def _read(self, headers: dict[str, str]) -> bytes:
        if "chunked" not in headers.get("transfer-encoding", ""):
            return self.rfile.read(int(headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: Any) -> None:
        pass
