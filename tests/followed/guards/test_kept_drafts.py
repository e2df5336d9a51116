"""Kept drafts only ever save time: they are those that drafting would give now."""

import json
from pathlib import Path

import msgspec
import pytest
from support import TESTS

from heeded.followed.guards import kept_drafts as keeping
from heeded.followed.rules.drafts import confident_drafts
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project

RULES = "- Never run `git push`.\n- Always run the tests before you commit.\n- Always read out/guide.md first.\n"


@pytest.fixture
def drafts(tree, monkeypatch):
    """Checks the drafts, and returns whether they were made for this call."""
    tree.write({"CLAUDE.md": RULES, "package.json": '{"scripts": {}}', ".gitignore": "out/\n", "out/a.md": ""})
    calls = []
    monkeypatch.setattr(keeping, "confident_drafts", lambda *given: calls.append(1) or confident_drafts(*given))

    def ask():
        world = tree.setup().open(tree.repo)
        files = instruction_files(Project(world))
        tree.kept = Path(keeping.kept_path(world))
        calls.clear()
        found = keeping.kept_drafts(world, files)
        assert found == confident_drafts(world, files) != []
        return bool(calls)

    return ask


@pytest.mark.parametrize(
    "change",
    [
        {"CLAUDE.md": RULES.replace("push", "pull")},
        {"package.json": '{"scripts": {"test": "jest"}}'},
        {"go.mod": ""},
        {"out/guide.md": "A file that git ignores."},
    ],
)
def test_they_are_kept_until_something_that_went_into_them_changes(tree, drafts, change):
    assert (drafts(), drafts(), tree.kept.stat().st_mode & 0o077) == (True, False, 0)
    tree.write(change)
    assert (drafts(), drafts()) == (True, False)


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda text: text.replace("git push", "git pusg")])
def test_a_damaged_file_is_made_again(tree, drafts, damage):
    drafts()
    tree.kept.write_text(damage(tree.kept.read_text()))
    assert (drafts(), drafts()) == (True, False)


def test_the_hook_does_without_a_cache_that_cannot_be_written(tree, drafts):
    (tree.home / ".cache").write_text("")
    assert (drafts(), drafts()) == (True, True)


def test_no_secret_is_kept(tree, drafts):
    tree.env["DEPLOY_TOKEN"] = word = "tangerine" + "-lighthouse"
    tree.write({"CLAUDE.md": f"Never run `git push {word}`.\n"})
    assert (drafts(), tree.kept.exists()) == (True, False)


def test_the_stored_sample_opens():
    text = (TESTS / "stored" / "kept-drafts-v1" / "drafts.json").read_text()
    (draft,) = msgspec.json.decode(text, type=keeping.KeptDrafts).drafts
    assert (json.loads(text)["version"], draft.rule.commands) == (1, ("git push",))
