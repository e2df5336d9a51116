"""For each reported loss, a scan names the file and the cause, and its fix ends the loss."""

import pytest
from support.reported import REPORTED, fixed, key

import heeded
from heeded.agents import all_agents, get_agent
from heeded.loaded.findings.collect import find
from heeded.loaded.selfcheck.cases import read_cases, staged
from heeded.loaded.selfcheck.replay import predicted_canaries
from heeded.loaded.survey import Project, view_of
from heeded.text.front_matter import buried_header

CASES = [case for agent in all_agents() for case in read_cases(agent) if REPORTED.get(key(case))]
RULES = "- Keep each change small.\n"
SKILL = "---\nname: ship\ndescription: Use for a release.\n---\nShip.\n"


def scanned(case, expected):
    """Return the predicted marks, and the fixes of the findings that name the expected file and cause."""
    agent = get_agent(case.agent)
    with staged(agent, case) as stage:
        world = stage.world
        findings, _ = find(Project(world, None, [view_of(agent, world, "error")]))
        named = [one for one in findings if world.absolute(one.path) == f"{stage.root}/{expected['path']}"]
        marks = predicted_canaries(stage, agent.resolve(world, stage.scenario))
    return marks, [one.fix for one in named if expected["cause"] in one.message]


@pytest.mark.parametrize("case", CASES, ids=key)
def test_the_cause_is_named_and_its_fix_works(case):
    expected = REPORTED[key(case)]
    marks, fixes = scanned(case, expected)
    assert marks == case.seen
    assert any(expected["fix"] in fix for fix in fixes)
    marks, left = scanned(fixed(case), expected)
    assert marks == tuple(expected["seen"])
    # An added folder's own file stays out, though its copy arrives.
    assert len(left) < len(fixes) or expected["fix"] == "copy its text"


def serious(tree, files, agent):
    return [one for one in tree.write(files).scan(agent).findings if one.severity != "info"]


@pytest.mark.parametrize(
    ("agent", "header", "cause", "fix"),
    [
        ("claude", "description: Reviews.\n---", "its front matter has no name.", "Add `name: …` to it."),
        ("claude", "name: a\ndescription: Reviews.", "its front matter is not closed.", "End it with ---"),
        ("gemini", "name: a\ndescription: Reviews.\ncolor: red\n---", "does not know (color).", "Remove color."),
        ("gemini", "name: a\ndescription: Use when: asked\n---", "in this context).", "Put that value in quotes"),
        ("gemini", "name: a\n  description: Reviews.\n---", "in this context).", "Align the key"),
        ("gemini", "name: a\ndescription: Reviews.\n*: deny\n---", "starts an alias).", "Put the key in quotes"),
        ("gemini", "name: a\ndescription: Reviews.\ntools:\n\t- glob\n---", ").", "Indent with spaces"),
        ("claude", "name: a\ndescription:\xa0Reviews.\n---", "simple key).", "Put a plain space right after `desc"),
    ],
)
def test_a_fault_in_front_matter_is_said_once(tree, agent, header, cause, fix):
    (finding,) = serious(tree, {f".{agent}/agents/a.md": f"---\n{header}\nReview.\n"}, agent)
    assert finding.message.endswith(cause)
    assert finding.message.count("front matter") == 1
    assert finding.fix.startswith(fix)


def test_carriage_returns_alone_are_named(tree):
    (finding,) = serious(tree, {".claude/agents/a.md": SKILL.replace("\n", "\r")}, "claude")
    assert finding.message.endswith("its lines end in a carriage return alone.")


def test_a_misnamed_link_is_named_with_its_target(tree):
    (finding,) = serious(tree, {"AGENTS.md": RULES, "gemini.md": {"symlink": "AGENTS.md"}}, "gemini")
    assert (finding.check, finding.path, finding.fix) == ("wrong-name", "gemini.md", "Rename it to GEMINI.md.")
    assert "gemini.md, which leads to AGENTS.md" in finding.message


def test_a_fault_in_the_text_behind_a_link_names_both(tree):
    files = {"kit/a.md": "---\ndescription: Reviews.\n---\n", ".claude/agents": {"symlink": "../kit"}}
    (finding,) = serious(tree, files, "claude")
    assert (finding.path, "found as .claude/agents/a.md" in finding.message) == ("kit/a.md", True)


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "node_modules/\n", ".claude/skills/a": {"symlink": "../../node_modules/kit/a"}},
        {".gitmodules": "\tpath = kit\n", ".claude/skills/a": {"symlink": "../../kit/a"}},
        {".claude/skills/shared/notes.md": RULES, ".claude/skills/ship/SKILL.md": SKILL},
        {"CLAUDE.md": "Read .claude/subagents/a.md before a review.\n", ".claude/subagents/a.md": SKILL},
        {".claude/agents/notes.md": RULES},
        {".claude/settings.json": '{"outputStyle": "Explanatory"}'},
        {"CLAUDE.md": "Ask @ann about notes.md first.\n", "notes.md": RULES},
    ],
)
def test_what_may_well_be_meant_is_no_warning(tree, files):
    assert serious(tree, {"CLAUDE.md": RULES} | files, "claude") == []


def test_a_worktree_is_not_blamed_for_another_branchs_files(tree, tmp_path):
    tree.write({"README.md": "A.\n", ".gitignore": "CLAUDE.md\n"}).commit()
    tree.git("worktree", "add", "-q", str(tmp_path / "other"))
    tree.write({"CLAUDE.md": RULES, ".claude/rules/new.md": "- Be brief.\n"}).commit()
    (finding,) = heeded.scan(tmp_path / "other", tree.setup()).findings
    assert (finding.severity, finding.path) == ("warning", str(tree.repo / "CLAUDE.md"))


def test_a_projects_hook_shows_nothing_from_outside_it(tree):
    hooks = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "cat ../private.txt"}]}]}}'
    (tree.repo.parent / "private.txt").write_text("Private.\n")
    assert heeded.show(tree.write({".claude/settings.json": hooks}).repo, tree.setup("claude")).passages == ()


def test_a_misnamed_skill_file_is_renamed_in_its_folder(tree):
    plan = heeded.plan_fixes(tree.write({".claude/skills/ship/SKILLS.md": SKILL}).repo, tree.setup("claude"))
    assert [each.path for each in plan.changes if each.after] == [str(tree.repo / ".claude/skills/ship/SKILL.md")]


@pytest.mark.parametrize("above", ["<!-- a\nb -->\n", "\ufeff<!-- a -->\r\n\r\n", "# Title\n\n", "\n"])
def test_front_matter_is_found_below_what_people_put_above_it(above):
    assert buried_header(above + SKILL).keys == {"name", "description"}
    assert buried_header(f"{above}A sentence.\n\n{SKILL}") is None
