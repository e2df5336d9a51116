"""The page's chart of each agent's context."""

from collections import Counter
from typing import NamedTuple

from heeded.agents import get_agent
from heeded.loaded.scan import Cost
from heeded.model.record import ContextPart, Source, tokens
from heeded.project.wording import counted
from heeded.trace.context import StartupContext
from heeded.trace.overview import Overview

SOURCES: dict[Source, str] = {
    "agent": "the agent's own",
    "instructions": "instructions",
    "memory": "memory",
    "listing": "lists of skills and the like",
    "plugin": "plugins",
    "hook": "hooks",
    "mcp": "MCP servers",
    "other": "other",
}
_PARTS_OF_A_SOURCE = 4


class SourceShare(NamedTuple):
    source: Source
    tokens: int
    share: float
    """Of the parts that are counted."""
    parts: list[tuple[str, int]]
    """The largest, with their tokens, and then the rest as one."""


class ContextChart(NamedTuple):
    context: StartupContext
    cost: Cost
    tokens: int
    sources: list[SourceShare]

    @property
    def can_be_measured(self) -> bool:
        return not self.context.recorded and get_agent(self.cost.agent).probe is not None


def context_charts(overview: Overview) -> list[ContextChart]:
    costs = {cost.agent: cost for cost in overview.scan.costs}
    return [_chart(context, costs[context.agent]) for context in overview.contexts]


def _chart(context: StartupContext, cost: Cost) -> ContextChart:
    sizes: Counter[Source] = Counter()
    for part in context.parts:
        sizes[part.source] += part.bytes
    total, sources = sizes.total(), []
    for source, size in sizes.most_common():
        parts = _largest([part for part in context.parts if part.source == source])
        sources.append(SourceShare(source, tokens(size), size / total, parts))
    return ContextChart(context, cost, tokens(total), sources)


def _largest(parts: list[ContextPart]) -> list[tuple[str, int]]:
    rest = parts[_PARTS_OF_A_SOURCE:] if len(parts) > _PARTS_OF_A_SOURCE + 1 else []
    named = [(part.name, tokens(part.bytes)) for part in parts[: len(parts) - len(rest)]]
    return named + ([(counted(len(rest), "other"), tokens(sum(part.bytes for part in rest)))] if rest else [])
