"""The repository as a plugin and as an Agent Skill."""

import json
import re
import shlex
import shutil

import pytest
from support import CHECKOUT, program
from support.real_runs import model, run_fenced

import heeded
from heeded.cli.completion import whole_parser
from heeded.model.release import __version__

SKILL = CHECKOUT / "skills/heeded/SKILL.md"


def listed(report):
    return [load.path for record in report.records for load in record.loads if load.status == "listed"]


def test_every_command_and_option_in_the_skill_parses():
    text = SKILL.read_text()
    commands = re.findall(r"`heeded ([^`]+)`", text)
    assert {"why", "rules", "trim", "audit"} <= {command.split()[0] for command in commands}
    for command in commands:
        whole_parser().parse_args(shlex.split(command))
    reference = (CHECKOUT / "docs/commands.md").read_text()
    assert [option for option in re.findall(r"`(--[\w-]+)`", text) if f"`{option}" not in reference] == []


def test_the_skill_keeps_to_the_specification_and_the_plugin_to_the_release():
    _, header, body = SKILL.read_text().split("---\n", 2)
    fields = dict(line.split(": ") for line in header.splitlines())
    assert fields.keys() <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    assert fields["name"] == SKILL.parent.name
    assert 0 < len(fields["description"]) <= 1024 and len(fields["compatibility"]) <= 500 and len(body) < 5000
    assert json.loads((CHECKOUT / ".claude-plugin/plugin.json").read_text())["version"] == __version__


@pytest.mark.parametrize(("agent", "install"), [("claude", "install"), ("codex", "add")])
def test_the_plugin_installs_from_a_clone_and_a_probe_shows_its_skill(tree, agent, install):
    clone = tree.root / "clone"
    # A checkout in use also holds environments and caches, which the agents would copy.
    for folder in (".claude-plugin", "skills"):
        shutil.copytree(CHECKOUT / folder, clone / folder)
    (tree.home / ".codex").mkdir(exist_ok=True)
    checks = [["validate", "--strict", clone]] if agent == "claude" else []
    for arguments in (*checks, ["marketplace", "add", clone], [install, "heeded@heeded"]):
        with model(agent) as nothing:
            code, output = run_fenced(tree, nothing, [program(agent), "plugin", *arguments])
        assert code == 0, output
    report = heeded.probe(tree.repo, tree.setup(agent), program=program(agent))
    assert [path for path in listed(report) if path.endswith("/skills/heeded/SKILL.md")]


def test_one_copy_serves_the_other_agents(tree):
    shutil.copytree(SKILL.parent, tree.home / ".agents/skills/heeded")
    report = tree.scan("codex", "gemini", "opencode", "copilot", "cursor")
    assert listed(report).count("~/.agents/skills/heeded/SKILL.md") == 5
