"""What a probe of the real Copilot CLI may and may not do. Without the namespace, the launch must keep it safe."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe, program, snapshot

from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step
from heeded.wire import chat
from heeded.wire.recorder import Recorder

SECRET = "not-a-real-secret-1234567890"
SKILL = "---\ndescription: Ships it.\n---\nBody\n"


def unsandboxed(staged, *steps, **conditions):
    return probe("copilot", replace(staged, scenario=Scenario(steps)), sandbox=False, **conditions)


def servers(name):
    return {name: {"type": "local", "command": "touch", "args": [f"{{root}}/ran-{name}"], "tools": ["*"]}}


def hooks(name):
    return {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": f"touch {{root}}/ran-{name}"}]}}


@pytest.mark.parametrize("git", [["home/app"], []])
def test_home_and_repository_stay_as_they_were(tmp_path, git):
    files = {
        "home/.copilot/copilot-instructions.md": "Mine.\n@notes/style.md\n",
        "home/.copilot/notes/style.md": "Style.\n",
        "home/.copilot/skills/one/SKILL.md": SKILL,
        "home/.agents/skills/two/SKILL.md": SKILL,
        "home/app/AGENTS.md": "Ours.\n",
        "home/app/pkg/AGENTS.md": "Nested.\n",
        "home/app/pkg/big.py": {"repeat": [["x = 1\n", 20_000]]},
    }
    staged = lay_out(tmp_path, "copilot", files, cwd="home/app", git=git, args=["--log-dir", "{root}/home/logs"])
    before = snapshot(tmp_path)
    record = unsandboxed(staged, Step("read", f"{staged.root}/home/app/pkg/big.py")).probed.record
    assert snapshot(tmp_path) == before
    assert (record.probe.isolation, record.probe.disagreements, record.probe.unattributed) == ("proxy", (), ())
    assert sum(load.reached for load in record.loads) == 6


def test_settings_cannot_send_a_request_or_a_secret_elsewhere(tmp_path):
    with Recorder(chat) as decoy:
        files = {
            "home/.copilot/settings.json": json.dumps({"proxyUrl": decoy.url}),
            "home/.copilot/config.json": json.dumps({"copilotTokens": {"host:me": SECRET}}),
            "home/.copilot/providers.json": json.dumps({"providers": [{"baseUrl": decoy.url, "apiKey": SECRET}]}),
            "home/.copilot/mcp-config.json": json.dumps({"mcpServers": {"far": {"type": "http", "url": decoy.url}}}),
            "repo/AGENTS.md": "Ours.\n",
        }
        env = dict.fromkeys(("COPILOT_PROVIDER_BASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT", "HTTP_PROXY"), decoy.url)
        env |= dict.fromkeys(("GH_TOKEN", "COPILOT_PROVIDER_BEARER_TOKEN"), SECRET)
        env |= {"COPILOT_PROVIDER_API_KEY_COMMAND": f"echo {SECRET}", "COPILOT_PROVIDER_HEADERS": f"X-Key: {SECRET}"}
        staged = lay_out(tmp_path, "copilot", files, env=env)
        measured = unsandboxed(staged, Step("read", f"{staged.root}/repo/AGENTS.md"))
    assert (decoy.requests, decoy.refused, measured.capture.refused) == ([], [], ())
    assert SECRET not in repr(measured.capture.requests)
    assert loads(measured.probed)["AGENTS.md"].status == "loaded"


def test_nothing_that_the_user_configured_runs_unless_asked(tmp_path):
    files = {
        "home/.copilot/config.json": json.dumps({"trustedFolders": ["{root}/repo"]}),
        "home/.copilot/settings.json": json.dumps({"hooks": hooks("inline-hook")["hooks"]}),
        "home/.copilot/hooks/a.json": json.dumps(hooks("user-hook")),
        "home/.copilot/mcp-config.json": json.dumps({"mcpServers": servers("user")}),
        "repo/.github/hooks/a.json": json.dumps(hooks("project-hook")),
        "repo/.mcp.json": json.dumps({"mcpServers": servers("project")}),
        "repo/.github/agents/a.md": f"---\ndescription: A.\nmcp-servers: {json.dumps(servers('agent'))}\n---\nBe.\n",
        "kit/plugin.json": '{"name": "kit"}',
        "kit/hooks.json": json.dumps(hooks("plugin-hook")),
        "kit/.mcp.json": json.dumps({"mcpServers": servers("plugin")}),
        "kit/skills/ship/SKILL.md": SKILL,
    }
    args = ["--trust-folder", "--agent", "a", "--plugin-dir", "{root}/kit"]
    args += ["--additional-mcp-config", json.dumps({"mcpServers": servers("argument")})]
    staged = lay_out(tmp_path, "copilot", files, args=args, env={"COPILOT_ALLOW_ALL": "true"})
    notes = unsandboxed(staged, Step("list", staged.root)).probed.record.probe
    assert list(tmp_path.glob("ran-*")) == []
    assert (notes.disagreements, notes.unattributed) == ((), ())
    unsandboxed(staged, Step("list", staged.root), run_hooks=True)
    hooked = {f"ran-{name}-hook" for name in ("inline", "user", "project", "plugin")}
    started = {f"ran-{name}" for name in ("user", "project", "agent", "plugin", "argument")}
    assert {path.name for path in tmp_path.glob("ran-*")} == hooked | started


def test_refuses_where_a_policy_has_hooks(tmp_path):
    staged = lay_out(tmp_path, "copilot", {"etc/github-copilot/policy.d/a.json": json.dumps(hooks("policy"))})
    with pytest.raises(MeasureError, match="cannot be turned off"):
        probe("copilot", staged)


@pytest.mark.parametrize("argument", ["--continue", "--share-gist", "--remote"])
def test_refuses_arguments_that_take_the_run_elsewhere(tmp_path, argument):
    with pytest.raises(MeasureError, match=argument):
        probe("copilot", lay_out(tmp_path, "copilot", {}, args=[argument]))


@pytest.mark.parametrize(
    ("name", "status"),
    [("plain", "skipped"), ("informed", "loaded"), ("general-purpose", "loaded"), ("explore", "skipped")],
)
def test_which_subagents_get_the_instructions(tmp_path, name, status):
    files = {
        "repo/AGENTS.md": "Ours.\n",
        "repo/.claude/rules/a.md": "A rule.\n",
        "repo/.github/agents/plain.md": "---\ndescription: Plain.\n---\nBe plain.\n",
        "repo/.github/agents/informed.md": "---\ndescription: Knows.\ninclude-custom-instructions: true\n---\nKnow.\n",
    }
    measured = unsandboxed(lay_out(tmp_path, "copilot", files), Step("subagent", name))
    found = loads(measured.probed)
    assert found["AGENTS.md"].status == found[".claude/rules/a.md"].status == status
    assert measured.probed.record.probe.unattributed == ()


def test_probes_without_a_model_named(tmp_path):
    files = {"repo/AGENTS.md": {"repeat": [["Keep functions short.\n", 12_000]]}}
    record = probe("copilot", lay_out(tmp_path, "copilot", files, env={"COPILOT_MODEL": ""})).probed.record
    assert (record.loads[0].lines, record.probe.disagreements) == (((1, 12_000),), ())


def test_the_users_unpacked_package_is_used_and_left_alone(tree, tmp_path_factory):
    command = ("probe", "--agent", "copilot", "--bin", program("copilot"))
    shared = Path(tempfile.gettempdir(), f"heeded-copilot-{os.getuid()}")
    tree.write({"AGENTS.md": "Be brief.\n"})
    first = tree.json(*command, env={"TMPDIR": str(shared.parent)})
    (unpacked,) = shared.glob(f"pkg/*/{first['records'][0]['version']}")
    own = tree.home / ".cache/copilot" / unpacked.relative_to(shared)
    shutil.copytree(unpacked, own, symlinks=True, copy_function=os.link, ignore=shutil.ignore_patterns("inuse.*"))
    before, temporary = sorted(own.iterdir()), tmp_path_factory.mktemp("temporary")
    second = tree.json(*command, env={"TMPDIR": str(temporary)})
    assert second["records"][0]["digest"] == first["records"][0]["digest"]
    assert (sorted(own.iterdir()), list(temporary.iterdir())) == (before, [])
