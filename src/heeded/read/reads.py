"""Finding the reads of documents in a stream of events. The call says which file; the result says which lines."""

import hashlib
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from heeded.model.events import REDACTED, Call, Injected, Result, checked_time
from heeded.model.record import Ranges
from heeded.on_disk.history import History
from heeded.read.line_matching import MAX_ROWS, TELLING_LENGTH, Overlap, moved, overlap, prepared, without_numbers
from heeded.read.outputs import is_cut, sort_rows
from heeded.read.places import SessionPaths
from heeded.read.requests import FileRequest, fits, request_of
from heeded.shell.commands import UNKNOWN
from heeded.text.lines import with_line_feeds

MAX_CHARACTERS = 4_000_000
"""Of one result or injected text that is searched: more than any model is sent."""
Route = Literal["read", "shell", "search", "command", "skill", "import", "attachment", "edit", "diff", "other"]
_INJECTED: dict[str, Route] = {"instructions": "import", "skill": "skill", "attachment": "attachment"}
_INSTALLED = re.compile(r"(?:^|/)(?:\.[^/]+|node_modules|site-packages|vendor|[^/]*worktrees?)/|/SKILL\.md$")
"""Where a project keeps copies. A file of the same name in any other of its folders is another document."""
_RANGE_FIELDS = ("offset", "limit", "start_line", "end_line", "view_range")
_ROWS_OF_ONE_READ = 2000
_DEPTH_OF_A_LINK = 3


class Read(Struct, frozen=True, kw_only=True, gc=False):
    """Lines of one document that reached the model at one point. `command` is a program that printed it unnamed."""

    document: str
    lines: Ranges
    """Empty if the file was opened in a version of which no line is known."""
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

    @property
    def opens(self) -> bool:
        """Return whether the document was opened or loaded, as against a few lines that came in passing."""
        return self.via not in ("search", "diff", "edit") or (self.via == "search" and self.whole)


class Sighting(NamedTuple):
    """Text like a document's, with the files that the call asked for. Those decide whether it is that document."""

    read: Read
    files: Sequence[str] = ()
    """Empty where the text alone has decided."""
    cwd: str | None = None
    is_copy: bool = False
    """One of the files has the document's name and text, so it counts if it is an installed copy."""

    def is_of_document(self, places: SessionPaths, real: Callable[[str], str], documents: Container[str]) -> bool:
        """Return whether a file is the document or a copy of it. `real` follows the project's links."""
        document = self.read.document
        for file in self.files:
            path = None if UNKNOWN in file else places.in_project(file, self.cwd)
            if path is not None and fits(places.folded(document), places.folded(real(path))):
                return True
            is_elsewhere = path is None or (_INSTALLED.search(path) and real(path) not in documents)
            if self.is_copy and is_elsewhere and fits(os.path.basename(document), _name_of(file)):
                return True
        return not self.files


@lru_cache(maxsize=1024)
def text_sha(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


@lru_cache(maxsize=1024)
def _telling_lines(versions: tuple[str, ...]) -> frozenset[str]:
    """Return the lines by which a document can be told. Most documents stay the same from one period to the next."""
    return frozenset().union(*(prepared(with_line_feeds(text)).telling for text in versions))


def is_too_long(result: str) -> bool:
    """Return whether a part of a tool's result is not searched."""
    return len(result) > MAX_ROWS and (len(result) > MAX_CHARACTERS or result.count("\n") > MAX_ROWS)


class ReadFinder:
    def __init__(
        self, documents: Sequence[str], history: History, time: float | None, real: Callable[[str], str] = str
    ) -> None:
        """Prepare the documents' versions of a time. `real` follows the links in a path from the project's root."""
        self._real = real
        self._at = lru_cache(maxsize=1024)(self._documents_at)
        self._texts = {path: texts for path in documents if (texts := history.likely_texts(path, time))}
        self._today = {path: history.text_at(path, None) or "" for path in self._texts}
        self._existing = {path for path in self._texts if history.text_at(path, time)}
        self._by_name: dict[str, list[str]] = {}
        self._telling_in: dict[str, frozenset[str]] = {}
        for path, texts in self._texts.items():
            self._by_name.setdefault(os.path.basename(path), []).append(path)
            self._telling_in[path] = _telling_lines(tuple(texts))
        self._by_lower_name: dict[str, list[str]] = {}
        for name, paths in self._by_name.items():
            self._by_lower_name.setdefault(name.lower(), []).extend(paths)
        self._telling = frozenset().union(*self._telling_in.values())
        self._suffixes = tuple({os.path.splitext(name)[1] or name for name in self._by_name})

    def in_result(self, call: Call, result: Result) -> Sequence[Sighting]:
        kind, text = call.kind, result.text[:MAX_CHARACTERS]
        if not text or kind in ("subagent", "question") or not self._texts:
            return ()
        if kind == "read" and REDACTED in call.target:
            return self._unasked(self._quoted_in(text, True), text, result, "read")
        if kind == "read" or kind == "edit":
            found = [*self._in_file(call, result, text)] if call.target.endswith(self._suffixes) else []
            if result.adds_instructions:
                own = {sighting.read.document for sighting in found}
                added = [path for path in self._named_in(text) if path not in own]
                found += self._unasked(added, text, result, "attachment", named=True)
            return found
        if kind == "skill":
            return [] if result.error else self._in_skill(call.target, text, result)
        line = call.target if kind == "shell" else " ".join(map(str, call.input.values()))
        quoted = self._quoted_in(text, kind == "search" or "grep " in line or "rg " in line)
        named = self._named_in(line)
        if not (quoted or named or self._named_in(text)):
            return ()
        return [*self._in_output(call, result, text, request_of(call, line, self._suffixes), quoted)]

    def in_injected(self, event: Injected) -> Sequence[Sighting]:
        if event.kind not in _INJECTED:
            return ()
        text, via = event.text[:MAX_CHARACTERS], _INJECTED[event.kind]
        if not event.path:
            if via == "skill":
                return self._in_skill(event.name or "", text, event)
            return self._unasked(self._quoted_in(text, False), text, event, via)
        found = []
        for path in self._at(event.path):
            lines, version = self._best(path, text, True)
            # A skill's body comes without its front matter.
            read = self._read(path, lines, version, event, via, whole=via == "skill" and not is_cut(text, version))
            if lines.found or via == "skill":
                found.append(Sighting(read, [event.path], None, lines.is_most))
        return found

    def in_loaded(self, paths: Iterable[str], text: str) -> list[Read]:
        """Return the lines of some files that stand in a text which the agent loaded them into."""
        event = Injected(line=0, kind="instructions", text=text)
        options = ((path, *self._best(path, text, True)) for path in paths if path in self._texts)
        return [self._read(path, lines, version, event, "import") for path, lines, version in options if lines.found]

    def _in_file(self, call: Call, result: Result, text: str) -> Iterator[Sighting]:
        """Yield what a read or an edit of one file returned."""
        if result.error:
            return
        is_read = call.kind == "read"
        has_text = is_read and "\n" in text.strip()
        is_all = has_text and text.count("\n") < _ROWS_OF_ONE_READ and not any(map(call.input.get, _RANGE_FIELDS))
        for path in self._at(call.target):
            lines, version = self._best(path, text, True)
            if lines.found or has_text:
                whole = is_all and not is_cut(text, version)
                read = self._read(path, lines, version, result, "read" if is_read else "edit", whole)
                yield Sighting(read, [call.target], call.cwd, lines.is_most)

    def _in_skill(self, name: str, text: str, event: Result | Injected) -> list[Sighting]:
        """Return the skills whose body it is. Of several with much the same text, the name tells which."""
        skills = [path for path in self._by_name.get("SKILL.md", ()) if f"/{path}".endswith(f"/{name}/SKILL.md")]
        found = []
        for path in skills or self._quoted_in(text, False):
            lines, version = self._best(path, text, bool(skills))
            if lines.is_most or (skills and lines.has_end):
                found.append(Sighting(self._read(path, lines, version, event, "skill", not is_cut(text, version))))
        return found

    def _in_output(
        self, call: Call, result: Result, text: str, request: FileRequest, quoted: list[str]
    ) -> Iterator[Sighting]:
        """Yield what a shell command, a search or an unknown tool returned of each document."""
        rows = sort_rows(text, request.searches)
        for file, own in rows.changed.items():
            yield from self._in_part([file], own, result, "diff", call.cwd)
        for file, own in rows.hits.items():
            files = [file, *(os.path.join(folder, file) for folder in request.folders)]
            yield from self._in_part(files, own, result, "search", call.cwd)
        if not rows.rest:
            return
        printed = [file for file in request.printed if not _is_missing(file, text)]
        yield from self._in_printed(call, result, rows.rest, request, printed)
        # A search of one file puts no name before its rows.
        for file in request.searched:
            if file not in printed and not rows.hits.keys() & {file, os.path.basename(file)}:
                yield from self._in_part([file], rows.rest, result, "search", call.cwd)
        asked = {path for file in (*printed, *request.searched) for path in self._at(file)}
        others = [path for path in quoted if path not in asked]
        if request.hides_names:
            options = ((path, *self._best(path, rows.rest, False)) for path in others)
            yield from (Sighting(self._read(*each, result, "search")) for each in options if each[1].found)
        elif request.may_print_others:
            yield from self._unasked(others, rows.rest, result, "command" if call.kind == "shell" else "other")

    def _in_printed(
        self, call: Call, result: Result, text: str, request: FileRequest, files: list[str]
    ) -> Iterator[Sighting]:
        """Yield the documents that the printed files may be."""
        is_shell = call.kind == "shell"
        for path in dict.fromkeys(path for file in files for path in self._at(file)):
            own = [file for file in files if path in self._at(file)]
            lines, version = self._best(path, text, True)
            reach = max(request.reach.get(file, 0) for file in own)
            is_all = reach == float("inf") or (reach >= lines.total_lines and lines.has_end)
            is_sure = request.is_one_print and result.exit_code == 0 and is_all
            # Another file of the same output may have a heading in common with it.
            is_told = lines.telling or lines.whole or (lines.found and request.is_one_command)
            if (is_sure or is_told) if is_shell else lines.is_most:
                whole = is_all and (is_sure or lines.is_most) and not is_cut(text, version)
                read = self._read(path, lines, version, result, "shell" if is_shell else "other", whole)
                yield Sighting(read, own, call.cwd, lines.is_most)

    def _in_part(self, files: list[str], text: str, result: Result, via: Route, cwd: str | None) -> Iterator[Sighting]:
        """Yield the lines in the rows that a search or a diff gives for one file."""
        for path in dict.fromkeys(path for file in files for path in self._at(file)):
            lines, version = self._best(path, text, True)
            if lines.found:
                yield Sighting(self._read(path, lines, version, result, via), files, cwd, lines.is_most)

    def _unasked(
        self, paths: list[str], text: str, event: Result | Injected, via: Route, named: bool = False
    ) -> list[Sighting]:
        """Return the documents that a text gives from their first line on. Lines that it merely shares are no read."""
        options = ((path, *self._best(path, text, named)) for path in paths if named or path in self._existing)
        return [
            Sighting(self._read(path, lines, version, event, via))
            for path, lines, version in options
            if lines.has_start and lines.is_most
        ]

    def _quoted_in(self, text: str, numbered: bool) -> list[str]:
        """Return the documents of which it holds a telling line."""
        if len(text) <= 2 * TELLING_LENGTH:
            return []
        text = with_line_feeds(text)
        hits = self._telling.intersection((without_numbers(text) if numbered else text).split("\n", MAX_ROWS))
        return sorted(path for path, lines in self._telling_in.items() if not lines.isdisjoint(hits)) if hits else []

    def _documents_at(self, file: str) -> list[str]:
        """Return the documents that a path or a wildcard may mean. It may be of another checkout."""
        parts = file.replace("\\", "/").split("/")
        # Whether letter case matters depends on the session's disk, and is settled with the rest of the path.
        wanted = parts[-1].lower()
        if "*" in wanted or "?" in wanted:
            paths = [path for name, each in self._by_name.items() if fits(name.lower(), wanted) for path in each]
        else:
            paths = self._by_lower_name.get(wanted, [])
        if len(parts) > 1 and parts[-2] not in (".", "..") and UNKNOWN not in parts[-2]:
            paths = [path for path in paths if "/" not in path or fits(path.split("/")[-2].lower(), parts[-2].lower())]
        # A link gives a document another name. Where the project's root lies in the path is not known yet.
        endings = ("/".join(parts[-count:]) for count in range(1, _DEPTH_OF_A_LINK + 1))
        linked = (self._real(ending) for ending in endings if _is_below(ending))
        return list(dict.fromkeys([*paths, *(path for path in linked if path in self._texts)]))

    def _named_in(self, text: str) -> list[str]:
        for suffix in self._suffixes:
            if suffix in text:
                return [path for name, paths in self._by_name.items() if name in text for path in paths]
        return []

    def _best(self, path: str, text: str, named: bool) -> tuple[Overlap, str]:
        """Return the version of a document that fits a text best, with the lines that they share."""
        options = ((overlap(each, text, named), each) for each in self._texts[path])
        return max(options, key=lambda option: option[0].found)

    def _read(
        self, path: str, lines: Overlap, version: str, event: Result | Injected, via: Route, whole: bool = False
    ) -> Read:
        """Return a read. `whole` says that all of the file came, though it may differ from this version."""
        return Read(
            document=path,
            lines=lines.lines,
            total_lines=lines.total_lines,
            whole=whole or lines.whole,
            via=via,
            thread=event.thread,
            time=checked_time(event.time),
            line=event.line,
            certain=not isinstance(event, Result) or event.as_sent,
            sha=text_sha(version),
            lines_today=moved(lines.lines, version, self._today[path]),
        )


def _is_below(path: str) -> bool:
    """Return whether a path may be one from the project's root."""
    return not path.startswith(("/", "~")) and ".." not in path and UNKNOWN not in path


def _name_of(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2]


def _is_missing(file: str, output: str) -> bool:
    return "No such file" in output and f"{'/'.join(file.split('/')[-2:])}: No such file" in output
