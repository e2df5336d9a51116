"""A loopback proxy to one upstream. Replies are never parsed: their bytes, stalls and hang-ups pass as they come."""

import asyncio
import base64
import contextlib
import ipaddress
import queue
import socket
import ssl
import struct
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Self
from urllib.parse import SplitResult, unquote, urlsplit

from heeded.model.errors import MeasureError
from heeded.wire.exchange import MAX_BYTES, BadRequest, Request
from heeded.wire.framing import Framing, Head, RawRequest

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_PORTS = {"http": 80, "https": 443}
_EXTRA_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
_CHUNK = 1 << 20
_BACKLOG = 256
_BACKLOG_BYTES = 2 * MAX_BYTES
_REFUSED = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_BROKEN = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


class Upstream:
    """The one endpoint that a proxy forwards to, reached as the user's own settings say."""

    def __init__(self, url: str, env: Mapping[str, str]) -> None:
        self.url = _parsed(url, "its endpoint")
        if self.url.username:
            raise MeasureError("its endpoint has a password in its URL")
        self._proxy = _proxy_for(self.url, env)
        secure = self.url.scheme == "https" or (self._proxy is not None and self._proxy.scheme == "https")
        self._tls = _trust(env) if secure else None

    def local_url(self, port: int) -> str:
        """Return the same path on loopback, so that request lines pass unchanged."""
        return self.url._replace(scheme="http", netloc=f"127.0.0.1:{port}").geturl()

    def head(self, raw: bytes) -> bytes:
        """Return a request's head for the upstream: only the host differs."""
        request_line, *fields = raw.rstrip(b"\r\n").splitlines()
        host = self.url.netloc.encode("idna")
        fields = [field[:5] + b" " + host if field[:5].lower() == b"host:" else field for field in fields]
        if self._proxy and self.url.scheme == "http":
            method, _, rest = request_line.partition(b" ")
            request_line, fields = b"%b http://%b%b" % (method, host, rest), [*fields, *_login(self._proxy)]
        return b"\r\n".join([request_line, *fields, b"", b""])

    async def connect(self) -> Streams:
        first = self._proxy or self.url
        reader, writer = await asyncio.open_connection(
            first.hostname, _port(first), ssl=self._tls if first.scheme == "https" else None, happy_eyeballs_delay=0.25
        )
        try:
            if self._proxy and self._tls and self.url.scheme == "https":
                place = (self.url.netloc if self.url.port else f"{self.url.netloc}:443").encode("idna")
                lines = [b"CONNECT %b HTTP/1.1" % place, b"Host: " + place, *_login(self._proxy)]
                writer.write(b"\r\n".join([*lines, b"", b""]))
                if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
                    raise ConnectionRefusedError("the proxy refused the tunnel")
                await writer.start_tls(self._tls, server_hostname=self.url.hostname)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def check(self) -> None:
        """Fail early if a secure upstream cannot be reached. The agent may know certificates that heeded lacks."""
        if self._tls:
            try:
                (await asyncio.wait_for(self.connect(), 5))[1].close()
            except (OSError, EOFError) as error:
                cause = getattr(error, "verify_message", None) or type(error).__name__
                raise MeasureError(f"heeded cannot reach {self.url.hostname} securely ({cause})") from None


def _parsed(url: str, what: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and _port(parts):
            return parts
    except ValueError:
        pass
    raise MeasureError(f"{what} is not an http or https URL")


def _port(url: SplitResult) -> int:
    return url.port or _PORTS[url.scheme]


def _proxy_for(url: SplitResult, env: Mapping[str, str]) -> SplitResult | None:
    def setting(name: str) -> str:
        return env.get(name) or env.get(name.upper()) or ""

    host = url.hostname or ""
    for entry in setting("no_proxy").lower().replace(",", " ").split():
        suffix = entry.removesuffix(f":{_port(url)}").lstrip("*.")
        if entry == "*" or host == suffix or host.endswith(f".{suffix}") or _in_network(host, entry):
            return None
    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    return _parsed(proxy if "://" in proxy else f"http://{proxy}", "your proxy") if proxy else None


def _in_network(host: str, entry: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False


def _login(proxy: SplitResult) -> list[bytes]:
    pair = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
    return [b"Proxy-Authorization: Basic " + base64.b64encode(pair.encode())] if proxy.username else []


def _trust(env: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for name in filter(env.get, _EXTRA_CERTIFICATES):
        try:
            context.load_verify_locations(env[name])
        except OSError:
            raise MeasureError(f"the certificates in {name} cannot be read") from None
    return context


class Proxy:
    """The proxy server. `observe` gets a copy of each request, on its own thread, once the reply has begun."""

    def __init__(self) -> None:
        self.missed: Counter[str] = Counter()
        """Why requests were forwarded and not observed."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._copies: queue.Queue[RawRequest | None] = queue.Queue()
        self._offered = self._taken = 0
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

    def _offer(self, message: RawRequest) -> None:
        if self._copies.qsize() >= _BACKLOG or self._offered - self._taken + message.size > _BACKLOG_BYTES:
            self.missed["they came faster than they could be read"] += 1
        else:
            self._offered += message.size
            self._copies.put(message)

    def _observe(self, observe: Callable[[Request], None]) -> None:
        while message := self._copies.get():
            try:
                observe(message.request())
            except Exception as error:
                # A failure to record never breaks the run.
                self.missed[str(error) if isinstance(error, BadRequest) else type(error).__name__] += 1
            self._taken += message.size


class _Connection:
    """One connection from the agent, with one of its own to the upstream."""

    def __init__(self, upstream: Upstream, agent: Streams, offer: Callable[[RawRequest], None]) -> None:
        self._upstream = upstream
        self._reader, self._writer = agent
        self._offer = offer
        self._framing = Framing()
        self._waiting: RawRequest | None = None

    async def run(self) -> None:
        out: asyncio.StreamWriter | None = None
        try:
            start = await self._reader.readuntil(b"\r\n\r\n")
            # A CONNECT or a full URL asks for another host, and this is no general proxy.
            if not start.partition(b" ")[2].startswith(b"/"):
                self._writer.write(_REFUSED)
                return
            try:
                replies, out = await self._upstream.connect()
            except _BROKEN:
                # The agent gets a broken connection, as it would have; what it meant to send is still worth keeping.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._take_one(start), 1)
                raise
            sending = asyncio.create_task(self._forward(start, out))
            try:
                while data := await replies.read(_CHUNK):
                    self._writer.write(data)
                    await self._writer.drain()
                    self._hold(None)
            finally:
                sending.cancel()
        except _BROKEN:
            with contextlib.suppress(OSError):
                self._writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
        finally:
            self._hold(None)
            for writer in filter(None, (self._writer, out)):
                writer.close()

    def _hold(self, message: RawRequest | None) -> None:
        """Offer the waiting request, and hold this one until its reply begins, so that reading adds no delay."""
        if self._waiting and self._waiting.parts:
            self._offer(self._waiting)
        self._waiting = message

    async def _take_one(self, data: bytes) -> None:
        while data:
            self._hold(next((piece for piece in self._framing.feed(data) if isinstance(piece, RawRequest)), None))
            data = b"" if self._waiting else await self._reader.read(_CHUNK)

    async def _forward(self, data: bytes, out: asyncio.StreamWriter) -> None:
        with contextlib.suppress(*_BROKEN):
            while data:
                for piece in self._framing.feed(data):
                    if isinstance(piece, RawRequest):
                        self._hold(piece)
                    elif not isinstance(piece, Head):
                        out.write(piece)
                    elif piece.path.startswith("/"):
                        out.write(self._upstream.head(piece.raw))
                    else:
                        raise BadRequest("a request is for another host")
                await out.drain()
                data = await self._reader.read(_CHUNK)
        # The agent has hung up, and the upstream must learn of it.
        out.close()
