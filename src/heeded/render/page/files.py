"""The page's list of files: each with its fate for every agent, and its lines."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from heeded.followed.audit.results import RuleSummary
from heeded.render.page.problems import LOADS, RANK, FileFate, Problems, State
from heeded.trace.coverage import FileCoverage, Line
from heeded.trace.overview import AdvisedSection, Overview


class LineRun(NamedTuple):
    """Lines that each agent loads in the same way."""

    lines: list[Line]
    loads: dict[tuple[str, str], list[str]]
    """Words and tone, with the agents for which they hold."""
    is_lost: bool
    read: tuple[int, int]
    """Of its first line, the sessions that read it and those for which that is unknown."""


class FileRow(NamedTuple):
    file: FileCoverage
    fates: tuple[FileFate, ...]
    states: list[set[State]]
    """For each agent."""
    worst_first: list[State]
    problems: list[tuple[int, str]]
    """The number of each, and what it says of this file."""
    runs: list[LineRun]
    rules: dict[int, list[RuleSummary]]
    sections: dict[int, AdvisedSection]
    reasons: dict[str, list[str]]
    """Why it, or a part of it, is not there at start-up, with the agents for which that holds."""


def file_rows(overview: Overview, problems: Problems) -> list[FileRow]:
    """Return the files, worst first. Among equals, instruction files come before documents and skills."""
    rules: dict[str, dict[int, list[RuleSummary]]] = {}
    for rule in overview.rules:
        rules.setdefault(rule.file, {}).setdefault(rule.line or 0, []).append(rule)
    sections: dict[str, dict[int, AdvisedSection]] = {}
    for section in overview.sections:
        sections.setdefault(section.path, {})[section.lines[0][0]] = section
    rows = []
    for file in overview.files:
        fates = problems.fates[file.path]
        said = {number: place.says for number, place in reversed(problems.by_path.get(file.path, []))}
        said |= {problems.numbers[fate.finding]: fate.finding.message for fate in fates if fate.finding}
        numbers, told = sorted(said), sorted(said.items())
        states = [
            _states(problems, numbers, agent, fate, file.path in problems.unused)
            for agent, fate in zip(overview.agents, fates, strict=True)
        ]
        reasons: dict[str, list[str]] = {}
        for agent, reason in file.reasons.items():
            reasons.setdefault(reason, []).append(agent)
        worst_first = sorted({state for own in states for state in own} - {"fine"}, key=RANK.__getitem__)
        runs = list(_runs(overview, file, fates))
        own_rules, own_sections = rules.get(file.path, {}), sections.get(file.path, {})
        rows.append(FileRow(file, fates, states, worst_first, told, runs, own_rules, own_sections, reasons))
    return sorted(rows, key=lambda row: RANK[row.worst_first[0] if row.worst_first else "fine"])


def _states(problems: Problems, numbers: list[int], agent: str, fate: FileFate, is_unused: bool) -> set[State]:
    states: set[State] = {"lost"} if fate.finding else set()
    for problem in (problems.all[number] for number in numbers):
        if agent in (problem.agents or (agent,)) and not (problem.state == "lost" and fate.finding):
            # The file that imports a lost one has the error, and is not lost itself.
            states.add("error" if problem.state == "lost" else problem.state)
    if is_unused:
        states.add("unused")
    return states or (set() if fate.load == "no" else {"fine"})


def _runs(overview: Overview, file: FileCoverage, fates: tuple[FileFate, ...]) -> Iterator[LineRun]:
    # A blank line says nothing, and goes with the lines above it.
    marks, last = [], next((line.marks for line in file.lines if line.text.strip()), None)
    for line in file.lines:
        last = line.marks if line.text.strip() or last is None else last
        marks.append(last)
    for own, alike in groupby(zip(marks, file.lines, strict=True), lambda pair: pair[0]):
        loads: dict[tuple[str, str], list[str]] = {}
        for agent, mark, fate in zip(overview.agents, own, fates, strict=True):
            is_lost = fate.finding and mark == ("cut" if fate.load == "cut" else "no")
            words = ("cut off" if mark == "cut" else "lost", "error") if is_lost else LOADS[fate.of_line(mark)]
            loads.setdefault(words, []).append(agent)
        lines = [line for _, line in alike]
        yield LineRun(lines, loads, any(tone == "error" for _, tone in loads), (lines[0].read, lines[0].unknown))
