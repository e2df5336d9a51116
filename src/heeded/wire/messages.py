"""The Anthropic Messages API, as served directly and through Bedrock and Vertex."""

import base64
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from heeded.text.settings import lookup
from heeded.wire.exchange import Answer, Request, Response, event_stream

_BEDROCK_STREAM = "/invoke-with-response-stream"
_ENDINGS = ("/messages", "/invoke", _BEDROCK_STREAM, ":rawPredict", ":streamRawPredict")
_STRING_HEADER = 7
_USAGE = {"input_tokens": 1, "output_tokens": 1}


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and request.route.endswith(_ENDINGS) and "/count-tokens" not in request.route


def is_turn(request: Request) -> bool:
    # A conversation without tools still thinks, which side requests do not.
    return bool(request.body.get("tools")) or lookup(request.body, "thinking", "type") in ("enabled", "adaptive")


def reply(request: Request, answer: Answer, number: int) -> Response:
    block: dict[str, Any]
    if isinstance(answer, str):
        block, stop_reason = {"type": "text", "text": answer}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": answer.name, "input": answer.input}
        stop_reason = "tool_use"
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request.body.get("model", "scripted"),
        "content": [block],
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": _USAGE,
    }
    if request.route.endswith(_BEDROCK_STREAM):
        return Response(b"".join(map(_bedrock_frame, _events(message))), "application/vnd.amazon.eventstream")
    if request.body.get("stream"):
        return event_stream((event["type"], event) for event in _events(message))
    return Response(msgspec.json.encode(message))


def texts(content: Any) -> Iterator[str]:
    """Yield the text of a system prompt or of a message's content, tool results included."""
    if isinstance(content, str):
        yield content
    for block in content if isinstance(content, list) else ():
        yield from texts(lookup(block, "text") or lookup(block, "content"))


def _events(message: dict[str, Any]) -> list[dict[str, Any]]:
    (block,) = message["content"]
    if block["type"] == "text":
        opening, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        opening = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": msgspec.json.encode(block["input"]).decode()}
    return [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": _USAGE},
        {"type": "message_stop"},
    ]


def _bedrock_frame(event: dict[str, Any]) -> bytes:
    """Encode an event for AWS's binary stream: two lengths and their checksum, headers, payload, checksum."""
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", _STRING_HEADER, len(value)) + value
        for name, value in fields.items()
    )
    payload = msgspec.json.encode({"bytes": base64.b64encode(msgspec.json.encode(event)).decode()})
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
