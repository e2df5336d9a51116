"""The lock, the settings and the files that a fix changes: through kills, a full disk, rivals and releases."""

import shutil

import pytest
from support import TESTS, snapshot
from support.mishaps import at_once, killed_at_each_step, on_a_full_disk

STORED = TESTS / "stored" / "project-v1"
SKILL = "---\nname: deploy\ndescription: Use when deploying.\n---\nDeploy.\n"
TO_FIX = {"AGENTS.md": "Shared.\n", "CLAUDE.md": "Own.\n", ".claude/skills/deploy.md": SKILL}
FIX = ("fix", "--agent", "claude", "--yes")


def texts(tree):
    return [path.read_text() for path in tree.repo.rglob("*.md")]


@pytest.fixture
def stored(tree):
    for file in STORED.iterdir():
        shutil.copy(file, tree.repo / file.name.removesuffix(".sample"))
    return tree


def test_a_stored_lock_and_settings_still_gate(stored):
    report = stored.json("check")
    assert (report["pins"], report["accepted"], report["silenced"], report["findings"]) == (2, 1, 1, [])
    assert [one["met"] for one in report["requirements"]] == [True, True]
    assert [one["id"] for one in stored.json("audit")["rules"]] == ["no-force"]
    stored.write({"CLAUDE.md": "Nothing.\n"})
    assert {one["check"] for one in stored.json("check")["findings"]} >= {"lock", "requirement"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "command"), [("heeded.lock", "lock"), ("heeded.lock", "check"), ("heeded.toml", "scan")]
)
def test_a_newer_format_is_named_and_left_alone(stored, name, command, encoding):
    newer = (stored.repo / name).read_text().replace("version = 1", "version = 12\nnovelty = true").encode(encoding)
    (stored.repo / name).write_bytes(newer)
    done = stored.run(command)
    assert (done.returncode, done.stderr) == (2, f"heeded: {name} is of version 12, which needs a newer heeded\n")
    assert (stored.repo / name).read_bytes() == newer


def test_a_killed_lock_leaves_the_old_one_or_the_new(stored):
    lock = stored.repo / "heeded.lock"
    old = lock.read_bytes()
    seen = {lock.read_bytes() for _ in killed_at_each_step(stored, "lock", "--agent", "cursor", "--hashes")}
    assert old != lock.read_bytes()
    assert seen <= {old, lock.read_bytes()}


def test_a_killed_fix_loses_no_text_and_can_be_run_again(tree):
    for _ in killed_at_each_step(tree.write(TO_FIX), *FIX, stride=3):
        assert all(any(text in each for each in texts(tree)) for text in TO_FIX.values())
    assert not tree.findings("shadowed", "claude")


@pytest.mark.parametrize("command", [("lock",), FIX])
def test_a_full_disk_changes_nothing(tree, command):
    before = snapshot(tree.write(TO_FIX | {"heeded.lock": "version = 1\n"}).repo)
    done = on_a_full_disk(tree, *command)
    assert (done.returncode, "No space left" in done.stderr) == (2, True)
    assert snapshot(tree.repo) == before


def test_locks_written_at_once_keep_every_agent(tree):
    agents = ("claude", "codex", "gemini", "cursor")
    at_once(tree.write(TO_FIX), *(["lock", "--agent", name] for name in agents))
    assert tree.json("check")["pins"] == len(agents)


def test_fixes_made_at_once_are_made_once(tree):
    assert 0 in [done.returncode for done in at_once(tree.write(TO_FIX), FIX, FIX, FIX)]
    assert (tree.repo / "CLAUDE.md").read_text().count("@AGENTS.md") == 1
    assert texts(tree).count(SKILL) == 1
