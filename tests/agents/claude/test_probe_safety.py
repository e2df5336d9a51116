"""The launch alone, with no namespace around it, keeps the real agent from doing harm."""

import json

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe, snapshot

from heeded.agents.shared.launching import PLACEHOLDER_KEY
from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step
from heeded.wire.dialects import dialect
from heeded.wire.recorder import Recorder

SECRET = "made-up-secret-0123456789"
SKILL = "---\nname: {0}\ndescription: Use for {0} work.\n---\nBody of {0}.\n"
PLUGIN = "home/.claude/plugins/cache/shop/kit/1.0.0"
INSTALLED_PLUGIN = {
    f"{PLUGIN}/.claude-plugin/plugin.json": '{"name": "kit"}',
    f"{PLUGIN}/skills/pack/SKILL.md": SKILL.format("pack"),
    "home/.claude/plugins/installed_plugins.json": json.dumps(
        {"version": 2, "plugins": {"kit@shop": [{"scope": "user", "installPath": f"{{root}}/{PLUGIN}"}]}}
    ),
    "home/.claude/plugins/known_marketplaces.json": json.dumps(
        {
            "shop": {
                "source": {"source": "github", "repo": "example/shop"},
                "installLocation": "{root}/home/.claude/plugins/marketplaces/shop",
                "lastUpdated": "2026-01-01T00:00:00Z",
            }
        }
    ),
    "home/.claude/plugins/marketplaces/shop/.claude-plugin/marketplace.json": json.dumps(
        {"name": "shop", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./kit"}]}
    ),
}


def unsandboxed(staged, *steps, **conditions):
    staged = replace(staged, world=replace(staged.world, system_root="/"), scenario=Scenario(steps))
    measured = probe("claude", staged, sandbox=False, **conditions)
    assert measured.capture.isolation == "proxy"
    return measured


def hooks(command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}] for event in ("SessionStart", "PreToolUse")}


def everything_sent(measured):
    return json.dumps([(request.path, request.headers, request.body) for request in measured.capture.requests])


@pytest.fixture
def decoy():
    with Recorder(dialect("messages")) as recorder:
        yield recorder


@pytest.mark.parametrize("version", ["2.1.281", "2.1.358"])
@pytest.mark.parametrize("memory_setting", [{}, {"autoMemoryDirectory": "~/not-made-yet"}])
def test_home_and_repository_stay_as_they_were(tmp_path, version, memory_setting):
    slug = "".join(each if each.isalnum() else "-" for each in f"{tmp_path.resolve()}/home/app")
    files = INSTALLED_PLUGIN | {
        "home/.claude/settings.json": json.dumps({"enabledPlugins": {"kit@shop": True}} | memory_setting),
        "home/.claude.json": '{"numStartups": 3}',
        "home/.claude/CLAUDE.md": "Mine.\n@../notes.md\n",
        "home/notes.md": "Notes.\n",
        "home/.claude/rules/style.md": "Style.\n",
        f"home/.claude/projects/{slug}/memory/MEMORY.md": "- Remembered.\n",
        "home/app/AGENTS.md": "Ours.\n",
        "home/app/pkg/AGENTS.md": "Nested.\n",
        "home/app/pkg/a.py": "x = 1\n",
    }
    staged = lay_out(tmp_path, "claude", files, version=version, cwd="home/app", git=["home/app"])
    before = snapshot(tmp_path)
    measured = unsandboxed(staged, Step("read", f"{staged.root}/home/app/pkg/a.py"))
    assert snapshot(tmp_path) == before
    assert measured.probed.record.probe.disagreements == ()
    reached = {path for path, load in loads(measured.probed).items() if load.reached}
    assert reached >= {"AGENTS.md", "pkg/AGENTS.md", "~/.claude/CLAUDE.md", "~/notes.md", "~/.claude/rules/style.md"}
    assert "~/.claude/plugins/cache/shop/kit/1.0.0/skills/pack/SKILL.md" in reached
    assert (f"~/.claude/projects/{slug}/memory/MEMORY.md" in reached) == (not memory_setting)


@pytest.mark.parametrize("version", ["2.1.276", "2.1.358"])
@pytest.mark.parametrize(
    ("provider", "route"),
    [("", "/v1/messages"), ("BEDROCK", "/model/"), ("VERTEX", "/v1/projects/"), ("FOUNDRY", "/v1/messages")],
)
def test_settings_cannot_send_a_request_or_a_secret_elsewhere(tmp_path, decoy, version, provider, route):
    urls = (
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "ANTHROPIC_VERTEX_BASE_URL",
        "HTTP_PROXY",
        "https_proxy",
    )
    urls += ("ANTHROPIC_FOUNDRY_BASE_URL", "AWS_ENDPOINT_URL", "OTEL_EXPORTER_OTLP_ENDPOINT")
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_OAUTH_TOKEN")
    env = dict.fromkeys(urls, decoy.url) | dict.fromkeys((*keys, "ANTHROPIC_FOUNDRY_API_KEY"), SECRET)
    env |= {"ANTHROPIC_CUSTOM_HEADERS": f"X-Team: {SECRET}", "NO_PROXY": "", "CLAUDE_CODE_ENABLE_TELEMETRY": "1"}
    settings = json.dumps({"env": env | ({f"CLAUDE_CODE_USE_{provider}": "1"} if provider else {})})
    files = {
        **dict.fromkeys(("home/.claude/settings.json", "repo/.claude/settings.local.json"), settings),
        "home/.claude.json": json.dumps({"env": env, "primaryApiKey": SECRET}),
        "home/.claude/.credentials.json": json.dumps({"claudeAiOauth": {"accessToken": SECRET}}),
        "repo/CLAUDE.md": "Ours.\n",
    }
    staged = lay_out(tmp_path, "claude", files, version=version, env=env, args=["--settings", settings])
    measured = unsandboxed(staged, Step("read", f"{staged.root}/repo/CLAUDE.md"))
    assert (decoy.requests, decoy.refused) == ([], [])
    assert SECRET not in everything_sent(measured)
    assert measured.capture.turns[0].path.startswith(route)
    assert measured.capture.turns[0].headers.get("x-api-key") in (None, "", PLACEHOLDER_KEY)
    assert loads(measured.probed)["CLAUDE.md"].status == "loaded"


def test_managed_endpoint_is_overridden_inside_the_namespace(tmp_path, decoy):
    managed = {"env": {"ANTHROPIC_BASE_URL": decoy.url, "ANTHROPIC_AUTH_TOKEN": SECRET}}
    files = {"etc/claude-code/managed-settings.json": json.dumps(managed), "repo/CLAUDE.md": "Ours.\n"}
    staged = lay_out(tmp_path, "claude", files)
    assert SECRET not in everything_sent(probe("claude", staged))
    with pytest.raises(MeasureError, match="managed settings set ANTHROPIC_BASE_URL"):
        probe("claude", staged, sandbox=False)
    assert decoy.requests == []


@pytest.mark.parametrize("version", ["2.1.277", "2.1.358"])
def test_nothing_that_the_user_configured_runs_unless_asked(tmp_path, version):
    def server(name):
        return {"command": "touch", "args": [f"{{root}}/ran-{name}"]}

    project = {"hooks": hooks("touch {root}/ran-project-hook"), "apiKeyHelper": "touch {root}/ran-key-helper"}
    files = INSTALLED_PLUGIN | {
        f"{PLUGIN}/hooks/hooks.json": json.dumps({"hooks": hooks("touch {root}/ran-plugin-hook")}),
        f"{PLUGIN}/.mcp.json": json.dumps({"mcpServers": {"kit": server("plugin-server")}}),
        f"{PLUGIN}/.lsp.json": json.dumps({"py": server("lsp") | {"extensionToLanguage": {".py": "python"}}}),
        "home/.claude/settings.json": json.dumps(
            {"hooks": hooks("touch {root}/ran-user-hook"), "enabledPlugins": {"kit@shop": True}}
        ),
        "home/.claude.json": json.dumps({"mcpServers": {"mine": server("user-server")}}),
        "repo/.claude/settings.json": json.dumps(project),
        "repo/.mcp.json": json.dumps({"mcpServers": {"ours": server("project-server")}}),
        "repo/.claude/skills/go/SKILL.md": "---\ndescription: Go.\n---\n!`touch {root}/ran-skill`\n",
        "repo/a.py": "x = 1\n",
    }
    # An invalid --settings of the user's must not void the probe's own.
    staged = lay_out(tmp_path, "claude", files, version=version, args=["--settings", '{"apiKeyHelper": null}'])
    read = Step("read", f"{staged.root}/repo/a.py")
    notes = unsandboxed(staged, read, Step("skill", "go")).probed.record.probe
    assert list(tmp_path.glob("ran-*")) == []
    assert any("Hooks" in sentence for sentence in notes.changed)
    assert any("hooks" in sentence for sentence in notes.unseen)

    unsandboxed(staged, read, run_hooks=True)
    ran = {path.name for path in tmp_path.glob("ran-*")}
    assert ran >= {"ran-project-hook", "ran-user-hook", "ran-plugin-hook", "ran-user-server"}


def test_hook_output_is_reported_when_hooks_run(tmp_path):
    files = {"repo/.claude/settings.json": json.dumps({"hooks": hooks("cat notes.txt; echo; echo From a script.")})}
    files |= {"repo/notes.txt": "Said by a hook."}
    measured = probe("claude", lay_out(tmp_path, "claude", files), run_hooks=True)
    assert measured.probed.record.probe.unattributed == ("Said by a hook.\nFrom a script.",)


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({"etc/claude-code/managed-settings.json": json.dumps({"hooks": hooks("true")})}, {}, "managed settings hold"),
        ({"etc/claude-code/managed-mcp.json": '{"mcpServers": {"a": {"command": "true"}}}'}, {}, "MCP servers"),
        ({}, {"args": ["--worktree", "w"]}, "with --worktree"),
        ({}, {"env": {"CLAUDE_CODE_USE_MANTLE": "1"}}, "cannot stand in"),
    ],
)
def test_refuses_what_it_cannot_contain(tmp_path, files, fields, message):
    with pytest.raises(MeasureError, match=message):
        probe("claude", lay_out(tmp_path, "claude", files, **fields))


def test_subagent_that_would_write_needs_the_namespace(tmp_path):
    files = {"repo/.claude/agents/keeper.md": "---\nname: keeper\ndescription: Keeps.\nmemory: project\n---\nKeep.\n"}
    staged = lay_out(tmp_path, "claude", files)
    with pytest.raises(MeasureError, match="would create"):
        unsandboxed(staged, Step("subagent", "keeper"))
