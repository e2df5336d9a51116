"""A rule's `when` and `unless`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from heeded.followed.rules.consent import says
from heeded.followed.rules.doubts import UnknownCalls
from heeded.followed.rules.occasions import Occasion
from heeded.followed.rules.on_files import is_moved_on
from heeded.model.events import Call
from heeded.model.rules import Rule, SessionCondition
from heeded.read.branches import Branches
from heeded.read.entries import FileWrite
from heeded.read.new_files import FileOrigins, first_changes, text_replaced
from heeded.read.timeline import Timeline
from heeded.text.patterns import search


def under_conditions(rule: Rule, timeline: Timeline, occasions: Iterable[Occasion]) -> Iterator[Occasion]:
    """Yield the occasions at which the rule applied. Where that cannot be told, they are unknown."""
    when = _holds(rule.when or SessionCondition(), timeline)
    unless = _holds(rule.unless, timeline) if rule.unless else False
    wanted, excused = (each.branches if each else () for each in (rule.when, rule.unless))
    if when is False or (unless and not excused):
        return
    branches = None
    for occasion in occasions:
        applies: bool | None = when
        is_excused = unless
        if wanted or excused:
            # A session moves between branches, so the one of that moment counts.
            branches = branches or Branches(timeline)
            names = branches.during(occasion.entry)
            applies, is_excused = _both(when, _is_among(names, wanted)), _both(unless, _is_among(names, excused))
        if applies and is_excused is False:
            yield occasion
        elif applies is not False and not is_excused:
            yield Occasion("unknown", occasion.entry, "the log does not show whether the rule's condition held")


def _both(one: bool | None, other: bool | None) -> bool | None:
    return False if one is False or other is False else one and other


def _is_among(names: set[str | None], patterns: Sequence[str]) -> bool | None:
    if not patterns:
        return True
    found = {None if name is None else any(fnmatchcase(name, each) for each in patterns) for name in names}
    return found.pop() if len(found) == 1 else None


def _holds(condition: SessionCondition, timeline: Timeline) -> bool | None:
    """Return whether all but its branches have a match in the session; None if that cannot be told."""
    holds: bool | None = True
    unknown = UnknownCalls(timeline)
    if condition.words and not any(says(text, condition.words) for _, text in timeline.prompts):
        if timeline.prompts and not any(entry.clipped for entry, _ in timeline.prompts):
            return False
        holds = None
    if condition.paths and not any(timeline.changes(condition.paths)):
        if not unknown.changing(condition.paths) and not any(timeline.touches(condition.paths)):
            return False
        holds = None
    if condition.commands and all(run.command.conditional for run in timeline.runs(condition.commands)):
        commands = condition.commands
        if not (timeline.runs(commands) or timeline.unclear(commands) or unknown.running(commands)):
            return False
        holds = None
    if condition.creates:
        holds = _both(holds, _any(_creations(condition.creates, timeline), unknown.changing(condition.creates)))
    if condition.adds and holds is not False:
        paths = condition.paths or condition.creates
        added = (_adds(pattern, each, timeline) for each in timeline.changes(paths) for pattern in condition.adds)
        holds = _both(holds, _any(added, unknown.changing(paths)))
    return holds


def _any(answers: Iterable[bool | None], unknown_calls: Sequence[object]) -> bool | None:
    found = set(answers)
    return True in found or (None if None in found or unknown_calls else False)


def _creations(patterns: Sequence[str], timeline: Timeline) -> Iterator[bool | None]:
    origins = FileOrigins(timeline)
    for change in first_changes(timeline, patterns):
        if not change.entry.refused and not is_moved_on(timeline, change):
            yield origins.creates(change)


def _adds(pattern: str, change: FileWrite, timeline: Timeline) -> bool | None:
    """Return whether a change writes a line with a match that was not there, as a new or an altered line is."""
    call = change.entry.event
    if change.entry.refused or not isinstance(call, Call):
        return False
    if not (found := _matching_lines(pattern, change.text)):
        # What a program such as `sed` wrote is not in the log.
        return None if change.entry.clipped or not (call.changes or change.text) else False
    before = text_replaced(change, timeline)
    return None if before is None else bool(found - _matching_lines(pattern, before))


def _matching_lines(pattern: str, text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.splitlines() if search(pattern, line) is not None)
