"""A cap is an outcome of the arm, and counts as its failure."""

import pytest
from verdict_support import RUBRIC, Planted, ScriptedJudge, design

import heeded
from heeded.experiment.analysis.sequential import stop_reason
from heeded.experiment.reading import read_design
from heeded.experiment.tally import tally

CAPS = ("turn_cap", "cost_cap", "context_cap", "timeout", "no_answer")


def test_no_grade_judge_or_person_makes_a_capped_trial_pass(tree):
    with ScriptedJudge() as judge:
        planted = Planted(tree, design(repeats=7, more=judge.table(), rubric=RUBRIC))
        planted.fill("bare", "t1", 7, 7, answer="A warning.")
        for repeat, ending in enumerate(CAPS, 1):
            planted.add("guided", "t1", repeat, True, ending=ending, answer="Another warning.")
        planted.add("guided", "t1", 6, True, ending="turn_cap", contamination=("saw the repository",))
        planted.add("guided", "t1", 7, None, ending="timeout", turns=None, answer="")
        assert planted.run("judge", "--yes").returncode == 0
    assert len(judge.prompts) == 1
    decided = planted.run("judge", "--by", "Ada", "--reason", "Nearly.", "--decide", "t1-guided-1", "pass")
    assert decided.returncode == 2 and "turn_cap" in decided.stderr
    result = heeded.analyse_experiment(planted.folder)
    guided = result.arms[1]
    assert (guided.passed.passes, guided.passed.trials, guided.excluded) == (0, 5, {"contaminated": 1, "api_error": 1})
    assert result.comparisons[0].conclusion == "hurts"
    assert "awaiting-judge" not in [one.check for one in result.warnings]
    rows = [row for row in heeded.export_experiment(planted.folder) if row["arm"] == "guided"]
    assert [(row["verdict"], row["passed"], row["capped"]) for row in rows[:5]] == [("failed", False, True)] * 5
    counted = tally(read_design(planted.folder), planted.store).arms[1]
    assert (counted.trials, counted.passed, counted.capped, counted.not_graded) == (5, 0, 5, 0)


@pytest.mark.parametrize("ending", ["turn_cap", "api_error"])
def test_a_look_counts_caps_and_not_outages(tree, ending):
    planted = Planted(tree, design(repeats=20, more="[analysis]\nlooks = [10]"))
    planted.fill("bare", "t1", 10, 10)
    planted.fill("guided", "t1", 10, 10, ending=ending)
    reason = stop_reason(read_design(planted.folder), planted.store.graded(), 10)
    assert ("guided is behind bare" in reason) if ending == "turn_cap" else (reason is None)
