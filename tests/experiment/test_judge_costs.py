"""The judge's endpoint when it refuses or drops a request, and the caps on what a judge spends."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pytest import approx
from support.verdicts import RUBRIC, Planted, ScriptedJudge, by_last_word, design

import heeded
from heeded.agents.shared.trials import Tokens
from heeded.experiment.design import Judge
from heeded.experiment.judging.endpoints import Endpoint, TooLong, limit_name_for
from heeded.experiment.reading import read_design
from heeded.experiment.spending import spending
from heeded.wire.exchange import Response

YES = heeded.Terms(consent=lambda quote: True)
PRICES = "prices = {input = 0, output = 100}"


def completion(text, tokens=1000):
    """At PRICES, a thousand tokens cost ten cents."""
    usage = {"prompt_tokens": 200, "completion_tokens": tokens}
    return Response(json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode())


def refusal(message, status=400):
    return Response(json.dumps({"error": {"message": message}}).encode(), status=status)


def asked(rule, times=1, **keys):
    """The limits that a server was sent. `rule` gives its refusal of a request's body, or None."""
    with ScriptedJudge() as server:
        server.answer = lambda _: rule(server.heard[-1].body) or "fine"
        endpoint = Endpoint(Judge(api="openai", model="j", base_url=server.url, **keys), {})
        assert [endpoint("\nBEGIN WORK ", {}, pytest.fail).text for _ in range(times)] == ["fine"] * times
    assert all("response_format" in request.body for request in server.heard)
    return [pair for request in server.heard for pair in request.body.items() if pair[0].startswith("max_")]


@pytest.mark.parametrize(
    ("api", "host", "name"),
    [
        ("openai", "api.openai.com", "max_completion_tokens"),
        ("openai", "mine.openai.azure.com", "max_completion_tokens"),
        ("openai", "mine.services.ai.azure.com", "max_completion_tokens"),
        ("anthropic", "mine.services.ai.azure.com", "max_tokens"),
        ("openai", "gateway.example", "max_tokens"),
    ],
)
def test_the_limits_first_name_follows_the_host(api, host, name):
    assert limit_name_for(api, host) == name


def test_a_server_that_refuses_the_limits_name_gets_the_other_from_then_on():
    no = refusal("Unsupported parameter 'max_tokens' for this model; use 'max_completion_tokens'.")
    sent = asked(lambda body: no if "max_tokens" in body else None, times=2)
    assert sent == [("max_tokens", 16384), *[("max_completion_tokens", 16384)] * 2]


@pytest.mark.parametrize(
    ("no", "later"),
    [
        (refusal("max_tokens is too large for this model"), [4096]),
        (refusal("More credits are needed, or fewer max_tokens", 402), [4096]),
        (refusal("Prompt and reply exceed the maximum context length"), [16384, 8192, 4096]),
    ],
)
def test_a_limit_is_lowered_until_the_server_takes_it(no, later):
    sent = asked(lambda body: no if body["max_tokens"] > 5000 else None, times=2)
    assert [limit for _, limit in sent] == [16384, 8192, 4096, *later]


def test_a_limit_that_the_user_set_is_sent_as_it_is():
    assert asked(lambda body: None, max_tokens=50_000) == [("max_tokens", 50_000)]
    with pytest.raises(heeded.MeasureError, match="400: max_tokens is too large"):
        asked(lambda body: refusal("max_tokens is too large") if body["max_tokens"] > 5000 else None, max_tokens=8000)


def test_an_item_that_fits_under_no_limit_is_too_long():
    with pytest.raises(TooLong):
        asked(lambda body: refusal("This exceeds the context window"))


class Flaky(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        mishap, body = self.server.mishaps.pop(0), completion("fine").body
        if mishap == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif mishap == "hang":
            self.rfile.read()
        elif mishap != "close":
            head = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
            self.wfile.write(head + (body[:20] if mishap == "half" else body))


def test_resets_and_timeouts_are_tried_again():
    pauses, lost = [], []
    with ThreadingHTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        judge = Judge(api="openai", model="j", base_url=f"http://127.0.0.1:{server.server_port}")
        endpoint = Endpoint(judge, {}, seconds=1, sleep=pauses.append)
        server.mishaps = ["reset", "close", "half", "hang", None, *["reset"] * 5]
        assert endpoint("?", {}, lambda: lost.append(len(pauses))).text == "fine"
        assert (pauses, lost) == ([2, 4, 8, 16], [2, 3])
        with pytest.raises(heeded.MeasureError, match="no reply in 5 tries: the connection was reset"):
            endpoint("?", {}, pytest.fail)
        server.shutdown()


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
