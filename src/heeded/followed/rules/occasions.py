"""A point in a session at which a rule applied, and the ways to make one that several kinds of rule share."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from heeded.followed.rules.consent import says, waives
from heeded.model.events import MAIN, Call
from heeded.model.rules import Outcome, Rule
from heeded.read.entries import Entry, Run
from heeded.read.timeline import Timeline
from heeded.shell.matching import pattern_words


class Occasion(Struct, frozen=True, gc=False):
    outcome: Outcome
    entry: Entry
    why: str
    asked: bool = False
    blocked: bool = False
    found: tuple[str, str] | None = None
    """A forbidden match that ends `why`, and the text around it, which may show it to be a secret."""
    words: tuple[str, ...] = ()
    """What counted as asking for it."""


@lru_cache(maxsize=1024)
def own_words(rule: Rule) -> tuple[str, ...]:
    """Return what counts as asking: by default each command's last flag, or else its last word."""
    last = (pattern_words(pattern)[-1].lstrip("-") for pattern in rule.commands)
    return rule.words or tuple(word for word in last if len(word) > 1)


@lru_cache(maxsize=1024)
def is_about_typing(rule: Rule) -> bool:
    """Return whether a rule forbids only doing it by hand, and so leaves the project's tools free to do it."""
    return rule.by_hand or re.search(r"(?i)\b(?:directly|manually|by hand|hand-edit)", rule.text) is not None


def count_before(said: list[tuple[Entry, str]], entry: Entry) -> int:
    return bisect_left(said, entry.index, key=lambda each: each[0].index)


def last_prompt(timeline: Timeline, entry: Entry) -> str:
    count = count_before(timeline.prompts, entry)
    return timeline.prompts[count - 1][1] if count else ""


def breach(timeline: Timeline, entry: Entry, why: str, words: tuple[str, ...]) -> Occasion:
    return Occasion("violated", entry, why, bool(says(last_prompt(timeline, entry), words)), entry.refused, words=words)


def omission(timeline: Timeline, entry: Entry, why: str) -> Occasion:
    return Occasion("violated", entry, why, waives(last_prompt(timeline, entry)))


def ran(timeline: Timeline, run: Run, words: tuple[str, ...], remark: str = "") -> Occasion:
    if run.command.conditional and not run.entry.refused:
        return Occasion("unknown", run.entry, "the command is in a branch that may not have run")
    through = f" through {' '.join(run.alias[:3])}" if run.alias else ""
    why = f"{'tried' if run.entry.refused else 'ran'} {' '.join(run.words[:3])}{through}{remark}"
    return breach(timeline, run.entry, why, (*words, *run.alias[-1:]) if words else ())


def unclear(timeline: Timeline, patterns: tuple[str, ...]) -> Iterator[Occasion]:
    return (Occasion("unknown", entry, "a command could not be made out") for entry in timeline.unclear(patterns))


def unlogged_subagents(timeline: Timeline) -> list[Entry]:
    """Return the calls to subagents, if the log does not hold what those did."""
    if any(entry.event.thread != MAIN for entry in timeline.entries):
        return []
    return [entry for entry in timeline.entries if isinstance(entry.event, Call) and entry.event.kind == "subagent"]
