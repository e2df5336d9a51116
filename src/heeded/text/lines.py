"""Lines of a file, and which of them a piece of sent text holds. Only a line feed ends a line."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat

from heeded.model.record import Ranges

BOM = "\ufeff"
_BLANK = " \t\r\n\f\v" + BOM
# Shorter values ("true", "src") turn up in a description by chance.
_TELLING_LENGTH = 12


def split(text: str) -> list[str]:
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def count(text: str) -> int:
    return text.count("\n") + (1 if text and not text.endswith("\n") else 0)


def with_line_feeds(text: str) -> str:
    """Return the text with a line feed for each lone carriage return."""
    return re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def line_of(text: str, needle: str) -> int | None:
    offset = text.find(needle)
    return None if offset < 0 else line_at(text, offset)


def trim(text: str) -> str:
    return text.strip(_BLANK)


def squeeze(text: str) -> str:
    """Return the text with every run of white space as one space."""
    return " ".join(text.replace(BOM, "").split())


def to_ranges(numbers: Iterable[int]) -> Ranges:
    ranges: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1] = (ranges[-1][0], number)
        else:
            ranges.append((number, number))
    return tuple(ranges)


def numbers(ranges: Ranges) -> set[int]:
    return {number for first, last in ranges for number in range(first, last + 1)}


def covers(ranges: Ranges, line: int) -> bool:
    return any(first <= line <= last for first, last in ranges)


def describe(ranges: Ranges) -> str:
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def cut_line(source: str, sent: str) -> int | None:
    """Return the first line that is not whole, if `sent` is the start of `source` and more than white space is lost."""
    start = len(source) - len(source.lstrip(_BLANK))
    kept = sent.lstrip(_BLANK)
    if not source.startswith(kept, start):
        # A cut inside a character leaves a replacement character behind.
        kept = kept.removesuffix("\ufffd")
        if not source.startswith(kept, start):
            return None
    end = start + len(kept)
    if not trim(source[end:]):
        return None
    line = line_at(source, end)
    ends_a_line = source[end - 1 : end] != "\n" and not trim(source[end:].partition("\n")[0])
    return line + 1 if ends_a_line else line


def sent_lines(source: str, sent: str) -> Ranges:
    """Return the lines of `source` that arrived, given that `sent` is `source` with parts taken out."""
    total = count(source)
    if trim(source) == trim(sent):
        return ((1, total),) if total else ()
    cut = cut_line(source, sent)
    if cut is not None:
        return ((1, cut - 1),) if cut > 1 else ()
    lines = [trim(line) for line in split(source)]
    found = _align(lines, [text for line in split(sent) if (text := trim(line))])
    return to_ranges(_with_blanks(lines, found))


def _align(lines: list[str], sent: list[str]) -> set[int]:
    # From the end, because what agents strip (front matter) comes first and can repeat a later line.
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines, 1):
        places.setdefault(line, []).append(number)
    found: set[int] = set()
    limit = len(lines) + 1
    searches_left = 200
    for line in reversed(sent):
        earlier = places.get(line, [])
        while earlier and earlier[-1] >= limit:
            earlier.pop()
        place = earlier[-1] if earlier else None
        if place is None and searches_left:
            searches_left -= 1
            place = next((number for number in range(limit - 1, 0, -1) if line in lines[number - 1]), None)
        if place is not None:
            found.add(limit := place)
    return found


def _with_blanks(lines: list[str], found: set[int]) -> set[int]:
    """Add the blank lines to `found`. They go with the text before them, or at the top with the text after them."""
    result = set(found)
    arrived = next((number in found for number, line in enumerate(lines, 1) if line), False)
    for number, line in enumerate(lines, 1):
        if line:
            arrived = number in found
        elif arrived:
            result.add(number)
    return result


def value_lines(source: str, value: str) -> Ranges:
    """Return the lines of a settings file that hold a string value."""
    parts = {text for line in split(value) if (text := trim(line))}
    first = trim(trim(value).partition("\n")[0])
    lines = enumerate(split(source), 1)
    return to_ranges(number for number, line in lines if trim(line) in parts or (first and first in line))


def listed_lines(source: str, name: str, description: str) -> Ranges:
    """Return the lines at the top of a skill or subagent file that its listing repeats in full."""
    described = squeeze(description)
    found: list[int] = []
    fences = 0
    for number, line in enumerate(source.split("\n", 200)[:200], 1):
        text = trim(line)
        if text == "---":
            fences += 1
            if fences == 2 and found:
                break
            continue
        key, separator, rest = text.replace(" = ", ": ", 1).partition(": ")
        keyed = bool(separator) and " " not in key
        value = squeeze(rest if keyed else text.lstrip("# ")).strip("\"'")
        if keyed and key == "name":
            if value == name:
                found.append(number)
        elif value and len(value) >= min(_TELLING_LENGTH, len(described)) and value in described:
            found.append(number)
    return to_ranges(found)


@lru_cache(maxsize=256)
def distinct_lines(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, text.split("\n"), repeat(_BLANK))))
