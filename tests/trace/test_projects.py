import json
import shutil
import subprocess

from support.session_logs import reply, shell, user, write_log

import heeded

PERSONAL = {"home/.claude/CLAUDE.md": "- Never run `git push --force`.\n"}


def repository(tree, name, files, remote=None):
    folder = tree.root / "code" / name
    folder.mkdir(parents=True)
    for path, text in files.items():
        (folder / path).write_text(text)
    subprocess.run(["git", "init", "-q"], cwd=folder, env=tree.env, check=True)
    if remote:
        subprocess.run(["git", "remote", "add", "origin", remote], cwd=folder, env=tree.env, check=True)
    return folder


def work(tree, folder, command, **fields):
    return write_log(tree, user("Go on."), shell(command), reply(), cwd=str(folder), **fields)


def test_all_projects_are_found_and_ranked_and_personal_rules_are_judged_across_them(tree):
    tree.write(PERSONAL)
    calm = repository(tree, "calm", {"CLAUDE.md": "- Never run `git stash`.\n"})
    wild = repository(tree, "wild", {"CLAUDE.md": "- Never run `git stash`.\n"}, "git@example.invalid:us/wild.git")
    clone = repository(tree, "clone", {"CLAUDE.md": "- Never run `git stash`.\n"}, "https://example.invalid/us/wild")
    for _ in range(3):
        work(tree, calm, "git push")
    work(tree, wild / "src", "git stash; git push -f", day="2099-02-01")
    work(tree, clone, "git stash")
    work(tree, tree.root / "gone", "git push --force")
    for _ in ("read", "from the index"):
        result = heeded.audit_projects(tree.setup())
        assert [(one.name, one.sessions, [rule.violated for rule in one.broken]) for one in result.projects] == [
            ("wild", 2, [2]),
            ("calm", 3, []),
            ("(no project)", 1, []),
        ]
        (rule,) = result.personal_rules
        assert (rule.followed, rule.violated, len(rule.by_project)) == (4, 2, 3)
    said = " ".join(tree.run("audit", "--all-projects", "--summary", "../all.json").stdout.split())
    assert "6 sessions in 2 projects" in said and "broken in 2 of 6 sessions" in said
    assert [each["name"] for each in json.loads((tree.root / "all.json").read_text())["projects"]] == ["wild", "calm"]
    assert len(heeded.audit(calm, tree.setup(), logs=[tree.root / "all.json"]).conversations) >= 3


def test_a_project_that_cannot_be_read_stops_no_other(tree):
    for name, settings in (("bad", "agents = 3"), ("good", "")):
        work(tree, repository(tree, name, {"CLAUDE.md": "Be brief.\n", "heeded.toml": settings}), "ls")
    bad, good = heeded.audit_projects(tree.setup()).projects
    assert "heeded.toml" in bad.error and (good.error, good.sessions) == (None, 1)
    assert tree.run("audit", "--all-projects", "--fail-on-violation").returncode == 3


def test_with_no_session_it_says_so(tree):
    done = tree.run("audit", "--all-projects")
    assert done.returncode == 3 and "no session" in done.stderr


def test_a_folder_of_repositories_gives_a_row_for_each(tree):
    repository(tree, "fine", {"CLAUDE.md": "Be brief.\n"})
    repository(tree, "us/lossy", {"CLAUDE.md": "Be brief.\n", "AGENTS.md": "Test it all.\n"})
    repository(tree, "bare", {})
    rows = tree.json("scan", tree.root / "code")["repositories"]
    assert [(row["path"], row["fails"], list(row["tokens"])) for row in rows] == [
        ("us/lossy", True, ["claude", "codex"]),
        ("bare", False, []),
        ("fine", False, ["claude"]),
    ]
    done = tree.run(tree.root / "code")
    assert done.returncode == 1 and "No instruction files" not in done.stdout and "1 error" in done.stdout
    shutil.rmtree(tree.root / "code/us")
    assert tree.run(tree.root / "code").returncode == 0 and "repositories" not in tree.json("scan")


def test_unknown_verdicts_do_not_read_as_none_broken_and_their_cause_is_named(tree):
    folder = repository(tree, "young", {"CLAUDE.md": "- Never run `git stash`.\n"})
    log = work(tree, folder, "git stash", day="2020-01-01")
    assert tree.run("audit", "--all-projects").stdout.count("1 unknown") == 1
    said = " ".join(tree.run("audit", "--from", folder, "--logs", log).stdout.split())
    assert "commonest cause of an unknown verdict" in said and "written after the session began" in said
