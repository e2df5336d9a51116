"""The lock keeps what the team chose, and the gate does not pass without it."""

import json
import os
import shutil
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
from support import TESTS
from support.broken_git import cloned, corrupt_index, missing, refusing

import heeded

STORED = TESTS / "stored"
SKILL = "---\nname: deploy\ndescription: Use when deploying.\n---\nDeploy.\n"
OLD_FAULT = {"CLAUDE.md": "Be brief.\n@docs/old.md\n"}
BOTH = {"CLAUDE.md": "@AGENTS.md\n@docs/old.md\n", "AGENTS.md": "Use tabs.\n"}


def lock(tree, *agents, **options):
    return heeded.lock(tree.repo, tree.setup(*agents), **options)


def check(tree, *agents):
    return heeded.check(tree.repo, tree.setup(*agents))


def errors(tree):
    return [one.message for one in check(tree).findings if one.severity == "error"]


def test_a_new_finding_joins_the_baseline_only_when_accepted(tree):
    lock(tree.write(OLD_FAULT))
    tree.write({".claude/skills/deploy/SKILL.md": SKILL, "CLAUDE.md": OLD_FAULT["CLAUDE.md"] + "@docs/new.md\n"})
    said = " ".join(tree.run("lock").stdout.split())
    assert ("docs/new.md" in said, "docs/old.md" in said, "--accept-findings" in said) == (True, False, True)
    assert ["docs/new.md" in message for message in errors(tree)] == [True]
    assert [one["check"] for one in tree.json("lock", "--accept-findings")["accepted"]] == ["import-unresolved"]
    assert errors(tree) == []


@pytest.mark.parametrize(
    ("before", "reworded", "swapped"),
    [
        ("@docs/old.md\n", "Title\n\nAlso @docs/old.md now.\n", "@docs/new.md\n"),
        ("Read docs/old.md first.\n", "Title\n\nAlways read docs/old.md.\n", "Read docs/new.md first.\n"),
    ],
)
def test_a_fixed_finding_makes_no_room_for_another(tree, before, reworded, swapped):
    lock(tree.write({"CLAUDE.md": before, "docs/other.md": ""}))
    assert not check(tree.write({"CLAUDE.md": reworded})).fails("warning")
    assert check(tree.write({"CLAUDE.md": swapped})).fails("warning")
    assert lock(tree).baseline == ()
    assert check(tree.write({"CLAUDE.md": before})).fails("warning")


def test_an_emptied_baseline_stays_empty(tree):
    assert lock(tree.write(OLD_FAULT), baseline=False).baseline == lock(tree).baseline == ()


@pytest.mark.parametrize("agents", [(), ("gemini",)])
def test_an_agent_that_joins_brings_no_findings_into_the_baseline(tree, agents):
    first = lock(tree.write(OLD_FAULT))
    second = lock(tree.write({"GEMINI.md": "@./docs/gone.md\n"}), *agents)
    assert ({pin.agent for pin in second.pin}, second.baseline) == ({"claude", "gemini"}, first.baseline)


def test_a_personal_file_is_not_quoted(tree):
    lock(tree.write({"CLAUDE.md": "Hello.\n", "CLAUDE.local.md": "@docs/my-new-job.md\n"}))
    assert ("my-new-job" in (tree.repo / "heeded.lock").read_text(), errors(tree)) == (False, [])


@pytest.mark.parametrize("sample", ["project-v1", "lock-v2", "lock-v3"])
def test_a_stored_lock_keeps_its_baseline_when_written_again(tree, sample):
    for file in (*(STORED / "project-v1").iterdir(), STORED / sample / "heeded.lock.sample"):
        shutil.copy(file, tree.repo / file.name.removesuffix(".sample"))
    assert (check(tree).accepted, check(tree).findings) == (1, ())
    lock(tree)
    assert (tree.repo / "heeded.lock").read_text() == (STORED / "lock-v3" / "heeded.lock.sample").read_text()


def from_the_work_tree(tree):
    (tree.repo / "heeded.lock").unlink()


def staged(tree):
    tree.git("rm", "-q", "heeded.lock")


def committed(tree):
    staged(tree)
    tree.commit()
    tree.commit()


def emptied(tree):
    tree.write({"heeded.lock": ""})


def without_pins(tree):
    tree.write({"heeded.lock": "version = 1\n"})


@pytest.mark.parametrize("loss", [from_the_work_tree, staged, committed, emptied, without_pins])
def test_a_lost_lock_fails_and_locking_again_accepts_nothing(tree, loss):
    lock(tree.write(OLD_FAULT), hashes=True)
    first = lock(tree, "cursor")
    tree.commit()
    loss(tree)
    done = tree.run("check", "--format", "github")
    assert (done.returncode != 0, "heeded.lock" in done.stdout + done.stderr) == (True, True)
    again = lock(tree.write({"CLAUDE.md": OLD_FAULT["CLAUDE.md"] + "@docs/new.md\n"}))
    assert (again.hashes, again.baseline, len(again.pin)) == (True, first.baseline, len(first.pin))


def test_a_deleted_lock_fails_in_every_format_also_with_every_instruction_gone(tree):
    lock(tree.write({"AGENTS.md": "Use tabs.\n"}))
    tree.commit()
    tree.git("rm", "-q", "heeded.lock", "AGENTS.md")
    for form in ("text", "json", "github", "sarif", "junit", "markdown"):
        done = tree.run("check", "--format", form)
        assert (done.returncode, "was deleted" in done.stdout) == (1, True), form


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda tree: cloned(tree, "--depth=1"), "shallow"),
        (lambda tree: cloned(tree, "--filter=tree:0"), "partial"),
        (lambda tree: (shutil.rmtree(tree.repo / ".git"), tree.env.update(CI="true")), "no git repository"),
        (missing, "not on the PATH"),
        (refusing, "dubious ownership"),
    ],
)
def test_where_history_cannot_tell_a_project_must_say_that_it_has_no_lock(tree, mishap, cause):
    tree.write({"AGENTS.md": "Use tabs.\n"}).commit()
    tree.write({"AGENTS.md": "Use spaces.\n"}).commit()
    assert errors(tree) == []
    mishap(tree)
    assert [cause in message and "unknown" in message for message in errors(tree)] == [True]
    assert errors(tree.write({"heeded.toml": "lock = false\n"})) == []


def test_a_plain_folder_needs_no_lock(tree):
    shutil.rmtree(tree.write({"AGENTS.md": "Use tabs.\n"}).repo / ".git")
    assert errors(tree) == []


@pytest.mark.parametrize("mishap", [missing, refusing, corrupt_index])
def test_without_git_the_gate_works_unless_the_answer_hangs_on_it(tree, mishap):
    lock(tree.write({"CLAUDE.md": "Be brief.\n", ".claude/rules/team.md": "Ours.\n"}))
    tree.commit()
    cause = mishap(tree)
    assert (errors(tree), cause in check(tree).notes[0]) == ([], True)
    tree.write({".gitignore": ".claude/\n"})
    for command in (check, lock):
        with pytest.raises(heeded.MeasureError, match=cause):
            command(tree)


def test_an_ignored_lock_fails_until_it_is_added(tree):
    assert "Git ignores" in tree.write({"AGENTS.md": "Use tabs.\n", ".gitignore": "*.lock\n"}).run("lock").stdout
    assert "differ" not in tree.run("check").stdout
    assert errors(tree) == ["Git ignores heeded.lock, so no other clone is held to it."]
    tree.git("add", "--force", "heeded.lock")
    assert errors(tree) == []


@pytest.mark.parametrize(
    "files",
    [
        {"heeded.toml": '[[require]]\nfile = "AGENTS.md"\n'},
        {"heeded.toml": "[[cap]]\ntokens = 10\n"},
        {"heeded.lock": "version = 1\n"},
    ],
)
def test_a_gate_with_no_agent_to_hold_fails(tree, files):
    assert check(tree.write(files)).fails()


def test_a_file_of_unknown_load_is_not_taken_to_fit_a_cap(tree):
    tree.write({"GEMINI.md": "Short.\n" * 200_001, "heeded.toml": "[[cap]]\nbytes = 100\n"})
    assert "size-cap" in {one.check for one in check(tree).findings}


def test_every_format_says_what_was_and_was_not_checked(tree):
    lock(tree.write({"api/CLAUDE.md": "Be brief.\n", ".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\nA.\n"}))
    tree.write({"GEMINI.md": "Be brief.\n"})
    forms = ("github", "sarif", "junit", "markdown")
    done = tree.run("check", *(f"--also={form}={tree.root / form}" for form in forms))
    for text in (" ".join(done.stdout.split()), *((tree.root / form).read_text() for form in forms)):
        assert "match heeded.lock" in text
        assert "Gemini CLI has files here and was not checked" in text
        assert "What Cursor gets of api" in text
    assert ElementTree.parse(tree.root / "junit").getroot()[0].get("skipped") == "2"
    assert json.loads((tree.root / "sarif").read_text())["runs"][0]["invocations"][0]["executionSuccessful"]


def test_a_folder_whose_name_is_not_utf_8_is_locked_like_any_other(tree):
    tree.write({"AGENTS.md": "Use tabs.\n"})
    for name in (b"caf\xe8", b"caf\xe9"):
        (folder := tree.repo / os.fsdecode(name)).mkdir()
        (folder / "AGENTS.md").write_text("Nested.\n")
    assert ([*lock(tree).pin[0].loads], errors(tree)) == (["AGENTS.md", r"caf\xe8/AGENTS.md", r"caf\xe9/AGENTS.md"], [])
    (folder / "AGENTS.override.md").write_text("Other.\n")
    assert any(r"caf\xe9/AGENTS.md no longer reaches" in message for message in errors(tree))


def merged(tree, style, ours, theirs):
    """Two branches change the project and lock it, and git cannot merge the locks."""
    start = tree.commit()
    theirs()
    other = tree.commit()
    tree.git("checkout", "-q", "-b", "ours", start)
    ours()
    tree.commit()
    with pytest.raises(subprocess.CalledProcessError):
        tree.git("-c", f"merge.conflictStyle={style}", "merge", other)
    return (tree.repo / "heeded.lock").read_bytes()


def adding(tree, name, text="A rule.\n", **options):
    return lambda: lock(tree.write({f".claude/rules/{name}.md": text}), **options)


@pytest.mark.parametrize(("style", "ending"), [("merge", b"\n"), ("diff3", b"\r\n")])
@pytest.mark.parametrize("agents", [(), ("claude",)])
def test_a_conflicted_lock_keeps_what_both_sides_tell(tree, style, ending, agents):
    lock(tree.write(BOTH), hashes=True)
    first = lock(tree, "cursor")
    text = merged(tree, style, adding(tree, "a"), adding(tree, "b"))
    (tree.repo / "heeded.lock").write_bytes(text.replace(b"\n", ending))
    with pytest.raises(heeded.InputError, match="merge conflicts"):
        check(tree)
    with pytest.raises(heeded.InputError, match=r"claude .* without --agent"):
        lock(tree, "codex")
    again = lock(tree.write({".claude/rules/c.md": "@docs/new.md\n"}), *agents)
    assert (again.hashes, again.baseline) == (True, first.baseline)
    assert [pin for pin in again.pin if pin.agent != "claude"] == [pin for pin in first.pin if pin.agent != "claude"]


def test_where_the_sides_differ_an_option_decides(tree):
    tree.write(BOTH)
    text = merged(tree, "merge", lambda: lock(tree, hashes=True), lambda: lock(tree, baseline=False))
    with pytest.raises(heeded.InputError, match="--hashes or --no-hashes"):
        lock(tree)
    with pytest.raises(heeded.InputError, match=r"import-unresolved in CLAUDE\.md; give --accept-findings"):
        lock(tree, hashes=True)
    assert (tree.repo / "heeded.lock").read_bytes() == text
    assert lock(tree, hashes=True, accept_findings=False).baseline == ()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text + "stray words\n",
        lambda text: "stray words\n" + text,
        lambda text: text.replace("baseline = [", "baseline = "),
        lambda text: text[:-9],
    ],
)
def test_a_damaged_lock_that_git_never_had_keeps_what_can_be_read(tree, damage):
    first = lock(tree.write(BOTH), hashes=True)
    tree.write({"heeded.lock": damage((tree.repo / "heeded.lock").read_text())})
    assert lock(tree) == first
    assert tomllib.loads((tree.repo / "heeded.lock").read_text())["hashes"] is True


def test_a_lock_of_which_nothing_is_left_needs_the_options_again(tree):
    tree.write(OLD_FAULT | {"heeded.lock": ""})
    with pytest.raises(heeded.InputError, match="--hashes or --no-hashes"):
        lock(tree)
    assert lock(tree, hashes=False).baseline == ()
