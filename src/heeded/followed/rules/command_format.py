"""Rules that hold a part of a command, or a new branch's name, to regular expressions."""

from collections.abc import Iterator, Sequence

from heeded.followed.rules.occasions import Occasion, ran, unclear
from heeded.model.rules import Rule
from heeded.read.command_parts import MAKING_A_BRANCH, new_branch, readings_of
from heeded.read.entries import Entry, Run
from heeded.read.timeline import Timeline
from heeded.shell.commands import UNKNOWN
from heeded.text.patterns import search


def command_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    """Judge what the model typed. How a task of the project's runs the command is not its choice."""
    for run in timeline.runs(rule.commands):
        if not run.alias and (texts := readings_of(rule.part or "arguments", run, rule.commands, timeline)):
            yield _judged(rule, timeline, run, texts, part_in_words(rule))
    yield from unclear(timeline, rule.commands)


def branch_format(rule: Rule, timeline: Timeline) -> Iterator[Occasion]:
    for run in timeline.runs(MAKING_A_BRANCH):
        if not run.alias and (name := new_branch(run)):
            yield _judged(rule, timeline, run, [name], "the branch's name")


def counting_runs(rule: Rule, timeline: Timeline, runs: list[Run]) -> tuple[list[Run], list[Entry]]:
    """Return the runs that fit a rule's `require` and `forbid`, and the calls of those that may."""
    if not (rule.require or rule.forbid):
        return runs, []
    fitting, doubtful = [], []
    for run in runs:
        patterns = timeline.with_spelt_out(rule.commands)
        fits = _all_fit(rule, readings_of(rule.part or "arguments", run, patterns, timeline) or [""])
        if fits:
            fitting.append(run)
        elif fits is None or run.alias:
            # A task may hand on its own arguments, variables and folder.
            doubtful.append(run.entry)
    return fitting, doubtful


def part_in_words(rule: Rule) -> str:
    part = rule.part or "arguments"
    return f"the value of `{part}`" if part.startswith("-") else f"the {part}"


def _judged(rule: Rule, timeline: Timeline, run: Run, texts: Sequence[str], what: str) -> Occasion:
    if (fits := _all_fit(rule, texts)) is None:
        return Occasion("unknown", run.entry, f"{what} of a command could not be made out")
    if fits:
        return Occasion("followed", run.entry, f"ran it, with {what} in order")
    where = f" in {'the root' if texts[0] == '.' else texts[0]}" if rule.part == "folder" else ""
    return ran(timeline, run, rule.words, where or f", with {what} against the rule")


def _all_fit(rule: Rule, texts: Sequence[str]) -> bool | None:
    found = {_fits(rule, text) for text in texts}
    return found.pop() if len(found) == 1 else None


def _fits(rule: Rule, text: str) -> bool | None:
    if rule.max_lines and text.count("\n") >= rule.max_lines:
        return False
    forbidden = _has(rule.forbid, text, multiline=True) if rule.forbid else False
    required = _has(rule.require, text, multiline=False) if rule.require else True
    if forbidden or required is False:
        return False
    return None if forbidden is None or required is None or (rule.max_lines and UNKNOWN in text) else True


def _has(pattern: str, text: str, multiline: bool) -> bool | None:
    """Return whether a text has a match. Where a part is unknown, only a match that does not rest on it tells."""
    found = search(pattern, text, multiline=multiline)
    if UNKNOWN not in text:
        return found is not None
    return True if found and UNKNOWN not in found and "(?!" not in pattern and "(?<!" not in pattern else None
