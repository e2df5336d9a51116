"""Listings, search results and git's reports as they would be without the arms' files."""

import re
from collections.abc import Iterator, Sequence

from heeded.experiment.blinding.carriers import ArmView, is_file_name
from heeded.experiment.blinding.passages import Passages

_LONG = re.compile(r"([-dl][-rwxsStT]{9})\S* +\d+ +\S+ +\S+ +(\S+) +(?:\w+ +\d+ +[\d:]+|[\d-]{10} [\d:]+) (.+)")
_BRANCHES = re.compile(r"(?:[│|\s]\s{3})*[├└|`][─-]{2,3} ?")
# What stands around a name: a status, a size, a kind, or the changes of `git diff --stat`.
_ENTRY = re.compile(
    r"\s*(?:\[DIR\] |[MADRCU?!]{1,2}\s+|(?:modified|new file|deleted):\s+|\w+ mode \d+ |(?:[\d.]+[KMG]?\s+)+|==> )?"
    r"(\S+?)(?: \(\d+ bytes\)| -> \S+| +\| +\S.*| <==|[*@])?"
)
_HEADER = re.compile(r"==> (.+) <==")
_MATCH = re.compile(r"([^\s:]+?)(?::|-\d+-)")
_TOTAL = re.compile(r"total [\d.]+[KMG]?|\s*(?:\d+\s+)+total|\d+ director(?:y|ies)(?:, \d+ files?)?|--")
_DIFFSTAT = re.compile(r" \d+ files? changed.*")
_OF_A_DIFF = re.compile(r"[-+ @\\]|index |(?:new|deleted) file |(?:old|new) mode |Binary files ")
_EMPTY_SECTION = re.compile(r"(?m)^(?:Changes [\w ]+|\w+ files):\n(?:  \(.*\)\n)+(?:\n|\Z)")
_UNCOMMITTED = re.compile(r"(?m)^no(?: changes|thing) added to commit.*")


def without_carriers(lines: Sequence[str], view: ArmView, is_listing: bool) -> list[str]:
    """Return the lines that do not list a hidden file or search it. A listing also loses its totals and times."""
    lines = list(_without_blocks(lines, view))
    if is_listing:
        has_diffstat = any(re.search(r" \| +\d+ [+-]", line) for line in lines)
        lines = [line for line in lines if not (_TOTAL.fullmatch(line) or (has_diffstat and _DIFFSTAT.fullmatch(line)))]
    kept: list[str] = []
    hidden_depth = None
    for line in lines:
        name, depth = line, 0
        if long := _LONG.fullmatch(line):
            mode, size, name = long.groups()
            line = f"{mode} {name}" if mode[0] != "-" or view.differs(name) else f"{mode} {size} {name}"
        elif is_listing and (branches := _BRANCHES.match(line)):
            # The last entry of a tree has a corner of its own.
            name, depth = line[branches.end() :], branches.end()
            line = " " * depth + name
        elif is_listing and " | " in line:
            line = re.sub(r" +\| +(\d+) [+-]+$", r" | \1", line)
        if hidden_depth is not None and depth > hidden_depth:
            continue
        is_hidden = _is_entry(name, view, is_listing) or _is_match(line, view)
        hidden_depth = depth if is_hidden and depth else None
        if not is_hidden:
            kept.append(line)
    return _repaired_status(kept) if len(kept) < len(lines) else kept


def without_headed_parts(lines: Sequence[str], view: ArmView, passages: Passages) -> list[str]:
    """Return the lines less what `head` and `tail` print of hidden files, each under its `==> name <==`."""
    headers = [(at, found[1]) for at, line in enumerate(lines) if (found := _HEADER.fullmatch(line))]
    removed: set[int] = set()
    shown: list[tuple[int, str]] = []
    for index, (at, name) in enumerate(headers):
        is_hidden = view.hides(name)
        # An empty line stands before each header but the first.
        if index and not lines[at - 1] and (is_hidden or not shown):
            removed.add(at - 1)
        if is_hidden:
            end = headers[index + 1][0] if index + 1 < len(headers) else len(lines)
            if end < len(lines) and not lines[end - 1]:
                end -= 1
            removed.update(range(at, at + 1 + passages.length_at_start(lines[at + 1 : end])))
        else:
            shown.append((at, name))
    if len(shown) == 1 and view.shows(shown[0][1]):
        # A single file gets no header.
        removed.add(shown[0][0])
    return [line for at, line in enumerate(lines) if at not in removed]


def _is_entry(text: str, view: ArmView, is_listing: bool) -> bool:
    entry = _ENTRY.fullmatch(text) if len(text) < 500 else None
    return entry is not None and (is_listing or is_file_name(entry[1])) and view.tells(entry[1])


def _is_match(line: str, view: ArmView) -> bool:
    match = _MATCH.match(line[:500])
    return match is not None and is_file_name(match[1]) and view.hides(match[1])


def _without_blocks(lines: Sequence[str], view: ArmView) -> Iterator[str]:
    """Leave out a hidden file's part of a diff, and what stands under its name or its folder's, up to an empty line."""
    block = None
    for line in lines:
        if line.startswith("diff --git "):
            block = "diff" if view.hides(line.rpartition(" b/")[2]) else None
        elif block == "diff" and not _OF_A_DIFF.match(line):
            block = None
        elif block == "heading" and not line:
            block = None
            continue
        elif re.fullmatch(r"\S{0,300}[./][^\s./]*:", line) and view.hides(line[:-1]):
            block = "heading"
        if block is None:
            yield line


def _repaired_status(lines: list[str]) -> list[str]:
    """Return `git status` without the sections that named only hidden files."""
    text, emptied = _EMPTY_SECTION.subn("", "\n".join(lines))
    if not emptied:
        return lines
    if "Changes not staged" not in text:
        untracked = 'nothing added to commit but untracked files present (use "git add" to track)'
        clean = "nothing to commit, working tree clean"
        text = _UNCOMMITTED.sub(untracked if "Untracked files:" in text else clean, text)
    return text.split("\n")
