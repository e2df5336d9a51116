"""The one endpoint that a proxy forwards to, reached as the user's own settings say."""

import asyncio
import base64
import ipaddress
import ssl
from collections.abc import Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from heeded.model.errors import MeasureError

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_PORTS = {"http": 80, "https": 443}
_EXTRA_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")


class Upstream:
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
