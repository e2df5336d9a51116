"""A project's report, as one HTML page."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from heeded.followed.audit.results import RuleSummary
from heeded.render.audits import document_sentence, rule_sentence, scripted_sentence
from heeded.render.costs import by_row, room
from heeded.render.loads import LEGEND
from heeded.render.page import graph
from heeded.render.page.attention import attention, basis, grouped, headline, matrix
from heeded.render.page.rendering import render
from heeded.render.style import shorten
from heeded.trace.coverage import FileCoverage, Line
from heeded.trace.overview import Overview

_FOLD_FROM, _AROUND_A_FOLD = 24, 4
_MAX_OPEN = 3


class Stretch(NamedTuple):
    lines: Sequence[Line]
    folded: bool


class Sheet(NamedTuple):
    """One file of the coverage."""

    file: FileCoverage
    stretches: list[Stretch]
    rules: dict[int, list[RuleSummary]]
    cuts: dict[int, list[str]]
    reasons: dict[str, list[str]]
    """Why it, or a part of it, is not there at start-up, with the agents for which that holds."""
    open: bool


class Anchors:
    """Ids are numbers, so that no text of the user's is ever part of a link."""

    def __init__(self, overview: Overview) -> None:
        self._files = {file.path: (index, len(file.lines)) for index, file in enumerate(overview.files)}
        self._rules = {rule.id: index for index, rule in enumerate(overview.rules)}

    def file(self, path: str, line: int | None = None) -> str | None:
        if path not in self._files:
            return None
        index, shown = self._files[path]
        return f"f{index}-{line}" if line and line <= shown else f"f{index}"

    def rule(self, identity: str) -> str:
        return f"r{self._rules[identity]}"


def project_html(overview: Overview) -> str:
    """One page that needs no network and holds no script."""
    items = attention(overview)
    wanted: dict[str, set[int]] = {}
    for item in items:
        wanted.setdefault(item.path, set()).add(item.line or 1)
    opened = [*(file.path for file in overview.files[:1]), *wanted][:_MAX_OPEN]
    costs = [cost for cost in overview.scan.costs if cost.agent in overview.agents]
    return render(
        "project.html",
        overview=overview,
        basis=basis(overview),
        scripted=scripted_sentence(overview.scripted, overview.sessions) if overview.scripted else "",
        groups=grouped(items),
        headline=headline(items),
        anchors=Anchors(overview),
        sheets=[_sheet(overview, file, wanted.get(file.path, ()), file.path in opened) for file in overview.files],
        matrix=matrix(overview.scan),
        legend=LEGEND,
        graph=graph.lay_out(overview.scan.pointers),
        layout=graph,
        documents={one.path: one for one in overview.documents},
        costs=[(cost, by_row(cost)) for cost in costs],
        most_bytes=max((cost.bytes for cost in costs), default=0),
        room=room,
        shorten=shorten,
        rule_sentence=rule_sentence,
        document_sentence=document_sentence,
    )


def _sheet(overview: Overview, file: FileCoverage, noted: Collection[int], is_open: bool) -> Sheet:
    rules: dict[int, list[RuleSummary]] = {}
    for rule in overview.rules:
        if rule.file == file.path and rule.line:
            rules.setdefault(rule.line, []).append(rule)
    cuts = {line: [agent for agent, own in file.cuts.items() if own == line] for line in file.cuts.values()}
    reasons: dict[str, list[str]] = {}
    for agent, reason in file.reasons.items():
        reasons.setdefault(reason, []).append(agent)
    return Sheet(file, list(_stretches(file.lines, {*noted, *rules, *cuts})), rules, cuts, reasons, is_open)


def _stretches(lines: Sequence[Line], noted: Collection[int]) -> Iterator[Stretch]:
    """The middle of a long run of lines that fare alike is folded."""
    shown: list[Line] = []
    for _, alike in groupby(lines, lambda line: (line.marks, line.read, line.number in noted)):
        run = list(alike)
        if len(run) < _FOLD_FROM or run[0].number in noted or len(run) == len(lines):
            shown += run
            continue
        yield Stretch([*shown, *run[:_AROUND_A_FOLD]], False)
        yield Stretch(run[_AROUND_A_FOLD:-_AROUND_A_FOLD], True)
        shown = run[-_AROUND_A_FOLD:]
    if shown:
        yield Stretch(shown, False)
