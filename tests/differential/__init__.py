"""Differential testing: random trees through the resolver and the real agent, each disagreement shrunk."""

from collections.abc import Iterator
from importlib import import_module
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.protocol import Agent
from heeded.loaded.selfcheck.cases import Case, staged
from heeded.loaded.selfcheck.replay import Replay, replay
from heeded.model.errors import MeasureError

SHRINK_RUNS = 60


class Outcome(Struct, frozen=True):
    case: Case
    """With `seen` as the real agent sent it."""
    disagreements: tuple[str, ...]


def random_case(agent: Agent, seed: int) -> Case:
    case = import_module(f"differential.{agent.spec.name}").random_case(Random(f"{agent.spec.name}-{seed}"))
    return replace(case, id=f"seed-{seed}", agent=agent.spec.name, version=agent.spec.versions[-1])


def try_case(agent: Agent, case: Case, program: str) -> Outcome:
    with staged(agent, case) as stage:
        try:
            result = replay(agent, stage, program)
        except MeasureError as error:
            result = Replay(None, (str(error),))
    return Outcome(replace(case, seen=result.seen), result.disagreements)


def shrink(agent: Agent, outcome: Outcome, program: str, runs: int = SHRINK_RUNS) -> Outcome:
    """Drop parts of the case for as long as some disagreement stays, within a number of agent runs."""
    tried: list[Case] = []
    while runs:
        for smaller in _smaller(outcome.case):
            if replace(smaller, seen=None) in tried:
                continue
            tried.append(replace(smaller, seen=None))
            attempt = try_case(agent, smaller, program)
            runs -= 1
            if attempt.disagreements:
                outcome = attempt
            if attempt.disagreements or not runs:
                break
        else:
            break
    return outcome


def _smaller(case: Case) -> Iterator[Case]:
    for kept in _sublists(len(case.script)):
        yield replace(case, script=tuple(case.script[index] for index in kept))
    names = list(case.files)
    for kept in _sublists(len(names)):
        yield replace(case, files={names[index]: case.files[names[index]] for index in kept})
    if case.args:
        yield replace(case, args=())
    for name in case.env:
        yield replace(case, env={key: value for key, value in case.env.items() if key != name})
    for name, content in case.files.items():
        lines = content.splitlines(keepends=True) if isinstance(content, str) else []
        for kept in _sublists(len(lines)):
            yield replace(case, files=case.files | {name: "".join(lines[index] for index in kept)})


def _sublists(length: int) -> Iterator[list[int]]:
    """The indexes that stay when a half, then a quarter, … then one item is left out."""
    size = max(1, length // 2)
    while size and length:
        for start in range(0, length, size):
            yield [*range(start), *range(start + size, length)]
        size //= 2
