"""What an agent sends on one connection: framing, compression, WebSocket frames and JSON."""

import contextlib
import gzip
import json
import zlib

import zstandard
from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameProtocol

from heeded.wire.exchange import BadRequest
from heeded.wire.framing import Framing, Head, RawRequest

BODY = json.dumps({"model": "m", "input": [{"role": "user", "content": "Hi \ud83d \U0001f600 \\ud83d"}]}).encode()
CHUNKED = b"POST /b HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"


def post(body, encoding="identity"):
    fields = f"Host: h\r\nContent-Encoding: {encoding}\r\nContent-Length: {len(body)}"
    return f"POST /v1/x HTTP/1.1\r\n{fields}\r\n\r\n".encode() + body


def over_a_socket(*texts, compressed=True):
    deflate = PerMessageDeflate()
    deflate.finalize("permessage-deflate")
    frames = FrameProtocol(client=True, extensions=[deflate] * compressed)
    sent = [frames.ping(), *(frames.send_data(text, fin=text is texts[-1]) for text in texts), frames.close(1000)]
    return b"GET /v1/responses HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\n\r\n" + b"".join(sent)


def seeds():
    yield post(BODY) + b"GET /models HTTP/1.1\r\nHost: h\r\n\r\n" + post(BODY)
    yield post(gzip.compress(BODY, mtime=0), "gzip")
    yield post(zlib.compress(BODY), "deflate")
    yield post(zstandard.compress(BODY), "zstd")
    yield CHUNKED + b'3;x\r\n{"a\r\n4\r\n":1}\r\n0\r\nEnd: 1\r\n\r\n'
    for compressed in (True, False):
        yield over_a_socket(BODY[:9].decode(), BODY[9:].decode(), compressed=compressed)


def relayed(data, size):
    """The bytes that a proxy would pass on, and the bodies that it would read."""
    framing, passed, bodies = Framing(), b"", []
    with contextlib.suppress(BadRequest):
        for start in range(0, len(data), size):
            for piece in framing.feed(data[start : start + size]):
                if isinstance(piece, RawRequest):
                    with contextlib.suppress(BadRequest):
                        bodies.append(json.dumps(piece.request().body, ensure_ascii=False).encode())
                else:
                    passed += piece.raw if isinstance(piece, Head) else piece
    return passed, bodies


def check(data):
    passed, bodies = relayed(data, len(data) + 1)
    assert data.startswith(passed)
    assert relayed(data, 7) == (passed, bodies)
