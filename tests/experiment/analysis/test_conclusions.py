"""Conclusions that must equal the truth: of a stand-in model with known rates, and of planted trials."""

import pytest
from support.experiments import RULE, RULE_ARM, Endpoint, design
from support.verdicts import Planted
from support.verdicts import design as planted_design

from heeded import analyse_experiment, run_experiment

DOCUMENT = f"# Greetings\n\nHow we greet people.\n\n{RULE}.\n"
IN_GENERAL = '[analysis]\nclaim = "tasks_in_general"\n'


def analysed(tree, behave, files=(), models=("m",), **keys):
    with Endpoint(behave=behave) as endpoint:
        folder = design(tree, files, agent=[endpoint.agent(models=list(models))], repeats=6, **keys)
        run_experiment(folder, env=tree.env)
    return analyse_experiment(folder)


def test_a_pointer_that_is_never_followed_can_still_hurt(tree):
    def behave(_, text):
        return "Hello" if "How we greet people" in text else "Hello banana"

    arms = [{"name": "none", "delivery": "none"}, {"name": "pointer", "delivery": "pointer"}]
    result = analysed(tree, behave, {"greet.md": DOCUMENT}, arm=arms, document={"source": "greet.md"}, needle=[])
    assert result.comparisons[0].conclusion == "hurts"
    assert "pointer passed 0 of 6 trials and none 6 of 6. What it points to was never read" in result.conclusion


def test_an_effect_in_one_model_is_not_pooled_and_each_headline_names_its_comparison(tree):
    def behave(_, text):
        return "Hello banana" if RULE in text and "model-keen" in text else "Hello"

    pair = {"baseline": "bare", "treatment": "rule"}
    filters = {"all": {}, "keen": {"models": ["model-keen"]}, "deaf": {"models": ["model-deaf"]}}
    comparisons = [{"name": name, **pair, **own} for name, own in filters.items()]
    models = ["model-keen", "model-deaf"]
    result = analysed(tree, behave, models=models, arm=[{"name": "bare"}, RULE_ARM], comparison=comparisons)
    pooled, keen, deaf = result.comparisons
    assert [one.conclusion for one in (pooled, keen, deaf)] == ["mixed", "helps", "inconclusive"]
    assert [one.sentence.partition(":")[0] for one in result.comparisons] == ["all", "keen", "deaf"]
    assert pooled.disagreeing == ("models",)
    assert "with model-deaf no difference is shown (0 of 6 against 0 of 6)" in pooled.sentence
    assert "with model-keen it helps (6 of 6 against 0 of 6)" in pooled.sentence
    assert "helps on this task with model-keen" in keen.sentence


def planted(tree, passes, trials, more="", **fields):
    """`passes` has those of the bare and the guided arm, for each task."""
    study = Planted(tree, planted_design([f"t{number}" for number in range(len(passes))], trials, more))
    for number, (bare, guided) in enumerate(passes):
        study.fill("bare", f"t{number}", bare, trials)
        study.fill("guided", f"t{number}", guided, trials, **fields)
    return analyse_experiment(study.folder).comparisons[0]


@pytest.mark.parametrize(
    ("passes", "conclusion", "words"),
    [
        ([(2, 3)] * 6, "inconclusive", "a claim takes about"),
        ([(1, 4)] * 7, "wins_more_tasks", "it may lose on up to 41% of such tasks"),
        ([(4, 1)] * 7, "loses_more_tasks", "A mean loss is not shown"),
        ([(0, 5)] * 8, "helps", "on tasks like these"),
    ],
)
def test_a_claim_about_tasks_in_general_is_what_its_test_can_carry(tree, passes, conclusion, words):
    found = planted(tree, passes, 5, IN_GENERAL)
    assert (found.conclusion, words in found.sentence) == (conclusion, True), found.sentence
    assert found.significant == (conclusion == "helps")


def test_effects_that_cancel_out_are_not_equivalence(tree):
    found = planted(tree, [(2, 18), (18, 2)], 20, "[analysis]\nequivalence_margin = 0.3\n")
    assert (found.conclusion, found.disagreeing) == ("mixed", ("tasks",))
    assert "from -80 points on t1 to +80 points on t0" in found.sentence


@pytest.mark.parametrize(
    ("passes", "conclusion", "words"),
    [
        ((9, 1), "hurts", "never loaded, so the harm has another cause"),
        ((1, 9), "never_arrived", "Yet the arms differ"),
    ],
)
def test_a_gap_is_stated_even_if_the_guidance_was_never_loaded(tree, passes, conclusion, words):
    found = planted(tree, [passes], 9, loaded=False, read=False)
    assert (found.conclusion, words in found.sentence) == (conclusion, True)


def test_caps_alone_decide_nothing_while_the_rest_awaits_the_judge(tree):
    text = planted_design(repeats=9, rubric="Pass if kind.").replace('grader = [{kind = "answer", matches = "ok"}]', "")
    study = Planted(tree, text)
    for repeat in range(1, 10):
        for arm in ("bare", "guided"):
            study.add(arm, "t1", repeat, None, ending="turn_cap" if repeat < 4 else "completed")
    assert analyse_experiment(study.folder).comparisons[0].conclusion == "untestable"


def test_opposite_effects_of_guidance_that_was_never_read_are_mixed(tree):
    found = planted(tree, [(0, 9), (9, 0)], 9, read=False)
    assert (found.conclusion, "never read, so the effect comes from" in found.sentence) == ("mixed", True)
