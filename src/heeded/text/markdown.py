"""The block and inline structure of Markdown. The only module that knows the parser."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from heeded.model.errors import OverLimit

MAX_MARKS = 200_000
_MARKS = (*"\n\r*_`[<>&\\", "- ", "+ ", ". ", ") ", "-\t", "+\t", ".\t", ")\t")

SpanKind = Literal["text", "code_span", "code_block", "html_block", "html_inline", "link", "heading", "block"]


class Span(NamedTuple):
    """A piece of the source, `source[start:end]`. `depth` counts the quotes, lists and other blocks around it.

    A `text` span is a whole run of plain text between two pieces of markup or line breaks. A `block` is a
    paragraph, list item or table cell. For a `link`, `target` is its destination.
    """

    kind: SpanKind
    start: int
    end: int
    depth: int
    target: str = ""


_CONTAINERS: dict[str, SpanKind] = {
    "CodeBlock": "code_block",
    "HtmlBlock": "html_block",
    "Link": "link",
    "Heading": "heading",
    "Paragraph": "block",
    "Item": "block",
    "TableCell": "block",
}
_LEAVES: dict[str, SpanKind] = {"Code": "code_span", "InlineHtml": "html_inline"}


def within_limits(source: str) -> str:
    """Return the source, or refuse it if it has too much markup. The parser needs a kilobyte for each piece."""
    if len(source) > MAX_MARKS and sum(map(source.count, _MARKS)) > MAX_MARKS:
        raise OverLimit(f"it has over {MAX_MARKS:,} line breaks and marks of Markdown", source)
    return source


@lru_cache(maxsize=256)
def spans(source: str) -> tuple[Span, ...]:
    """Return every span in source order, a container before its content."""
    import pyromark

    found: list[Span] = []
    depth = 0
    in_code = in_text = False
    events: Any = pyromark.events_with_range(source, options=pyromark.Options.ENABLE_TABLES)
    for event, extent in events:
        continues_text, in_text = in_text, False
        if isinstance(event, str):
            continue
        start, end = extent["start"], extent["end"]
        ((name, value),) = event.items()
        if name == "Text" and not in_code:
            found.append(Span("text", found.pop().start if continues_text else start, end, depth))
            in_text = True
        elif name == "Start":
            tag = value if isinstance(value, str) else next(iter(value))
            if tag in _CONTAINERS:
                found.append(Span(_CONTAINERS[tag], start, end, depth, value[tag]["dest_url"] if tag == "Link" else ""))
            in_code = tag == "CodeBlock"
            depth += 1
        elif name == "End":
            in_code = False
            depth -= 1
        elif name in _LEAVES:
            found.append(Span(_LEAVES[name], start, end, depth))
    return tuple(found if source.isascii() else _in_characters(source, found))


def _in_characters(source: str, found: list[Span]) -> list[Span]:
    """Convert the spans' offsets from bytes, which the parser counts, to characters."""
    data = source.encode()
    offsets: dict[int, int] = {}
    position = characters = 0
    for offset in sorted({edge for span in found for edge in (span.start, span.end)}):
        characters += len(data[position:offset].decode())
        offsets[position := offset] = characters
    return [Span(kind, offsets[start], offsets[end], depth, target) for kind, start, end, depth, target in found]
