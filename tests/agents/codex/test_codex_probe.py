"""What a probe of the real Codex may and may not do. Without the namespace, the launch alone must keep it safe."""

import json

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe, snapshot

from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step
from heeded.wire import responses
from heeded.wire.recorder import Recorder

SECRET = "not-a-real-secret-1234567890"
TRUSTED = '[projects."{root}/repo"]\ntrust_level = "trusted"\n'
SKILL = "---\nname: ship\ndescription: Ships it.\n---\nBody\n"
PLUGIN = "home/.codex/plugins/cache/shop/kit/local"
REVIEWER = 'name = "reviewer"\ndescription = "Reviews."\ndeveloper_instructions = "Be strict."\n'


def unsandboxed(staged, *steps, **conditions):
    return probe("codex", replace(staged, scenario=Scenario(steps)), sandbox=False, **conditions)


def server(name):
    return f'[mcp_servers."{name}"]\ncommand = "touch"\nargs = ["{{root}}/ran-{name}"]\n'


def hooks(name):
    hook = {"type": "command", "command": f"touch {{root}}/ran-{name}"}
    return json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})


def ran(folder):
    return {path.name.removeprefix("ran-") for path in folder.glob("ran-*")}


def test_home_and_repository_stay_as_they_were(tmp_path):
    files = {
        "home/.codex/config.toml": 'sqlite_home = "{root}/home/db"\nlog_dir = "{root}/home/log"\n'
        '[features]\nmemories = true\n[plugins."kit@shop"]\n',
        "home/.codex/AGENTS.md": "Mine.\n",
        "home/.codex/skills/ship/SKILL.md": SKILL,
        "home/.codex/memories/memory_summary.md": "Remembered.\n",
        "home/.bashrc": "touch {root}/home/shell-started\n",
        "home/.bash_profile": "touch {root}/home/shell-started\n",
        f"{PLUGIN}/.codex-plugin/plugin.json": '{"name": "kit"}',
        f"{PLUGIN}/skills/ship/SKILL.md": SKILL,
        "repo/AGENTS.md": "Ours.\n",
    }
    staged = lay_out(tmp_path, "codex", files, args=["--trust", "-o", "{root}/repo/last.txt"])
    before = snapshot(tmp_path)
    record = unsandboxed(staged, Step("read", f"{staged.root}/repo/AGENTS.md")).probed.record
    assert snapshot(tmp_path) == before
    assert (record.probe.isolation, record.probe.disagreements, record.probe.unattributed) == ("proxy", (), ())
    assert sum(load.reached for load in record.loads) == 5


def test_settings_cannot_send_a_request_or_a_secret_elsewhere(tmp_path):
    with Recorder(responses) as decoy:
        settings = (
            f'model_provider = "mine"\nopenai_base_url = "{decoy.url}"\nchatgpt_base_url = "{decoy.url}"\n'
            f'[model_providers.mine]\nname = "m"\nbase_url = "{decoy.url}"\nexperimental_bearer_token = "{SECRET}"\n'
            f'[otel]\nexporter = {{ otlp-http = {{ endpoint = "{decoy.url}", protocol = "json" }} }}\n'
            f'[mcp_servers.far]\nurl = "{decoy.url}"\n{TRUSTED}'
        )
        files = {
            "home/.codex/config.toml": settings,
            "repo/.codex/config.toml": settings,
            "home/.codex/auth.json": json.dumps({"OPENAI_API_KEY": SECRET}),
            "repo/AGENTS.md": "Ours.\n",
        }
        env = {"OPENAI_API_KEY": SECRET, "CODEX_API_KEY": SECRET, "OPENAI_BASE_URL": decoy.url, "HTTP_PROXY": decoy.url}
        staged = lay_out(tmp_path, "codex", files, env=env, args=["-c", 'model_provider="mine"'])
        measured = unsandboxed(staged, Step("read", f"{staged.root}/repo/AGENTS.md"))
    assert (decoy.requests, decoy.refused) == ([], [])
    assert SECRET not in repr(measured.capture.requests)
    assert loads(measured.probed)["AGENTS.md"].status == "loaded"


def test_nothing_that_the_user_configured_runs_unless_asked(tmp_path):
    plugin_server = {"mcpServers": {"plugin": {"command": "touch", "args": ["{root}/ran-plugin"]}}}
    files = {
        "home/.codex/config.toml": f'{TRUSTED}{server("user")}[plugins."kit@shop"]\n',
        "home/.codex/hooks.json": hooks("user-hook"),
        "repo/.codex/config.toml": server("project"),
        "repo/.codex/hooks.json": hooks("project-hook"),
        "repo/.codex/agents/reviewer.toml": REVIEWER + server("subagent"),
        f"{PLUGIN}/.codex-plugin/plugin.json": '{"name": "kit"}',
        f"{PLUGIN}/.mcp.json": json.dumps(plugin_server),
        f"{PLUGIN}/skills/ship/SKILL.md": SKILL,
    }
    staged = lay_out(tmp_path, "codex", files, args=["--dangerously-bypass-hook-trust", "--enable", "hooks"])
    notes = unsandboxed(staged, Step("subagent", "reviewer")).probed.record.probe
    assert ran(tmp_path) == set()
    assert "Text from hooks and MCP servers." in notes.unseen
    unsandboxed(staged, Step("subagent", "reviewer"), run_hooks=True)
    assert ran(tmp_path) >= {"user", "project", "plugin", "user-hook", "project-hook"}


def test_started_at_home_the_users_servers_stay_off(tmp_path):
    settings = '[projects."{root}/home"]\ntrust_level = "trusted"\n' + server("user")
    staged = lay_out(tmp_path, "codex", {"home/.codex/config.toml": settings}, cwd="home", git=[])
    unsandboxed(staged, Step("list", staged.root))
    assert ran(tmp_path) == set()


@pytest.mark.parametrize(
    ("path", "text", "key"),
    [
        ("managed_config.toml", 'model_provider = "corp"', "model_provider"),
        ("managed_config.toml", server("corp") + "enabled = true", "mcp_servers.corp.enabled"),
        ("requirements.toml", "[features]\nhooks = true", "features.hooks"),
    ],
)
def test_refuses_where_managed_files_outrank_the_probe(tmp_path, path, text, key):
    with pytest.raises(MeasureError, match=f"{path} sets {key}"):
        probe("codex", lay_out(tmp_path, "codex", {f"etc/codex/{path}": text}))


@pytest.mark.parametrize("argument", ["--cloud", "--oss", "--worktree"])
def test_refuses_arguments_that_take_the_run_elsewhere(tmp_path, argument):
    with pytest.raises(MeasureError, match=argument):
        probe("codex", lay_out(tmp_path, "codex", {}, args=[argument]))


@pytest.mark.parametrize(
    "args",
    [
        ["exec", "-c", "project_doc_max_bytes=6", "Ship it."],
        ["Ship it.", "--config=project_doc_max_bytes=6"],
        ["-cproject_doc_max_bytes=6", "exec", "--json", "Ship it."],
        ["exec", "-c", "project_doc_max_bytes=6", "--trust", "-"],
        ["exec", "-c", "project_doc_max_bytes=6", "--", "-Ship it."],
    ],
)
def test_the_users_prompt_gives_way_and_their_options_stay(tmp_path, args):
    measured = probe("codex", lay_out(tmp_path, "codex", {"repo/AGENTS.md": "Ours.\nLost.\n"}, args=args))
    sent = " ".join(measured.capture.turns[0].texts())
    assert [text in sent for text in ("Ours.", "Lost.", "Ship it.")] == [True, False, False]


def test_a_subagent_gets_its_own_instructions_and_agents_md(tmp_path):
    files = {
        "home/.codex/config.toml": 'developer_instructions = "For the parent."\n',
        "home/.codex/agents/reviewer.toml": REVIEWER,
        "repo/AGENTS.md": "Ours.\n",
    }
    staged = lay_out(tmp_path, "codex", files)
    measured = unsandboxed(staged, Step("subagent", "reviewer"))
    found = loads(measured.probed)
    assert found["AGENTS.md"].status == found["~/.codex/agents/reviewer.toml"].status == "loaded"
    assert found["~/.codex/config.toml"].reason == "not_in_subagent"
    assert measured.probed.record.probe.unattributed == ()
    with pytest.raises(MeasureError, match="choose from reviewer"):
        unsandboxed(staged, Step("subagent", "nobody"))


def test_identical_files_are_told_apart(tmp_path):
    files = dict.fromkeys(("repo/AGENTS.md", "repo/a/AGENTS.md", "repo/b/AGENTS.md"), "Same.\n")
    found = loads(probe("codex", lay_out(tmp_path, "codex", files, cwd="repo/a")).probed)
    assert [found[f"{folder}AGENTS.md"].status for folder in ("", "a/", "b/")] == ["loaded", "loaded", "skipped"]
