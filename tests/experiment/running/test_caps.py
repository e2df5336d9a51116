"""A cap is an outcome of the arm, and counts as its failure."""

from collections import Counter

import pytest
from support.billing import A_CALL, PRICES, Billing, step, steps_in
from support.experiments import RULE, RULE_ARM, TASK, outcomes
from support.experiments import design as real_design
from support.verdicts import RUBRIC, Planted, ScriptedJudge, design

import heeded
from heeded.experiment.analysis.sequential import stop_reason
from heeded.experiment.reading import read_design
from heeded.experiment.scores import tally
from heeded.experiment.study import Study
from heeded.model.record import ToolCall
from heeded.render.page.experiment import experiment_html, experiment_markdown
from heeded.wire.exchange import Response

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


def test_an_arm_that_loops_does_not_win_and_its_passes_cost_all_that_it_spent(tree):
    """The bare arm solves 2 of 4. The other solves 1, loops in the rest, and has one attempt refused midway."""
    begun = Counter()

    def behave(_, text):
        if steps_in(text):
            return 429 if begun[True] == 2 else step(text)
        begun[RULE in text] += 1
        if RULE in text:
            return "banana" if begun[True] == 1 else step(text)
        return "banana" if begun[False] <= 2 else "apple"

    plan = {"comparison": [{"name": "c", "baseline": "bare", "treatment": "rule"}]}
    plan |= {"decision": [{"comparison": "c", "margin": 0.15}], "repeats": 4}
    with Billing(behave=behave) as model:
        limits = {"turns": 3, "parallel": 1, "pause_seconds": 0.01}
        folder = real_design(tree, agent=[model.agent()], limits=limits, **plan)
        ran = tree.run("exp", "run", "study")
    assert ran.returncode == 0 and "Counted as failed: 3 turn cap" in ran.stdout and "1/4 1/1" in squeezed(ran.stdout)
    result = heeded.analyse_experiment(folder, env=tree.env)
    bare, rule = result.arms
    assert [(rate.passes, rate.trials) for rate in (bare.passed, rule.passed, rule.completed)] == [
        (2, 4),
        (1, 4),
        (1, 1),
    ]
    assert (result.comparisons[0].result.difference, result.decision.verdict) == (-0.25, "not_met")
    assert (bare.usage.turns_per_pass, rule.usage.turns_per_pass, model.calls) == (2, 11, 15)
    costs = (bare.usage.cost_per_pass, rule.usage.cost_per_pass, result.cost)
    assert costs == pytest.approx((2 * A_CALL, 11 * A_CALL, model.bill))
    assert [cell.usage for cell in result.cells] == [bare.usage, rule.usage]
    dossier = heeded.dossier(folder, env=tree.env)
    assert "1/1 of completed" in experiment_html(dossier) and "failed by turn cap: 3" in experiment_html(dossier)
    assert "Counted as failed in rule: 3 turn cap." in "".join(experiment_markdown(dossier))


def squeezed(text):
    return " ".join(text.split())


def test_a_service_that_hangs_midway_is_left_out_and_a_command_that_kills_the_agent_is_not(tree):
    def behave(_, text):
        if "Second task" in text:
            # The agent needs a moment to log the call.
            return ToolCall("Bash", {"command": "sleep 1; kill -9 $PPID; sleep 1"})
        return None if steps_in(text) else step(text)

    tasks = [TASK, TASK | {"name": "other", "prompt": "Second task."}]
    with Billing(behave=behave) as model:
        folder = real_design(
            tree, agent=[model.agent(prices=PRICES)], arm=[RULE_ARM], task=tasks, limits={"seconds": 6}
        )
        progress = heeded.run_experiment(folder, env=tree.env).progress
    assert [ending for _, ending, _ in outcomes(folder)] == ["api_error", "no_answer"]
    assert (progress.done, progress.spent) == (1, pytest.approx(model.bill))


def test_a_first_request_that_overflows_fails_its_arm_only_once_another_arm_fits(tree):
    error = b'{"error": {"code": "context_length_exceeded", "message": "It exceeds the context window."}}'
    with Billing("codex", lambda *_: Response(error, status=400)) as model:
        folder = real_design(tree, agent=[model.agent()], limits={"parallel": 1}, seed=4)
        assert next(Study(folder, tree.env).all_trials()).cell.arm == "rule"
        assert heeded.run_experiment(folder, env=tree.env).progress.done == 0
        model.behave = lambda _, text: Response(error, status=400) if RULE in text else "banana"
        progress = heeded.run_experiment(folder, env=tree.env).progress
    assert [ending for _, ending, _ in outcomes(folder)] == ["completed", "context_cap"]
    assert (progress.done, progress.spent, progress.unpriced) == (2, pytest.approx(model.bill), 0)


def test_an_agent_that_stops_in_silence_before_a_full_context_has_not_completed(tree):
    with Billing("gemini", lambda _, text: step(text, "gemini")) as model:
        model.sent = 1_048_570
        folder = real_design(tree, agent=[model.agent()], arm=[RULE_ARM])
        heeded.run_experiment(folder, env=tree.env)
    assert (outcomes(folder)[0][1], model.calls) == ("context_cap", 1)
