"""One repository that holds only AGENTS.md, as the releases around the incident see it."""

import json

import pytest
from support import lay_out, loads, predict, probe

from heeded.model.errors import MeasureError

FILES = {"repo/AGENTS.md": "Run the tests before each commit.\n"}
FLAG_ON = {"home/.claude.json": json.dumps({"cachedGrowthBookFeatures": {"tengu_agents_md_mod": True}})}


def by_scan(staged):
    return predict("claude", staged)


def by_probe(staged):
    measured = probe("claude", staged)
    assert measured.probed.record.evidence == "probed"
    assert measured.probed.record.probe.disagreements == ()
    return measured.probed


def choosing(choice):
    options = {"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": choice}}}}
    return {"home/.claude/settings.json": json.dumps(options)}


@pytest.mark.parametrize("measure", [by_scan, by_probe])
def test_same_repository_differs_by_release(tmp_path, measure):
    old = measure(lay_out(tmp_path / "old", "claude", FILES, version="2.1.277"))
    assert old.record.mode == "none"
    assert (loads(old)["AGENTS.md"].status, loads(old)["AGENTS.md"].reason) == ("skipped", "flag_unavailable")
    assert [(flag.name, flag.state) for flag in old.record.flags] == [("tengu_agents_md_mod", "unavailable")]

    new = measure(lay_out(tmp_path / "new", "claude", FILES, version="2.1.281"))
    assert new.record.mode == "agents-md"
    assert (loads(new)["AGENTS.md"].status, loads(new)["AGENTS.md"].lines) == ("loaded", ((1, 1),))
    assert new.record.digest != old.record.digest


@pytest.mark.parametrize("measure", [by_scan, by_probe])
@pytest.mark.parametrize(
    ("env", "mode", "state", "gate"),
    [
        ({}, "agents-md", "on", "~/.claude.json"),
        ({"DISABLE_TELEMETRY": "1"}, "none", "unavailable", "DISABLE_TELEMETRY"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "none", "unavailable", "CLAUDE_CODE_USE_BEDROCK"),
    ],
)
def test_record_names_the_gate(tmp_path, measure, env, mode, state, gate):
    record = measure(lay_out(tmp_path, "claude", FILES | FLAG_ON, version="2.1.277", env=env)).record
    assert (record.mode, record.flags[0].state, record.flags[0].gate) == (mode, state, gate)


@pytest.mark.parametrize("measure", [by_scan, by_probe])
@pytest.mark.parametrize(
    ("mode", "more"),
    [
        ("agents-md", {"home/.claude/CLAUDE.md": "Mine.\n"}),
        ("claude-md", {"repo/CLAUDE.md": "Other.\n"}),
        ("import", {"repo/CLAUDE.md": "@AGENTS.md\n"}),
        ("both", {"repo/CLAUDE.md": "Other.\n"} | choosing("claude-md-and-agents-md")),
        ("managed-only", choosing("managed-only")),
        ("none", choosing("claude-md")),
    ],
)
def test_modes(tmp_path, measure, mode, more):
    assert measure(lay_out(tmp_path, "claude", FILES | more)).record.mode == mode


def test_probe_refuses_where_stopping_hooks_would_stop_agents_md(tmp_path):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    files = FILES | FLAG_ON | {"repo/.claude/settings.json": json.dumps(hooks)}
    staged = lay_out(tmp_path, "claude", files, version="2.1.277")
    with pytest.raises(MeasureError, match="would also turn AGENTS"):
        probe("claude", staged)
    assert probe("claude", staged, run_hooks=True).probed.record.mode == "agents-md"
