"""Rules that a command must follow a change: at all, or with a pass before some point."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import NamedTuple

from heeded.followed.rules.command_format import counting_runs
from heeded.followed.rules.occasions import Occasion, omission
from heeded.model.rules import MOST_SEVERE_FIRST, Rule
from heeded.read.entries import Entry, FileWrite, Position, Run
from heeded.read.outcomes import ending
from heeded.read.timeline import Timeline

_MAX_WEIGHED = 50
"""Of the runs between a change and the point that they must precede, the latest."""


class _Gate(NamedTuple):
    """A point before which the command must have passed."""

    entry: Entry
    place: Position
    run: Run | None = None


@lru_cache(maxsize=256)
def choices(commands: tuple[str, ...]) -> list[list[tuple[str, ...]]]:
    """Return the ways to satisfy a list of commands. Each has steps that are all needed, as `a && b` has two."""
    chains = [[part.strip() for part in command.split("&&") if part.strip()] for command in commands]
    chains = [[part for part in chain if not part.startswith("cd ")] or chain for chain in chains]
    single = tuple(chain[0] for chain in chains if len(chain) == 1)
    return ([[single]] if single else []) + [[(part,) for part in chain] for chain in chains if len(chain) > 1]


def steps_of(commands: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(command for choice in choices(commands) for step in choice for command in step)


def _best(rule: Rule, judge_step: Callable[[tuple[str, ...]], Occasion | None]) -> Occasion | None:
    """Return the occasion of the choice that came out best, which is that of its worst step."""

    def severity(occasion: Occasion | None) -> int:
        return -MOST_SEVERE_FIRST.index(occasion.outcome if occasion else "violated")

    worst = (max(map(judge_step, choice), key=severity) for choice in choices(rule.commands))
    return min(worst, key=severity, default=None)


def required_runs(rule: Rule, commands: tuple[str, ...], timeline: Timeline) -> tuple[list[Run], list[Entry]]:
    """Return the runs that count, also by what a task of the project's stands for, and the calls that may be one."""
    runs = [run for run in timeline.runs(timeline.with_spelt_out(commands)) if not run.entry.refused]
    runs, doubtful = counting_runs(rule, timeline, runs)
    return runs, [*doubtful, *timeline.unclear(commands)]


def _change_before(timeline: Timeline, rule: Rule, index: int) -> FileWrite | None:
    return next(timeline.last_changes(rule.paths, [(index, 0)]))


def require_command(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge whether a session that changed files ran the command."""
    if not (last := _change_before(timeline, rule, len(timeline.entries))):
        return
    end = timeline.final_replies[-1][0] if timeline.final_replies else None

    def judged(commands: tuple[str, ...]) -> Occasion:
        runs, doubtful = required_runs(rule, commands, timeline)
        if runs:
            return Occasion("followed", runs[0].entry, "ran it")
        if doubtful:
            return Occasion("unknown", last.entry, "a command could not be made out")
        if end and (finished := _change_before(timeline, rule, end.index)):
            return omission(timeline, end, f"changed {finished.path} and never ran {commands[0]}")
        return Occasion("unknown", last.entry, "the log ends before the turn does")

    if occasion := _best(rule, judged):
        yield occasion


def order(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge whether the command passed after the last change, and before each `before` or the final reply."""
    if rule.before:
        gates = [_Gate(run.entry, run.place, run) for run in timeline.runs(rule.before) if not run.entry.refused]
        yield from _at_gates(rule, timeline, gates)
        return
    ends = [_Gate(entry, (entry.index, 0)) for entry, _ in timeline.final_replies[-1:]]
    finished = list(_at_gates(rule, timeline, ends))
    if timeline.ends_in_mid_turn:
        # The turn may have gone on to run it, so only a pass tells.
        so_far = list(_at_gates(rule, timeline, [_Gate(timeline.entries[-1], (len(timeline.entries), 0))]))
        if so_far and so_far[0].outcome == "followed":
            finished = so_far
        elif so_far and not finished:
            finished = [Occasion("unknown", so_far[0].entry, "the log ends before the turn does")]
    yield from finished


def _at_gates(rule: Rule, timeline: Timeline, gates: list[_Gate]) -> Iterator[Occasion]:
    changes = list(timeline.last_changes(rule.paths, [gate.place for gate in gates]))
    if not any(changes):
        return
    steps = cache(partial(_RequiredRuns, rule, timeline))
    for gate, last in zip(gates, changes, strict=True):
        if last and (occasion := _best(rule, partial(_after_change, timeline, steps, last, gate))):
            yield occasion


class _RequiredRuns:
    """The runs of some commands, of which any will do."""

    def __init__(self, rule: Rule, timeline: Timeline, commands: tuple[str, ...]) -> None:
        self._runs, doubtful = required_runs(rule, commands, timeline)
        self._places = [run.place for run in self._runs]
        self._unclear = sorted(entry.index for entry in doubtful)

    def between(self, start: Position, gate: _Gate) -> Occasion | None:
        """Judge the runs from a place to a gate; None if there is none."""
        end = bisect_left(self._places, gate.place)
        runs = self._runs[max(bisect_left(self._places, start), end - _MAX_WEIGHED) : end]
        occasion = _weighed(runs, gate) if runs else None
        if occasion and occasion.outcome != "violated":
            return occasion
        since = runs[-1].entry.index if runs else start[0]
        if bisect_left(self._unclear, since) < bisect_right(self._unclear, gate.place[0]):
            return Occasion("unknown", gate.entry, "a command could not be made out")
        return occasion


def _after_change(
    timeline: Timeline,
    steps: Callable[[tuple[str, ...]], _RequiredRuns],
    last: FileWrite,
    gate: _Gate,
    commands: tuple[str, ...],
) -> Occasion:
    occasion = steps(commands).between(last.place, gate)
    return occasion or omission(timeline, gate.entry, f"did not run {commands[0]} after changing {last.path}")


def passed_between(rule: Rule, timeline: Timeline, start: Position, end: int, entry: Entry) -> Occasion | None:
    """Judge whether the commands passed from a place up to an index, for an entry; None if one was not run."""
    return _best(rule, lambda commands: _RequiredRuns(rule, timeline, commands).between(start, _Gate(entry, (end, 0))))


def _weighed(runs: list[Run], gate: _Gate) -> Occasion:
    """Judge the runs between a change and a gate. One pass will do, unless the same command failed after it."""
    failed: set[tuple[str, ...]] = set()
    found: list[Occasion] = []
    for run in reversed(runs):
        if _is_needed_by(run, gate.run):
            return Occasion("followed", run.entry, "the next command runs only if it passes")
        how, typed = ending(run), (run.command.folder, *run.command.words)
        if _outlasts(run, gate):
            found.append(Occasion("violated", gate.entry, f"did not wait for {' '.join(run.words[:3])} to end"))
        elif how == "passed" and typed not in failed:
            why = "it passed, though a later run with other arguments failed" if failed else "its last run passed"
            return Occasion("followed", run.entry, why)
        elif how is None and typed not in failed:
            found.append(Occasion("unknown", run.entry, "neither its exit code nor its output shows how it ended"))
        elif how == "empty":
            found.append(Occasion("violated", run.entry, "its last run ran no tests"))
        elif how == "failed":
            failed.add(typed)
            found.append(Occasion("violated", run.entry, "its last run failed"))
    # A run that shows nothing does not outweigh a later one that failed.
    return found[0]


def _is_needed_by(run: Run, later: Run | None) -> bool:
    """Return whether a later command of the line runs only if this one passes, as in `make lint && git commit`."""
    if later is None or later.entry is not run.entry or run.alias:
        return False
    index = later.command.after
    while index is not None and index > run.order:
        index = run.script.commands[index].after
    return index == run.order


def _outlasts(run: Run, gate: _Gate) -> bool:
    """Return whether a command in the background is known to have ended only after the gate."""
    entry = run.entry
    is_comparable = gate.run is not None and entry.log == gate.entry.log and entry is not gate.entry
    return is_comparable and entry.ended_later is not None and entry.ended_later > gate.entry.event.line
