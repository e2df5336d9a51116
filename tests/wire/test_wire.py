"""Reading requests: what is read, and where the limits lie."""

import copy
import gzip
import json
import socket
import tracemalloc
import zlib

import pytest
import zstandard
from fuzzing import model_requests
from fuzzing.wire import over_a_socket, post, relayed, seeds

from heeded.wire import messages
from heeded.wire.exchange import MAX_BYTES, MAX_DEPTH, MAX_VALUES, BadRequest
from heeded.wire.framing import Framing, RawRequest
from heeded.wire.recorder import Recorder


def bodies(data):
    return [piece.request().body for piece in Framing().feed(data) if isinstance(piece, RawRequest)]


def test_every_framing_and_encoding_gives_the_text():
    found = [body for seed in seeds() for body in bodies(seed) if "input" in body]
    assert [body["input"][0]["content"] for body in found] == ["Hi \ufffd \U0001f600 \\ud83d"] * 7


def test_every_byte_is_handed_back_however_the_stream_is_cut():
    for seed in seeds():
        assert {relayed(seed, size)[0] for size in (1, 7, len(seed))} == {seed}


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def bomb(packer):
    return b"".join(packer.compress(b" " * MAX_BYTES) for _ in range(4)) + packer.flush()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: post(bomb(zlib.compressobj(1)), "deflate"), "over 64 MiB once decompressed"),
        (lambda: post(bomb(zstandard.ZstdCompressor().compressobj()), "ZSTD"), "over 64 MiB once decompressed"),
        (lambda: over_a_socket(" " * 2 * MAX_BYTES), "over 64 MiB"),
        (lambda: post(b" " * (MAX_BYTES + 1)), "over 64 MiB"),
        (lambda: post(gzip.compress(b'{"a":[' + b"{}," * MAX_VALUES), "gzip"), "commas and brackets"),
        (lambda: post(nested(MAX_DEPTH + 1)), "nested over 200"),
        (lambda: post(nested(100_000)), "nested over 200"),
        (lambda: post(b"{}", "br"), "other than gzip"),
        (lambda: b"GET /" + b"a" * 300_000, "head is over 256 KiB"),
        (lambda: b"GET /" + b"a" * (256 << 10) + b" HTTP/1.1\r\nHost: h\r\n\r\n", "head is over 256 KiB"),
        (lambda: b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: -1\r\n\r\n", "not valid HTTP/1.1$"),
    ],
)
def test_past_a_limit_a_request_is_refused_in_bounded_memory(make, cause):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(BadRequest, match=cause):
            bodies(data)
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_BYTES
    finally:
        tracemalloc.stop()


def test_just_within_the_limit_it_is_read():
    assert bodies(post(nested(MAX_DEPTH)))[0]


def test_the_recorder_stops_at_a_request_that_it_cannot_read():
    with Recorder(messages) as recorder, socket.create_connection(("127.0.0.1", recorder.port), 30) as client:
        client.sendall(post(b"{}", "br"))
        assert client.recv(12) == b"HTTP/1.1 400"
        assert recorder.finished.is_set() and "compressed" in recorder.unreadable


def damaged(value):
    """The value with each of its parts in turn replaced by one of another type."""
    yield from (each for each in (None, 1, "x", [1], {"a": []}) if type(each) is not type(value))
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner in damaged(value[key]):
            (changed := copy.copy(value))[key] = inner
            yield changed


def test_a_value_of_the_wrong_type_anywhere_does_not_stop_a_record():
    for seed in model_requests.seeds():
        for body in damaged(json.loads(seed[2:])):
            model_requests.check(seed[:2] + json.dumps(body).encode())
