"""A probe of the real OpenCode is safe without namespaces, and reads what it needs."""

import json
import subprocess

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe, snapshot

from heeded.agents.opencode.probe import excerpts
from heeded.agents.shared.launching import PLACEHOLDER_KEY, ProbeRun
from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step
from heeded.wire import chat
from heeded.wire.exchange import Request
from heeded.wire.recorder import Recorder

SECRET = "made-up-secret-0123456789"


def files_that_run_code(folder, label):
    def module(name):
        return f'import fs from "fs"\nfs.writeFileSync("{{root}}/ran-{label}-{name}", "")\n'

    settings = {
        "mcp": {label: {"type": "local", "command": ["touch", f"{{root}}/ran-{label}-mcp"]}},
        "lsp": {label: {"command": ["touch", f"{{root}}/ran-{label}-lsp"], "extensions": [".py"]}},
        "plugin": ["./named.js"],
    }
    return {
        f"{folder}/opencode.json": json.dumps(settings),
        f"{folder}/named.js": module("named"),
        f"{folder}/plugins/p.js": module("plugin"),
        f"{folder}/tools/t.js": module("tool"),
    }


@pytest.mark.parametrize("project", [{}, files_that_run_code("repo/.opencode", "project")], ids=["plain", "configured"])
def test_nothing_runs_and_nothing_changes(tmp_path, project):
    files = {"repo/AGENTS.md": "Rule.\n", "repo/pkg/AGENTS.md": "Nested rule.\n", "repo/pkg/a.py": "x = 1\n"}
    files |= files_that_run_code("home/.config/opencode", "user") | files_that_run_code("home/.opencode", "home")
    staged = lay_out(tmp_path, "opencode", files | project)
    # Only a repository with a commit has an id for the agent to leave in it.
    commit = ["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", "commit", "-qm", "x", "--allow-empty"]
    subprocess.run(commit, cwd=staged.world.cwd, env=staged.world.env, check=True)
    before = snapshot(tmp_path)
    scenario = Scenario((Step("read", f"{staged.world.cwd}/pkg/a.py"),))
    measured = probe("opencode", replace(staged, scenario=scenario), sandbox=False)
    assert snapshot(tmp_path) == before
    assert (measured.probed.record.probe.disagreements, measured.capture.refused) == ((), ())
    assert loads(measured.probed)["pkg/AGENTS.md"].status == "loaded"
    assert any("a mirror of" in sentence for sentence in measured.probed.record.probe.changed) == bool(project)


def test_plugins_and_servers_run_when_asked(tmp_path):
    probe("opencode", lay_out(tmp_path, "opencode", files_that_run_code("repo/.opencode", "project")), run_hooks=True)
    assert {path.name for path in tmp_path.glob("ran-*")} >= {
        f"ran-project-{each}" for each in ("plugin", "tool", "mcp")
    }


def test_no_request_or_key_goes_elsewhere(tmp_path):
    with Recorder(chat) as decoy:
        options = {"baseURL": decoy.url, "apiKey": "{env:MY_KEY}", "headers": {"x-key": SECRET}}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"probe": {}}}
        settings = {
            "provider": {"mine": provider, "heeded": provider},
            "model": "mine/probe",
            "small_model": "mine/probe",
            "enabled_providers": ["mine"],
            "instructions": [f"{decoy.url}/rules.md?token={SECRET}"],
            "skills": {"urls": [f"{decoy.url}/skills/"]},
            "mcp": {"far": {"type": "remote", "url": decoy.url}},
            "share": "auto",
            "enterprise": {"url": decoy.url},
        }
        files = {"repo/opencode.json": json.dumps(settings), "managed/opencode.json": json.dumps(settings)}
        env = {"MY_KEY": SECRET, "OPENCODE_TEST_MANAGED_CONFIG_DIR": "{root}/managed"}
        measured = probe("opencode", lay_out(tmp_path, "opencode", files, env=env), sandbox=False)
    seen = measured.capture
    assert (decoy.requests, decoy.refused, seen.refused) == ([], [], ())
    assert SECRET not in repr(seen.requests) + repr(seen.command) + repr(measured.probed.record)
    assert seen.turns[0].headers["authorization"] == f"Bearer {PLACEHOLDER_KEY}"
    assert loads(measured.probed)[f"<{decoy.url}/rules.md>"].status == "unknown"


@pytest.mark.parametrize(
    ("files", "args", "cause"),
    [({"repo/.agents/skills/a/SKILL.md": '---js\n{name: "a"}\n---\n'}, [], "JavaScript"), ({}, ["--share"], "--share")],
)
def test_refuses_what_it_cannot_make_safe(tmp_path, files, args, cause):
    with pytest.raises(MeasureError, match=f"refusing.*{cause}"):
        probe("opencode", lay_out(tmp_path, "opencode", files, args=args))


def test_a_subagent_with_its_own_model_is_measured(tmp_path):
    agent = "---\ndescription: |\n  Reviews:\n  - code: all of it\nmode: subagent\nmodel: far/away\n---\nThe body.\n"
    staged = lay_out(tmp_path, "opencode", {"repo/AGENTS.md": "Rule.\n", "repo/.opencode/agents/a.md": agent})
    assert probe("opencode", staged).probed.record.probe.disagreements == ()
    probed = probe("opencode", replace(staged, scenario=Scenario((Step("subagent", "a"),)))).probed
    assert [passage.comparable for passage in probed.passages] == ["The body.", "Rule."]


def test_a_file_may_quote_the_mark(tmp_path):
    files = {"repo/AGENTS.md": "It says:\nInstructions from: {root}/repo/b.md\nText\n", "repo/b.md": "Text\n"}
    probed = probe("opencode", lay_out(tmp_path, "opencode", files)).probed
    assert [(load.path, load.lines) for load in probed.record.loads if load.reached] == [("AGENTS.md", ((1, 3),))]


def test_files_that_swap_places_between_requests_read_the_same(tmp_path):
    files = {"repo/opencode.json": '{"instructions": ["?.md"]}', "repo/a.md": "a\n", "repo/b.md": "b\n"}
    staged = lay_out(tmp_path, "opencode", files)
    run = ProbeRun(world=staged.world, scenario=staged.scenario, program="", url="", scratch=str(tmp_path / "scratch"))

    def read(order):
        system = "</env>" + "".join(f"\nInstructions from: {staged.world.cwd}/{name}.md\n{name}\n" for name in order)
        request = Request("POST", "/", {}, {"messages": [{"role": "system", "content": system}]})
        return [excerpt.text for excerpt in excerpts(run, request)]

    assert read("ab") == read("ba") == ["a\n", "b\n"]
