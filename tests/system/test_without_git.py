"""Git is missing, refuses the repository, or has only a part of its history."""

import os

import pytest
from support.broken_git import cloned, corrupt_index, missing, refusing

import heeded

PROJECT = {
    ".gitignore": "build/\n/made.md\n*.gen.md\n",
    "AGENTS.md": "Read made.md first.\nRead docs/gone.md first.\n",
    "CLAUDE.md": "@AGENTS.md\n",
    ".claude/rules/ci.md": "---\npaths: ['.circleci/*.yml']\n---\nPin images.\n",
    ".claude/rules/target.md": "---\npaths: ['src/target/*.py']\n---\nKeep it small.\n",
    ".claude/rules/mine.gen.md": "Mine.\n",
    ".claude/rules/team/.gitignore": "!ours.gen.md\n",
    ".claude/rules/team/ours.gen.md": "Ours.\n",
    ".circleci/config.yml": "",
    "src/target/a.py": "",
    "docs/a.md": "",
    "build/CLAUDE.md": "@nowhere/at-all.md\n",
}


@pytest.mark.parametrize("mishap", [missing, refusing, corrupt_index])
def test_a_scan_names_the_cause_and_finds_the_same(tree, mishap):
    tree.write(PROJECT).commit()
    right = tree.scan("claude")
    cause = mishap(tree)
    report = tree.scan("claude")
    assert [one.check for one in report.findings] == ["dead-pointer", "subfolder-loss", "machine-dependent"]
    assert (report.findings, report.records) == (right.findings, right.records)
    assert (right.notes, cause in report.notes[0]) == ((), True)
    with pytest.raises(heeded.MeasureError, match=cause):
        heeded.plan_fixes(tree.repo, tree.setup())


@pytest.mark.parametrize("mishap", [missing, refusing])
def test_a_revision_that_cannot_be_looked_up_is_not_called_wrong(tree, mishap):
    tree.write(PROJECT).commit()
    cause = mishap(tree)
    for command in (("--against", "HEAD"), ("diff", "HEAD", ".")):
        done = tree.run(*command)
        assert (done.returncode, cause in done.stderr) == (3, True), done.stderr


def test_a_design_is_not_registered_as_if_no_commit_held_it(tree):
    assert tree.write(PROJECT).run("exp", "init", "study").returncode == 0
    tree.commit()
    cause = refusing(tree)
    with pytest.raises(heeded.MeasureError, match=cause):
        heeded.register_experiment(tree.repo / "study", env=tree.env)
    assert not (tree.repo / "study" / "registration.json").exists()


def test_a_folder_that_the_user_trusts_by_a_variable_is_trusted(tree):
    tree.write(PROJECT | {"home/trust": f"[safe]\ndirectory = {tree.repo}\n"}).commit()
    refusing(tree)
    tree.env["GIT_CONFIG_GLOBAL"] = os.fspath(tree.home / "trust")
    assert tree.scan("claude").notes == ()


@pytest.mark.parametrize(
    ("option", "said"),
    [("--depth=1", "shallow"), ("--filter=blob:none", "lacks AGENTS.md"), ("--filter=tree:0", "clone is partial")],
)
def test_a_clone_that_lacks_a_revision_says_so(tree, option, said):
    tree.write(PROJECT).commit()
    tree.write({"AGENTS.md": "Use tabs.\n"}).commit()
    cloned(tree, option)
    setup = tree.setup("codex")
    assert heeded.compare(tree.repo, "HEAD", setup).changes[0].bytes == 0
    with pytest.raises(heeded.MeasureError, match=said):
        heeded.compare(tree.repo, "HEAD~1", setup)
    done = tree.run("exp", "init", "study", "--template", "change", "--from", "AGENTS.md")
    assert (done.returncode, "earlier version of AGENTS.md is unknown" in done.stderr) == (3, True), done.stderr
    if option == "--filter=blob:none":
        tree.git("diff", "--stat", "HEAD~1")
        assert heeded.compare(tree.repo, "HEAD~1", setup).changes[0].bytes < 0


def test_a_repository_with_no_commit_is_named_as_such(tree):
    assert tree.write(PROJECT).scan("claude").notes == ()
    with pytest.raises(heeded.InputError, match="no commit yet"):
        heeded.compare(tree.repo, "HEAD", tree.setup())
