"""Replaying the recorded cases on another release, to see whether its rules have changed."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from heeded.agents.protocol import Agent
from heeded.loaded.probe.run import agents_to_run, ready
from heeded.loaded.scan import Unmeasured
from heeded.loaded.selfcheck.cases import read_cases, staged
from heeded.loaded.selfcheck.replay import differences, replay
from heeded.model.case import Case
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA
from heeded.project.setup import DEFAULT, Setup
from heeded.system.world import version_key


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
    schema: int = SCHEMA
    agents: tuple[AgentCheck, ...]
    unmeasured: tuple[Unmeasured, ...] = ()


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
        checked.append(check_agent(agent, found, own.version, chosen, jobs, progress))
    if not checked:
        raise MeasureError("\n".join(one.cause for one in unmeasured))
    return SelfCheck(agents=tuple(checked), unmeasured=tuple(unmeasured))


def check_agent(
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
