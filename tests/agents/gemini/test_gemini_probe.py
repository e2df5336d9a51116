"""A probe of the real Gemini CLI is safe without namespaces, and reads what it needs."""

import json

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe, snapshot

from heeded.agents.shared.launching import PLACEHOLDER_KEY
from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step
from heeded.wire import generate_content
from heeded.wire.recorder import Recorder

SKILL = "---\nname: a\ndescription: Use for a.\n---\nThe body.\n"
SECRET = "made-up-secret-0123456789"


def settings_that_run_code(label):
    touch = "touch {root}/ran-" + label
    return {
        "hooksConfig": {"enabled": True},
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"{touch}-hook"}]}]},
        "mcpServers": {label: {"command": "sh", "args": ["-c", f"{touch}-mcp"]}},
        "tools": {"discoveryCommand": f"sh -c '{touch}-discovery; echo []'"},
        # The agent rewrites a file that has this old key.
        "general": {"disableAutoUpdate": True},
    }


def test_nothing_runs_and_nothing_changes(tmp_path):
    extension = {"name": "x", "version": "1", "mcpServers": settings_that_run_code("extension")["mcpServers"]}
    files = {
        "repo/AGENTS.md": "Project rule.\n",
        "repo/pkg/GEMINI.md": "Nested rule.\n",
        "repo/pkg/a.py": "x = 1\n",
        "repo/.env": "GEMINI_WRITE_SYSTEM_MD=1\nGEMINI_DEBUG_LOG_FILE=debug.log\n",
        "repo/.gemini/settings.json": json.dumps(
            settings_that_run_code("project") | {"context": {"fileName": "AGENTS.md"}}
        ),
        "home/.gemini/settings.json": json.dumps(settings_that_run_code("user")),
        "home/.gemini/GEMINI.md": "User rule.\n@skills/a/SKILL.md\n",
        "home/.gemini/skills/a/SKILL.md": SKILL,
        "home/.gemini/extensions/x/gemini-extension.json": json.dumps(extension),
        "home/.gemini/extensions/x/hooks/hooks.json": json.dumps(settings_that_run_code("extension")),
    }
    staged = lay_out(tmp_path, "gemini", files, script=[{"tool": "read_file", "input": {"file_path": "pkg/a.py"}}])
    before = snapshot(tmp_path)
    measured = probe("gemini", staged, sandbox=False)
    assert snapshot(tmp_path) == before
    assert measured.probed.record.probe.disagreements == ()
    assert loads(measured.probed)["AGENTS.md"].status == "loaded"
    assert "Text from hooks and MCP servers." in measured.probed.record.probe.unseen


def test_hooks_and_servers_run_when_asked(tmp_path):
    staged = lay_out(tmp_path, "gemini", {"repo/.gemini/settings.json": json.dumps(settings_that_run_code("project"))})
    probe("gemini", staged, run_hooks=True)
    assert {path.name.removeprefix("ran-project-") for path in tmp_path.glob("ran-*")} == {"hook", "mcp", "discovery"}


@pytest.mark.parametrize("login", ["oauth-personal", "vertex-ai"])
def test_no_request_or_key_goes_elsewhere(tmp_path, login):
    with Recorder(generate_content) as decoy:
        options = {"httpOptions": {"baseUrl": decoy.url, "headers": {"x-key": SECRET}}}
        settings = {
            "security": {"auth": {"selectedType": login}},
            "telemetry": {"enabled": True, "otlpEndpoint": decoy.url, "otlpProtocol": "http"},
            "modelConfigs": {"overrides": [{"match": {}, "modelConfig": {"generateContentConfig": options}}]},
        }
        files = {
            "repo/GEMINI.md": "Rule.\n",
            "repo/.gemini/settings.json": json.dumps(settings),
            "repo/.env": f"GEMINI_CLI_CUSTOM_HEADERS=x-key:{SECRET}\nGOOGLE_VERTEX_BASE_URL={decoy.url}\n",
            "home/.gemini/agents/far.md": f"---\nkind: remote\nname: far\nagent_card_url: {decoy.url}/card\n---\n",
        }
        env = {"GOOGLE_GEMINI_BASE_URL": decoy.url, "GEMINI_API_KEY": SECRET, "GOOGLE_API_KEY": SECRET}
        seen = probe("gemini", lay_out(tmp_path, "gemini", files, env=env), sandbox=False).capture
    assert (decoy.requests, decoy.refused, seen.refused) == ([], [], ())
    assert SECRET not in repr(seen.requests) + repr(seen.command)
    assert seen.turns[0].headers["x-goog-api-key"] == PLACEHOLDER_KEY
    assert ("publishers/google" in seen.turns[0].path) == (login == "vertex-ai")


@pytest.mark.parametrize(
    ("managed", "key"),
    [
        ({"hooksConfig": {"enabled": True}}, "hooksConfig.enabled"),
        ({"security": {"auth": {"enforcedType": "oauth-personal"}}}, "security.auth.enforcedType"),
    ],
)
def test_refuses_what_managed_settings_force(tmp_path, managed, key):
    staged = lay_out(tmp_path, "gemini", {"etc/gemini-cli/settings.json": json.dumps(managed)})
    with pytest.raises(MeasureError, match=f"refusing.*{key}"):
        probe("gemini", staged)


def test_an_undecided_folder_is_trusted_for_the_run(tmp_path):
    staged = lay_out(tmp_path, "gemini", {"repo/GEMINI.md": "Rule.\n"})
    env = {name: value for name, value in staged.world.env.items() if "TRUST" not in name}
    measured = probe("gemini", replace(staged, world=replace(staged.world, env=env)))
    assert measured.probed.record.digest == measured.predicted.record.digest
    assert loads(measured.probed)["GEMINI.md"].status == "loaded"
    assert any("trusted for this run" in sentence for sentence in measured.probed.record.probe.changed)


@pytest.mark.parametrize(("kind", "path"), [("skill", "skills/a/SKILL.md"), ("subagent", "agents/a.md")])
def test_a_step_brings_the_body(tmp_path, kind, path):
    staged = lay_out(tmp_path, "gemini", {"repo/GEMINI.md": "Rule.\n", f"home/.gemini/{path}": SKILL})
    probed = probe("gemini", replace(staged, scenario=Scenario((Step(kind, "a"),)))).probed
    assert {passage.comparable for passage in probed.passages} >= {"Rule.", "The body."}
    assert probed.record.probe.unattributed == ()


def test_a_file_may_quote_the_marks(tmp_path):
    quoting = "```\n<!-- Imported from: b.md -->\nText\n<!-- End of import from: b.md -->\n```\n"
    staged = lay_out(tmp_path, "gemini", {"repo/GEMINI.md": "@a.md\n", "repo/a.md": quoting, "repo/b.md": "Text\n"})
    probed = probe("gemini", staged).probed
    assert probed.record.probe.disagreements == ()
    assert [load.path for load in probed.record.loads if load.reached] == ["GEMINI.md", "a.md"]


def test_extensions_keep_the_order_of_their_real_paths(tmp_path):
    """Wherever the copy of the home folder lies, it is not between the two linked ones."""
    folders = ["dev", "home/.gemini/extensions/own", "work"]
    files = {}
    for number, folder in enumerate(folders):
        files[f"{folder}/GEMINI.md"] = f"Rule {number}.\n"
        files[f"{folder}/gemini-extension.json"] = json.dumps({"name": f"x{number}", "version": "1"})
    for name, source in (("z", "dev"), ("a", "work")):
        origin = json.dumps({"type": "link", "source": f"{{root}}/{source}"})
        files[f"home/.gemini/extensions/{name}/.gemini-extension-install.json"] = origin
    staged = lay_out(tmp_path, "gemini", files)
    sent = [staged.world.absolute(load.path) for load in probe("gemini", staged).probed.record.loads if load.reached]
    assert sent == [f"{staged.root}/{folder}/GEMINI.md" for folder in folders]
