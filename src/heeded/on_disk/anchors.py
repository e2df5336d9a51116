"""Where a rule stands in its file."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from heeded.model.rules import Rule
from heeded.text.front_matter import split_header
from heeded.text.lines import split
from heeded.text.outline import prose
from heeded.text.words import plain

_ITEM = r"(?:[-*+]|\d+[.)])\s+"
_LONGEST_INSTRUCTION = 4000


def units(text: str) -> Iterator[tuple[int, str]]:
    """Each list item and paragraph, with its first line."""
    header = split_header(text)
    text = re.sub(
        r"(?s)<!--.*?(-->|\Z)", lambda match: "\n" * match[0].count("\n") if match[1] else match[0], prose(text)
    )
    start, parts = 0, list[str]()
    # A lone carriage return ends a line of Markdown, though agents do not count it as one.
    lines = enumerate([*text.split("\n"), ""], 1)
    for number, raw in ((number, part) for number, whole in lines for part in whole.removesuffix("\r").split("\r")):
        line = "" if header and number <= header.lines else raw.replace("\xa0", " ").strip().lstrip("\ufeff> ")
        item = re.match(_ITEM, line)
        if parts and (item or line[:1] in ("", "#", "|")):
            yield start, " ".join(parts)
            parts = []
        if line[:1] not in ("", "#", "|"):
            start = start if parts else number
            parts.append(line[item.end() :] if item else line)


def line_of_rule(text: str, rule: Rule) -> int | None:
    """Where its words stand now, even if they have been wrapped or marked up anew."""
    whole, starts, numbers = _words_by_line(text)
    wanted = plain(rule.text)
    return numbers[bisect_right(starts, place) - 1] if whole and (place := whole.rfind(wanted)) >= 0 else None


def instruction_of(text: str, rule: Rule) -> str | None:
    """The whole list item or paragraph that holds a rule's words, with the items and the block that belong to it."""
    holders = [(len(unit), start) for start, unit in units(text) if plain(rule.text) in plain(unit)]
    if not holders:
        return None
    # A longer sentence may begin with the same words.
    first, *rest = [line.rstrip() for line in split(text)[min(holders)[1] - 1 :]]
    lines, is_fenced = [first], False
    # What a colon introduces belongs to it.
    introduces = first.endswith(":")
    for line in rest:
        is_deeper = _indent(line) > _indent(first)
        after_gap = not lines[-1]
        is_item = re.match(rf"\s*{_ITEM}", line) is not None
        is_fence = line.lstrip().startswith(("```", "~~~"))
        continues = is_deeper or not (after_gap or is_item or line.startswith("#"))
        is_introduced = introduces and (is_fence or (is_item and not re.match(rf"\s*{_ITEM}", first)))
        if line and not (is_fenced or continues or is_introduced):
            break
        lines.append(line)
        is_fenced = is_fenced != is_fence
        introduces = introduces or line.endswith(":")
    return "\n".join(lines).strip()[:_LONGEST_INSTRUCTION]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=16)
def _words_by_line(text: str) -> tuple[str, list[int], list[int]]:
    """All the words; and for each line that has some, where they start and its number."""
    lines = {number: words for number, line in enumerate(split(text), 1) if (words := plain(line))}
    return (
        " ".join(lines.values()),
        list(accumulate((len(words) + 1 for words in lines.values()), initial=0))[:-1],
        list(lines),
    )
