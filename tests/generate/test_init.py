import re
import tomllib


def test_what_it_writes_passes_today_and_catches_a_loss(tree):
    tree.write({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "Never run `git push`.\nSee docs/a.md\n", "docs/a.md": "A\n"})
    assert tree.run("init", cwd="docs").returncode == 0
    text = (tree.repo / "heeded.toml").read_text()
    assert tomllib.loads(text)["agents"] == ["claude", "codex"] and len(text.splitlines()) < 45
    assert tree.run("lock").returncode == tree.run("check").returncode == 0
    (tree.repo / "heeded.toml").write_text(re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text))
    assert tree.run("check").returncode == 0
    tree.write({"CLAUDE.md": "Nothing.\n"})
    assert "requirement" in {finding["check"] for finding in tree.json("check")["findings"]}


def test_it_never_replaces_a_file_and_serves_an_empty_repository(tree):
    assert tree.run("init").returncode == tree.run("scan").returncode == 0
    tree.write({"heeded.toml": "# mine\n"})
    done = tree.run("init")
    assert done.returncode == 2 and "exists already" in done.stderr
    assert "version = 1" in tree.run("init", "--print").stdout
    assert (tree.repo / "heeded.toml").read_text() == "# mine\n"
