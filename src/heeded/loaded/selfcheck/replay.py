"""Replaying a case on the real agent, and comparing what it sent with the prediction."""

import re
from collections.abc import Iterable

from msgspec import Struct

from heeded.agents.protocol import Agent
from heeded.loaded.probe.capture import ProbeOptions, capture
from heeded.loaded.probe.measure import interpret
from heeded.loaded.selfcheck.cases import StagedCase
from heeded.loaded.show import context
from heeded.model.errors import MeasureError
from heeded.model.resolution import Resolution

_CANARY = re.compile(r"CANARY-[A-Za-z0-9-]*[A-Za-z0-9]")


class Replay(Struct, frozen=True):
    seen: tuple[str, ...] | None
    """The canaries in the raw requests, which owe nothing to heeded's reading of them."""
    disagreements: tuple[str, ...]
    """Where the prediction differs from the real agent."""


def canaries(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({word for text in texts for word in _CANARY.findall(text)}))


def predicted_canaries(stage: StagedCase, predicted: Resolution) -> tuple[str, ...] | None:
    passages = context(stage.world, stage.scenario, predicted)
    return canaries(passage.sent for passage in passages) if predicted.record.starts else None


def differences(expected: tuple[str, ...] | None, found: tuple[str, ...] | None, source: str) -> list[str]:
    if expected == found:
        return []
    if expected is None or found is None:
        return [f"{source} has {'no' if found is None else 'a'} request"]
    sides = (("lacks", set(expected) - set(found)), ("adds", set(found) - set(expected)))
    return [f"{source} {verb} {', '.join(sorted(words))}" for verb, words in sides if words]


def replay(agent: Agent, stage: StagedCase, program: str) -> Replay:
    world, scenario = stage.world, stage.scenario
    predicted = agent.resolve(world, scenario)
    sent = capture(world, agent, program, scenario, ProbeOptions(run_hooks=stage.case.probe_only))
    seen = canaries(text for request in sent.requests for text in request.texts()) if sent.turns else None
    if stage.case.probe_only:
        return Replay(seen, ())
    faults = differences(seen, predicted_canaries(stage, predicted), "the prediction")
    if seen is None and not faults:
        return Replay(seen, ())
    try:
        notes = interpret(world, agent, scenario, predicted, sent).probed.record.probe
    except MeasureError as error:
        return Replay(seen, (*faults, str(error)))
    assert notes is not None
    faults += [f"{one.path}: predicted {one.predicted}; probed {one.observed}" for one in notes.disagreements]
    faults += [f"unattributed text: {text!r}" for text in notes.unattributed]
    return Replay(seen, tuple(faults))
