"""Google's generateContent API, as its developer and Vertex endpoints speak it."""

from collections.abc import Iterator

import msgspec

from heeded.text.settings import lookup
from heeded.wire.exchange import Answer, Request, Response, event_stream, objects, string

_STREAM = "streamGenerateContent"


def is_model_call(request: Request) -> bool:
    return request.method == "POST" and _verb(request) in (_STREAM, "generateContent")


def is_turn(request: Request) -> bool:
    return any(lookup(tool, "functionDeclarations") for tool in objects(request.body.get("tools")))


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
    """Yield the role (system, user, model or tool) and the text of each piece of text, in order."""
    for part in objects(lookup(request.body, "systemInstruction", "parts")):
        yield "system", string(part.get("text"))
    for content in objects(request.body.get("contents")):
        for part in objects(content.get("parts")):
            if isinstance(output := lookup(part, "functionResponse", "response", "output"), str):
                yield "tool", output
            elif isinstance(part.get("text"), str):
                yield string(content.get("role")), part["text"]


def _verb(request: Request) -> str:
    return request.route.rpartition(":")[2]
