"""Decoding a request's body, within limits that no agent's request comes near."""

import zlib
from typing import Any

from heeded.text.settings import is_deeper_than
from heeded.wire.exchange import parse_body

MAX_BYTES = 64 * 1024 * 1024
MAX_VALUES = 2_000_000
MAX_DEPTH = 200
TOO_LARGE = f"a request is over {MAX_BYTES >> 20} MiB"
_PIECE = 1 << 20


class BadRequest(ValueError):
    """A request is malformed or past a limit. The message never quotes it."""


def read_body(data: bytes, encoding: str = "") -> dict[str, Any]:
    """Return the body's JSON object, or an empty one. `encoding` is the Content-Encoding header."""
    for name in reversed(encoding.lower().replace(",", " ").split()[:2]):
        data = _decompressed(data, name)
        if len(data) > MAX_BYTES:
            raise BadRequest(f"{TOO_LARGE} once decompressed")
    if not data[:_PIECE].lstrip().startswith(b"{"):
        return {}
    # A value takes up to a hundred times its bytes in memory, so they are counted before they are built.
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise BadRequest(f"a request has over {MAX_VALUES:,} commas and brackets")
    body = parse_body(data)
    if is_deeper_than(body, MAX_DEPTH) or (not body and b'"' in data):
        raise BadRequest(f"a request's JSON is broken, or nested over {MAX_DEPTH} deep")
    return body


def _decompressed(data: bytes, name: str) -> bytes:
    """Decompress the data, stopping just past the size limit."""
    if name == "identity":
        return data
    if name == "zstd":
        return _from_zstd(data)
    if name not in ("gzip", "x-gzip", "deflate"):
        raise BadRequest("a request is compressed by a method other than gzip, deflate and zstd")
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_BYTES + 1)
    except zlib.error:
        raise BadRequest(f"a request is not valid {name}") from None


def _from_zstd(data: bytes) -> bytes:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    whole = bytearray()
    try:
        while len(whole) <= MAX_BYTES and (piece := reader.read(_PIECE)):
            whole += piece
    except zstandard.ZstdError:
        raise BadRequest("a request is not valid zstd") from None
    return bytes(whole)
