"""The model APIs by name, and reading a request in any of them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from heeded.model.record import ToolCall
from heeded.text.settings import lookup
from heeded.wire import chat, generate_content, messages, responses
from heeded.wire.contents import item_size
from heeded.wire.exchange import Dialect, Request, objects, parse_body, parts, string

_OPENING_ITEMS = 10
_RECENT_ITEMS = 50
_MODEL_IN_PATH = re.compile(r"/models?/([^/:?]+)")
# Agents put their own context into user messages, in tags or under a heading that names a file.
_INJECTED = re.compile(r"\s*+(?:# \S+ instructions\b.*|<([\w-]++)[^>\n]*+>.*?</\1>)", re.DOTALL)
DIALECTS: dict[str, Dialect] = {
    "messages": messages,
    "responses": responses,
    "chat": chat,
    "generate_content": generate_content,
}


class Conversation(NamedTuple):
    """What a request says about its conversation."""

    model: str | None
    opening: str
    """The first thing that the user, or a subagent's parent, said."""
    replies: int
    """How many items of the history are the model's."""
    tools: frozenset[str]
    calls: tuple[ToolCall, ...]
    """The latest ones."""
    length: int
    continues: bool
    """The request holds only what is new, and the server has the rest."""


def dialect(name: str) -> Dialect:
    return DIALECTS[name]


def conversation(request: Request) -> Conversation:
    body = request.body
    items = objects(body.get(_history_key(body)))
    own = [item for item in items if item.get("role") in ("assistant", "model") or "call_id" in item]
    said = (_own_words(text) for item in items if item.get("role") == "user" for text in _texts(item))
    in_path = _MODEL_IN_PATH.search(request.path)
    model = body.get("model") or (in_path[1] if in_path else None)
    return Conversation(
        model=model if isinstance(model, str) else None,
        opening=next(filter(None, said), ""),
        replies=len(own),
        tools=frozenset(_tool_names(body.get("tools"))),
        calls=tuple(call for item in own[-_RECENT_ITEMS:] for call in _calls(item)),
        length=len(items),
        continues=bool(body.get("previous_response_id")),
    )


def without_middle(request: Request, length: int) -> Request:
    """Drop the history that a request of that length already held, but keep its start, with the instructions."""
    key = _history_key(request.body)
    history = request.body.get(key)
    if not isinstance(history, list) or length <= _OPENING_ITEMS:
        return request
    return replace(request, body=request.body | {key: history[:_OPENING_ITEMS] + history[length:]})


def continued(earlier: Request, request: Request) -> Request:
    """Return a request that holds only what is new as it would be with the history of the one that it continues."""
    key = _history_key(request.body)
    history = objects(earlier.body.get(key))
    body = request.body | {key: history + objects(request.body.get(key))}
    return replace(request, body=body, size=request.size + sum(map(item_size, history)))


def _history_key(body: dict[str, Any]) -> str:
    return next((key for key in ("messages", "input") if key in body), "contents")


def _own_words(text: str) -> str:
    start = 0
    while injected := _INJECTED.match(text, start):
        start = injected.end()
    return text[start:].partition("\n<system")[0].strip()


def _parts(item: dict[str, Any]) -> list[dict[str, Any]]:
    return parts(item.get("content") or item.get("parts"))


def _texts(item: dict[str, Any]) -> Iterator[str]:
    return (text for part in _parts(item) if isinstance(text := lookup(part, "text"), str))


def _tool_names(tools: Any) -> Iterator[str]:
    for tool in objects(tools):
        yield from _tool_names(lookup(tool, "functionDeclarations"))
        if isinstance(name := lookup(tool, "name") or lookup(tool, "function", "name"), str):
            yield name


def _calls(item: dict[str, Any]) -> Iterator[ToolCall]:
    for part in (item, *_parts(item), *objects(item.get("tool_calls"))):
        call = lookup(part, "functionCall") or lookup(part, "function") or part
        given = lookup(call, "input") or lookup(call, "args") or lookup(call, "arguments")
        if given and isinstance(name := lookup(call, "name"), str):
            yield ToolCall(name, given if isinstance(given, dict) else parse_body(str(given).encode(errors="replace")))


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
