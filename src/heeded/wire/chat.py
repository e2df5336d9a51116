"""OpenAI's Chat Completions API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from heeded.wire.exchange import Answer, Request, Response, event_stream, objects, parts, string

_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and request.route.endswith("/chat/completions")


def is_turn(request: Request) -> bool:
    return bool(request.body.get("tools"))


def reply(request: Request, answer: Answer, number: int) -> Response:
    message: dict[str, Any] = {"role": "assistant", "content": answer if isinstance(answer, str) else None}
    if not isinstance(answer, str):
        function = {"name": answer.name, "arguments": msgspec.json.encode(answer.input).decode()}
        message["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    ending = {"index": 0, "finish_reason": "stop" if isinstance(answer, str) else "tool_calls"}
    envelope = {"id": f"chatcmpl-{number}", "created": 0, "model": request.body.get("model", "")}
    if not request.body.get("stream"):
        whole = {"object": "chat.completion", "choices": [ending | {"message": message}], "usage": _USAGE}
        return Response(msgspec.json.encode(envelope | whole))
    envelope["object"] = "chat.completion.chunk"
    first = envelope | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    last = envelope | {"choices": [ending | {"delta": {}}], "usage": _USAGE}
    return event_stream([(None, first), (None, last), (None, "[DONE]")])


def messages(request: Request) -> Iterator[tuple[str, str]]:
    """Yield the role and the text of each piece of text in the conversation, in order."""
    for message in objects(request.body.get("messages")):
        for part in parts(message.get("content")):
            if isinstance(part.get("text"), str):
                yield string(message.get("role")), part["text"]


def tool_descriptions(request: Request) -> dict[str, str]:
    functions = objects([tool.get("function") for tool in objects(request.body.get("tools"))])
    return {string(function.get("name")): string(function.get("description")) for function in functions}
