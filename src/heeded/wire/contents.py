"""What a request's body holds, in any dialect, with the bytes that each part takes in it."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from heeded.text.settings import lookup
from heeded.wire.exchange import objects, parts, string

Role = Literal["system", "user", "tool"]


class BodyText(NamedTuple):
    """One string: of a message, or of the declaration of a tool."""

    role: Role
    text: str
    framing: int = 0
    """The bytes of JSON that are there only to carry it."""
    is_first: bool = False
    """It is the first text of its message."""
    message: int = 0
    """Its message's number, from 0. A system prompt that stands apart is the first message."""
    users_before: int = 0
    users_after: int = 0
    """How many messages of the user come before and after its own."""


class Contents(NamedTuple):
    texts: list[BodyText]
    tools: list[tuple[str, dict[str, Any]]]
    history: int
    """The bytes of the model's earlier replies and calls, and of their results."""
    attachments: int
    """The bytes of images and files."""


def text_size(text: str) -> int:
    """Return the bytes of a text inside a JSON string."""
    return len(msgspec.json.encode(text)) - len('""')


def item_size(value: Any) -> int:
    """Return the bytes that a value adds to a JSON list."""
    return len(msgspec.json.encode(value)) + len(",")


def contents(body: dict[str, Any]) -> Contents:
    # Google's signed-in endpoint puts the request into an envelope.
    body = inner if isinstance(inner := body.get("request"), dict) else body
    items = list(_items(body))
    declared = [tool for holder in (body, *items) for tool in objects(holder.get("tools"))]
    tools = [each for tool in declared for each in objects(tool.get("functionDeclarations")) or [tool]]
    texts: list[BodyText] = []
    history = attachments = before = 0
    messages = [item for item in items if "tools" not in item]
    users = sum(item.get("role") == "user" for item in messages)
    for number, item in enumerate(messages):
        if item.get("role") not in ("system", "developer", "user"):
            history += item_size(item)
            continue
        is_user, held = item["role"] == "user", parts(item.get("content") or item.get("parts"))
        after = users - before - is_user
        for index, part in enumerate(held):
            if isinstance(text := part.get("text"), str):
                framing = item_size(item if len(held) == 1 else part) - text_size(text)
                role: Role = "user" if is_user else "system"
                texts.append(BodyText(role, text, framing, not index, number, before, after))
            elif part.get("type") == "tool_result" or "functionResponse" in part:
                history += item_size(part)
            else:
                attachments += item_size(part)
        before += is_user
    return Contents(texts, [(_name(tool), tool) for tool in tools], history, attachments)


def tool_texts(tool: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yield the descriptions in a tool's declaration, and each value of an enum with the name of its parameter."""
    pending: list[tuple[str, Any]] = [("", tool)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, list):
            pending += ((key, each) for each in value)
        elif isinstance(value, dict):
            if isinstance(value.get("description"), str):
                yield value["description"], None
            if isinstance(value.get("enum"), list):
                yield from ((choice, key) for choice in value["enum"] if isinstance(choice, str))
            pending += value.items()


def _items(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for system in (body.get("system"), body.get("instructions"), lookup(body, "systemInstruction", "parts")):
        if held := parts(system):
            yield {"role": "system", "content": held}
    for key in ("messages", "input", "contents"):
        given = body.get(key)
        yield from [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)


def _name(tool: dict[str, Any]) -> str:
    return string(tool.get("name") or lookup(tool, "function", "name") or tool.get("type"))
