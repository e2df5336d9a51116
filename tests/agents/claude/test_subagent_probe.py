"""What a subagent gets, measured with the real agent."""

import pytest
from msgspec.structs import replace
from support import lay_out, loads, probe

from heeded.model.errors import MeasureError
from heeded.model.record import Scenario, Step

FILES = {
    "repo/CLAUDE.md": "Ours.\n",
    "repo/.claude/rules/style.md": "Style.\n",
    "repo/.claude/skills/ship/SKILL.md": "---\ndescription: Use to ship a release.\n---\nTag, then push.\n",
    "repo/.claude/agents/review.md": "---\nname: review\ndescription: Reviews.\nskills: [ship]\n---\nBe strict.\n",
    "repo/.claude/agents/lean.md": "---\nname: lean\ndescription: L.\nomitClaudeMd: true\ntools: Read\n---\nBrief.\n",
}


def of_subagent(tmp_path, name, version=""):
    staged = lay_out(tmp_path, "claude", FILES, version=version)
    probed = probe("claude", replace(staged, scenario=Scenario((Step("subagent", name),)))).probed
    assert (probed.record.probe.subagent, probed.record.probe.unattributed) == (name, ())
    return loads(probed)


@pytest.mark.parametrize("version", ["2.1.281", "2.1.358"])
def test_custom_subagent_gets_its_body_its_skills_and_the_instructions(tmp_path, version):
    found = of_subagent(tmp_path, "review", version)
    assert found["CLAUDE.md"].status == found[".claude/rules/style.md"].status == "loaded"
    for path, line in ((".claude/agents/review.md", 6), (".claude/skills/ship/SKILL.md", 4)):
        assert (found[path].status, found[path].lines[-1][1]) == ("loaded", line)


@pytest.mark.parametrize("name", ["lean", "Explore", "Plan"])
def test_some_subagents_get_no_instructions(tmp_path, name):
    found = of_subagent(tmp_path, name)
    assert found["CLAUDE.md"].reason == found[".claude/rules/style.md"].reason == "not_in_subagent"
    assert (found[".claude/agents/lean.md"].status == "loaded") == (name == "lean")


def test_general_purpose_subagent_gets_the_instructions(tmp_path):
    assert of_subagent(tmp_path, "general-purpose")["CLAUDE.md"].status == "loaded"


def test_unknown_subagent_is_not_mistaken_for_the_main_conversation(tmp_path):
    with pytest.raises(MeasureError, match=r"did not start the subagent nobody: .*review"):
        of_subagent(tmp_path, "nobody")
