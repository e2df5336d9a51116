"""Adding to a JSON settings file, and taking the addition out again, without touching any other byte.

The layout records what an addition had to create. In a list or object that was there, it starts on a new line. In one
that it created, it follows the bracket directly, and that list or object goes with it.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from heeded.text.lines import BOM
from heeded.text.settings import SettingsError, blank_comments, parse_json

_NEW_FILE = "{\n}\n"
_SPACE = re.compile(r"[\s\ufeff]*")


class _Member(NamedTuple):
    key: str | None
    value: Any
    lead: int
    """Just after the bracket or comma before it."""
    first: int
    """Where its key starts, or in a list its value."""
    start: int
    """Of its value."""
    end: int
    stop: int
    """The comma or bracket after it."""


class _Level(NamedTuple):
    opening: int
    members: list[_Member]


def listed(text: str | None, keys: Sequence[str]) -> list[Any]:
    """Return the items of the list under `keys`. None stands for a file that does not exist, here and below."""
    levels = _levels(_checked(text or ""), keys)
    return [member.value for member in levels[-1].members] if len(levels) > len(keys) else []


def appended(text: str | None, keys: Sequence[str], item: Any) -> str:
    """Return the text with `item` last in the list under `keys`, which is made if need be."""
    # Another indent tells a file of the user's from one that is created here, should they look alike.
    indent = "\t" if text == _NEW_FILE else "  "
    text = _NEW_FILE if text is None else text
    levels = _levels(_checked(text), keys)
    addition: Any = [item]
    for key in reversed(keys[max(len(levels) - 1, 0) :]):
        addition = {key: addition}
    written = json.dumps(addition)
    if not levels:
        # It goes before the comments, since the last may lack its line end.
        return _inserted(text, len(BOM) if text.startswith(BOM) else 0, written)
    opening, members = levels[-1]
    line = ("\r\n" if "\r\n" in text else "\n") + indent * len(levels) + written[1:-1]
    if not members:
        return _inserted(text, opening + 1, line)
    if len(levels) > len(keys):
        return _inserted(text, members[-1].end, f",{line}")
    return _inserted(text, opening + 1, f"{line},")


def without(text: str | None, keys: Sequence[str], unwanted: Callable[[Any], bool]) -> str | None:
    """Return the text less the unwanted items of the list under `keys`, and less what was created for them.

    `unwanted` is asked once about each item, the last one first. The result is None if the file itself was created.
    """
    levels = _levels(_checked(text or ""), keys)
    if text is None or len(levels) <= len(keys):
        return text
    members = levels.pop().members
    gone = [member for member in reversed(members) if unwanted(member.value)]
    if not gone:
        return text
    # Where a program has laid the file out anew, what was created is unknown, and all that is left empty goes.
    laid_out_anew = any(text[each.start : each.end] != json.dumps(each.value) for each in gone)
    while len(gone) == len(members) and not _comments(text, members):
        was_created = any(member.lead == member.first for member in members)
        if not levels:
            if was_created and not laid_out_anew:
                return text[: members[0].lead - 1] + text[members[-1].stop + 1 :]
            break
        around = levels.pop().members
        namesakes = [member for member in around if member.key == keys[len(levels)]]
        # Removing a repeated key would bring the earlier one's value back.
        if not (was_created or laid_out_anew) or len(namesakes) > 1:
            break
        members, gone = around, namesakes
    edited = _removed(text, members, gone)
    return None if edited == _NEW_FILE and not text.startswith("{\n\t") else edited


def with_only(text: str | None, keys: Sequence[str], is_ours: Callable[[Any], bool], item: Any) -> str | None:
    """Return the text with `item` as our one entry in the list, or with none of ours if it is None.

    An entry that is already right keeps its place, since an agent may remember the user's approval by place.
    """
    if item is not None and list(filter(is_ours, listed(text, keys))) == [item]:
        return text
    text = without(text, keys, is_ours)
    return text if item is None else appended(text, keys, item)


def _inserted(text: str, place: int, addition: str) -> str:
    return text[:place] + addition + text[place:]


def _comments(text: str, members: Sequence[_Member]) -> str:
    """Return the comments around the members."""
    gaps = (gap for each in members for gap in (text[each.lead : each.first], text[each.end : each.stop]))
    return "".join(gap for gap in gaps if gap.strip())


def _removed(text: str, members: list[_Member], gone: list[_Member]) -> str:
    """Return the text without some members of one list or object. Their comments stay."""
    starts = {member.start for member in gone}
    kept: list[str] = []
    comments = ""
    for member in members:
        if member.start not in starts:
            kept.append(comments + text[member.lead : member.stop])
            comments = ""
        elif member is members[-1]:
            comments += _comments(text, [member._replace(stop=member.end)]) + text[member.end : member.stop]
        else:
            comments += _comments(text, [member])
    if kept and any(member.lead == member.first for member in gone):
        # The next addition takes over the mark of a created list or object.
        successor = 0 if members[0].key is None else -1
        kept[successor] = kept[successor].lstrip()
    return text[: members[0].lead] + ",".join(kept) + comments + text[members[-1].stop :]


def _levels(plain: str, keys: Sequence[str]) -> list[_Level]:
    """Return the objects on the way to the list, and the list, as far as they exist. A repeated key's last counts."""
    levels: list[_Level] = []
    opening: int | None = _skip(plain, 0)
    for key in (*keys, None):
        if opening is None or opening == len(plain):
            break
        members = list(_members(plain, opening, "[" if key is None else "{"))
        levels.append(_Level(opening, members))
        opening = next((member.start for member in reversed(members) if member.key == key), None)
    return levels


def _checked(text: str) -> str:
    """Return the text with its comments blanked. It may hold nothing else."""
    plain = blank_comments(text)
    if plain.removeprefix(BOM).strip(" \t\r\n"):
        parse_json(text.removeprefix(BOM), comments=True)
    return plain


def _skip(plain: str, position: int) -> int:
    match = _SPACE.match(plain, position)
    return match.end() if match else position


def _members(plain: str, opening: int, bracket: str) -> Iterator[_Member]:
    if plain[opening] != bracket:
        wanted = "an object" if bracket == "{" else "a list"
        raise SettingsError(f"not {wanted}, where one belongs", plain.count("\n", 0, opening) + 1)
    decode = json.JSONDecoder().raw_decode
    lead = opening + 1
    while plain[first := _skip(plain, lead)] not in "]}":
        key, start = None, first
        if bracket == "{":
            key, after = decode(plain, first)
            start = _skip(plain, _skip(plain, after) + 1)
        value, end = decode(plain, start)
        stop = _skip(plain, end)
        yield _Member(key, value, lead, first, start, end, stop)
        if plain[stop] != ",":
            return
        lead = stop + 1
