"""A record file as it was pasted: read, written again, compared and printed."""

import msgspec

from heeded import InputError
from heeded.loaded.compare.diff import Diff, Side, diff_records
from heeded.loaded.record.files import parse_records, records_text
from heeded.loaded.record.store import StoredRecord
from heeded.model.record import Budget, Compaction, Flag, Load, LoadRecord, RunNotes, Thread
from heeded.render.gates import diff_text, records_table
from heeded.render.style import Style

SENT = Load(path="AGENTS.md", kind="instructions", status="truncated", lines=((1, 4), (7, 9)), cut_line=10, sha="ab")
LOST = Load(path="a b/CLAUDE.md", kind="instructions", status="skipped", reason="shadowed", by="AGENTS.md")
RECORD = LoadRecord(
    agent="codex",
    version="1.2.3",
    cwd=".",
    evidence="recorded",
    digest="sha256:" + "0123456789abcdef" * 4,
    mode="agents-md",
    flags=(Flag("f", "off", "GATE"),),
    budgets=(Budget("size", 9, 8),),
    loads=(SENT, LOST),
    run=RunNotes(
        id="0123456789",
        started="2026-01-02T03:04:05Z",
        project="shop",
        subagents=(Thread("helper", 1, (SENT,)),),
        compactions=(Compaction(2, ("AGENTS.md",)),),
        changed=("It took the proxy for a custom endpoint, which may change its list of models and their defaults.",),
    ),
)
TEXT = records_text([RECORD])


def seeds():
    yield TEXT.encode()
    yield msgspec.json.encode(RECORD)
    yield TEXT.encode("utf-16")
    yield ("Here {it} is:\n> ```json\n> " + TEXT.replace("\n", "\r\n> ").replace('"', "”") + "```").encode()


def check(data):
    try:
        records = parse_records(data, "it")
    except InputError:
        return
    assert parse_records(records_text(records).encode(), "it") == records
    for record in records:
        assert diff_records(Side(record), Side(record)).verdict == "same"
        pair = (diff_records(Side(record), Side(RECORD)), diff_records(Side(RECORD), Side(record)))
        assert pair[0].verdict == pair[1].verdict
        shown = diff_text(Diff(verdict=pair[0].verdict, diffs=pair), Style())
        shown += records_table([StoredRecord("", record)], Style())
        assert not set("".join(shown)) & set("\x00\x07\x1b\x7f\x9b\r\n")
