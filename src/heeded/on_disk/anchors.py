"""Finding a rule's words in a file, and the instruction around them."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from heeded.on_disk.files import ParsedInstruction, parts_of
from heeded.text.lines import split
from heeded.text.outline import ITEM_MARK
from heeded.text.words import plain

_LONGEST_QUOTATION = 4000


def holders(text: str, words: str) -> list[ParsedInstruction]:
    """Return the instructions that hold some words, shortest first: a longer sentence may begin with the same."""
    wanted = plain(words)
    return sorted((part for part, own in _plain_parts(text) if wanted in own), key=lambda part: len(part.text))


@lru_cache(maxsize=1024)
def line_of(text: str, words: str, first: int | None = None) -> int | None:
    """Return the line in which some words start, even if they have been wrapped or marked up anew.

    `first` is the first line of their instruction, if that is known.
    """
    whole, starts, numbers = _words_by_line(text)
    first = first or next((part.lines[0][0] for part in holders(text, words)), None)
    wanted = plain(words)
    place = whole.find(wanted, starts[bisect_right(numbers, first - 1)]) if first else whole.rfind(wanted)
    if place < 0 or not whole:
        return first
    return numbers[bisect_right(starts, place) - 1]


def quotation(text: str, words: str) -> str | None:
    """Return the instruction that holds some words as it is written, with the items and blocks that belong to it."""
    if not (found := holders(text, words)):
        return None
    first, *rest = [line.rstrip() for line in split(text)[found[0].lines[0][0] - 1 :]]
    lines, is_fenced = [first], found[0].form == "code"
    # What a colon introduces belongs to it.
    introduces = first.endswith(":")
    for line in rest:
        is_deeper = _indent(line) > _indent(first)
        after_gap = not lines[-1]
        is_item = _is_item(line)
        is_fence = line.lstrip().startswith(("```", "~~~"))
        continues = is_deeper or not (after_gap or is_item or line.startswith("#"))
        is_introduced = introduces and (is_fence or (is_item and not _is_item(first)))
        if line and not (is_fenced or continues or is_introduced):
            break
        lines.append(line)
        is_fenced = is_fenced != is_fence
        introduces = introduces or line.endswith(":")
    return "\n".join(lines).strip()[:_LONGEST_QUOTATION]


def _is_item(line: str) -> bool:
    return ITEM_MARK.match(line.lstrip()) is not None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@lru_cache(maxsize=256)
def _plain_parts(text: str) -> list[tuple[ParsedInstruction, str]]:
    return [(part, plain(part.text)) for part in parts_of("", text)]


@lru_cache(maxsize=16)
def _words_by_line(text: str) -> tuple[str, list[int], list[int]]:
    """Return all the words; and for each line that has some, where they start and its number."""
    lines = {number: words for number, line in enumerate(split(text), 1) if (words := plain(line))}
    return (
        " ".join(lines.values()),
        list(accumulate((len(words) + 1 for words in lines.values()), initial=0))[:-1],
        list(lines),
    )
