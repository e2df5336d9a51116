"""One session with its subagents, slimmed down to what rules and relevance are judged on."""

import os
import re
import shlex
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise, repeat
from typing import NamedTuple

from heeded.model.events import MAIN, Call, Injected, Message
from heeded.read.aliases import RUNNERS, Aliases
from heeded.read.entries import Entry, FileWrite, Position, Run
from heeded.read.files import MatchedFiles
from heeded.read.places import NO_TREE, ProjectTree, SessionPaths
from heeded.read.reads import Read
from heeded.read.scratch import ScratchRepositories
from heeded.read.touches import WritingCall, target_in_project
from heeded.shell.commands import Command, Script, parse, spelt_out
from heeded.shell.files import (
    MANIFEST_NAMES,
    Target,
    changed_files,
    may_manage,
    may_write,
    printed,
)
from heeded.shell.matching import is_opaque, matching, telling_words
from heeded.shell.windows_shells import may_be_for_windows
from heeded.text.globs import gitignore_matcher, literal_words
from heeded.text.words import plain

_MAKES_A_REPOSITORY = re.compile(r" (?:init|clone|worktree add)\b")


@lru_cache(maxsize=256)
def _telling_name(pattern: str) -> str:
    """Return a piece of a name that every path which matches the pattern holds."""
    return max((name for word in literal_words(pattern) for name in word.split("/")), key=len, default="")


@lru_cache(maxsize=1 << 14)
def _is_match(patterns: tuple[str, ...], ignore_case: bool, path: str) -> bool:
    return gitignore_matcher(patterns, ignore_case=ignore_case)(path)


class ProjectFiles(NamedTuple):
    """What is known of the project's files, beside the log."""

    home: str | None = None
    matched: Callable[[tuple[str, ...], bool], MatchedFiles] = lambda patterns, fold: MatchedFiles(patterns, (), fold)
    """The files that patterns stand for, on a disk that does or does not ignore letter case."""
    text_before: Callable[[str], str | None] = lambda path: ""
    """What a file held when the session began; None if that cannot be told."""
    patch_text: Callable[[str], str | None] = lambda path: None
    """What a patch file holds, by its absolute path; None if that cannot be told."""
    doubted: Container[str] = ()
    """The documents whose text of that time is unknown."""
    layout: ProjectTree = NO_TREE
    checkouts: Sequence[str] = ()
    """The project's other checkouts on the session's machine."""
    ignore_case: bool | None = None
    """Whether the session's disk does. By default its folder tells."""
    aliases: Aliases = Aliases()
    existed: Callable[[str], bool | None] = lambda path: None
    """Whether a file was there when the session began; None if that cannot be told."""
    branch: str | None = None
    """The one that the session began on."""


_NO_FILES = ProjectFiles()


class Timeline:
    def __init__(
        self, entries: list[Entry], root: str | None, cwd: str | None, files: ProjectFiles = _NO_FILES
    ) -> None:
        self.entries = entries
        self.files = files
        self.shell_calls: list[tuple[Entry, str]] = []
        self.prompts: list[tuple[Entry, str]] = []
        """What the user said."""
        self.replies: list[tuple[Entry, str]] = []
        """What the model said to them."""
        self.questions: list[tuple[Entry, str]] = []
        """What it asked them through a tool."""
        self.plans: list[tuple[Entry, str]] = []
        """What it put to them for approval."""
        self.reads: dict[str, list[tuple[Entry, Read]]] = {}
        self._writers: list[tuple[Entry, Call]] = []
        self.injected: dict[str, list[tuple[int, str]]] = {}
        """For each thread, where the agent put instructions into it, with their `plain` words."""
        self._compactions: dict[str, list[int]] = {}
        self._script, self._may_write = cache(parse), cache(may_write)
        self._runs: dict[Sequence[str], list[Run]] = {}
        # Many rules ask the same of a session, so each answer is worked out once.
        self._first_runs: dict[Sequence[str], Entry | None] = {}
        self._unclear: dict[Sequence[str], list[Entry]] = {}
        self._changes: dict[Entry, Sequence[FileWrite]] = {}
        self._all_changes: dict[Sequence[str], list[FileWrite]] = {}
        self._by_word: dict[str, list[tuple[tuple[Entry, str], str]]] = {}
        self._naming: dict[Sequence[str], list[tuple[Entry, Call]]] = {}
        self._last_changes: dict[tuple[Sequence[str], Sequence[Position]], list[FileWrite | None]] = {}
        self.unknown_calls: list[Entry] = []
        self._sort_out()
        self.places = self._find_places(root, cwd)
        self.root = self.places.root and self.places.root.rstrip("/") + "/"

    def _find_places(self, root: str | None, cwd: str | None) -> SessionPaths:
        """Return the checkouts that it worked in. Without a root, that is worked out from the files that it names."""
        files, events = self.files, [entry.event for entry in self.entries]
        places = SessionPaths(root or cwd, cwd, files.home, files.layout, files.ignore_case)
        if cwd and not root:
            places.find_root(events)
        for checkout in files.checkouts:
            places.add(checkout)
        adding = [call for _, call in self._writers if call.kind == "shell" and "worktree add" in call.target]
        places.add_worktrees((each, call.cwd) for call in adding for each in self._script(call.target).commands)
        places.add_visited(events)
        return places

    def _sort_out(self) -> None:
        for index, entry in enumerate(self.entries):
            entry.index, event = index, entry.event
            if type(event) is Call:
                if entry.reach:
                    self.unknown_calls.append(entry)
                if event.kind == "shell":
                    self.shell_calls.append((entry, event.target))
                    self._writers.append((entry, event))
                elif event.kind == "edit":
                    self._writers.append((entry, event))
                elif event.kind == "question":
                    self.questions.append((entry, event.target))
                elif event.kind == "plan":
                    self.plans.append((entry, event.target))
            elif type(event) is Message:
                if event.thread == MAIN:
                    (self.prompts if event.role == "user" else self.replies).append((entry, event.text))
            elif isinstance(event, Read):
                self.reads.setdefault(event.document, []).append((entry, event))
            elif isinstance(event, Injected):
                self.injected.setdefault(event.thread, []).append((index, event.text))
            else:
                self._compactions.setdefault(event.thread, []).append(index)

    @cached_property
    def plain_prompts(self) -> list[str]:
        return [plain(text) for _, text in self.prompts]

    @cached_property
    def _spoken(self) -> list[Entry]:
        return [each for each in self.entries if isinstance(each.event, Message | Call) and each.event.thread == MAIN]

    @cached_property
    def final_replies(self) -> list[tuple[Entry, str]]:
        """Return the replies that end a turn."""
        working = {entry for entry, following in pairwise(self._spoken) if not _is_prompt(following)}
        return [reply for reply in self.replies if reply[0] not in working]

    @property
    def ends_in_mid_turn(self) -> bool:
        last = next((entry for entry in reversed(self._spoken) if not _is_prompt(entry)), None)
        return bool(self.entries) and (last is None or isinstance(last.event, Call))

    def changes_by(self, entry: Entry) -> Sequence[FileWrite]:
        is_writer = isinstance(call := entry.event, Call) and call.kind in ("shell", "edit")
        return self._changes_of(entry, call) if is_writer and isinstance(call, Call) else ()

    def changes(self, patterns: Sequence[str] = ()) -> Iterator[FileWrite]:
        """Yield the writes to the project's files, refused ones too. With no patterns, any file counts."""
        if (key := tuple(patterns)) in self._all_changes:
            return iter(self._all_changes[key])
        return self._find_all_changes(key)

    def _find_all_changes(self, patterns: tuple[str, ...]) -> Iterator[FileWrite]:
        """Yield them one by one, since a caller that needs only the first spares the parser."""
        found: list[FileWrite] = []
        for entry, call in self._that_may_change(patterns):
            found += (changes := self._to(patterns, entry, call))
            yield from changes
        self._all_changes[patterns] = found

    def last_changes(self, patterns: Sequence[str], places: Iterable[Position]) -> Iterator[FileWrite | None]:
        """Yield the last write before each of the ascending positions. Earlier ones need no parsing."""
        if (key := (tuple(patterns), tuple(places))) not in self._last_changes:
            self._last_changes[key] = list(self._find_last_changes(*key))
        return iter(self._last_changes[key])

    def _find_last_changes(self, patterns: Sequence[str], places: Iterable[Position]) -> Iterator[FileWrite | None]:
        writers, start, last = self._that_may_change(patterns), 0, None
        for place in places:
            end = bisect_right(writers, place[0], key=lambda writer: writer[0].index)
            made = (
                self._to(patterns, entry, call) for entry, call in reversed(writers[start:end]) if not entry.refused
            )
            last = next((change for each in made for change in reversed(each) if change.place < place), last)
            start = max(0, end - 1)
            yield last

    @cached_property
    def last_change(self) -> Entry | None:
        return next((entry for entry, call in reversed(self._writers) if self._changes_of(entry, call)), None)

    @cached_property
    def some_change(self) -> Entry | None:
        """Return a late change, by preference an edit tool's, which needs no parsing."""
        edits = (entry for entry, call in reversed(self._writers) if call.changes and self._changes_of(entry, call))
        return next(edits, None) or self.last_change

    def _that_may_change(self, patterns: Sequence[str]) -> list[tuple[Entry, Call]]:
        """Return the calls that name such a file or run in its folder. This quick test spares the parser."""
        if not patterns:
            return self._writers
        if (key := tuple(patterns)) not in self._naming:
            self._naming[key] = self._find_naming(patterns)
        return self._naming[key]

    def _find_naming(self, patterns: Sequence[str]) -> list[tuple[Entry, Call]]:
        folded = self.places.folded
        names = {folded(_telling_name(pattern)) for pattern in patterns}
        if any(name in folded(self.places.cwd) for name in names):
            return self._writers
        texts, found = self._texts_of_writers, set(self._without_one_target)
        for name in filter(self._all_texts_of_writers.__contains__, names):
            found.update([number for number, text in enumerate(texts) if name in text])
        if any(name in folded(MANIFEST_NAMES) for name in names):
            found.update([number for number, text in enumerate(texts) if may_manage(text)])
        return [self._writers[number] for number in sorted(found)]

    @cached_property
    def _without_one_target(self) -> list[int]:
        return [number for number, (_, call) in enumerate(self._writers) if len(call.changes) > 1 or not call.target]

    @cached_property
    def _texts_of_writers(self) -> list[str]:
        lines, folded = iter(self._spelt_out), self.places.folded
        return [
            folded(f"{call.cwd or ''} {next(lines) if call.kind == 'shell' else call.target}")
            for _, call in self._writers
        ]

    @cached_property
    def _all_texts_of_writers(self) -> str:
        return "\n".join(self._texts_of_writers)

    def _to(self, patterns: Sequence[str], entry: Entry, call: Call) -> Sequence[FileWrite]:
        changes = self._changes_of(entry, call)
        if not (changes and patterns):
            return changes
        return [change for change in changes if _is_match(tuple(patterns), self.places.ignore_case, change.path)]

    def _changes_of(self, entry: Entry, call: Call) -> Sequence[FileWrite]:
        if (changes := self._changes.get(entry)) is None:
            changes = self._changes[entry] = self._find_changes(entry, call)
        return changes

    def _find_changes(self, entry: Entry, call: Call) -> Sequence[FileWrite]:
        if call.kind == "edit" or call.changes:
            if entry.result and entry.result.error and not entry.result.refused:
                return ()
            return [
                FileWrite(entry, path, text, overwrites=call.overwrites or file in call.added)
                for file, text in call.changes
                if (path := self.in_project(file, call.cwd))
            ]
        if not self._may_write(call.target):
            return ()
        return [
            FileWrite(entry, path, _written(command), order, _overwrites(command))
            for order, command in enumerate(self._script(call.target).commands)
            for file in changed_files(command)
            if (path := self.in_project(file, call.cwd))
        ]

    def runs(self, patterns: Sequence[str]) -> list[Run]:
        """Return the runs of such commands, also through the project's tasks. Scratch repositories are left out."""
        if (key := tuple(patterns)) not in self._runs:
            self._runs[key] = list(self._find_runs(patterns))
        return self._runs[key]

    def first_run(self, patterns: Sequence[str]) -> Entry | None:
        if (key := tuple(patterns)) not in self._first_runs:
            self._first_runs[key] = next((run.entry for run in self._find_runs(patterns)), None)
        return self._first_runs[key]

    def _find_runs(self, patterns: Sequence[str]) -> Iterator[Run]:
        if (names := self.files.aliases.names_for(patterns)) and not self._may_run_tasks:
            names = frozenset()
        for entry, script in self._that_may_run(patterns, names):
            cwd = entry.event.cwd if isinstance(entry.event, Call) else None
            for order, command in enumerate(script.commands):
                if words := matching(command, patterns, self.root):
                    if words[0] != "git" or not self._scratch.hold(command, words, script, cwd):
                        yield Run(entry, command, words, script, order)
                elif names and (folder := self.places.in_project(command.folder, cwd)) is not None:
                    behind = list(self.files.aliases.behind(command, folder))
                    is_all = sum(each.words[0] not in ("cd", *RUNNERS) for each in behind) == 1
                    for inner in behind:
                        if words := matching(inner, patterns, self.root):
                            yield Run(entry, inner, words, script, order, command.words, is_all)

    def with_spelt_out(self, patterns: Sequence[str]) -> list[str]:
        """Return the patterns, and the command that each stands for if it names a task."""
        return [*patterns, *map(shlex.join, filter(None, map(self.files.aliases.spelt_out, patterns)))]

    @cached_property
    def _may_run_tasks(self) -> bool:
        return any(program in self.all_commands for program in RUNNERS)

    @cached_property
    def _scratch(self) -> ScratchRepositories:
        making = (call for _, call in self._writers if call.kind == "shell" and _MAKES_A_REPOSITORY.search(call.target))
        return ScratchRepositories(self.places, ((self._script(call.target), call.cwd) for call in making))

    def unclear(self, patterns: Sequence[str]) -> list[Entry]:
        """Return the shell calls that may have run such a command, for all that can be told."""
        if (key := tuple(patterns)) not in self._unclear:
            self._unclear[key] = [
                entry
                for entry, script in self._that_may_run(patterns, _with_a_variable(patterns))
                if not entry.refused and (not script.complete or any(is_opaque(one, key) for one in script.commands))
            ]
        return self._unclear[key]

    def _that_may_run(self, patterns: Sequence[str], tasks: Iterable[str] = ()) -> Iterator[tuple[Entry, Script]]:
        """Yield the shell calls that hold such a command's words. This quick test spares the parser."""
        words = {*map(telling_words, patterns), *zip(repeat(""), tasks)}
        found = [
            call for program, last in words for call, text in self._calls_with(last) if program in text or "$" in text
        ]
        for entry, line in sorted(set(found), key=lambda call: call[0].index) if len(words) > 1 else found:
            yield entry, self._script(line)

    def _calls_with(self, word: str) -> list[tuple[tuple[Entry, str], str]]:
        """Return the shell calls that hold a word, each with its text spelt out."""
        if word not in self._by_word:
            calls = self._spelt_out_calls if word in self.all_commands else ()
            self._by_word[word] = [each for each in calls if word in each[1]]
        return self._by_word[word]

    @cached_property
    def _spelt_out_calls(self) -> list[tuple[tuple[Entry, str], str]]:
        return list(zip(self.shell_calls, self._spelt_out, strict=True))

    @cached_property
    def all_commands(self) -> str:
        return "\n".join(self._spelt_out)

    @cached_property
    def _spelt_out(self) -> list[str]:
        lines = [line for _, line in self.shell_calls]
        return [*map(spelt_out, lines)] if may_be_for_windows("\n".join(lines)) else lines

    def script(self, entry: Entry) -> Script:
        return self._script(entry.command_line)

    def touches(self, patterns: tuple[str, ...], by_hand: bool = False) -> Iterator[tuple[Entry, str | None]]:
        """Yield the calls that change such a file, by any route. The path is None if one only may have."""
        files = self.files.matched(patterns, self.places.ignore_case)
        naming = {entry for entry, _ in self._that_may_change(patterns)}
        for entry, call, writing in self._possible_writers:
            if writing is None:
                if entry in naming:
                    yield from ((entry, change.path) for change in self._to(patterns, entry, call))
            elif entry in naming or writing.may_reach_unnamed(files):
                if path := writing.reached(files, by_hand):
                    yield entry, path
                elif writing.has_unread_patch or (
                    writing.hides_a_path and any(_telling_name(one).lower() in call.target.lower() for one in patterns)
                ):
                    yield entry, None

    @cached_property
    def _possible_writers(self) -> list[tuple[Entry, Call, WritingCall | None]]:
        """Return the edits, and the shell calls that may change a file."""
        return [
            (entry, call, None if is_edit else WritingCall(call, self.places, self._script, self.files.patch_text))
            for entry, call in self._writers
            if (is_edit := call.kind == "edit" or bool(call.changes)) or self._may_write(call.target)
        ]

    def looks_at(self, patterns: tuple[str, ...]) -> Iterator[tuple[Entry, str]]:
        """Yield the calls that name such a file to the read tool, or to a program that prints files."""
        files = self.files.matched(patterns, self.places.ignore_case)
        for entry in self.entries:
            if not isinstance(call := entry.event, Call):
                continue
            if call.kind == "shell":
                targets = [each for command in self._script(call.target).commands for each in printed(command)]
            else:
                failed = entry.result is not None and entry.result.error and not entry.refused
                targets = [Target(call.target)] if call.kind in ("read", "search") and not failed else []
                if targets and isinstance(glob := call.input.get("glob"), str) and "*" not in glob:
                    targets.append(Target(os.path.join(call.target, glob)))
            located = filter(None, (target_in_project(each, call, self.places) for each in targets))
            yield from ((entry, path) for each in located if (path := files.reached(each)))

    def in_project(self, file: str, cwd: str | None) -> str | None:
        """Return a file's path from the top of the checkout that it is in; None if it is not the project's."""
        return self.places.in_project(file, cwd) or None

    def compacted(self, thread: str, start: int, end: int) -> bool:
        """Return whether a thread's history was replaced from the entry `start` up to, but not at, `end`."""
        places = self._compactions.get(thread, [])
        return bisect_left(places, start) < bisect_left(places, end)

    def unclear_reads(self, path: str) -> list[Entry]:
        """Return the calls that name a document, and of which it cannot be told what they returned."""
        # What a call returned cannot be matched to a text that is unknown.
        entries = self.entries if path in self.files.doubted else self.unanswered
        name = os.path.basename(path)
        return [entry for entry in entries if type(entry.event) is Call and entry.may_have_read(name)]

    @cached_property
    def unanswered(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.unanswered or (type(entry.event) is Call and not entry.result)]


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry.event, Message) and entry.event.role == "user"


def _overwrites(command: Command) -> bool:
    tee_appends = command.words[:1] == ("tee",) and not {"-a", "--append"}.isdisjoint(command.words)
    return not (command.appends or tee_appends)


def _written(command: Command) -> str:
    return command.feed or (" ".join(command.words[1:]) if command.words[:1] in (("echo",), ("printf",)) else "")


def _with_a_variable(patterns: Sequence[str]) -> list[str]:
    """Return how such commands start if a variable stands for their sub-command."""
    programs = {pattern.partition(" ")[0] for pattern in patterns if " " in pattern}
    return [f"{program} {run}$" for program in sorted(programs) for run in ("", "run ", '"', 'run "')]
