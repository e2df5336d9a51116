"""Where `heeded record` would forward to, and what it passes to the agent. Nothing is contacted."""

import pytest

from heeded import MeasureError
from heeded.agents import get_agent
from heeded.scanning.worlds import for_agent

VERTEX = {"CLAUDE_CODE_USE_VERTEX": "1"}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}


def endpoint(tree, name, env=(), args=()):
    agent = get_agent(name)
    world = tree.setup(env=tree.env | dict(env), args=args).open(tree.repo)
    return agent.part("relay").endpoint(for_agent(world, agent))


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
