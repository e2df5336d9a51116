"""Taking a part out of its file. Lines are moved as bytes, so that nothing in them changes."""

import re
from collections.abc import Set

from heeded.text.lines import BOM, trim
from heeded.trim.parts import FilePart, StandingFile

_MARK = BOM.encode()
# A rule, a tag or a comment at a section's end belongs to the file's frame, or to what follows.
_FRAME = re.compile(r"<!--.*-->|</?[\w-]+>|[-*_]{3,}")


def _last_line(part: FilePart) -> int:
    lines = part.file.lines
    filled = (number for number in range(part.last, part.first, -1) if trim(lines[number - 1]))
    last = next((number for number in filled if not _FRAME.fullmatch(trim(lines[number - 1]))), part.first)
    # A tag that was opened in the part closes in it.
    while last < part.last and f"<{trim(lines[last]).removeprefix('</')}" in part.text and "</" in lines[last]:
        last += 1
    return last


def words_of(part: FilePart, content: bytes) -> bytes:
    """Return a part as its file has it, with a line ending at its end."""
    lines = content.removeprefix(_MARK).split(b"\n")[part.first - 1 : _last_line(part)]
    return b"\n".join(lines).removesuffix(b"\r") + newline_of(content)


def newline_of(content: bytes) -> bytes:
    return b"\r\n" if b"\r\n" in content else b"\n"


def lines_to_cut(part: FilePart, stays: Set[int]) -> set[int]:
    """Return a part's lines, less those that stay, their headings, and the heads of their tables."""
    lines, kept = part.file.lines, set(stays)
    for tree in (each for each in part.file.trees if part.holds(each.first) and any(map(each.holds, stays))):
        is_underlined = not lines[tree.first - 1].lstrip(f"{BOM} ").startswith("#")
        kept.update(range(tree.first, tree.first + 1 + is_underlined))
    for row in (number for number in stays if lines[number - 1].lstrip().startswith("|")):
        top = next(number for number in range(row, 0, -1) if not lines[number - 2].lstrip().startswith("|"))
        kept.update((top, top + 1))
    return set(range(part.first, _last_line(part) + 1)) - kept


def without(file: StandingFile, content: bytes, cut: Set[int]) -> bytes:
    """Return a file's content without some lines, and without the headings and gaps that this leaves empty."""
    lines, cut = file.lines, set(cut)
    is_blank = [not trim(line) for line in lines]
    cut -= {number for number in cut if is_blank[number - 1]}
    for tree in reversed(file.trees[1:]):
        body = [number for number in range(tree.first + 1, _last_line(tree) + 1) if not is_blank[number - 1]]
        if tree.level and body and cut.issuperset(body):
            cut.add(tree.first)
    raw, kept = content.removeprefix(_MARK).split(b"\n"), list[int]()
    has_cut = False
    for number in range(1, len(lines) + 1):
        last = trim(lines[kept[-1] - 1]) if kept else ""
        before_gap = trim(lines[kept[-2] - 1]) if len(kept) > 1 and not last else last
        is_second_rule = trim(lines[number - 1]) == before_gap and re.fullmatch(r"[-*_]{3,}", before_gap)
        if number in cut or (has_cut and ((is_blank[number - 1] and not last) or is_second_rule)):
            has_cut = True
        else:
            kept.append(number)
            has_cut = has_cut and is_blank[number - 1]
    while has_cut and kept and is_blank[kept[-1] - 1]:
        kept.pop()
    ends = (b"\n" if number < len(raw) else b"" for number in kept)
    return _MARK * content.startswith(_MARK) + b"".join(raw[number - 1] + next(ends) for number in kept)
