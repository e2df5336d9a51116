"""What a request says about its conversation, in any dialect."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from heeded.model.scenario import ToolCall
from heeded.text.settings import lookup
from heeded.wire.exchange import Request, objects, parse_body, parts

_OPENING_ITEMS = 10
_RECENT_ITEMS = 50
_MODEL_IN_PATH = re.compile(r"/models?/([^/:?]+)")
# Agents put their own context into user messages, in tags or under a heading that names a file.
_INJECTED = re.compile(r"\s*+(?:# \S+ instructions\b.*|<([\w-]++)[^>\n]*+>.*?</\1>)", re.DOTALL)


class Conversation(NamedTuple):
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
