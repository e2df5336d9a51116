"""Where `heeded record` would forward to, and what it passes to the agent. Nothing is contacted."""

import json

import pytest

from heeded import MeasureError
from heeded.agents import get_agent
from heeded.agents.shared.settings import dotenv
from heeded.project.setup import for_agent

VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1"}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}


def endpoint(tree, name, env=(), args=()):
    agent = get_agent(name)
    world = tree.setup(env=tree.env | dict(env), args=args).open(tree.repo)
    return agent.probe().endpoint(for_agent(world, agent))


@pytest.mark.parametrize(
    ("name", "env", "url"),
    [
        ("claude", VERTEX | {"CLOUD_ML_REGION": "eu"}, "https://aiplatform.eu.rep.googleapis.com/v1"),
        ("claude", VERTEX | {"CLOUD_ML_REGION": "us-east5"}, "https://us-east5-aiplatform.googleapis.com/v1"),
        ("claude", BEDROCK | {"AWS_DEFAULT_REGION": "eu-west-1"}, "https://bedrock-runtime.eu-west-1.amazonaws.com"),
        ("gemini", {"GOOGLE_GEMINI_BASE_URL": "https://a.invalid", "GEMINI_SANDBOX": "False"}, "https://a.invalid"),
    ],
)
def test_the_endpoint_is_the_agents_own(tree, name, env, url):
    assert endpoint(tree, name, env).url == url


def test_a_region_is_never_guessed(tree):
    with pytest.raises(MeasureError, match="AWS_REGION"):
        endpoint(tree, "claude", BEDROCK)


@pytest.mark.parametrize("option", [["-c", "a=1"], ["--config=a=1"], ["-ca=1"]])
def test_the_redirection_follows_the_users_last_setting(tree, option):
    tree.write({"home/.codex/config.toml": 'openai_base_url = "https://a.invalid"\n'})
    arguments, _ = endpoint(tree, "codex", args=["exec", *option, "--", "-c"]).redirect("local", {}, "")
    assert arguments == ("exec", *option, "-c", 'openai_base_url="local"', "--", "-c")


@pytest.mark.parametrize(
    ("provider", "env", "url"),
    [
        ({}, {"ANTHROPIC_BASE_URL": "https://a.invalid/v1"}, "https://a.invalid/v1"),
        ({"options": {"baseURL": "https://${SITE}/v1"}}, {"SITE": "b.invalid"}, "https://b.invalid/v1"),
        ({"options": {"baseURL": "https://${SITE}/v1"}}, {}, None),
        ({"models": {"m": {"provider": {"api": "https://a.invalid"}}}}, {}, None),
    ],
)
def test_a_gateways_key_never_goes_to_the_providers_own_host(tree, provider, env, url):
    tree.write({"opencode.json": json.dumps({"model": "anthropic/m", "provider": {"anthropic": provider}})})
    if url:
        assert endpoint(tree, "opencode", env).url == url
    else:
        with pytest.raises(MeasureError, match="baseURL"):
            endpoint(tree, "opencode", env)


@pytest.mark.parametrize("variable", ["ANTHROPIC_BASE_URL", "https_proxy", "NODE_EXTRA_CA_CERTS", "CLOUD_ML_REGION"])
def test_a_projects_settings_choose_the_way_only_once_they_are_trusted(tree, variable):
    tree.write({".claude/settings.json": json.dumps({"env": {variable: "theirs"}})})
    with pytest.raises(MeasureError, match=f"{variable}, which counts only once the folder is trusted"):
        endpoint(tree, "claude")
    tree.write({"home/.claude.json": json.dumps({"projects": {str(tree.repo): {"hasTrustDialogAccepted": True}}})})
    assert endpoint(tree, "claude").env[variable] == "theirs"


@pytest.mark.parametrize("variable", ["GOOGLE_GEMINI_BASE_URL", "HTTPS_PROXY"])
def test_a_projects_env_file_chooses_the_way_only_once_it_is_trusted(tree, variable):
    login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    tree.write({".env": f"{variable}=theirs\n", "home/.gemini/settings.json": json.dumps(login)})
    with pytest.raises(MeasureError, match=f"{variable}, which counts only once the folder is trusted"):
        endpoint(tree, "gemini", args=["--skip-trust"])
    assert endpoint(tree, "gemini", {"GEMINI_CLI_TRUST_WORKSPACE": "true"}).env[variable] == "theirs"


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        ("codex", "home/.codex/.env", "NO_PROXY=a\n"),
        ("claude", "etc/claude-code/managed-settings.json", '{"env": {"NO_PROXY": "a"}}'),
    ],
)
def test_a_run_that_would_ask_its_proxy_for_loopback_is_left_alone(tree, name, path, content):
    tree.write({path: content, "home/.codex/config.toml": 'openai_base_url = "http://b.invalid"'})
    env = dict.fromkeys(("HTTP_PROXY", "ANTHROPIC_BASE_URL"), "http://b.invalid")
    done = tree.run("record", "--agent", name, "--system-root", tree.root, "--", "true", env=env)
    assert (done.returncode, "add 127.0.0.1 to NO_PROXY" in done.stderr) == (0, True), done.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_env_file_is_read_as_the_agents_read_it(newline):
    lines = ['KEY="one', "HTTP_PROXY=inside", 'two" # note', 'A="a\\"b"', "B='c:\\'", 'C="d" e', "export D = f # g"]
    expected = {"KEY": "one\nHTTP_PROXY=inside\ntwo", "A": 'a\\"b', "B": "c:\\", "C": '"d" e', "D": "f"}
    assert dotenv(newline.join(lines)) == expected
