"""Finding the reads of documents in a stream of events. The call proposes; the result decides."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from heeded.auditing.history import History
from heeded.auditing.overlap import lines_in, prepared, without_numbers
from heeded.documents.lines import to_ranges
from heeded.model.events import Call, Injected, Result
from heeded.model.record import Ranges

Route = Literal["read", "shell", "search", "command", "skill", "import", "attachment", "edit", "other"]
_INJECTED: dict[str, Route] = {"instructions": "import", "skill": "skill", "attachment": "attachment"}


class Read(Struct, frozen=True, kw_only=True):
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


class ReadFinder:
    def __init__(self, documents: Sequence[str], history: History, time: float | None) -> None:
        self._texts = {path: texts for path in documents if (texts := history.likely_texts(path, time))}
        self._by_name: dict[str, list[str]] = {}
        self._by_line: dict[str, list[str]] = {}
        for path, texts in self._texts.items():
            self._by_name.setdefault(os.path.basename(path), []).append(path)
            for line in frozenset().union(*(prepared(text).telling for text in texts)):
                self._by_line.setdefault(line, []).append(path)
        self._telling = frozenset(self._by_line)
        self._suffixes = {os.path.splitext(name)[1] or name for name in self._by_name}

    def in_result(self, call: Call, result: Result) -> Iterator[Read]:
        if not result.text or call.kind == "subagent" or not self._texts:
            return
        if call.kind in ("read", "edit"):
            # Its result is of that file, with any instructions that the agent adds for the folder.
            named = [] if result.error else self._at(call.target)
            named += (
                self._named_in(result.text)
                if "Instructions from" in result.text or "Context from" in result.text
                else []
            )
            yield from self._matches(named, [], result.text, result, call.kind, result.as_sent) if named else ()
            return
        request = call.target if call.kind == "shell" else " ".join(map(str, call.input.values()))
        asked = self._named_in(request)
        listed = [path for path in self._named_in(result.text) if path not in asked]
        searches = (
            call.kind == "search"
            or "grep " in request
            or ("rg " in request and re.search(r"\brg ", request) is not None)
        )
        text = without_numbers(result.text) if searches else result.text
        hits = self._telling.intersection(text.split("\n"))
        unnamed = [path for line in hits for path in self._by_line[line] if path not in asked]
        if not (asked or listed or unnamed):
            return
        runs = call.kind == "shell" or "exec_command" in request
        via: Route = "skill" if call.kind == "skill" else "search" if searches else "shell" if runs else "other"
        yield from self._matches(asked, [], result.text, result, via, result.as_sent)
        via = "command" if via == "shell" and not re.search(r"\b(?:cat|head|tail|sed|awk)\b", request) else via
        if searches:
            # Of the rows that start with a file's name, only its own count for it.
            for path in listed:
                yield from self._matches([path], [], _rows_of(result.text, path), result, via, result.as_sent)
        yield from self._matches(
            [], [*unnamed, *([] if searches else listed)], result.text, result, via, result.as_sent
        )

    def in_injected(self, event: Injected) -> Iterator[Read]:
        if event.kind in _INJECTED:
            hits = () if event.path else self._telling.intersection(event.text.split("\n"))
            unnamed = [path for line in hits for path in self._by_line[line]]
            yield from self._matches(
                self._at(event.path or ""), unnamed, event.text, event, _INJECTED[event.kind], True
            )

    def _at(self, file: str) -> list[str]:
        """The documents that a path may mean. It may be of another checkout, or go through a link."""
        parts = file.replace("\\", "/").split("/")
        same_name = self._by_name.get(parts[-1], [])
        return [path for path in same_name if len(parts) == 1 or "/" not in path or path.split("/")[-2] == parts[-2]]

    def _named_in(self, text: str) -> list[str]:
        if not any(suffix in text for suffix in self._suffixes):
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
        for path in dict.fromkeys([*named, *unnamed]):
            options = [(lines_in(prepared(each), text, path in named), prepared(each)) for each in self._texts[path]]
            found, document = max(options, key=lambda option: len(option[0]))
            if found:
                yield Read(
                    document=path,
                    lines=to_ranges(found),
                    total_lines=len(document.lines),
                    whole=all(number in found for number, line in enumerate(document.lines, 1) if line),
                    via=via,
                    thread=event.thread,
                    time=event.time,
                    line=event.line,
                    certain=certain,
                )


def _rows_of(output: str, path: str) -> str:
    """A search prints a file's name before each row, or once above them."""
    name, kept, inside_it = os.path.basename(path), [], False
    for row in output.split("\n"):
        if heading := re.fullmatch(r"(?:File: )?(\S+\.\w+):?", row):
            inside_it = heading[1].endswith(name)
        elif inside_it or name in row.partition(" ")[0]:
            kept.append(row)
    return "\n".join(kept)
