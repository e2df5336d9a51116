"""Rules that need a file's whole text: its length, and what stands in and around a piece of code."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from heeded.followed.rules.occasions import Occasion
from heeded.model.rules import Rule
from heeded.read.entries import FileWrite
from heeded.read.new_files import whole_versions
from heeded.read.timeline import Timeline
from heeded.text.code_patterns import grammar_for, matches_in, placed_matches
from heeded.text.patterns import search

_Faults = Callable[[str], list[str] | None]
"""What is wrong in a file's text; None if that cannot be told."""


def needs_whole_file(rule: Rule) -> bool:
    is_narrowed = any((rule.require, rule.max_lines, rule.above, rule.inside, rule.outside))
    return rule.kind == "file_length" or (rule.kind == "code_pattern" and is_narrowed)


def file_length(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge the changes that take a file over the limit. One that was over it already may be changed."""

    def faults(text: str) -> list[str]:
        return [f"{lines} lines"] if (lines := _lines(text)) > (rule.max_lines or 0) else []

    for changes in _by_file(timeline, rule.paths):
        yield _judged(timeline, changes, faults)


def code_in_place(rule: Rule, timeline: Timeline, files: tuple[str, ...]) -> Iterator[Occasion]:
    """Judge a `code_pattern` that only some of its matches break."""
    for changes in _by_file(timeline, files):
        if not (grammar := grammar_for(rule.language or "", changes[0].path)):
            continue
        occasion = _judged(timeline, changes, partial(_faulty_code, rule, grammar))
        pieces = (matches_in(one.text, grammar, each, one.overwrites) for one in changes for each in rule.code)
        if occasion.outcome == "unknown" and not rule.max_lines and all(each == ([], True) for each in pieces):
            occasion = Occasion("followed", occasion.entry, f"it added no such code to {changes[0].path}")
        yield occasion


def _faulty_code(rule: Rule, grammar: str, text: str) -> list[str] | None:
    if (matches := placed_matches(text, grammar, rule.code, rule.inside, rule.outside)) is None:
        return None
    has_demands = rule.require or rule.above or rule.max_lines
    return [
        code
        for code, above in matches
        if not has_demands
        or (rule.require and search(rule.require, code) is None)
        or (rule.above and search(rule.above, above, multiline=True) is None)
        or (rule.max_lines and _lines(code) > rule.max_lines)
    ]


def _lines(text: str) -> int:
    return text.rstrip("\r\n").count("\n") + 1


def _by_file(timeline: Timeline, patterns: tuple[str, ...]) -> list[list[FileWrite]]:
    """Return the changes of each file, and each refused attempt on its own."""
    groups: dict[object, list[FileWrite]] = {}
    for change in timeline.changes(patterns):
        groups.setdefault(change if change.entry.refused else change.path, []).append(change)
    return [changes for changes in groups.values() if any(change.text for change in changes)]


def _judged(timeline: Timeline, changes: list[FileWrite], faults: _Faults) -> Occasion:
    """Compare a file as the session left it with how it found it, so that a step on the way is no fault."""
    entry, path = changes[-1].entry, changes[0].path
    before, after = whole_versions(timeline, changes)
    new = None if after is None else faults(after)
    if new == []:
        return Occasion("followed", entry, f"left {path} in order")
    old = None if before is None or new is None else faults(before)
    if after is None or new is None or old is None:
        return Occasion("unknown", entry, f"the whole of {path} is not known, or could not be parsed")
    if len(new) <= len(old):
        return Occasion("followed", entry, f"left {path} no worse")
    added = next(iter(Counter(new) - Counter(old)))
    return Occasion("violated", entry, f"left {path} with", blocked=entry.refused, found=(added, after))
