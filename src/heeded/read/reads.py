"""Finding the reads of documents in a stream of events. The call proposes; the result decides."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from heeded.model.events import Call, Injected, Result, checked_time
from heeded.model.record import Ranges
from heeded.on_disk.history import History
from heeded.text.lines import numbers, split, to_ranges, trim, with_line_feeds

MAX_CHARACTERS = 4_000_000
"""Of one result or injected text that is searched: more than any model is sent."""
Route = Literal["read", "shell", "search", "command", "skill", "import", "attachment", "edit", "other"]
_LONGEST_REMEMBERED = 64 * 1024
_INJECTED: dict[str, Route] = {"instructions": "import", "skill": "skill", "attachment": "attachment"}
TELLING_LENGTH = 20
MAX_ROWS = 100_000
_QUICK_TEST_LINES = 500
# What tools put before a line: a file's name, a line number, a label, a diff's mark.
_NUMBERED = re.compile(r"\s*(?:[^\s:]+\.\w+[:-])?(?:L|Line )?(\d+)(?:\t|→|: ?|-|\. ?| ?\| ?|$)")
_MARKED = re.compile(r"[^\s:]+\.\w+[:-]|Output: |[+ ]")


class Read(Struct, frozen=True, kw_only=True, gc=False):
    """Lines of one document that reached the model at one point. `command` is a program that printed it unnamed."""

    document: str
    lines: Ranges
    total_lines: int
    whole: bool
    via: Route
    thread: str
    time: str | None
    line: int
    """In the log."""
    certain: bool = True
    """False where the log holds the output before the agent cut it, so that the model may have got less."""
    sha: str = ""
    """The start of a hash of the version that was read."""
    lines_today: Ranges | None = None
    """If the document has changed since, where the text of `lines` stands in it today."""

    @property
    def today(self) -> Ranges:
        return self.lines if self.lines_today is None else self.lines_today


@lru_cache(maxsize=1024)
def text_sha(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def is_too_long(result: str) -> bool:
    """Return whether a part of a tool's result is not searched."""
    return len(result) > MAX_ROWS and (len(result) > MAX_CHARACTERS or result.count("\n") > MAX_ROWS)


class ReadFinder:
    def __init__(self, documents: Sequence[str], history: History, time: float | None) -> None:
        self._texts = {path: texts for path in documents if (texts := history.likely_texts(path, time))}
        self._today = {path: history.text_at(path, None) or "" for path in self._texts}
        self._by_name: dict[str, list[str]] = {}
        self._by_line: dict[str, list[str]] = {}
        for path, texts in self._texts.items():
            self._by_name.setdefault(os.path.basename(path), []).append(path)
            for line in frozenset().union(*(prepared(with_line_feeds(text)).telling for text in texts)):
                self._by_line.setdefault(line, []).append(path)
        self._telling = frozenset(self._by_line)
        self._names = tuple(self._by_name)
        self._suffixes = {os.path.splitext(name)[1] or name for name in self._by_name}

    def in_result(self, call: Call, result: Result) -> Sequence[Read]:
        kind, text = call.kind, result.text[:MAX_CHARACTERS]
        if not text or kind == "subagent" or not self._texts:
            return ()
        if kind == "read" or kind == "edit":
            # Its result is of that file, with any instructions that the agent adds for the folder.
            named = self._at(call.target) if call.target.endswith(self._names) and not result.error else []
            if result.adds_instructions:
                named += self._named_in(text)
            return list(self._matches(named, [], text, result, kind, result.as_sent)) if named else ()
        request = call.target if kind == "shell" else " ".join(map(str, call.input.values()))
        searches = kind == "search" or "grep " in request or ("rg " in request and bool(re.search(r"\brg ", request)))
        asked, listed = self._named_in(request), self._named_in(text)
        unnamed = self._quoted_in(text, searches)
        if not (asked or listed or unnamed):
            return ()
        listed, unnamed = ([path for path in paths if path not in asked] for paths in (listed, unnamed))
        runs = kind == "shell" or "exec_command" in request
        via: Route = "shell" if runs else "other"
        if kind == "skill" or searches:
            via = "skill" if kind == "skill" else "search"
        reads = list(self._matches(asked, [], text, result, via, result.as_sent))
        via = "command" if via == "shell" and not re.search(r"\b(?:cat|head|tail|sed|awk)\b", request) else via
        # Of a search's rows that start with a file's name, only its own count for it.
        for path in listed if searches else ():
            reads += self._matches([path], [], _rows_of(text, path), result, via, result.as_sent)
        return [
            *reads,
            *self._matches([], unnamed if searches else unnamed + listed, text, result, via, result.as_sent),
        ]

    def in_injected(self, event: Injected) -> Sequence[Read]:
        if event.kind not in _INJECTED:
            return ()
        text = event.text[:MAX_CHARACTERS]
        named, unnamed = (self._at(event.path), []) if event.path else ([], self._quoted_in(text, False))
        return list(self._matches(named, unnamed, text, event, _INJECTED[event.kind], True))

    def in_loaded(self, paths: Iterable[str], text: str) -> list[Read]:
        """Return the lines of some files that stand in a text which the agent loaded them into."""
        event = Injected(line=0, kind="instructions", text=text)
        return list(self._matches([path for path in paths if path in self._texts], [], text, event, "import", True))

    def _quoted_in(self, text: str, numbered: bool) -> list[str]:
        """Return the documents of which it holds a telling line. It takes two of them to count."""
        if len(text) <= 2 * TELLING_LENGTH:
            return []
        text = with_line_feeds(text)
        hits = self._telling.intersection((without_numbers(text) if numbered else text).split("\n", MAX_ROWS))
        return sorted({path for line in hits for path in self._by_line[line]}) if hits else []

    def _at(self, file: str) -> list[str]:
        """Return the documents that a path may mean. It may be of another checkout, or go through a link."""
        parts = file.replace("\\", "/").split("/")
        same_name = self._by_name.get(parts[-1], [])
        return [path for path in same_name if len(parts) == 1 or "/" not in path or path.split("/")[-2] == parts[-2]]

    def _named_in(self, text: str) -> list[str]:
        for suffix in self._suffixes:
            if suffix in text:
                break
        else:
            return []
        found = []
        for name, paths in self._by_name.items():
            if name in text:
                in_folder = [path for path in paths if "/".join(path.split("/")[-2:]) in text]
                found += in_folder or (paths if len(paths) == 1 else [])
        return found

    def _matches(
        self, named: list[str], unnamed: list[str], text: str, event: Result | Injected, via: Route, certain: bool
    ) -> Iterator[Read]:
        match = _match if len(text) > _LONGEST_REMEMBERED else _remembered_match
        for path in dict.fromkeys([*named, *unnamed]):
            options = ((match(each, text, path in named), each) for each in self._texts[path])
            (_, lines, total_lines, whole), version = max(options, key=lambda option: option[0][0])
            if lines:
                yield Read(
                    document=path,
                    lines=lines,
                    total_lines=total_lines,
                    whole=whole,
                    via=via,
                    thread=event.thread,
                    time=checked_time(event.time),
                    line=event.line,
                    certain=certain,
                    sha=text_sha(version),
                    lines_today=_moved(lines, version, self._today[path]),
                )


def _match(text: str, output: str, named: bool) -> tuple[int, Ranges, int, bool]:
    """Return how many of a document's lines came, which, of how many, and whether that is all of its text."""
    document = prepared(text)
    found = _lines_by_parts(text, output, named) if _has_lone_returns(text) else lines_in(document, output, named)
    return len(found), to_ranges(found), len(document.lines), found >= document.with_text


def _lines_by_parts(text: str, output: str, named: bool) -> set[int]:
    """Return the lines found in a file with lone carriage returns, which some tools turn into line feeds."""
    parts = prepared(with_line_feeds(text))
    found = lines_in(parts, with_line_feeds(output), named)
    lines, first = set(), 1
    for number, line in enumerate(split(text), 1):
        own = set(range(first, first + line.removesuffix("\r").count("\r") + 1))
        first += len(own)
        if own & found and own & parts.with_text <= found:
            lines.add(number)
    return lines


def _has_lone_returns(text: str) -> bool:
    return "\r" in text and text.count("\r") > text.count("\r\n")


@lru_cache(maxsize=128)
def _moved(lines: Ranges, then: str, today: str) -> Ranges | None:
    """Return where the text of some lines stands today; None if the document is the same."""
    before, now = prepared(then), prepared(today)
    if before.lines == now.lines:
        return None
    texts = {before.lines[number - 1] for number in numbers(lines)} - {""}
    return to_ranges({number for text in texts for number in now.places.get(text, ())})


# Session after session gets the same instructions, and reads a document in the same way.
_remembered_match = lru_cache(maxsize=128)(_match)


def _rows_of(output: str, path: str) -> str:
    """Return a search's rows for one file. It prints the name before each row, or once above them."""
    name, kept, inside_it = os.path.basename(path), [], False
    for row in output.split("\n", MAX_ROWS) if name in output else ():
        if heading := re.fullmatch(r"(?:File: )?(\S+\.\w+):?", row):
            inside_it = heading[1].endswith(name)
        elif inside_it or name in row.partition(" ")[0]:
            kept.append(row)
    return "\n".join(kept)


class PreparedText:
    """A document, ready for matching."""

    def __init__(self, text: str) -> None:
        self.lines = [trim(line) for line in split(text)]
        self.places: dict[str, list[int]] = {}
        for number, line in enumerate(self.lines, 1):
            self.places.setdefault(line, []).append(number)
        self.with_text = frozenset(number for number, line in enumerate(self.lines, 1) if line)
        self.telling = frozenset(line for line in self.places if len(line) >= TELLING_LENGTH)

    def has(self, number: int, text: str) -> bool:
        return 0 < number <= len(self.lines) and self.lines[number - 1] == text


@lru_cache(maxsize=512)
def prepared(text: str) -> PreparedText:
    return PreparedText(text)


def without_numbers(output: str) -> str:
    return re.sub(r"\n *\d+[:\t-]", "\n", f"\n{output}")[1:]


def lines_in(document: PreparedText, output: str, named: bool) -> set[int]:
    """Return the lines that stand in an output. One that could come from anywhere needs a telling neighbour.

    Where nothing names the document, two telling lines are needed; one could be a quotation.
    """
    if len(document.places) <= _QUICK_TEST_LINES and not any(line in output for line in document.places if line):
        return set()
    rows = [(None, [row]) if row in document.telling else _forms(row) for row in _rows(output)]
    found: dict[int, int] = {}
    for index, (number, forms) in enumerate(rows):
        if number and named and document.has(number, forms[1]) and (forms[1] or forms[0] not in document.places):
            found[index] = number
            continue
        for form in forms:
            places = document.places.get(form, ())
            if len(places) == 1 and (form in document.telling or (named and re.search(r"\w{3}", form))):
                found[index] = places[0]
                break
    telling = {document.lines[number - 1] for number in found.values()} & document.telling
    if not any(document.lines[number - 1] for number in found.values()) or (not named and len(telling) < 2):
        return set()
    for step, order in ((1, range(len(rows))), (-1, range(len(rows) - 1, -1, -1))):
        for index in order:
            beside = found.get(index - step)
            if index not in found and beside and any(document.has(beside + step, form) for form in rows[index][1]):
                found[index] = beside + step
    return set(found.values())


def _rows(output: str) -> list[str]:
    return output.removesuffix("\n").split("\n", MAX_ROWS)[:MAX_ROWS] if output else []


def _forms(row: str) -> tuple[int | None, list[str]]:
    """Return the line number that the row seems to carry, and the row with each possible prefix taken off."""
    numbered, marked = _NUMBERED.match(row), _MARKED.match(row)
    forms = [trim(row)]
    forms += [trim(row[match.end() :]) for match in (numbered, marked) if match]
    if marked and (inner := _NUMBERED.match(row, marked.end())) and not numbered:
        return int(inner[1][:9]), [forms[0], trim(row[inner.end() :]), forms[1]]
    return int(numbered[1][:9]) if numbered else None, forms
