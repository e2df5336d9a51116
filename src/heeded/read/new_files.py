"""Which files a session made, and what a file held around a change."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from heeded.model.events import Call
from heeded.read.entries import Entry, FileWrite
from heeded.read.timeline import Timeline
from heeded.shell.argv import arguments_of, unwrapped, without_own_options

_MAKING = ("touch", "tee", "curl", "wget", "dd")
_COPYING = ("cp", "mv", "ln", "install")


class Versions(NamedTuple):
    """The text around a change. A side that is not whole is only the part that an edit names."""

    before: str | None
    """None if it cannot be told."""
    after: str
    is_whole: bool


def first_changes(timeline: Timeline, patterns: Sequence[str]) -> Iterator[FileWrite]:
    """Yield each file's first change, and the refused attempts before it."""
    changed: set[str] = set()
    for change in timeline.changes(patterns):
        if change.path not in changed:
            yield change
        if not change.entry.refused:
            changed.add(change.path)


class FileOrigins:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def creates(self, change: FileWrite) -> bool | None:
        """Return whether a file's first change made it: by the log, or else by git. None if neither tells."""
        call, result = change.entry.event, change.entry.result
        if not isinstance(call, Call) or not self._can_create(change, call):
            return False
        if result and result.overwritten is not None and call.changes:
            return not result.overwritten
        if self._reads.get(change.path, change.entry).index < change.entry.index:
            return False
        existed = self._timeline.files.existed(change.path)
        return None if existed is None else not existed

    @cached_property
    def _reads(self) -> dict[str | None, Entry]:
        """Return the first time that the read tool got each file."""
        return {
            self._timeline.in_project(call.target, call.cwd): entry
            for entry in reversed(self._timeline.entries)
            if isinstance(call := entry.event, Call) and call.kind == "read" and entry.result and not entry.result.error
        }

    def _can_create(self, change: FileWrite, call: Call) -> bool:
        if call.changes:
            # A patch that only adds and deletes files gives whole files too.
            return change.overwrites and (bool(change.text) or len(call.changes) == 1)
        if re.search(r"[*?]", change.path):
            return False
        command = self._timeline.script(change.entry).commands[change.order]
        name = change.path.rpartition("/")[2]
        if any(file.endswith(name) for file in command.writes):
            return True
        words = without_own_options(unwrapped(command.words)[-1]) if command.words else ("",)
        words = words[1:] if words[:2] == ("git", "mv") else words
        if words[0] in _COPYING and (operands := arguments_of(words).operands):
            sources = {self._timeline.in_project(f"{command.folder}/{each}", call.cwd) for each in operands[:-1]}
            if words[0] == "mv" and any(each and self._timeline.files.existed(each) is not False for each in sources):
                # An older file is only moved.
                return False
            # A last name with no suffix may be a folder, in which the file lands.
            return change.path not in sources and "." in name
        return words[0] in _MAKING


def text_replaced(change: FileWrite, timeline: Timeline) -> str | None:
    call, result = change.entry.event, change.entry.result
    if not change.overwrites:
        return call.replaced if isinstance(call, Call) else ""
    return result.overwritten if result and result.overwritten is not None else timeline.files.text_before(change.path)


def versions(timeline: Timeline, change: FileWrite) -> Versions:
    """Return what a file held before and after a change, by replaying the session's changes on git's text."""
    call, result = change.entry.event, change.entry.result
    if change.overwrites and result and result.overwritten is not None:
        return Versions(result.overwritten, change.text, True)
    text = timeline.files.text_before(change.path)
    for earlier in timeline.changes([f"/{re.sub(r'[][*?!#]', '?', change.path)}"]):
        if earlier.place < change.place and earlier.path == change.path and not earlier.entry.refused:
            # A change that cannot be replayed leaves the rest of the file as it was.
            text = _applied(text, earlier) or text
    if change.overwrites:
        return Versions(text, change.text, True)
    if text and (after := _applied(text, change)):
        return Versions(text, after, True)
    return Versions(call.replaced if isinstance(call, Call) else "", change.text, False)


def whole_versions(timeline: Timeline, changes: Sequence[FileWrite]) -> tuple[str | None, str | None]:
    """Return what a file held before the first of its changes and after the last; None where that is not known."""
    before, first, is_whole = versions(timeline, changes[0])
    if not is_whole:
        before = None
    after = first if is_whole and _is_plain(timeline, changes[0]) else None
    for change in changes[1:]:
        after = _applied(after, change) if _is_plain(timeline, change) else None
    return before, after


def _is_plain(timeline: Timeline, change: FileWrite) -> bool:
    """Return whether a change's text is all that it wrote. What is fed to `sed` or `python` is not."""
    if isinstance(call := change.entry.event, Call) and not call.changes:
        command = timeline.script(change.entry).commands[change.order]
        return bool(change.text) and command.words[:1] in (("cat",), ("tee",))
    return not change.entry.clipped


def _applied(text: str | None, change: FileWrite) -> str | None:
    if change.overwrites:
        return change.text
    call = change.entry.event
    if not text or not isinstance(call, Call):
        return None
    if not call.changes:
        return f"{text}{change.text}\n"
    # A patch holds scattered lines, without those around them.
    if "patch" in call.tool.lower() or call.kind != "edit" or not call.replaced:
        return None
    text = text.replace("\r\n", "\n")
    return text.replace(call.replaced, change.text) if text.count(call.replaced) == 1 else None
