"""The page's list of instructions: each with its four stages, worst first."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from heeded.followed.audit.results import RuleSummary
from heeded.model.instructions import Instruction, InstructionStatus, SessionCount
from heeded.render.page.problems import LOADS, RANK, Problems, State
from heeded.trace.overview import Overview

_LOADED = {"listed": "listed at start-up", "unknown": "loading unknown"}


class StageCell(NamedTuple):
    words: str
    tone: str = "none"
    problem: int | None = None
    rule: str | None = None
    """The problem or rule that holds its evidence."""


class InstructionRow(NamedTuple):
    instruction: Instruction
    state: State
    problem: int | None
    states: list[set[State]]
    """For each agent."""
    stages: dict[tuple[StageCell, ...], list[str]]
    """Loaded, read and followed, with the agents for which they hold."""


def instruction_rows(overview: Overview, problems: Problems) -> list[InstructionRow]:
    maker = _RowMaker(overview, problems)
    statuses: dict[str, list[InstructionStatus]] = {}
    for status in overview.statuses:
        statuses.setdefault(status.instruction, []).append(status)

    def worst_first(row: InstructionRow) -> tuple[int, int, int, bool, bool]:
        own = statuses[row.instruction.id]
        broken = sum(one.followed.of - one.followed.sessions for one in own if one.followed)
        kept = sum(one.followed.sessions for one in own if one.followed)
        is_sent = any(one.loaded == "yes" for one in own)
        return RANK[row.state], -broken, -kept, row.instruction.id not in maker.rules, not is_sent

    # The text of a file outside the repository is withheld, and its row would say nothing.
    return sorted((maker.row(one, statuses[one.id]) for one in overview.instructions if one.text), key=worst_first)


def first_of_each_state(rows: list[InstructionRow], most: int) -> list[InstructionRow]:
    """Return so many of each state, so that one long lost file crowds nothing else out."""
    return [row for _, alike in groupby(rows, lambda row: row.state) for row in islice(alike, most)]


def check_states(overview: Overview) -> dict[str, list[set[State]]]:
    """Return the states of each check, for each agent. They are those of its instruction, where it has one."""
    followed = {(one.instruction, one.agent): one.followed for one in overview.statuses}

    def states(rule: RuleSummary, agent: str) -> set[State]:
        own = followed.get((rule.instruction or "", agent), SessionCount(rule.followed, rule.rate.of))
        found: set[State] = {"risk"} if agent in overview.unloaded.get(rule.id, ()) else set()
        if own and own.of and rule.rate.of:
            found.add("broken" if rule.violated and own.sessions < own.of else "followed")
        return found or {"fine"}

    return {rule.id: [states(rule, agent) for agent in overview.agents] for rule in overview.rules}


class _RowMaker:
    def __init__(self, overview: Overview, problems: Problems) -> None:
        self._problems, self._unloaded = problems, overview.unloaded
        self._checks = {rule.id: rule for rule in overview.rules}
        self._documents = {one.path for one in overview.documents}
        self.rules = {entry.instruction: entry for entry in overview.inventory.directives}
        self._unread = {one.document.path: n for n, one in enumerate(problems.all) if one.document}
        self._at: dict[tuple[str | None, int | None], list[int]] = {}
        for number, problem in enumerate(problems.all):
            if problem.document:
                self._at.setdefault((problem.document.source, problem.document.order_line), []).append(number)
            elif problem.state != "broken":
                for place in problem.places:
                    self._at.setdefault((place.path, place.line), []).append(number)

    def row(self, one: Instruction, statuses: list[InstructionStatus]) -> InstructionRow:
        lines = ((place.path, n) for place in one.places for first, last in place.lines for n in range(first, last + 1))
        here = [number for line in lines for number in self._at.get(line, ())]
        is_unused = all(place.path in self._problems.unused for place in one.places)
        states: list[set[State]] = []
        stages: dict[tuple[StageCell, ...], list[str]] = {}
        evidence: dict[State, int | None] = {}
        for index, status in enumerate(statuses):
            cells = (self._loaded(one, status, index), self._read(status), self._followed(status))
            stages.setdefault(cells, []).append(status.agent)
            found = dict(self._states(status, cells, here, is_unused))
            evidence |= found
            states.append(set(found))
        state: State = min(evidence, key=RANK.__getitem__) if evidence else "fine"
        return InstructionRow(one, state, evidence.get(state), states, stages)

    def _states(
        self, status: InstructionStatus, cells: tuple[StageCell, ...], here: list[int], is_unused: bool
    ) -> Iterator[tuple[State, int | None]]:
        loaded, read, followed = cells
        found: list[tuple[State, int | None]] = []
        for number in here:
            problem = self._problems.all[number]
            # The line of a finding on a loss, such as an import, need not be lost itself.
            if problem.state != "lost" and status.agent in (problem.agents or (status.agent,)):
                found.append((problem.state, number))
        if loaded.problem is not None:
            found.append(("lost", loaded.problem))
        if read.problem is not None:
            found.append(("unread", read.problem))
        if followed.tone in ("error", "good"):
            found.append(("broken" if followed.tone == "error" else "followed", None))
        yield from found
        if is_unused:
            yield "unused", None
        elif status.loaded != "no" or status.path in self._documents:
            entry = self.rules.get(status.instruction)
            if entry and not (status.checks or entry.judged):
                yield "unchecked", None
            elif not found:
                yield "fine", None

    def _loaded(self, one: Instruction, status: InstructionStatus, index: int) -> StageCell:
        paths = (status.path, *(place.path for place in one.places))
        fates = [self._problems.fates[path][index] for path in paths if path in self._problems.fates]
        finding = next((fate.finding for fate in fates if fate.finding), None)
        if finding and status.loaded in ("no", "cut"):
            return StageCell("cut off" if status.loaded == "cut" else "lost", "error", self._problems.numbers[finding])
        load = fates[0].of_line(status.loaded) if fates else status.loaded
        words, tone = LOADS[load]
        return StageCell(_LOADED.get(load, words), tone or "plain")

    def _read(self, status: InstructionStatus) -> StageCell:
        read = status.read
        if read is None:
            return StageCell("no sessions")
        if not read.of:
            return StageCell("reading unknown")
        words = f"read in {_share(read)}"
        if status.read_earlier:
            words += f", an earlier wording in {status.read_earlier:,}"
        if status.failed_at == "read" and status.path in self._unread:
            return StageCell(words, "error", self._unread[status.path])
        return StageCell(words, "plain" if read.sessions else "none")

    def _followed(self, status: InstructionStatus) -> StageCell:
        if not status.checks:
            entry = self.rules.get(status.instruction)
            return StageCell("left to a judge" if entry and entry.how == "judge" else "not checked")
        followed = status.followed
        rule = max(status.checks, key=lambda each: (self._checks[each].violated, self._checks[each].followed))
        against = max(self._unloaded.get(each, {}).get(status.agent, 0) for each in status.checks)
        if against and not (followed and followed.of):
            return StageCell(f"went against it in {against:,}", "warning", rule=rule)
        if followed is None or not followed.of:
            words = "has a check" if not followed else "outcome unknown" if followed.unknown else "never applied"
            return StageCell(words, rule=rule)
        if broken := followed.of - followed.sessions:
            return StageCell(f"broken in {broken:,} of {followed.of:,}", "error", rule=rule)
        return StageCell(f"followed in {_share(followed)}", "good", rule=rule)


def _share(count: SessionCount) -> str:
    return f"{count.sessions:,} of {count.of:,}" + (f" ({count.unknown:,} unknown)" if count.unknown else "")
