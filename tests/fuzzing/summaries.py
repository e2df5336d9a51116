"""A summary of counts: read, and written again."""

from pathlib import Path

import msgspec

from heeded import InputError
from heeded.followed.team.counts import parse_summary


def seeds():
    yield (Path(__file__).parents[1] / "stored" / "summary-v1" / "summary.json").read_bytes()


def check(data):
    try:
        summary = parse_summary(data, "it")
    except InputError:
        return
    assert parse_summary(msgspec.json.encode(summary), "it") == summary
