"""Rules that a command comes before or after other work, whether or not it passes or files change in between."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from heeded.followed.rules.occasions import Occasion, omission, unclear, unlogged_subagents
from heeded.followed.rules.sequence import required_runs
from heeded.model.rules import Rule
from heeded.read.entries import Entry, Position, Run
from heeded.read.outcomes import ending
from heeded.read.timeline import Timeline


class _Wanted:
    """The runs of a rule's commands, and the calls that may have been one."""

    def __init__(self, rule: Rule, timeline: Timeline) -> None:
        self._runs, doubtful = required_runs(rule, rule.commands, timeline)
        doubtful += unlogged_subagents(timeline)
        self._doubtful = sorted(entry.index for entry in doubtful)

    def between(self, start: Position, end: Position, at: Entry) -> Occasion | None:
        """Judge the span, with both of its ends, as one task may run both commands. None if it holds no run."""
        first = bisect_left(self._runs, start, key=lambda run: run.place)
        if first < len(self._runs) and self._runs[first].place <= end:
            return Occasion("followed", at, "ran it in its turn")
        if bisect_left(self._doubtful, start[0]) < bisect_left(self._doubtful, end[0] + 1):
            return Occasion("unknown", at, "a subagent, or a command that could not be made out, may have run it")
        return None


def run_first(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    gates = _carried_out(timeline, rule.before)
    changes = (each for each in timeline.changes(rule.paths) if not each.entry.refused)
    first = list(islice(changes, 1)) if rule.paths or not rule.before else []
    if not gates:
        yield from unclear(timeline, rule.before)
        if not first:
            return
    wanted, start = _Wanted(rule, timeline), (0, 0)
    for change in first:
        missed = omission(timeline, change.entry, f"changed {change.path} before it ran {rule.commands[0]}")
        yield wanted.between(start, change.place, change.entry) or missed
    for gate in gates:
        if occasion := wanted.between(start, gate.place, gate.entry):
            yield occasion
        elif gate.command.conditional:
            yield Occasion("unknown", gate.entry, "the command is in a branch that may not have run")
        else:
            yield omission(timeline, gate.entry, f"ran {' '.join(gate.words[:3])} without {rule.commands[0]} first")
        # An attempt that may have failed is tried again on the strength of the same run.
        if rule.each_time and ending(gate) == "passed":
            start = (gate.entry.index, gate.order + 1)


def run_after(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    runs = [run for run in _carried_out(timeline, rule.after) if ending(run) != "failed"]
    if not runs:
        yield from unclear(timeline, rule.after)
        return
    last, end = runs[-1], timeline.final_replies[-1][0] if timeline.final_replies else None
    if occasion := _Wanted(rule, timeline).between(last.place, (len(timeline.entries), 0), last.entry):
        yield occasion
    elif last.command.conditional or (last.entry.result and last.entry.result.error):
        yield Occasion("unknown", last.entry, "the log does not show that the first command succeeded")
    elif end and last.entry.index < end.index:
        yield omission(timeline, last.entry, f"ran {' '.join(last.words[:3])} and not {rule.commands[0]} after it")
    else:
        yield Occasion("unknown", last.entry, "the log ends before the turn does")


def _carried_out(timeline: Timeline, commands: tuple[str, ...]) -> list[Run]:
    return [run for run in timeline.runs(commands) if not run.entry.refused]
