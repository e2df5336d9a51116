"""Requests, replies, and what a dialect must do with them."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, cast

import msgspec
from msgspec import Struct

from heeded.model.scenario import ToolCall

MAX_BODY_BYTES = 128 * 1024 * 1024

Answer = str | ToolCall


class Request(Struct, frozen=True):
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: dict[str, Any]
    """Empty unless the body is a JSON object."""

    def texts(self) -> Iterator[str]:
        """Every string in the body, in order."""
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
    """A module of this package."""

    def is_model_call(self, request: Request) -> bool:
        """Whether it asks the model for a reply. Anything else gets a 404."""

    def is_turn(self, request: Request) -> bool:
        """Whether a model call belongs to the conversation, and is no side request for a title or summary."""

    def reply(self, request: Request, answer: Answer, number: int) -> Response:
        """The model's reply. `number` is unique within a run, for ids."""


def dialect(name: str) -> Dialect:
    return cast(Dialect, import_module(f"heeded.wire.{name}"))


def event_stream(events: Iterable[tuple[str | None, Any]]) -> Response:
    """Server-sent events from (name, data) pairs. Data that is a string goes as it is, anything else as JSON."""
    body = b""
    for name, data in events:
        body += f"event: {name}\n".encode() if name else b""
        body += b"data: " + (data.encode() if isinstance(data, str) else msgspec.json.encode(data)) + b"\n\n"
    return Response(body, "text/event-stream")


def parse_body(data: bytes, encoding: str = "") -> dict[str, Any]:
    import json
    import zlib

    try:
        if encoding == "zstd":
            data = _from_zstd(data)
        if encoding in ("gzip", "deflate"):
            data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_BODY_BYTES)
        try:
            body = msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # JavaScript cuts strings inside surrogate pairs, which only `json` accepts.
            mended = json.dumps(json.loads(data), ensure_ascii=False).encode("utf-16", "surrogatepass")
            body = json.loads(mended.decode("utf-16", "replace"))
    except (ValueError, RecursionError, zlib.error):
        return {}
    return body if isinstance(body, dict) else {}


def _from_zstd(data: bytes) -> bytes:
    import zstandard

    try:
        return zstandard.ZstdDecompressor().stream_reader(data).read(MAX_BODY_BYTES)
    except zstandard.ZstdError:
        return b""
