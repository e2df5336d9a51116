"""What each section of a file costs, going by the text that is sent."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from heeded.loaded.instruction_files import is_the_users
from heeded.loaded.survey import View
from heeded.model.record import Load, Ranges, tokens
from heeded.on_disk.files import is_outside
from heeded.text.lines import numbers, split, to_ranges
from heeded.text.sections import MAX_SECTIONS, TextSection, sections


class SectionCost(Struct, frozen=True, kw_only=True, gc=False):
    """A heading with the text up to the next one. What stands before the first has level 0 and no heading."""

    heading: str
    level: int
    lines: Ranges
    """Those that are sent, wholly or in part."""
    bytes: int
    tokens: int


def sections_sent(view: View) -> dict[str, tuple[SectionCost, ...]]:
    """Return each sent file's sections. A project can link any file, and the headings of such a one stay private."""
    world = view.world
    sent: dict[str, list[str]] = {}
    for passage in view.resolution.passages:
        if passage.name is None and passage.kind not in ("settings", "prompt"):
            sent.setdefault(world.shown(passage.path), []).append(passage.text)
    return {
        path: _section_costs(world.ungarbled(path), tuple(sent[path]), _lines_sent(load))
        for path, load in view.loads.items()
        if path in sent and (not is_outside(path) or is_the_users(load, view.loads))
    }


# Agents mostly get the same text of a file.
@lru_cache(maxsize=64)
def _section_costs(source: str, sent: tuple[str, ...], sent_lines: Ranges) -> tuple[SectionCost, ...]:
    """Return the sections of a file's text, `source`, of which something is in the texts that were `sent` of it."""
    in_file = sections(source)
    if len(in_file) > MAX_SECTIONS:
        return ()
    sizes = [0] * len(in_file)
    for text in sent if in_file else ():
        lines, own = split(text), sections(text)
        ends = [1] * (len(lines) - 1) + [text.endswith("\n")]
        line_sizes = [len(line.encode(errors="replace")) + end for line, end in zip(lines, ends, strict=False)]
        places = range(len(own)) if own == in_file else _places_in(in_file, own)
        for each, index in zip(own, places, strict=True):
            sizes[index] += sum(line_sizes[each.first - 1 : each.last])
    arrived = numbers(sent_lines)
    return tuple(
        SectionCost(
            heading=each.heading,
            level=each.level,
            lines=to_ranges(arrived.intersection(range(each.first, each.last + 1))),
            bytes=size,
            tokens=tokens(size),
        )
        for each, size in zip(in_file, sizes, strict=True)
        if size
    )


def _lines_sent(load: Load) -> Ranges:
    return (*load.lines, *load.garbled, *([(load.cut_line, load.cut_line)] if load.cut_line else []))


def _places_in(in_file: tuple[TextSection, ...], sent: tuple[TextSection, ...]) -> Iterator[int]:
    """Yield each sent section's index in the file. One whose heading the agent changed or cut counts with the last."""
    places: dict[tuple[int, str], list[int]] = {}
    for index, each in reversed(list(enumerate(in_file))):
        places.setdefault((each.level, each.heading), []).append(index)
    last = -1
    for own in sent:
        later = places.get((own.level, own.heading), [])
        while later and later[-1] <= last:
            later.pop()
        last = later.pop() if later else last
        yield max(last, 0)
