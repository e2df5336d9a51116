"""The Messages dialect's routes and unstreamed reply. The real agent checks its streams, Bedrock's included."""

import json

import pytest

from heeded.model.record import ToolCall
from heeded.wire import messages
from heeded.wire.exchange import Request


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/messages?beta=true", True),
        ("/model/m/invoke", True),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/m:streamRawPredict", True),
        ("/v1/messages/count_tokens?beta=true", False),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict", False),
    ],
)
def test_model_calls(path, expected):
    assert messages.is_model_call(Request("POST", path, {}, {})) == expected


def test_side_request_is_no_turn():
    assert not messages.is_turn(Request("POST", "/v1/messages", {}, {"tools": [], "thinking": {"type": "disabled"}}))


def test_unstreamed_tool_call():
    reply = json.loads(messages.reply(Request("POST", "/v1/messages", {}, {}), ToolCall("Read", {"a": 1}), 7).body)
    assert reply["stop_reason"] == "tool_use"
    assert reply["content"] == [{"type": "tool_use", "id": "toolu_7", "name": "Read", "input": {"a": 1}}]
