"""Past a limit a scan says so, and within the limits it ends: both in 1 GB and 10 s."""

import json

import pytest
from support.hostile import MIB, PAST_A_LIMIT, WITHIN_THE_LIMITS
from support.mishaps import capped

from heeded.agents import agent_names

EVERY_AGENT = [word for name in agent_names() for word in ("--agent", name)]
ONLY_NOTED = ("mentions", "references", "numbers")


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_scan_names_the_file_and_the_limit_that_it_passes(tree, name):
    make, limit = PAST_A_LIMIT[name]
    files = make()
    done = capped(tree.write(files), "scan", *EVERY_AGENT, "--format", "json")
    if "heeded.toml" in files:
        assert (done.returncode, limit in done.stderr) == (2, True)
        return
    report = json.loads(done.stdout)
    assert len(report["records"]) == len(agent_names())
    said = [one["message"] for one in report["findings"] if one["check"] == "over-limit" and one["path"] in files]
    if name in ONLY_NOTED:
        said = [*report["notes"], *(note for record in report["records"] for note in record["notes"])]
    assert any(limit in sentence and any(path in sentence for path in files) for sentence in said)
    assert not any(limit in one["message"] for one in report["findings"] if one["check"] != "over-limit")


@pytest.mark.parametrize("name", WITHIN_THE_LIMITS)
def test_a_scan_ends_on_awkward_input_within_the_limits(tree, name):
    done = capped(tree.write(WITHIN_THE_LIMITS[name]()), "scan", *EVERY_AGENT, "--format", "json")
    assert done.returncode in (0, 1), done.stderr
    assert len(json.loads(done.stdout)["records"]) == len(agent_names())


def test_the_start_of_a_huge_file_is_still_predicted(tree):
    (record,) = tree.write({"AGENTS.md": "1234567\n" * 2 * MIB}).scan("codex").records
    (load,) = record.loads
    assert (load.status, load.bytes, load.cut_line) == ("truncated", 32768, 4097)


def test_a_state_file_that_has_grown_past_the_limit_does_not_end_the_scan(tree):
    tree.write({"CLAUDE.md": "Hello.\n", "home/.claude.json": json.dumps({"history": "a" * 9 * MIB})})
    (record,) = tree.scan("claude").records
    assert record.starts
    assert [load.status for load in record.loads] == ["loaded"]
    assert "~/.claude.json are left out" in " ".join(record.notes)
