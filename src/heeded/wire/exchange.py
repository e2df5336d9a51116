"""Requests and replies, and decoding a body within limits that no agent comes near."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from heeded.model.record import ToolCall
from heeded.text.settings import is_deeper_than

Answer = str | ToolCall
_ESCAPE = rb"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w"
MAX_BYTES = 64 * 1024 * 1024
MAX_VALUES = 2_000_000
MAX_DEPTH = 200
TOO_LARGE = f"a request is over {MAX_BYTES >> 20} MiB"
_PIECE = 1 << 20


class BadRequest(ValueError):
    """A request is malformed or past a limit. The message never quotes it."""


class Request(Struct, frozen=True):
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: dict[str, Any]
    """Empty unless the body is a JSON object."""
    size: int = 0
    """Of the body as it was received, once decompressed. 0 for a request that was rebuilt from a log."""

    @property
    def route(self) -> str:
        return self.path.partition("?")[0]

    def texts(self) -> Iterator[str]:
        """Yield every string in the body, in order."""
        pending: list[Any] = [self.body]
        while pending:
            value = pending.pop()
            if isinstance(value, str):
                yield value
            elif isinstance(value, dict):
                pending += reversed(value.values())
            elif isinstance(value, list):
                pending += reversed(value)


class Response(Struct, frozen=True):
    body: bytes
    content_type: str = "application/json"
    status: int = 200


class Dialect(Protocol):
    """One model API, which a module of this package implements."""

    def is_model_call(self, request: Request) -> bool:
        """Return whether it asks the model for a reply. Anything else gets a 404."""

    def is_turn(self, request: Request) -> bool:
        """Return whether a model call belongs to the conversation, and is no side request for a title or summary."""

    def reply(self, request: Request, answer: Answer, number: int) -> Response:
        """Return the model's reply. `number` is unique within a run, for ids."""


def event_stream(events: Iterable[tuple[str | None, Any]]) -> Response:
    """Build server-sent events from (name, data) pairs. A string goes as it is, other data as JSON."""
    body = b""
    for name, data in events:
        body += f"event: {name}\n".encode() if name else b""
        body += b"data: " + (data.encode() if isinstance(data, str) else msgspec.json.encode(data)) + b"\n\n"
    return Response(body, "text/event-stream")


def parse_body(data: bytes) -> dict[str, Any]:
    """Return the JSON object in the data, or an empty one. Bytes and escapes that are no character become U+FFFD."""
    try:
        try:
            body = msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # JavaScript cuts strings inside surrogate pairs, and Python writes NaN.
            repaired = re.sub(_ESCAPE, lambda found: found[1] or rb"\ufffd", data) if b"\\u" in data else data
            body = json.loads(repaired.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def parts(content: Any) -> list[dict[str, Any]]:
    """Return a message's content, which is a list of parts or one string."""
    return [{"text": content}] if isinstance(content, str) else objects(content)


def decoded(data: bytes, encoding: str) -> bytes:
    """Return a body without its compression. `encoding` is the Content-Encoding header."""
    for name in reversed(encoding.lower().replace(",", " ").split()[:2]):
        data = _decompressed(data, name)
        if len(data) > MAX_BYTES:
            raise BadRequest(f"{TOO_LARGE} once decompressed")
    return data


def read_body(data: bytes) -> dict[str, Any]:
    """Return the body's JSON object, or an empty one."""
    if not data[:_PIECE].lstrip().startswith(b"{"):
        return {}
    # A value takes up to a hundred times its bytes in memory, so they are counted before they are built.
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise BadRequest(f"a request has over {MAX_VALUES:,} commas and brackets")
    body = parse_body(data)
    if is_deeper_than(body, MAX_DEPTH) or (not body and b'"' in data):
        raise BadRequest(f"a request's JSON is broken, or nested over {MAX_DEPTH} deep")
    return body


def _decompressed(data: bytes, name: str) -> bytes:
    """Decompress the data, stopping just past the size limit."""
    if name == "identity":
        return data
    if name == "zstd":
        return _from_zstd(data)
    if name not in ("gzip", "x-gzip", "deflate"):
        raise BadRequest("a request is compressed by a method other than gzip, deflate and zstd")
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_BYTES + 1)
    except zlib.error:
        raise BadRequest(f"a request is not valid {name}") from None


def _from_zstd(data: bytes) -> bytes:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    whole = bytearray()
    try:
        while len(whole) <= MAX_BYTES and (piece := reader.read(_PIECE)):
            whole += piece
    except zstandard.ZstdError:
        raise BadRequest("a request is not valid zstd") from None
    return bytes(whole)
