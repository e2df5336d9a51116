"""Requests, replies, and what a dialect must do with them."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, cast

import msgspec
from msgspec import Struct

from heeded.model.scenario import ToolCall

Answer = str | ToolCall
_ESCAPE = rb"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w"


class Request(Struct, frozen=True):
    method: str
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: dict[str, Any]
    """Empty unless the body is a JSON object."""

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


def dialect(name: str) -> Dialect:
    return cast(Dialect, import_module(f"heeded.wire.{name}"))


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
            import json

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
