"""Adding to a JSON settings file, and taking the addition out again, without touching any other byte."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from heeded.documents.settings import SettingsError, blank_comments, parse_json

EMPTY = "{\n}\n"
_SPACE = re.compile(r"[\s\ufeff]*")


class _Member(NamedTuple):
    key: str | None
    value: Any
    lead: int
    """Just after the bracket or comma before it."""
    start: int
    """Of its value."""
    end: int


def prepended(text: str, keys: Sequence[str], item: Any) -> str:
    """With `item` first in the list under `keys`, which is made if need be."""
    plain = _checked(text)
    start = _skip(plain, 0)
    addition: Any = item
    depth = 1
    for index, key in enumerate(keys):
        member = _last(list(_members(plain, start, "{")), key)
        if member is None:
            addition = [item]
            for inner in reversed(keys[index:]):
                addition = {inner: addition}
            written = json.dumps(addition)[1:-1]
            break
        start, depth = member.start, depth + 1
    else:
        list(_members(plain, start, "["))
        written = json.dumps(item)
    newline = "\r\n" if "\r\n" in text else "\n"
    comma = "" if plain[_skip(plain, start + 1)] in "]}" else ","
    return f"{text[: start + 1]}{newline}{'  ' * depth}{written}{comma}{text[start + 1 :]}"


def without(text: str, keys: Sequence[str], unwanted: Callable[[Any], bool]) -> str:
    """Less the unwanted items of the list under `keys`, and less the containers that this leaves empty."""
    while True:
        plain = _checked(text)
        members = list(_members(plain, _skip(plain, 0), "{"))
        path: list[tuple[_Member, list[_Member]]] = []
        for depth, key in enumerate(keys, 1):
            member = _last(members, key)
            if member is None:
                return text
            path.append((member, members))
            members = list(_members(plain, member.start, "[" if depth == len(keys) else "{"))
        if any(unwanted(each.value) for each in members[:-1]):
            kept = (text[one.lead : after.lead] for one, after in pairwise(members) if not unwanted(one.value))
            text = text[: members[0].lead] + "".join(kept) + text[members[-1].lead :]
            continue
        if not members or not unwanted(members[-1].value):
            return text
        member = members[-1]
        # Removing a repeated key would bring the earlier one's value back.
        while len(members) == 1 and path and not _is_repeated(*path[-1]):
            member, members = path.pop()
        if member is not members[-1]:
            text = text[: member.lead] + text[_skip(plain, member.end) + 1 :]
        else:
            text = text[: member.lead - (len(members) > 1)] + text[member.end :]


def _last(members: list[_Member], key: str) -> _Member | None:
    """Of a repeated key, the last counts."""
    return next((each for each in reversed(members) if each.key == key), None)


def _is_repeated(member: _Member, members: list[_Member]) -> bool:
    return sum(each.key == member.key for each in members) > 1


def _checked(text: str) -> str:
    parse_json(text.removeprefix("\ufeff"), comments=True)
    return blank_comments(text)


def _skip(plain: str, position: int) -> int:
    match = _SPACE.match(plain, position)
    return match.end() if match else position


def _members(plain: str, opening: int, bracket: str) -> Iterator[_Member]:
    if plain[opening] != bracket:
        wanted = "an object" if bracket == "{" else "a list"
        raise SettingsError(f"not {wanted}, where one belongs", plain.count("\n", 0, opening) + 1)
    decode = json.JSONDecoder().raw_decode
    lead = opening + 1
    while plain[position := _skip(plain, lead)] not in "]}":
        key = None
        if bracket == "{":
            key, after = decode(plain, position)
            position = _skip(plain, _skip(plain, after) + 1)
        value, end = decode(plain, position)
        yield _Member(key, value, lead, position, end)
        if plain[lead := _skip(plain, end)] != ",":
            return
        lead += 1
