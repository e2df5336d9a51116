"""Rules on the structure of the code that a session adds."""

from collections import Counter
from collections.abc import Iterator

from heeded.followed.rules.occasions import Occasion
from heeded.followed.rules.whole_files import code_in_place, needs_whole_file
from heeded.model.events import Call
from heeded.model.rules import Rule
from heeded.read.entries import FileWrite
from heeded.read.new_files import versions
from heeded.read.timeline import Timeline
from heeded.text.code_patterns import LANGUAGES, check, grammar_for, matches_in, telling_text


def files_of(rule: Rule) -> tuple[str, ...]:
    """Return the patterns of the files that a `code_pattern` rule is about."""
    return rule.paths or tuple(f"*.{suffix}" for suffix in LANGUAGES.get(rule.language or "", ()))


def code_pattern(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    language = rule.language or ""
    if language not in LANGUAGES:
        check(language, "")
    if needs_whole_file(rule):
        yield from code_in_place(rule, timeline, files_of(rule))
        return
    for change in timeline.changes(files_of(rule)):
        if change.text and (grammar := grammar_for(language, change.path)):
            found = [each for pattern in rule.code if (each := _added(timeline, change, grammar, pattern))]
            if change.entry.clipped:
                found.append(Occasion("unknown", change.entry, f"what it wrote in {change.path} is too long to judge"))
            yield from found or [Occasion("followed", change.entry, f"what it wrote in {change.path} is in order")]


def _added(timeline: Timeline, change: FileWrite, grammar: str, pattern: str) -> Occasion | None:
    """Return the occasion if a change adds such code, or may. Code that it only keeps or moves is not added."""
    entry, word = change.entry, telling_text(pattern)
    piece = matches_in(change.text, grammar, pattern, change.overwrites)
    if piece.is_certain and not piece.texts:
        return None
    before, after, is_whole = versions(timeline, change)
    if before is None:
        return Occasion("unknown", entry, f"what {change.path} held before is not known")
    new = piece if after == change.text else matches_in(after, grammar, pattern, is_whole)
    old = matches_in(before, grammar, pattern, is_whole)
    if not is_whole and isinstance(entry.event, Call) and len(entry.event.changes) > 1:
        # The text that a patch takes out is known only for all of its files together.
        after = "\n".join(text for _, text in entry.event.changes)
    has_more = after.count(word) > before.count(word) if word else not before
    if len(new.texts) > len(old.texts) and (old.is_certain or has_more):
        added = next(iter(Counter(new.texts) - Counter(old.texts)))
        why = f"what it wrote in {change.path} has"
        return Occasion("violated", entry, why, blocked=entry.refused, found=(added, after))
    if not (new.is_certain and old.is_certain) and (has_more or not word):
        return Occasion("unknown", entry, f"what it wrote in {change.path} could not be parsed")
    return None
