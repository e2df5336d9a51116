"""Every recorded case, against the resolver and against the real agent."""

import pytest
from differential import random_case, try_case
from support import PROBED, program

from heeded.agents import agent_names, get_agent
from heeded.loaded.selfcheck.cases import read_cases, staged
from heeded.loaded.selfcheck.replay import check_prediction, replay


def cases(names):
    return [pytest.param(case, id=f"{name}-{case.id}") for name in names for case in read_cases(get_agent(name))]


@pytest.mark.parametrize("case", [each for each in cases(agent_names()) if not each.values[0].probe_only])
def test_scan_predicts(case):
    agent = get_agent(case.agent)
    with staged(agent, case) as stage:
        assert check_prediction(agent, stage) == []
        for load in agent.resolve(stage.world, stage.scenario).record.loads:
            assert load.reason or load.status == "loaded"
            assert load.reason is None or agent.reason(load.reason).says


@pytest.mark.parametrize("case", cases(PROBED))
def test_probe_reproduces(case):
    agent = get_agent(case.agent)
    with staged(agent, case) as stage:
        result = replay(agent, stage, program(case.agent, case.version))
    assert result.disagreements == ()
    assert result.seen == (case.seen and tuple(sorted(case.seen)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", PROBED)
def test_random_tree_agrees(name, seed):
    agent = get_agent(name)
    assert try_case(agent, random_case(agent, seed), program(name)).disagreements == ()
