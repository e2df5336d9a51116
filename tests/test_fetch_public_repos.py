"""The script that fetches the public repositories, against a local one."""

import json
import subprocess
import sys

from support import CHECKOUT

FILES = {"AGENTS.md": "Café.\r\nSecond line.", "CLAUDE.md": {"symlink": "AGENTS.md"}, "a b/AGENTS.md": "Nested.\n"}


def fetch(tree, commit, paths):
    pinned = {"url": tree.repo.as_uri(), "commit": commit, "files": paths, "other_paths": ["src/"]}
    (listed := tree.root / "list.json").write_text(json.dumps({"owner--name": pinned}))
    command = [sys.executable, CHECKOUT / "scripts/fetch_public_repos.py", tree.root / "public", "--list", listed]
    return subprocess.run(command, env=tree.env, capture_output=True, text=True)


def test_the_listed_files_are_fetched_as_they_were_at_the_commit(tree):
    commit = tree.write(FILES | {"src/a.py": "Not listed.\n"}).commit()
    tree.write({"AGENTS.md": "Later.\n"}).commit()
    assert fetch(tree, commit, list(FILES)).returncode == 0
    fetched = json.loads((tree.root / "public/repos/owner--name.json").read_text())
    assert (fetched["files"], fetched["other_paths"]) == (FILES, ["src/"])


def test_a_missing_file_or_commit_fails(tree):
    commit = tree.write(FILES).commit()
    for done in (fetch(tree, commit, ["GEMINI.md"]), fetch(tree, "1" * 40, list(FILES))):
        assert done.returncode == 1 and "Could not fetch" in done.stderr
    assert list(tree.root.glob("public/repos/*")) == []
