"""Translating between the steps of a scenario and the calls of an agent's tools."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from heeded.model.errors import MeasureError
from heeded.model.record import Step, StepKind, ToolCall


class StepTool(NamedTuple):
    """A tool with which an agent takes a kind of step."""

    name: str
    kind: StepKind
    argument: str
    """The argument that holds the step's target."""
    others: Mapping[str, Any] = {}
    """The other arguments of a scripted call."""


def call_for(tools: Sequence[StepTool], step: Step, title: str) -> ToolCall:
    """Return a call of the first tool that takes the step. A write cannot be scripted, since a step holds no text."""
    for tool in tools:
        if tool.kind == step.kind and step.kind != "write":
            return ToolCall(tool.name, {tool.argument: step.target, **tool.others})
    raise MeasureError(f"a {step.kind} step cannot be scripted for {title}")


def step_for(tools: Sequence[StepTool], call: ToolCall, locate: Callable[[str], str]) -> Step:
    """Return the step that a call takes. `locate` makes a path absolute."""
    for tool in tools:
        if tool.name == call.name:
            if tool.kind in ("read", "write", "list"):
                return Step(tool.kind, locate(str(call.input.get(tool.argument, ""))))
            return Step(tool.kind, str(call.input.get(tool.argument, call.name)))
    return Step("other", call.name)
