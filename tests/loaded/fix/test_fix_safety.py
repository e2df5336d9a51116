"""The edits that `fix` must not make, and the advice that a scan must not give."""

import base64
import shutil

import pytest
from support import program, snapshot

import heeded

RULES = "# Rules\n\nRun the unit tests before every commit.\nKeep each change small and focused.\nAsk to release.\n"
NEAR_COPY = "# Claude\n\nRun the unit tests before\nevery commit. Keep each change small and focused.\nUse plan mode.\n"
SKILL = "---\nname: deploy\ndescription: Use when deploying.\n---\nDeploy.\n"


def fix(tree, *agents):
    plan = heeded.plan_fixes(tree.repo, tree.setup(*agents))
    heeded.apply_fixes(plan, tree.repo, tree.setup(*agents))
    return plan


def serious(tree, *agents):
    return [one for one in tree.scan(*agents).findings if one.severity != "info"]


def sent(tree, agent):
    return "\n".join(passage.text for passage in heeded.show(tree.repo, tree.setup(agent)).passages)


def clone_without_links(origin, clone, *options):
    """By default the setting is in no file, as when it was given to the clone command alone."""
    origin.commit()
    shutil.rmtree(clone.repo)
    origin.git("-c", "core.symlinks=false", "clone", "-q", *options, ".", str(clone.repo))
    return clone


@pytest.fixture
def windows(tree, other_tree):
    return clone_without_links(tree.write({"AGENTS.md": RULES, "CLAUDE.md": {"symlink": "AGENTS.md"}}), other_tree)


@pytest.mark.parametrize("state", ["cloned", "unpacked", "untracked"])
def test_a_link_that_is_a_plain_file_is_one_finding_with_its_cause(windows, state):
    if state == "unpacked":
        shutil.rmtree(windows.repo / ".git")
    elif state == "untracked":
        windows.git("rm", "--cached", "--force", "CLAUDE.md")
        windows.git("config", "core.symlinks", "false")
    (finding,) = serious(windows)
    assert (finding.check, finding.severity, finding.path) == ("unreadable", "error", "CLAUDE.md")
    assert (finding.agents, "only a file name" in finding.message) == (("claude",), True)
    assert "core.symlinks" in finding.message
    assert "CLAUDE.md" not in [change.path.rpartition("/repo/")[2] for change in fix(windows).changes]


def test_such_a_link_is_a_note_where_the_text_arrives_anyway_and_is_locked_as_a_link(tree, other_tree):
    links = {".cursorrules": {"symlink": "AGENTS.md"}, ".github/copilot-instructions.md": {"symlink": "../AGENTS.md"}}
    heeded.lock(tree.write({"AGENTS.md": RULES, **links}).repo, tree.setup())
    clone = clone_without_links(tree, other_tree)
    assert sorted((one.severity, one.path) for one in clone.scan().findings if one.path in links) == [
        ("info", path) for path in links
    ]
    assert not heeded.check(clone.repo, clone.setup()).fails("warning")
    heeded.lock(clone.repo, clone.setup())
    assert (clone.repo / "heeded.lock").read_text() == (tree.repo / "heeded.lock").read_text()


def test_check_fails_in_a_clone_that_loses_the_text_and_does_not_blame_the_lock(windows):
    heeded.lock(windows.repo, windows.setup())
    assert [one.check for one in heeded.check(windows.repo, windows.setup()).findings] == ["unreadable"]


def test_an_agent_whose_file_is_turned_off_is_not_told_to_link_it(tree):
    tree.write({"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\n"})
    assert tree.findings("no-instructions", "codex", "claude", args=["-c", "project_doc_max_bytes=0"]) == []


def test_why_does_not_advise_editing_such_a_link(windows):
    (trace,) = heeded.why("AGENTS.md", windows.repo, windows.setup("claude"), sessions=False).matches
    assert "core.symlinks" in trace.agents[0].fix


def test_such_a_link_is_fixed_by_an_import_that_is_harmless_in_other_clones(tree, windows):
    fix(windows)
    assert ((windows.repo / "CLAUDE.md").read_text(), serious(windows)) == ("AGENTS.md", [])
    windows.git("config", "core.symlinks", "false")
    windows.commit()
    tree.git("pull", "-q", str(windows.repo))
    assert (tree.repo / "CLAUDE.md").read_text() == RULES
    for clone in (tree, windows):
        (record,) = heeded.probe(clone.repo, clone.setup("claude"), program=program("claude")).records
        assert record.probe.disagreements == ()
        assert [load.bytes for load in record.loads if load.path == "AGENTS.md"] in ([len(RULES)], [len(RULES) - 1])


def test_a_link_that_an_edit_has_already_damaged_is_not_edited_again(windows):
    windows.write({"CLAUDE.md": "AGENTS.md\n\nMore.\n"})
    fix(windows)
    assert (windows.repo / "CLAUDE.md").read_text() == "AGENTS.md\n\nMore.\n"


def test_a_plain_file_that_holds_a_file_name_is_no_link(tree):
    tree.write({"AGENTS.md": RULES, "CLAUDE.md": "AGENTS.md"}).commit()
    found = serious(tree, "claude")
    assert [one.check for one in found] == ["shadowed", "unreadable"]
    assert "core.symlinks" not in found[1].fix


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".claude/skills", "../.agents/skills"),
        (".claude/skills/deploy", "../../.agents/skills/deploy"),
        (".claude/skills/deploy/SKILL.md", "../../../.agents/skills/deploy/SKILL.md"),
        (".claude", ".agents"),
    ],
)
def test_a_linked_skill_or_folder_that_is_a_plain_file_is_named_and_left(tree, other_tree, link, target):
    tree.write({"CLAUDE.md": RULES, ".agents/skills/deploy/SKILL.md": SKILL, link: {"symlink": target}})
    clone = clone_without_links(tree, other_tree)
    assert [(one.check, one.path, one.agents) for one in serious(clone)] == [("unreadable", link, ("claude",))]
    assert fix(clone).changes == ()


def test_a_clone_without_links_gets_imports(tree, other_tree):
    tree.write({"CLAUDE.md": "Own.\n", "api/AGENTS.md": RULES, ".agents/skills/deploy/SKILL.md": SKILL})
    clone = clone_without_links(tree, other_tree, "--config", "core.symlinks=false")
    plan = fix(clone, "claude")
    assert [change.after for change in plan.changes] == [b"@AGENTS.md\n"]
    assert plan.notes == ("some fixes take a link, which this clone cannot hold",)


@pytest.mark.parametrize("agents", [(), ("claude",), ("opencode",), ("claude", "codex", "copilot")])
@pytest.mark.parametrize("folder", ["", "api/"])
def test_a_near_copy_is_not_loaded_as_well(tree, agents, folder):
    tree.write({"README.md": "", f"{folder}AGENTS.md": RULES, f"{folder}CLAUDE.md": NEAR_COPY})
    assert fix(tree, *agents).changes == ()
    assert not [one.fix for one in serious(tree, *agents) if "@AGENTS.md" in one.fix]


def test_an_edit_that_is_held_back_is_explained(tree):
    done = tree.write({"AGENTS.md": RULES, "CLAUDE.md": NEAR_COPY}).run("fix", "--yes", "--agent", "claude")
    assert "Not fixed: AGENTS.md is a near copy of CLAUDE.md" in done.stdout


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({".gitignore": "CLAUDE.md\n.claude/\n"}, "git ignores"),
        ({".gitignore": "CLAUDE.md\n.claude/\n", "CLAUDE.md": "Own.\n"}, "git ignores"),
        ({".gitattributes": "CLAUDE.md linguist-generated\n.claude/** linguist-generated=true\n"}, "is generated"),
        ({".rulesync/rules/a.md": RULES}, "generated from .rulesync/"),
        (dict.fromkeys(["CLAUDE.md", ".claude/rules/a.md"], "<!-- Generated by make rules -->\nOwn.\n"), "generated"),
        (dict.fromkeys(["CLAUDE.md", ".claude/rules/a.md"], "# Own\n> This file is auto-generated.\n"), "generated"),
    ],
)
def test_nothing_ignored_or_generated_is_written(tree, files, cause):
    before = snapshot(tree.write({"AGENTS.md": RULES, ".agents/skills/deploy/SKILL.md": SKILL, **files}).repo)
    plan = fix(tree, "claude")
    assert (snapshot(tree.repo) == before, cause in " ".join(plan.notes)) == (True, True)


@pytest.mark.parametrize("folder", ["dist", "src/generated", "build"])
def test_nothing_is_written_into_a_folder_of_output(tree, folder):
    tree.write({"CLAUDE.md": "Own.\n", f"{folder}/AGENTS.md": RULES, ".gitignore": "build/\n"})
    assert fix(tree, "claude").changes == ()


def test_a_file_that_speaks_of_generated_code_is_not_itself_generated(tree):
    lines = ["`api/` is auto-generated by a tool.", "Do not edit generated files.", "Generated files are in `out/`."]
    tree.write({"AGENTS.md": RULES, "CLAUDE.md": "".join(f"- {line}\n" for line in lines)})
    assert "@AGENTS.md" in fix(tree, "claude").changes[0].after.decode()


@pytest.mark.parametrize(
    "files",
    [
        {".claude/CLAUDE.local.md": "Private.\n"},
        {".claude/CLAUDE.local.md": "Private.\n", "CLAUDE.md": "Shared.\n"},
        {"CLAUDE.local.md": "Private.\n"},
        {"CLAUDE.md": "Private.\n", ".gitignore": "/CLAUDE.md\n"},
        {"claude.md": "Private.\n", ".gitignore": "/claude.md\n"},
        {".claude/CLAUDE.txt": "Private.\n", ".gitignore": "*.txt\n"},
    ],
)
def test_private_text_is_never_moved_or_linked_into_a_shared_file(tree, files):
    agents = ("claude", "codex", "gemini", "opencode", "copilot")
    assert [change for change in fix(tree.write(files), *agents).changes if "CLAUDE.md" not in files] == []
    assert ["Private" in sent(tree, agent) for agent in ("codex", "gemini")] == [False, False]
    advice = [one.fix for one in tree.scan(*agents).findings if files.get(one.path) == "Private.\n"]
    assert [fix for fix in advice if "text into CLAUDE.md" in fix or "as a link" in fix] == []


def test_a_misplaced_personal_file_is_sent_to_its_place(tree):
    (finding,) = tree.write({".claude/CLAUDE.local.md": "Private.\n"}).findings("wrong-name", "claude")
    assert "into CLAUDE.local.md" in finding.fix


@pytest.mark.parametrize("agent", ["codex", "opencode", "cursor"])
@pytest.mark.parametrize("line", ["@rules.md", "- @./rules.md\r", "\ufeff@rules.md"])
def test_an_import_is_lost_on_an_agent_that_expands_none(tree, agent, line):
    (finding,) = serious(tree.write({"AGENTS.md": f"{line}\nOwn.\n", "rules.md": RULES}), agent)
    assert (finding.check, finding.severity, finding.path, finding.line) == ("import-lost", "error", "AGENTS.md", 1)


def test_an_import_in_a_sentence_is_a_warning_only_if_another_agent_expands_it(tree):
    tree.write({"AGENTS.md": "Own.\nSee @package.json and @rules.md, not `@a.md`.\n", "a.md": "A.\n"})
    assert serious(tree.write({"rules.md": RULES, "package.json": "{}"}), "codex") == []
    found = serious(tree.write({"CLAUDE.md": {"symlink": "AGENTS.md"}}), "claude", "codex")
    assert [(one.severity, one.agents, one.line, one.message.split()[4]) for one in found] == [
        ("warning", ("codex",), 2, name) for name in ("package.json:", "rules.md:")
    ]


@pytest.mark.parametrize("wrapper", ["CLAUDE.md", "AGENTS.md"])
def test_a_file_that_is_only_an_import_is_bypassed(tree, wrapper):
    fix(tree.write({wrapper: "@rules.md\n", "rules.md": RULES}), "claude", "codex")
    assert (sent(tree, "codex").strip(), sent(tree, "claude").count("unit tests")) == (RULES.strip(), 1)


def test_no_link_hands_an_import_to_an_agent_that_expands_none(tree):
    plan = fix(tree.write({"CLAUDE.md": "Own.\n@rules.md\n", "rules.md": RULES}), "claude", "codex")
    (finding,) = plan.remaining
    assert (plan.changes, finding.check, "link" in finding.fix) == ((), "no-instructions", False)


@pytest.mark.parametrize(
    "data", ["Пишите тесты.\n".encode("cp1251"), "テストを書く。\n".encode("shift_jis"), "Tests.\n".encode("utf-16-le")]
)
def test_no_file_is_saved_again_by_a_guessed_encoding(tree, data):
    plan = fix(tree.write({"AGENTS.md": {"base64": base64.b64encode(data).decode()}}), "codex")
    assert ((tree.repo / "AGENTS.md").read_bytes(), [one.check for one in plan.remaining]) == (data, ["unreadable"])
