"""Rules on which files a session changes and makes."""

import re
from collections.abc import Iterator

from heeded.followed.rules.occasions import Occasion, breach, omission, unlogged_subagents
from heeded.model.events import Call
from heeded.model.rules import MOST_SEVERE_FIRST, Rule
from heeded.read.entries import Entry, FileWrite
from heeded.read.new_files import FileOrigins, first_changes
from heeded.read.timeline import Timeline
from heeded.shell.argv import Words, unwrapped
from heeded.shell.commands import Command
from heeded.shell.files import MANIFESTS
from heeded.shell.summaries import purposes
from heeded.text.globs import gitignore_matcher, literal_words
from heeded.text.patterns import search

_GENERATES = re.compile(
    r"(?i)gen\b(?! test)|generat|migrat|revision|changeset|snapshot|\b(?:sync|bump|update|bless|g)\b"
)
_BY_PRODUCT = re.compile(r"(?i)lock|\.sum$|snap|golden")
_PROSE_OR_TESTS = re.compile(r"(?i)\.(?:mdx?|rst|txt)$|readme|changelog|docs?\b|test|spec\b")
_WRITE_NOTHING = frozenset(
    ("export", "curl", "lsof", "tree", "stat", "file", "du", "fd", "basename", "dirname", "realpath", "open", "env")
)


def change_together(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    if first := _first_change(timeline, rule.paths):
        occasions = list(_companions(rule, timeline, first))
        if rule.any_one:
            occasions.sort(key=lambda each: -MOST_SEVERE_FIRST.index(each.outcome))
        yield from occasions[:1] if rule.any_one else occasions


def _companions(rule: Rule, timeline: Timeline, first: FileWrite) -> Iterator[Occasion]:
    end = timeline.final_replies[-1][0] if timeline.final_replies else None
    exceptions = [pattern for pattern in rule.also if pattern.startswith("!")]
    for pattern in (pattern for pattern in rule.also if pattern not in exceptions):
        if other := _first_change(timeline, (pattern, *exceptions)):
            yield Occasion("followed", other.entry, f"changed {other.path} too")
        elif entry := _may_have_written(timeline, pattern, first.entry):
            yield Occasion("unknown", entry, f"a script or a subagent may have changed {pattern}")
        elif end and first.entry.index < end.index:
            yield omission(
                timeline, end, f"changed {first.path} and not {' or '.join(rule.also) if rule.any_one else pattern}"
            )
        else:
            yield Occasion("unknown", first.entry, "the log ends before the turn does")


def _first_change(timeline: Timeline, patterns: tuple[str, ...]) -> FileWrite | None:
    return next((change for change in timeline.changes(patterns) if not change.entry.refused), None)


def _may_have_written(timeline: Timeline, pattern: str, since: Entry) -> Entry | None:
    """Return a call that may have written such a file without naming it, as a generator or a script does."""
    if entry := next((entry for entry, _ in timeline.touches((pattern,)) if not entry.refused), None):
        return entry
    names = literal_words(pattern)[:1]
    for entry, line in timeline.shell_calls:
        is_named = any(name.strip(".") in line for name in names)
        if not entry.refused and (entry.index >= since.index or is_named or _GENERATES.search(line)):
            script = timeline.script(entry)
            if not script.complete or any(_may_write(command, pattern, is_named) for command in script.commands):
                return entry
    return next((entry for entry in unlogged_subagents(timeline) if entry.index >= since.index), None)


def _may_write(command: Command, pattern: str, is_named: bool) -> bool:
    words: Words = unwrapped(command.words)[-1] if command.words else ("true",)
    if (checks := purposes(command.words)) is None or words[0] in _WRITE_NOTHING:
        return False
    if words[1:2] in (("-c",), ("-e",), ("-",)):
        # The code is in the line, and would name the file.
        return is_named
    if words[0] in MANIFESTS and "".join(words[1:2]) in ("add", "install", "i", "ci", "remove", "get", "env", "list"):
        return _BY_PRODUCT.search(pattern) is not None
    if not checks or _BY_PRODUCT.search(pattern) or _GENERATES.search(" ".join(words)):
        return True
    builds = any("build" in word or "compile" in word for word in words)
    return builds and (is_named or not _PROSE_OR_TESTS.search(pattern))


def file_location(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    is_within = gitignore_matcher(rule.within, ignore_case=timeline.places.ignore_case)
    origins, is_followed, has_a_place = FileOrigins(timeline), False, bool(rule.within or rule.require)
    for change in first_changes(timeline, rule.paths):
        entry, path = change.entry, change.path
        is_named_well = not rule.require or search(rule.require, path.rpartition("/")[2]) is not None
        if has_a_place and is_named_well and (not rule.within or is_within(path)):
            if not is_followed and (is_followed := bool(origins.creates(change))):
                yield Occasion("followed", entry, f"made {path}")
        elif (creates := origins.creates(change)) is None:
            yield Occasion("unknown", entry, f"neither the log nor git tells whether {path} was new")
        elif creates and not is_moved_on(timeline, change):
            why = f"{'tried to make' if entry.refused else 'made'} {path}"
            yield breach(timeline, entry, why, rule.words or (path.rpartition("/")[2],))
    if not has_a_place and timeline.some_change:
        yield Occasion("followed", timeline.some_change, "made no such file")


def is_moved_on(timeline: Timeline, made: FileWrite) -> bool:
    """Return whether the session's last change to a file was to remove or move it, as with a scratch file."""
    name = made.path.rpartition("/")[2]
    last = [change for change in timeline.changes([re.sub(r"[][*?!#]", "?", name)]) if change.path == made.path][-1:]
    if not last or last[0].place <= made.place or last[0].entry.refused:
        return False
    call = last[0].entry.event
    if not isinstance(call, Call) or call.changes:
        # A patch that deletes a file puts no text into it, and takes none out.
        return isinstance(call, Call) and not (last[0].text or call.replaced)
    return not {"rm", "mv", "unlink"}.isdisjoint(timeline.script(last[0].entry).commands[last[0].order].words[:2])


def older_file(timeline: Timeline, rule: Rule, entry: Entry, reached: str) -> tuple[str, bool | None]:
    """Return a protected path that a call changes, and whether it is older than the session, if that can be told.

    `reached` is the first such path. An older one among the call's others comes before it.
    """
    paths = [reached, *(change.path for change in timeline.changes(rule.paths) if change.entry is entry)]
    ages = {path: _is_older(timeline, rule, entry, path) for path in dict.fromkeys(paths)}
    return min(ages.items(), key=lambda each: (True, None, False).index(each[1]))


def _is_older(timeline: Timeline, rule: Rule, entry: Entry, path: str) -> bool | None:
    folder, _, name = path.rpartition("/")
    if name.startswith("*"):
        return timeline.files.existed(folder) or None if folder else None
    first = next((change for change in first_changes(timeline, rule.paths) if change.path == path), None)
    if first is None:
        # A folder or a change of mode.
        commands = timeline.script(entry).commands
        named = {each.words[0] for each in commands if any(word.rstrip("/").endswith(name) for word in each.words)}
        return False if named == {"mkdir"} else timeline.files.existed(path) or None
    if creates := FileOrigins(timeline).creates(first):
        return False
    if (existed := timeline.files.existed(path)) is not False:
        return existed
    # Git did not have it. A generator may have made it, or it was not committed yet.
    earlier = (each for each, _ in timeline.shell_calls if each.index < first.entry.index and not each.refused)
    typed = (
        " ".join(one.words)
        for each in earlier
        for one in timeline.script(each).commands
        if purposes(one.words) is not None
    )
    return False if creates is False and any(map(_GENERATES.search, typed)) else None
