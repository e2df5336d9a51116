"""The OpenAI Responses API, over HTTP."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from heeded.model.scenario import ToolCall
from heeded.wire.exchange import Answer, Request, Response, event_stream

_SEVERAL = "multi_tool_use.parallel"
_USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and request.path.partition("?")[0].endswith("/responses")


def is_turn(request: Request) -> bool:
    """Tools can arrive among the input, so a request without `tools` may still be a turn."""
    return "input" in request.body


def reply(request: Request, answer: Answer, number: int) -> Response:
    items = list(_items(answer, str(number)))
    started = {"id": f"resp_{number}", "object": "response", "model": request.body.get("model", ""), "output": []}
    finished = started | {"status": "completed", "output": items, "usage": _USAGE}
    if not request.body.get("stream"):
        return Response(msgspec.json.encode(finished))
    events: list[dict[str, Any]] = [{"type": "response.created", "response": started | {"status": "in_progress"}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": finished})
    return event_stream((event["type"], event) for event in events)


def several(calls: Sequence[ToolCall]) -> ToolCall:
    """One scripted answer that makes these calls in a single reply."""
    return ToolCall(_SEVERAL, {"tool_uses": [{"recipient_name": one.name, "parameters": one.input} for one in calls]})


def calls_in(call: ToolCall) -> list[ToolCall]:
    if call.name != _SEVERAL:
        return [call]
    return [ToolCall(use["recipient_name"], use["parameters"]) for use in call.input["tool_uses"]]


def messages(request: Request) -> Iterator[tuple[str, list[str]]]:
    """The role and the text parts of each message, with `instructions` as the first."""
    if isinstance(instructions := request.body.get("instructions"), str):
        yield "developer", [instructions]
    items = request.body.get("input")
    for item in items if isinstance(items, list) else [{"role": "user", "content": items}]:
        content = item.get("content") if isinstance(item, dict) and "role" in item else None
        if isinstance(content, str):
            yield str(item["role"]), [content]
        elif isinstance(content, list):
            yield str(item["role"]), [part["text"] for part in content if isinstance(part, dict) and "text" in part]


def _items(answer: Answer, number: str) -> Iterator[dict[str, Any]]:
    """A call named `space.tool` goes to a tool in a namespace."""
    if isinstance(answer, str):
        content = [{"type": "output_text", "text": answer, "annotations": []}]
        yield {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": content}
        return
    for index, call in enumerate(calls_in(answer)):
        namespace, _, name = call.name.rpartition(".")
        yield {
            "type": "function_call",
            "id": f"fc_{number}_{index}",
            "call_id": f"call_{number}_{index}",
            "name": name,
            "arguments": msgspec.json.encode(call.input).decode(),
        } | ({"namespace": namespace} if namespace else {})
