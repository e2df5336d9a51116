"""Translating requests between dialects, so that one reader serves an agent that speaks several APIs."""

from msgspec.structs import replace

from heeded.wire import generate_content, messages, responses
from heeded.wire.exchange import Request, dialect, objects, parts, string

DIALECTS = ("messages", "responses", "chat", "generate_content")


def as_turn(request: Request, wanted: str) -> Request | None:
    """Return the request in the wanted dialect, as far as its text goes; None if it is no turn of a conversation."""
    if isinstance(inner := request.body.get("request"), dict):
        # Google's signed-in endpoint puts the request into an envelope.
        request = replace(request, body={"model": request.body.get("model"), **inner})
    spoken = next((name for name in (wanted, *DIALECTS) if dialect(name).is_model_call(request)), None)
    if spoken is None or not dialect(spoken).is_turn(request):
        return None
    if spoken == wanted:
        return request
    if wanted != "chat":
        return None
    declared = objects(request.body.get("tools"))
    tools = [each for tool in declared for each in objects(tool.get("functionDeclarations")) or [tool]]
    # A request for a title has none, and in the other dialects it can pass for a turn.
    if not tools:
        return None
    said = [{"role": role, "content": text} for role, text in _said(request, spoken)]
    body = {"model": request.body.get("model"), "messages": said, "tools": [{"function": tool} for tool in tools]}
    return replace(request, body=body)


def _said(request: Request, spoken: str) -> list[tuple[str, str]]:
    roles = {"developer": "system", "model": "assistant"}
    if spoken == "generate_content":
        return [(roles.get(role, role), text) for role, text in generate_content.messages(request)]
    if spoken == "responses":
        said = [(roles.get(role, role), "\n".join(texts)) for role, texts in responses.messages(request)]
        outputs = (item.get("output") for item in objects(request.body.get("input")))
        return said + [("tool", output) for output in outputs if isinstance(output, str)]
    said = [("system", "\n".join(messages.texts(request.body.get("system"))))]
    for message in objects(request.body.get("messages")):
        for block in parts(message.get("content")):
            role = "tool" if block.get("type") == "tool_result" else string(message.get("role"))
            said.append((role, "\n".join(messages.texts([block]))))
    return said
