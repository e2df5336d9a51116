"""The judge's endpoint when it is busy, or refuses or drops a request."""

import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.verdicts import ScriptedJudge, completion

import heeded
from heeded.followed.judge.endpoints import Endpoint, Judge, TooLong, limit_name_for, pause_after
from heeded.wire.exchange import Response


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


@pytest.mark.parametrize(
    ("header", "seconds"), [("", 4), ("soon", 4), ("1.5", 1.5), ("9999", 120), ("Thu, 01 Jan 1970 00:01:00 GMT", 50)]
)
def test_a_busy_endpoint_is_given_the_time_that_it_asks_for(header, seconds):
    assert pause_after(1, header, now=10) == seconds
