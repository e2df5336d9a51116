"""Conclusions, decision rules, looks and warnings, on planted trials."""

import pytest
from pytest import approx
from support.verdicts import Planted, design

from heeded.experiment.analysis.analyse import analyse_experiment
from heeded.experiment.analysis.sequential import stop_reason
from heeded.experiment.reading import read_design
from heeded.experiment.registration import register_experiment

COMPARISON = '[[comparison]]\nname = "main"\nbaseline = "bare"\ntreatment = "guided"\n'


def study(tree, bare, guided, trials, more="", tasks=("t1",), **fields):
    planted = Planted(tree, design(tasks, trials, COMPARISON + more))
    for task in tasks:
        planted.fill("bare", task, bare, trials)
        planted.fill("guided", task, guided, trials, **fields)
    return planted


def warnings(result):
    return {warning.check for warning in result.warnings}


@pytest.mark.parametrize(
    ("counts", "fields", "conclusion", "words"),
    [
        ((7, 12, 12), {}, "helps", "guided helps on this task: guided passed 12 of 12 trials and bare 7 of 12."),
        ((12, 7, 12), {}, "hurts", "guided hurts"),
        ((40, 40, 40), {}, "equivalent", "equivalent to within 10 points"),
        ((12, 14, 15), {}, "inconclusive", "111 trials an arm, 96 more than now ($19.20)"),
        ((3, 3, 3), {}, "inconclusive", "a gap of 10 points"),
        ((5, 4, 9), {"read": False}, "never_arrived", "it was read in none of 9 trials"),
        ((9, 1, 9), {"read": False}, "hurts", "was never read"),
        ((1, 9, 9), {"read": False}, "helps", "was never read"),
        ((1, 9, 9), {"read": False, "loaded": False}, "never_arrived", "it was loaded in none of 9 trials"),
        ((1, 3, 3), {"ending": "api_error", "read": False}, "untestable", "cannot be compared"),
    ],
)
def test_conclusions(tree, counts, fields, conclusion, words):
    result = analyse_experiment(study(tree, *counts, **fields).folder)
    assert result.comparisons[0].conclusion == conclusion
    assert words in result.conclusion


def test_a_gap_in_these_tasks_is_no_claim_about_all(tree):
    planted = study(tree, 0, 3, 3, tasks=("a", "b", "c"))
    (outcome,) = analyse_experiment(planted.folder).comparisons
    assert (outcome.conclusion, outcome.result.test) == ("helps", "stratified")
    assert outcome.adjusted_p == approx(2 / 20**3)
    planted.write(design("abc", 3, COMPARISON + '[analysis]\nclaim = "tasks_in_general"'))
    (outcome,) = analyse_experiment(planted.folder).comparisons
    assert (outcome.conclusion, outcome.result.general.sign_p, outcome.needed.tasks) == (
        "inconclusive",
        approx(0.25),
        7,
    )


def test_holm_corrects_across_comparisons(tree):
    planted = Planted(tree, design(repeats=12, arms=("bare", "guided", "other")))
    for arm, passes in (("bare", 7), ("guided", 12), ("other", 8)):
        planted.fill(arm, "t1", passes, 12)
    first, _ = analyse_experiment(planted.folder).comparisons
    assert (first.result.p, first.adjusted_p) == approx((0.03727, 0.07453), abs=1e-5)
    assert first.conclusion == "inconclusive"


@pytest.mark.parametrize(
    ("guided", "rule", "verdict"),
    [(14, "", "not_met"), (15, "", "met"), (15, "significant = true", "inconclusive")],
)
def test_the_decision_rule_is_mechanical(tree, guided, rule, verdict):
    planted = study(tree, 12, guided, 15, f'[[decision]]\ncomparison = "main"\nmargin = 0.15\n{rule}')
    assert analyse_experiment(planted.folder).decision.verdict == verdict


def test_an_unfinished_run_decides_nothing(tree):
    planted = study(tree, 0, 5, 5)
    planted.write(design(repeats=9, more=COMPARISON + '[[decision]]\ncomparison = "main"'))
    result = analyse_experiment(planted.folder)
    assert (result.decision.verdict, result.warnings[0].check) == ("inconclusive", "unfinished")
    assert result.conclusion.startswith("The run is not finished.")


@pytest.mark.parametrize(
    ("bare", "guided", "reason", "conclusion"),
    [
        (0, 8, "guided is ahead of bare", "helps"),
        (5, 3, "unlikely to get ahead", "inconclusive"),
        (3, 7, None, "inconclusive"),
    ],
)
def test_looks(tree, bare, guided, reason, conclusion):
    planted = study(tree, bare, guided, 8)
    planted.write(design(repeats=20, more=COMPARISON + "[analysis]\nlooks = [8, 14]\nfutility = 0.1"))
    said = stop_reason(read_design(planted.folder), planted.store.graded(), 8)
    result = analyse_experiment(planted.folder)
    assert (said is None) if reason is None else (reason in said)
    assert (result.stopped, result.comparisons[0].conclusion) == (said, conclusion)
    assert ("unfinished" in warnings(result)) == (reason is None)


def test_a_look_is_stricter_than_the_plain_test(tree):
    planted = study(tree, 7, 12, 12)
    planted.write(design(repeats=48, more=COMPARISON + "[analysis]\nlooks = [12]"))
    (outcome,) = analyse_experiment(planted.folder).comparisons
    assert outcome.result.p < 0.05 and not outcome.significant


def test_funnel_exclusions_arrival_and_costs(tree):
    planted = Planted(tree, design(("t1", "idle"), 4))
    planted.fill("bare", "t1", 1, 4)
    planted.add("guided", "t1", 1, True, cost=0.3)
    planted.add("guided", "t1", 2, False, read=False)
    planted.add("guided", "t1", 3, False, ending="api_error")
    planted.add("guided", "t1", 4, True, contamination=("saw the repository",))
    planted.fill("bare", "idle", 0, 4, first_request_tokens=1000)
    planted.fill("guided", "idle", 0, 4, first_request_tokens=1461, read=False)
    result = analyse_experiment(planted.folder)
    bare, guided = result.arms
    assert [(rate.passes, rate.trials) for rate in (guided.loaded, guided.read, guided.passed)] == [
        (2, 2),
        (1, 2),
        (1, 2),
    ]
    assert (bare.loaded.rate, guided.excluded) == (None, {"api_error": 1, "contaminated": 1})
    assert (guided.usage.cost, guided.usage.cost_per_pass, result.cost) == approx((0.2, 0.6, 1.8))
    assert (result.arrival.not_read.trials, result.arrival.read.trials, result.arrival.follows_arm) == (5, 1, False)
    assert [(one.standing_tokens, one.triggered.trials) for one in result.controls] == [(0, 0), (461, 4)]
    assert "uneven-exclusions" in warnings(result)
    text = planted.run("analyse", "--all").stdout
    assert text.startswith("Exploratory. Inconclusive:") and "observational" in text and "+461" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_clean_registered_study_has_no_warning(tree):
    planted = Planted(tree, design(more=COMPARISON))
    frozen = register_experiment(planted.folder).latest.hash
    planted.fill("bare", "t1", 1, 4, registration=frozen)
    planted.fill("guided", "t1", 3, 4, registration=frozen)
    result = analyse_experiment(planted.folder)
    assert (result.registered, result.warnings) == (True, ())
    planted.write(design(more=COMPARISON + "[analysis]\nalpha = 0.5"))
    assert not analyse_experiment(planted.folder).registered
    register_experiment(planted.folder, reason="A second thought.")
    assert warnings(analyse_experiment(planted.folder)) == {"amended-after-data"}


def test_warnings(tree):
    text = design(repeats=1).replace('"guide.md"', '"guide.md"\nfiles = {".claude/settings.json" = "deny.json"}')
    planted = Planted(tree.write({"study/deny.json": '{"permissions": {"deny": ["Read(.env)"]}}'}), text)
    planted.add("bare", "t1", 1, True, answer="The same.", version="1")
    planted.add("guided", "t1", 1, True, answer="The same.", version="2")
    expected = "exploratory one-trial separates-nothing ceiling identical-replies guard-never-fired second-factor drift"
    assert warnings(analyse_experiment(planted.folder)) == set(expected.split())
    planted.add("guided", "t1", 1, True, refused_calls=1)
    assert "guard-never-fired" not in warnings(analyse_experiment(planted.folder))


def test_without_a_contested_task(tree):
    planted = study(tree, 1, 3, 3, tasks=("a", "b"))
    assert planted.json("analyse", "--without", "a")["comparisons"][0]["result"]["second"]["trials"] == 3
    assert planted.run("analyse", "--without", "z").returncode == 2
