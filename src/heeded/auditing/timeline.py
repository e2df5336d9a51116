"""One session with its subagents, slimmed down to what rules and relevance are judged on."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from heeded.auditing.reads import Read
from heeded.documents.globs import gitignore_matcher
from heeded.documents.lines import covers
from heeded.model.events import MAIN, Call, Compaction, Injected, Message, Result
from heeded.model.rules import Rule
from heeded.shell.commands import Command, parse
from heeded.shell.matching import changed_files, is_opaque, matching, printed_files, telling_words
from heeded.shell.wrappers import Words

Presence = Literal["yes", "no", "unknown"]
_MAY_WRITE = re.compile(
    r">(?!&|\s*/dev/)|\b(?:rm|mv|cp|ln|tee|touch|truncate|sed|perl|dd|install|rsync|unlink|shred)\s"
)


class Entry:
    """An event, with its log and, for a call, its last result."""

    __slots__ = ("event", "index", "log", "result")

    def __init__(self, event: Message | Call | Compaction | Injected | Read, log: str) -> None:
        self.event = event
        self.log = log
        self.result: Result | None = None
        self.index = 0

    @property
    def refused(self) -> bool:
        return self.result is not None and self.result.refused


class Run(NamedTuple):
    """A command that a shell call holds."""

    entry: Entry
    command: Command
    words: Words

    @property
    def passed(self) -> bool | None:
        """None where the exit code is not in the log, or is another command's."""
        code = self.entry.result.exit_code if self.entry.result else None
        if code is None or not self.command.decides_success:
            return None
        line = self.entry.event.target if isinstance(self.entry.event, Call) else ""
        others = [each for each in parse(line).commands if each.decides_success and each.words[:1] != ("cd",)]
        return (
            True
            if code == 0
            else False
            if {each.words for each in others} <= {self.command.words, self.words}
            else None
        )


class Change(NamedTuple):
    entry: Entry
    path: str
    """From the project's root."""
    text: str
    order: int = 0
    """Its place among the commands of one shell call."""


def plain(text: str) -> str:
    """Words alone, so that a rule is found whatever its wrapping, case and markup."""
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


class Timeline:
    def __init__(self, entries: list[Entry], root: str | None, cwd: str | None) -> None:
        self.entries = entries
        self.at_start = ""
        """The main thread's start-up instructions, as `plain` words, where they are not among the entries."""
        self.on_demand = ""
        """Instructions that the agent may have loaded later without logging it."""
        self.rule_lines: dict[str, int | None] = {}
        """Where each rule stood in its file at the time."""
        self.logging_threads: set[str] = set()
        self._root = root
        self._cwd = cwd
        for index, entry in enumerate(entries):
            entry.index = index

    @cached_property
    def shell_calls(self) -> list[tuple[Entry, str]]:
        return [
            (each, each.event.target)
            for each in self.entries
            if isinstance(each.event, Call) and each.event.kind == "shell"
        ]

    @cached_property
    def prompts(self) -> list[tuple[Entry, str]]:
        """What the user said."""
        said = ((each, each.event) for each in self.entries if isinstance(each.event, Message))
        return [(entry, event.text) for entry, event in said if event.role == "user" and event.thread == MAIN]

    @cached_property
    def changes(self) -> list[Change]:
        """Files of the project that a tool or a shell command changed, or was refused to."""
        found = []
        for entry in self.entries:
            call = entry.event
            if not isinstance(call, Call):
                continue
            if call.kind == "edit" and (entry.refused or not (entry.result and entry.result.error)):
                found += [
                    Change(entry, path, text)
                    for file, text in call.changes
                    if (path := self.in_project(file, call.cwd))
                ]
            elif call.kind == "shell" and _MAY_WRITE.search(call.target):
                for order, command in enumerate(parse(call.target).commands):
                    text = command.feed or (
                        " ".join(command.words[1:]) if command.words[:1] in (("echo",), ("printf",)) else ""
                    )
                    paths = (self.in_project(file, call.cwd) for file in changed_files(command))
                    found += [Change(entry, path, text, order) for path in paths if path]
        return found

    def runs(self, patterns: Sequence[str]) -> Iterator[Run]:
        for entry, line in self._that_may_run(patterns):
            for command in parse(line).commands:
                if words := matching(command, patterns):
                    yield Run(entry, command, words)

    def unclear(self, patterns: Sequence[str]) -> Iterator[Entry]:
        """Shell calls that may have run such a command, for all that can be told."""
        for entry, line in self._that_may_run(patterns):
            if not entry.refused:
                script = parse(line)
                if not script.complete or any(is_opaque(command, patterns) for command in script.commands):
                    yield entry

    def _that_may_run(self, patterns: Sequence[str]) -> list[tuple[Entry, str]]:
        """A quick test, to spare the parser."""
        words = {telling_words(pattern) for pattern in patterns}
        found = {
            (entry, line)
            for program, last in words
            for entry, line in self.shell_calls
            if last in line and (program in line or "$" in line)
        }
        return sorted(found, key=lambda call: call[0].index)

    def changes_to(self, patterns: Sequence[str]) -> list[Change]:
        """With no patterns, all of them."""
        matches = gitignore_matcher(tuple(patterns)) if patterns else bool
        return [change for change in self.changes if matches(change.path)]

    def looks_at(self, patterns: Sequence[str]) -> Iterator[tuple[Entry, str]]:
        """Calls that name such a file to the read tool, or to a program that prints files."""
        matches = gitignore_matcher(tuple(patterns))
        for entry in self.entries:
            call, failed = entry.event, entry.result is not None and entry.result.error and not entry.refused
            if (
                isinstance(call, Call)
                and call.kind in ("read", "search", "shell")
                and not (failed and call.kind != "shell")
            ):
                commands = parse(call.target).commands if call.kind == "shell" else ()
                files = [file for command in commands for file in printed_files(command)] if commands else [call.target]
                yield from (
                    (entry, path) for file in files if (path := self.in_project(file, call.cwd)) and matches(path)
                )

    def in_project(self, file: str, cwd: str | None) -> str | None:
        if self._root is None:
            return None if os.path.isabs(file) else os.path.normpath(file)
        path = os.path.normpath(os.path.join(self._cwd or self._root, cwd or ".", file))
        inside = path.startswith(self._root.rstrip("/") + "/") and "~" not in file.split("/")
        return path[len(self._root.rstrip("/")) + 1 :] if inside else None

    def presence(self, rule: Rule, thread: str, index: int) -> Presence:
        """Whether a rule was in a thread's context at an entry."""
        wanted = plain(rule.text)
        for entry, text in self._injected:
            if entry.index <= index and entry.event.thread == thread and wanted in text:
                return "yes"
        if thread == MAIN and wanted in self.at_start:
            return "yes"
        for entry, read in self._reads:
            if entry.index <= index and (read.document, read.thread) == (rule.file, thread) and read.via != "import":
                dropped = any(
                    isinstance(each.event, Compaction) and each.event.thread == thread
                    for each in self.entries[entry.index : index]
                )
                if not dropped and covers(read.lines, self.rule_lines.get(rule.id) or 0):
                    return "yes"
        known = thread == MAIN or thread in self.logging_threads
        return "no" if known and wanted not in self.on_demand else "unknown"

    @cached_property
    def _injected(self) -> list[tuple[Entry, str]]:
        return [(entry, entry.event.text) for entry in self.entries if isinstance(entry.event, Injected)]

    @cached_property
    def _reads(self) -> list[tuple[Entry, Read]]:
        return [(entry, entry.event) for entry in self.entries if isinstance(entry.event, Read)]
