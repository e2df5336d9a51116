"""The caps on what a judge spends."""

import json
import threading

import pytest
from pytest import approx
from support.verdicts import RUBRIC, Planted, ScriptedJudge, by_last_word, completion, design

import heeded
from heeded.agents.shared.trials import Tokens
from heeded.experiment.reading import read_design
from heeded.experiment.spending import spending
from heeded.wire.exchange import Response

YES = heeded.Terms(consent=lambda quote: True)
# A thousand tokens cost ten cents.
PRICES = "prices = {input = 0, output = 100}"


@pytest.fixture
def judge():
    with ScriptedJudge(answer=lambda text: completion(by_last_word(text))) as scripted:
        yield scripted


def capped(judge, usd, prices=PRICES):
    return design(repeats=12, rubric=RUBRIC, more=f"{judge.table(more=prices)}[limits]\nparallel = 8\nusd = {usd}")


def test_trials_attempts_and_judge_share_one_cap(tree, judge):
    planted = Planted(tree, capped(judge, 1.95))
    planted.add("bare", "t1", 1, None, ending="api_error", cost=0.3)
    planted.fill("bare", "t1", 12, 12)
    done = planted.run("judge", "--yes")
    assert (done.returncode, len(judge.heard)) == (3, 4)
    assert "limits.usd leaves $0.45" in " ".join(done.stderr.split()) and "would pass limits.usd" in done.stdout
    assert (heeded.judge_experiment(planted.folder, YES).cap_reached, len(judge.heard)) == (True, 4)
    planted.write(capped(judge, 2.25))
    assert heeded.judge_experiment(planted.folder, YES).waiting == 5
    assert spending(read_design(planted.folder), planted.store).total == approx(2.2)


def test_a_cap_for_one_run_counts_the_calls_under_way(tree, judge):
    planted = Planted(tree, capped(judge, 100))
    planted.fill("bare", "t1", 12, 12)
    result = heeded.judge_experiment(planted.folder, heeded.Terms(consent=YES.consent, usd=0.25))
    assert (result.cost, result.cap_reached) == (approx(0.3), False)


def test_calls_run_side_by_side_while_the_cap_is_far(tree, judge):
    planted, together = Planted(tree, capped(judge, 100)), threading.Barrier(3, timeout=30)
    planted.fill("bare", "t1", 4, 4)

    def answer(text):
        if len(judge.heard) > 1:
            together.wait()
        return completion(by_last_word(text))

    judge.answer = answer
    assert heeded.judge_experiment(planted.folder, YES).waiting == 0 and not together.broken


def test_bad_replies_count_against_the_cap_and_leave_their_item_due(tree, judge):
    judge.answer = lambda _: completion("Hm.")
    planted = Planted(tree, capped(judge, 0.35))
    planted.add("bare", "t1", 1, True)
    result = heeded.judge_experiment(planted.folder, YES)
    assert (len(judge.heard), result.cost, result.waiting, result.not_judged) == (2, approx(0.2), 1, {})


def test_a_cost_that_cannot_be_known_stops_a_capped_judge_with_the_remedy(tree, judge):
    planted = Planted(tree, capped(judge, 5, prices=""))
    planted.fill("bare", "t1", 3, 3)
    with pytest.raises(heeded.InputError, match=r"judge\.prices"):
        heeded.judge_experiment(planted.folder, YES)
    assert judge.heard == []

    planted.write(design(rubric=RUBRIC, more=judge.table()))
    assert heeded.judge_experiment(planted.folder, heeded.Terms(consent=YES.consent, limit=1)).cost is None
    planted.write(capped(judge, 5))
    assert spending(read_design(planted.folder), planted.store).judge == approx(0.1)

    judge.answer = lambda text: Response(json.dumps({"choices": [{"message": {"content": "Hm."}}]}).encode())
    with pytest.raises(heeded.InputError, match="reports its tokens"):
        heeded.judge_experiment(planted.folder, YES)
    assert len(judge.heard) == 2

    planted.add("bare", "t1", 4, True, cost=None, tokens=Tokens(input=900))
    with pytest.raises(heeded.InputError, match=r"earlier trials is unknown; give agent\.prices"):
        heeded.judge_experiment(planted.folder, YES)
