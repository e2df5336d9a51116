import pytest
from support import snapshot

import heeded

SKILL = "---\nname: deploy\ndescription: Use when deploying.\n---\nDeploy.\n"


def fix(tree, *agents):
    plan = heeded.plan_fixes(tree.repo, tree.setup(*agents))
    heeded.apply_fixes(plan, tree.repo, tree.setup(*agents))
    return plan


@pytest.mark.parametrize(
    ("agent", "check", "files"),
    [
        ("claude", "shadowed", {"AGENTS.md": "Shared.\n", "CLAUDE.md": "Own.\n"}),
        ("claude", "shadowed", {"CLAUDE.md": "Own.\n", "pkg/AGENTS.md": "Nested.\n"}),
        ("claude", "remote-flag", {"AGENTS.md": "Shared.\n"}),
        ("claude", "wrong-name", {"claude.md": "Own.\n"}),
        ("claude", "wrong-name", {".claude/skills/deploy.md": SKILL}),
        ("claude", "skill-unseen", {".agents/skills/deploy/SKILL.md": SKILL}),
        ("claude", "front-matter-fragile", {".claude/skills/deploy/SKILL.md": SKILL.replace("when", 'when: "')}),
        ("codex", "front-matter", {".agents/skills/deploy/SKILL.md": "\ufeff" + SKILL}),
        ("codex", "unreadable", {"AGENTS.md": {"base64": "//5IAGkACgA="}}),
        ("codex", "no-instructions", {"CLAUDE.md": "Own.\n"}),
        ("codex", "dead-pointer", {"AGENTS.md": "See ./Docs/GUIDE.md.\n", "docs/guide.md": "G.\n"}),
        ("gemini", "no-instructions", {"AGENTS.md": "Shared.\n"}),
        ("cursor", "wrong-name", {".cursor/rules/a.md": "---\nalwaysApply: true\n---\nA.\n"}),
    ],
)
def test_the_finding_ends_and_a_second_run_changes_nothing(tree, agent, check, files):
    assert tree.write(files).findings(check, agent)
    fix(tree, agent)
    assert tree.findings(check, agent) == []
    assert fix(tree, agent).changes == ()


def test_an_edit_that_a_later_one_makes_needless_is_dropped(tree):
    tree.write(
        {"CLAUDE.md": "Own.\n", "AGENTS.md": "Shared.\n", "api/AGENTS.md": "Nested.\n", "api/package.json": "{}"}
    )
    fix(tree, "claude")
    assert (tree.repo / ".claude/CLAUDE.md").is_symlink()
    assert (tree.repo / "CLAUDE.md").read_text() == "Own.\n"
    assert fix(tree, "claude").changes == ()


def test_nested_files_are_brought_in_as_the_root_does_it_and_the_fix_says_why(tree):
    tree.write({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "Shared.\n"})
    text = tree.write({f"{name}/AGENTS.md": f"Mind {name}.\n" for name in "abc"}).run("fix", "--yes").stdout
    assert [(tree.repo / name / "CLAUDE.md").read_text() for name in "abc"] == ["@AGENTS.md\n"] * 3
    assert " ".join(text.split()).count("Why: Claude Code does not load") == 1


def test_one_link_brings_all_the_shared_skills(tree):
    skill = "---\nname: {}\ndescription: Does it.\n---\nDo it.\n"
    tree.write({"CLAUDE.md": "A.\n", **{f".agents/skills/{name}/SKILL.md": skill.format(name) for name in "abc"}})
    assert [change.after.target for change in fix(tree, "claude").changes] == ["../.agents/skills"]


def test_an_edit_that_fails_does_not_hold_back_the_others_of_its_kind(tree):
    tree.write({"CLAUDE.md": "Own.\n", ".gitignore": "b/CLAUDE.md\nb/.claude/\n"})
    tree.write({f"{name}/AGENTS.md": f"Mind {name}.\n" for name in "abcd"})
    assert [one.path for one in fix(tree, "claude").remaining] == ["b/AGENTS.md"]


def test_several_edits_of_one_file_all_stay(tree):
    tree.write({"CLAUDE.md": "@docs/One.md\n\n@docs/Two.md\n", "docs/one.md": "A.\n", "docs/two.md": "B.\n"})
    fix(tree, "claude")
    assert (tree.repo / "CLAUDE.md").read_text() == "@docs/one.md\n\n@docs/two.md\n"


@pytest.mark.parametrize(
    ("files", "has_an_edit"),
    [
        ({"CLAUDE.md": "Own.\n", "AGENTS.md": "Shared.\n"}, True),
        ({"CLAUDE.md": "@docs/gone.md\n"}, False),
        ({"AGENTS.md": "Keep functions small.\n" * 2000}, False),
        ({"CLAUDE.md": "Own.\n", "AGENTS.md": "Shared.\n", ".ruler/a.md": ""}, False),
    ],
)
def test_a_scan_mentions_the_command_only_if_it_has_an_edit(tree, files, has_an_edit):
    done = tree.write(files).run()
    assert (done.returncode, "`heeded fix`" in done.stdout) == (1, has_an_edit)
    assert bool(heeded.plan_fixes(tree.repo, tree.setup()).changes) == has_an_edit


def test_line_endings_comments_and_permissions_stay(tree):
    tree.write({"AGENTS.md": "Shared.\n", "CLAUDE.md": "<!-- note -->\r\nOwn.\r\n"})
    path = tree.repo / "CLAUDE.md"
    path.chmod(0o640)
    fix(tree)
    data = path.read_bytes()
    assert b"@AGENTS.md" in data
    assert b"<!-- note -->\r\nOwn.\r\n" in data
    assert (data.count(b"\n"), path.stat().st_mode & 0o777) == (data.count(b"\r\n"), 0o640)


def test_no_import_is_added_to_a_file_in_utf_16(tree):
    saved = "Own.\r\n".encode("utf-16")
    tree.write({"AGENTS.md": "Shared.\n", "CLAUDE.md": ""}).repo.joinpath("CLAUDE.md").write_bytes(saved)
    plan = heeded.plan_fixes(tree.repo, tree.setup("claude"), checks=["shadowed"])
    assert not [change for change in plan.changes if change.before == saved]


def test_nothing_is_written_outside_the_repository(tree):
    links = {"CLAUDE.md": {"symlink": "../home/own.md"}, ".claude": {"symlink": "../home/config"}}
    tree.write({"AGENTS.md": "Shared.\n", "home/own.md": "Own.\n", "home/config/x": "", **links})
    before = snapshot(tree.write({".agents/skills/deploy/SKILL.md": SKILL}).home)
    fix(tree, "claude")
    assert snapshot(tree.home) == before


def test_a_fix_that_costs_another_agent_is_not_made(tree):
    # As CLAUDE.md, the file would turn AGENTS.md off.
    tree.write({"claude.md": "Own.\n", "AGENTS.md": "Shared.\n"})
    fix(tree)
    assert [load.path for load in tree.scan("claude").records[0].loads if load.reached].count("AGENTS.md") == 1


def test_a_file_that_changed_since_the_plan_is_left_alone(tree):
    plan = heeded.plan_fixes(tree.write({"AGENTS.md": "Shared.\n", "CLAUDE.md": "Own.\n"}).repo, tree.setup())
    before = snapshot(tree.write({"CLAUDE.md": "Edited.\n"}).repo)
    with pytest.raises(heeded.InputError, match="changed after the plan"):
        heeded.apply_fixes(plan, tree.repo, tree.setup())
    assert snapshot(tree.repo) == before


@pytest.mark.parametrize(("answer", "code"), [("", 1), ("n\n", 1), ("y\n", 0)])
def test_it_asks_first(tree, answer, code):
    done = tree.write({"AGENTS.md": "Shared.\n", "CLAUDE.md": "Own.\n"}).run("fix", stdin=answer)
    assert (done.returncode, "+@AGENTS.md" in done.stdout) == (code, True)
    assert ("@AGENTS.md" in (tree.repo / "CLAUDE.md").read_text()) == (code == 0)
