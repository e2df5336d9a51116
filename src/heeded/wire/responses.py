"""The OpenAI Responses API."""

from collections.abc import Iterator
from typing import Any

import msgspec

from heeded.model.record import ToolCall
from heeded.wire.exchange import Answer, Request, Response, event_stream, objects, parts, string

_THEN = "-then-"
_USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and request.route.endswith("/responses")


def is_turn(request: Request) -> bool:
    """Return whether it is a turn. One without `tools` can be, since tools may arrive among the input."""
    return "input" in request.body and _waits_with(request) is None


def reply(request: Request, answer: Answer, number: int) -> Response:
    waiting = _waits_with(request)
    item = _item(ToolCall(waiting, {}) if waiting else answer, number)
    started = {"id": f"resp_{number}", "object": "response", "model": request.body.get("model", ""), "output": []}
    finished = started | {"status": "completed", "output": [item], "usage": _USAGE}
    if not request.body.get("stream"):
        return Response(msgspec.json.encode(finished))
    events: list[dict[str, Any]] = [
        {"type": "response.created", "response": started | {"status": "in_progress"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": finished},
    ]
    return event_stream((event["type"], event) for event in events)


def hand_over(call: ToolCall, wait_with: str) -> ToolCall:
    """Return a call that starts a subagent. The caller's later requests are no turns, and get the tool `wait_with`.

    The call's id carries that name, so the next turn is the subagent's whichever of the two asks first.
    """
    return ToolCall(f"{call.name}{_THEN}{wait_with}", call.input)


def _waits_with(request: Request) -> str | None:
    ids = (string(item.get("call_id")) for item in objects(request.body.get("input")))
    return next((each.partition(_THEN)[2] for each in ids if _THEN in each), None)


def messages(request: Request) -> Iterator[tuple[str, list[str]]]:
    """Yield the role and the text parts of each message, with `instructions` as the first."""
    if isinstance(instructions := request.body.get("instructions"), str):
        yield "developer", [instructions]
    items = request.body.get("input")
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else objects(items):
        if "role" in item and (content := parts(item.get("content"))):
            yield string(item["role"]), [part["text"] for part in content if isinstance(part.get("text"), str)]


def _item(answer: Answer, number: int) -> dict[str, Any]:
    """Return the answer as an output item. A call named `space.tool` goes to a tool in a namespace."""
    if isinstance(answer, str):
        content = [{"type": "output_text", "text": answer, "annotations": []}]
        return {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
    tool, then, wait_with = answer.name.partition(_THEN)
    namespace, _, name = tool.rpartition(".")
    return {
        "type": "function_call",
        "id": f"fc_{number}",
        "call_id": f"call_{number}{then}{wait_with}",
        "name": name,
        "arguments": msgspec.json.encode(answer.input).decode(),
    } | ({"namespace": namespace} if namespace else {})
