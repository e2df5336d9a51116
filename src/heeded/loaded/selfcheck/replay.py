"""Replaying the recorded cases on a real agent, to see whether its loading rules have changed."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from heeded.agents.protocol import Agent
from heeded.loaded.probe.measure import ProbeOptions, capture, interpret
from heeded.loaded.probe.run import agents_to_run, ready
from heeded.loaded.scan import Unmeasured
from heeded.loaded.selfcheck.cases import Case, StagedCase, read_cases, staged
from heeded.loaded.show import context
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA, Resolution
from heeded.project.setup import DEFAULT, Setup
from heeded.system.world import version_key

_CANARY = re.compile(r"CANARY-[A-Za-z0-9-]*[A-Za-z0-9]")


class ChangedRule(Struct, frozen=True):
    case: str
    rule: str
    differences: tuple[str, ...]


class AgentCheck(Struct, frozen=True, kw_only=True):
    agent: str
    version: str
    replayed: int
    changed: tuple[ChangedRule, ...]
    not_run: tuple[ChangedRule, ...] = ()
    """Cases that could not be measured, each with the cause."""


class SelfCheck(Struct, frozen=True, kw_only=True):
    """Whether the installed agents still do what the recorded cases say."""

    schema: int = SCHEMA
    agents: tuple[AgentCheck, ...]
    unmeasured: tuple[Unmeasured, ...] = ()


class Replay(Struct, frozen=True):
    seen: tuple[str, ...] | None
    """The canaries in the raw requests, which owe nothing to heeded's reading of them."""
    disagreements: tuple[str, ...]
    """Where the prediction differs from the real agent."""


def selfcheck(
    setup: Setup = DEFAULT,
    *,
    program: str | None = None,
    cases: Sequence[str] = (),
    jobs: int = 2,
    announce: Announce | None = None,
    progress: Announce | None = None,
) -> SelfCheck:
    """Replay the recorded cases, or those with the given ids, on the installed agents."""
    with tempfile.TemporaryDirectory() as empty:
        world = setup.open(empty)
    agents = agents_to_run(setup, world, program)
    recorded = {agent.spec.name: read_cases(agent) for agent in agents}
    if unknown := set(cases) - {case.id for each in recorded.values() for case in each}:
        raise InputError(f"no case has the id {min(unknown)!r}")
    checked, unmeasured = [], []
    for agent in agents:
        try:
            own, found = ready(world, agent, setup, program, announce)
        except MeasureError as error:
            unmeasured.append(Unmeasured(agent.spec.name, str(error)))
            continue
        chosen = [case for case in recorded[agent.spec.name] if not cases or case.id in cases]
        checked.append(_check_agent(agent, found, own.version, chosen, jobs, progress))
    if not checked:
        raise MeasureError("\n".join(one.cause for one in unmeasured))
    return SelfCheck(agents=tuple(checked), unmeasured=tuple(unmeasured))


def _check_agent(
    agent: Agent, program: str, version: str, cases: Sequence[Case], jobs: int, progress: Announce | None
) -> AgentCheck:
    """Replay an agent's cases, except those of an older release, which say nothing about this one."""
    if jobs < 1:
        raise InputError("--jobs must be 1 or more")
    newest = agent.spec.versions[-1]
    cases = [case for case in cases if case.version in (version, newest)]

    def run(case: Case) -> list[str] | MeasureError:
        with staged(agent, case, version) as stage:
            try:
                result = replay(agent, stage, program)
            except MeasureError as error:
                return error
        # On an older release the recording need not hold, but the prediction for that release must.
        recorded = version_key(version) >= version_key(case.version)
        return (differences(case.seen, result.seen, "the agent") if recorded else []) or list(result.disagreements)

    changed, not_run = [], []
    pool = ThreadPoolExecutor(jobs)
    try:
        for number, (case, outcome) in enumerate(zip(cases, pool.map(run, cases), strict=True), 1):
            if progress:
                progress(f"{agent.spec.title} {version}: case {number} of {len(cases)}")
            if isinstance(outcome, MeasureError):
                not_run.append(ChangedRule(case.id, case.about, (str(outcome),)))
            elif outcome:
                changed.append(ChangedRule(case.id, case.about, tuple(outcome)))
    finally:
        pool.shutdown(cancel_futures=True)
    return AgentCheck(
        agent=agent.spec.name,
        version=version,
        replayed=len(cases) - len(not_run),
        changed=tuple(changed),
        not_run=tuple(not_run),
    )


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
    """Run a case on the real agent, and compare what it sent with the prediction."""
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
