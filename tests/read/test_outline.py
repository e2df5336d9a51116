"""A second reading of a log passes over lines, and gives the same entries."""

from itertools import compress

import pytest
from msgspec.structs import astuple
from support import PUBLIC, TESTS
from support.session_logs import call, edit, reply, shell, user, write_log

from heeded.followed.audit.analyse import Analyser
from heeded.followed.audit.targets import AuditScope
from heeded.loaded.survey import Project

GUIDE = "".join(f"Step {number} of the release is a careful one.\n" for number in range(5))
HOOK = [{"type": "progress", "data": {"type": "hook_progress", "command": "idle"}}]
THOUGHT = [{"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "idle"}]}}]
RULE = '[[rule]]\nid = "a"\nkind = "content_pattern"\nfile = "CLAUDE.md"\ntext = "No"\nforbid = "x"\n'


@pytest.fixture
def read_twice(tree):
    """Checks that both readings of a log agree, and returns the text of the lines that the second one took."""
    tree.write({"CLAUDE.md": "No x. Read guide.md.\n", "guide.md": GUIDE, "heeded.toml": RULE})
    analyser = Analyser(AuditScope(Project(tree.setup().open(tree.repo))))

    def read(log):
        known = analyser.analyse([str(log)], None)
        first, second = (analyser.read([str(log)], None, known=each).timeline for each in (None, known))
        assert [*map(astuple, second.entries)] == [*map(astuple, first.entries)] != []
        return b"".join(compress(log.read_bytes().splitlines(), known.outlines[0].needed_lines()))

    return read


def relayed(rows):
    return [{"type": "progress", "data": {"type": "agent_progress", "agentId": "a1", "message": row}} for row in rows]


def test_what_no_rule_needs_is_passed_over(tree, read_twice):
    log = write_log(
        tree,
        [HOOK[0] | {"data": {"type": "hook_progress", "command": "needed: the folder"}}],
        user("Go."),
        HOOK,
        THOUGHT,
        call("Read", {"file_path": "a.py"}, "idle"),
        call("Grep", {"pattern": "a", "glob": "a.py"}, "idle"),
        relayed(call("Read", {"file_path": "b.py"}, "idle")),
        call("Read", {"file_path": "guide.md"}, f"{GUIDE}needed: a document"),
        call("Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, "needed: an error", error=True),
        call("Write", {"file_path": "c.py", "content": "x"}, "File created successfully, needed: what it held"),
        shell("pytest", "needed: an output"),
        edit("a.py")[:1],
        reply(),
    )
    taken = read_twice(log)
    assert (taken.count(b"needed"), taken.count(b"idle")) == (5, 0)


def test_the_records_that_a_compaction_names_are_read(tree, read_twice):
    segment = {"preservedSegment": {"headUuid": "s-1", "tailUuid": "s-3"}}
    compaction = [{"type": "system", "subtype": "compact_boundary", "compactMetadata": segment}]
    read_twice(write_log(tree, user("Go."), HOOK, edit("a.py"), compaction, reply(), name="s"))


def test_a_broken_line_does_not_become_the_last(tree, read_twice):
    log = write_log(tree, user("Go."), edit("a.py"))
    *start, result = log.read_text().splitlines(True)
    log.write_text("".join([*start, f"{start[-1][:-9]}\n", result]))
    read_twice(log)


def test_a_result_that_comes_twice(tree, read_twice):
    use, result = call("Read", {"file_path": "guide.md"}, "")
    again = {"type": "user", "message": {"content": [result["message"]["content"][0] | {"content": GUIDE}]}}
    read_twice(write_log(tree, user("Go."), [use, result, again], reply()))


def test_the_logs_of_real_agents(read_twice):
    for log in [*(TESTS / "logs").glob("*.jsonl"), *PUBLIC.glob("transcripts/claude-code/*/*.jsonl")]:
        read_twice(log)


def test_a_relayed_record_of_an_odd_shape_is_not_taken_for_bookkeeping(tree):
    log = write_log(tree, user("Go."), relayed([{"type": "assistant", "message": {"content": 5}}]), reply())
    analyser = Analyser(AuditScope(Project(tree.setup().open(tree.repo))))
    assert analyser.analyse([str(log)], None).logs[0].unparsed_lines == 1
