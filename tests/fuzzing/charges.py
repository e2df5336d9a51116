"""A line of the journal of spending: read, and written again."""

from pathlib import Path

import msgspec

from heeded import InputError
from heeded.experiment.spending import parse_charge


def seeds():
    yield from (Path(__file__).parents[1] / "stored" / "spending-v1" / "spending.jsonl").read_bytes().splitlines()


def check(data):
    try:
        charge = parse_charge(data, "it")
    except InputError:
        return
    assert charge is None or parse_charge(msgspec.json.encode(charge), "it") == charge
