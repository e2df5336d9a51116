"""What Claude Code does with the Markdown of an instruction file: comments go, and `@path` imports."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from heeded.text.lines import BOM
from heeded.text.markdown import Span, spans, within_limits
from heeded.text.mentions import may_import

_WORD = rf"((?:[^\s\\{BOM}]|\\ )+)"
_IMPORT = re.compile(rf"@(?<![^\s{BOM}]@){_WORD}")
_PATH_START = re.compile(r"[a-zA-Z0-9._-]|~/|/.")
_ITEM_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])\s")
_COMMENT = re.compile(r"(?s)\s*+<!(?=--).*?-->")
_PUNCTUATION = ".,;:!?)]}"
_INERT = {"code_span": "import_in_code", "code_block": "import_in_code", "html_block": "import_in_html"}
_LONGEST_PATH = 300
_NAMES_TRIED = 6


class Import(Struct, frozen=True):
    target: str
    offset: int


class NearMiss(Struct, frozen=True):
    """An @ that may have been meant as an import of one of `targets`."""

    targets: tuple[str, ...]
    reason: str


@lru_cache(maxsize=256)
def without_comments(original: str, always_unix: bool) -> str:
    """Remove each comment that starts a top-level block, and then CRLF. With `always_unix`, any comment ends CRLF."""
    if "<!--" not in original:
        return original
    body = within_limits(original).replace("\r\n", "\n").replace("\r", "\n")
    kept, position = [], 0
    for span in _top_level_comments(body):
        start, end = body.rfind("\n", 0, span.start + 1) + 1, span.end
        while body.startswith("\n", end):
            end += 1
        rest = cut_comments(body[start:end])
        kept += [body[position:start], rest if rest.strip() else ""]
        position = end
    return "".join([*kept, body[position:]]) if kept or always_unix else original


def _spans(body: str) -> tuple[Span, ...]:
    """Parse Markdown with the bars of tables hidden, since Claude Code's parser knows no tables."""
    return spans(within_limits(body).replace("|", "x"))


def _top_level_comments(body: str) -> Iterator[Span]:
    """Yield the comments outside any block. Claude Code departs from CommonMark on where an indented one belongs."""
    item_end = paragraph_end = -1
    in_lazy_item = False
    for span in _spans(body):
        if span.depth == 1 and span.kind == "block" and _ITEM_MARKER.match(body, span.start):
            item_end = span.end
        if span.depth:
            continue
        start = body.rfind("\n", 0, span.start + 1) + 1
        if span.kind == "block":
            # Unindented text right below a list item carries the item on.
            in_lazy_item, paragraph_end = start == item_end and not body.endswith("\n\n", 0, start), span.end
            continue
        # It does not interrupt a paragraph.
        carries_on = in_lazy_item or paragraph_end == start
        if body[start] == " " and carries_on:
            continue
        in_lazy_item = False
        if _is_comment(body, span):
            yield span


def cut_comments(text: str) -> str:
    closed = text.rfind("-->") + 3
    return text if closed < 3 else re.sub(r"(?s)<!--.*?-->", "", text[:closed]) + text[closed:]


@lru_cache(maxsize=1024)
def imports(body: str, forgiving: bool) -> tuple[Import, ...]:
    """Return the imports in loading order. `forgiving` takes closing punctuation off a name that ends in .md."""
    if not may_import(body):
        return ()
    found: dict[str, Import] = {}
    for start, text in _searched(body):
        for match in _IMPORT.finditer(text):
            target = match[1].partition("#")[0].replace("\\ ", " ")
            if forgiving and (bare := target.rstrip(_PUNCTUATION)) != target:
                target = bare if bare.lower().endswith(".md") else ""
            escaped_or_alt_text = match.start() == 0 and body.endswith(("\\", "!["), 0, start)
            if _PATH_START.match(target) and not escaped_or_alt_text:
                found.setdefault(target, Import(target, start + match.start()))
    return tuple(found.values())


def near_misses(body: str) -> Iterator[NearMiss]:
    """Yield every @ with the file names that could follow it, and why it would not be an import of them."""
    if not may_import(body):
        return
    inert = [span for span in _spans(body) if span.kind in _INERT or span.kind == "html_inline"]
    starts = [span.start for span in inert]
    reasons = [
        "import_in_comment" if _is_comment(body, span) else _INERT.get(span.kind, "import_in_html") for span in inert
    ]
    for at in re.finditer("@", body):
        rest = re.split(r"[\n`]|\s@", body[at.end() : at.end() + _LONGEST_PATH], maxsplit=1)[0].lstrip("\"'")
        rest = rest.replace("%20", " ").replace("\\", "")
        targets = tuple(rest[: end.end()] for end in islice(re.finditer(r"\w\.[A-Za-z0-9]+", rest), _NAMES_TRIED))
        if not targets or rest[0].isspace():
            continue
        index = bisect_right(starts, at.start()) - 1
        is_inert = index >= 0 and at.start() < inert[index].end
        yield NearMiss(targets, reasons[index] if is_inert else "import_not_parsed")


def _is_comment(body: str, span: Span) -> bool:
    if not span.kind.startswith("html"):
        return False
    return bool(_COMMENT.match(body, span.start, span.end))


def _searched(body: str) -> Iterator[tuple[int, str]]:
    """Yield the pieces of text that are searched for imports, each with its offset."""
    all_spans = _spans(body)
    item_ends: dict[int, int] = {}
    for index, span in enumerate(all_spans):
        if span.kind == "text":
            yield span.start, body[span.start : span.end]
        elif span.kind == "html_block" and _is_comment(body, span):
            yield span.start, cut_comments(body[span.start : span.end])
        # The text of a list item is also searched as it is written, markup and all.
        elif span.kind == "block" and (marker := _ITEM_MARKER.match(body, span.start)):
            item_ends[span.depth] = span.end
            yield marker.end(), body[marker.end() : _first_block_in(all_spans, index)]
        elif span.kind == "block" and span.start < item_ends.get(span.depth - 1, 0):
            yield span.start, body[span.start : span.end]


def _first_block_in(all_spans: tuple[Span, ...], index: int) -> int:
    item = all_spans[index]
    for position in range(index + 1, len(all_spans)):
        span = all_spans[position]
        if span.start >= item.end or span.kind in ("block", "code_block", "html_block", "heading"):
            return min(span.start, item.end)
    return item.end
