"""Record files as they reach heeded: pasted, foreign, huge, hostile, or from another version."""

import html
import json
import textwrap

import pytest
from fuzzing.records import RECORD, SENT, TEXT
from msgspec.structs import replace
from support import TESTS, mishaps

import heeded
from heeded import InputError
from heeded.loaded.record.files import parse_records, read_records, records_text
from heeded.loaded.record.store import shareable

STORED = TESTS / "stored"
BARE = json.loads(TEXT)["records"][0]


def each_line(change):
    return "\n".join(map(change, TEXT.split("\n")))


PASTED = {
    "fenced": f'See {{"this"}} and {{"a": 1}}:\n```json\n{TEXT}```\nThanks {{',
    "quoted": each_line("> > {}".format),
    "curled": TEXT.replace('"', "“").replace("“,", "”,").replace("“:", "”:"),
    "hard spaces": TEXT.replace("  ", "\u00a0\u202f").replace("{", "{\u200b"),
    "escaped": html.escape(TEXT),
    "terminal": each_line(lambda line: "\n".join(line[start : start + 61] for start in range(0, len(line), 61))),
    "mail": each_line(lambda line: textwrap.fill(line, 84, break_on_hyphens=False)).replace("\n", "\r\n"),
    "sorted": json.dumps({"costs": [{"agent": "codex"}], **json.loads(TEXT)}, sort_keys=True),
    "coloured": each_line("\x1b[1;34m{}\x1b[0m".format),
    "with points": json.dumps(json.loads(TEXT, parse_int=float)),
    "list": json.dumps([BARE]),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", PASTED)
def test_a_pasted_record_is_the_same_record(form, encoding):
    assert parse_records(PASTED[form].encode(encoding), "it") == [RECORD]


def test_a_record_cut_anywhere_is_never_taken_for_whole():
    for end in range(len(TEXT.rstrip())):
        with pytest.raises(InputError, match="cut short" if end > 14 else None):
            parse_records(f"```\n{TEXT[:end]}\n```".encode(), "it")
    with pytest.raises(InputError, match="start is missing"):
        parse_records(TEXT[TEXT.index('"loads"') :].encode(), "it")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: TEXT.replace("a b/", "a\nb/"), "line 16 was wrapped"),
        (lambda: TEXT + TEXT, "holds 2 records of codex"),
        (lambda: '{"schema": 1, "records": []}', "holds no record"),
        (lambda: '{"schema": 2, "runs": {}}', "needs a newer heeded"),
        (lambda: '{"records": ' + "[" * 1_000_000, "nested too deeply"),
        (lambda: '{"a":1}' * 1_000_000, "save the record alone"),
        (lambda: '{"agent": "\U0001f600' + "ab\n" * 10_000_000, "cut short"),
        (lambda: "&quot;" + "&a" * 15_000_000, "holds no JSON object"),
        (lambda: '{"records": [' + "{}," * 10_000_000, "commas and brackets"),
        (lambda: '{"a" ' * 400_000, "broken in line 1"),
        (lambda: " " * (33 << 20), "over 32 MiB"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(tree, text, cause):
    (tree.repo / "a.json").write_text(text())
    done = mishaps.capped(tree, "diff", "a.json", "a.json")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_many_loads_and_long_ranges_compare_within_the_cap(tree):
    for name, last in (("a", 30_000_000), ("b", 20)):
        loads = [replace(SENT, path=f"{name}{number}.md", sha=f"{name}{number}") for number in range(15_000)]
        record = replace(RECORD, loads=(replace(SENT, lines=((1, last),), sha=name), *loads))
        (tree.repo / name).write_text(records_text([record]))
    assert "only A gets lines 21-30000000" in " ".join(mishaps.capped(tree, "diff", "a", "b").stdout.split())


def test_a_record_without_hashes_is_compared_by_its_lines_and_digest():
    foreign = replace(RECORD, loads=tuple(replace(load, sha=None) for load in RECORD.loads))
    assert heeded.diff(foreign, RECORD).verdict == "same"
    assert heeded.diff(replace(foreign, digest="sha256:0"), RECORD).diffs[0].summary == "Different instruction set."


def test_control_characters_do_not_reach_the_terminal(tree):
    hostile = TEXT
    for word in ("AGENTS.md", "shadowed", "agents-md", "shop", "1.2.3", "GATE"):
        hostile = hostile.replace(word, f"{word}\\u001b]0;x\\u0007\\u009b\\r")
    tree.write({"home/.local/state/heeded/records/0123456789.json": hostile, "b.json": TEXT})
    for command in (["records"], ["records", "show"], ["diff", "0123", "b.json"]):
        printed = tree.run(*command).stdout
        assert "agents-md" in printed and not set(printed) & set("\x1b\x07\x9b")


def test_only_the_home_folder_itself_is_hidden(tree):
    world = replace(tree.setup().open(tree.repo), home="/root")
    notes = (
        "docs/root-cause.md",
        "/rootless/a",
        "in /root/a and /root.",
        "projects/-root-app/memory",
        "the-root-cause",
    )
    assert shareable(replace(RECORD, notes=notes), world).notes == (
        *notes[:2],
        *("in ~/a and ~.", "projects/HOME-app/memory", "the-root-cause"),
    )


def test_a_revision_of_a_strangers_repository_runs_nothing_and_shows_nothing_from_outside(tree):
    mark, program = tree.root / "ran", tree.root / "program"
    program.write_text(f"#!/bin/sh\ntouch {mark}\n")
    program.chmod(0o755)
    tree.write({"home/private.md": "---\ndescription: PRIVATE\n---\nPRIVATE @PRIVATE.md\n", "AGENTS.md": "One.\n"})
    tree.write({".gitattributes": "* filter=x diff=x\n"}).commit()
    link = {"symlink": str(tree.home / "private.md")}
    tree.write({"CLAUDE.md": "@~/private.md\n", "GEMINI.md": link, ".claude/skills/a/SKILL.md": link}).commit()
    for key in ("core.fsmonitor", "core.pager", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"):
        tree.git("config", key, str(program))
    tree.write({"AGENTS.md": "Two.\n"})
    for arguments in (["HEAD~1", "HEAD"], ["HEAD~1", ".", "--format", "json"]):
        done = tree.run("diff", *arguments)
        assert (done.returncode, "PRIVATE" in done.stdout + done.stderr) == (1, False), done.stdout
    start = {"hook_event_name": "SessionStart", "session_id": "1", "cwd": "."}
    tree.run("hook", "run", "--agent", "claude", stdin=json.dumps(start))
    assert (tree.json("records")["records"][0]["run"]["dirty"], mark.exists()) == (None, False)


def test_a_record_of_schema_1_opens_whole():
    assert read_records(str(STORED / "record-v1/0123456789.json")) == [RECORD]
