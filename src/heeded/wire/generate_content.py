"""Google's generateContent API, as its developer and Vertex endpoints speak it."""

from collections.abc import Iterator

import msgspec

from heeded.documents.settings import lookup
from heeded.wire.exchange import Answer, Request, Response, event_stream

_STREAM = "streamGenerateContent"


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and _verb(request) in (_STREAM, "generateContent")


def is_turn(request: Request) -> bool:
    return any(lookup(tool, "functionDeclarations") for tool in request.body.get("tools") or ())


def reply(request: Request, answer: Answer, number: int) -> Response:
    part = (
        {"text": answer} if isinstance(answer, str) else {"functionCall": {"name": answer.name, "args": answer.input}}
    )
    body = {
        "responseId": f"response-{number}",
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    }
    return event_stream([(None, body)]) if _verb(request) == _STREAM else Response(msgspec.json.encode(body))


def messages(request: Request) -> Iterator[tuple[str, str]]:
    """(role, text) for each piece of text, in order. The roles are system, user, model and tool."""
    for part in lookup(request.body, "systemInstruction", "parts") or ():
        yield "system", part.get("text", "")
    for content in request.body.get("contents") or ():
        for part in content.get("parts") or ():
            if isinstance(output := lookup(part, "functionResponse", "response", "output"), str):
                yield "tool", output
            elif isinstance(part.get("text"), str):
                yield content.get("role", ""), part["text"]


def _verb(request: Request) -> str:
    return request.path.partition("?")[0].rpartition(":")[2]
