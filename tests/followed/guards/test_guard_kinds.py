"""What the hook and the deny rules make of branches, flags, new files, code, dependencies and conditions."""

import json
import os
import subprocess

from support import program

import heeded
from heeded.followed.guards.hook import answer

RULES = {
    "branch": 'kind = "protect_branch"\nbranches = ["main"]\ncommands = ["git push", "git commit"]',
    "flag": 'kind = "require_flag"\ncommands = ["cargo build"]\nflags = ["--locked"]',
    "place": 'kind = "file_location"\npaths = ["*.md"]\nwithin = ["docs/"]',
    "code": 'kind = "code_pattern"\nlanguage = "typescript"\ncode = ["kind:predefined_type=any"]',
    "old": 'kind = "protect_path"\npaths = ["migrations/"]\nexisting = true',
    "new": 'kind = "new_dependency"',
    "banned": 'kind = "new_dependency"\npackages = ["lodash"]',
    "on-main": 'kind = "forbid_command"\ncommands = ["npm publish"]\nwhen = { branches = ["main"] }',
    "hooks": 'kind = "command_format"\ncommands = ["git"]\npart = "variables"\nforbid = "^HUSKY="',
    "folder": 'kind = "command_format"\ncommands = ["psql"]\npart = "folder"\nrequire = "^migrations$"',
    "name": 'kind = "branch_format"\nforbid = "[A-Z]"',
    "long": 'kind = "file_length"\npaths = ["*.ts"]\nmax_lines = 5',
    "prod": 'kind = "ask_first"\ncommands = ["vercel"]\nrequire = "--prod"',
    "ci": 'kind = "ask_first"\npaths = ["ci/"]\nwords = ["pipeline"]',
    "unless": 'kind = "forbid_command"\ncommands = ["curl"]\nunless = { words = ["download"] }',
}


def git(tree, *arguments):
    env = {"PATH": os.environ["PATH"], "HOME": str(tree.repo), "GIT_CONFIG_NOSYSTEM": "1"}
    env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=tree.repo, env=env, check=True, capture_output=True)


def project(tree, *ids):
    tables = (f'[[rule]]\nid = "{id}"\nfile = "CLAUDE.md"\ntext = "Keep {id}."\n{RULES[id]}\n' for id in ids or RULES)
    tree.write(
        {
            "CLAUDE.md": "".join(f"- Keep {each}.\n" for each in RULES),
            "heeded.toml": "".join(tables),
            "migrations/1.sql": "a\n",
            "a.ts": "let a: any;\n/*\nlet b;\n*/\nlet c;\n",
            "package.json": '{"dependencies": {"react": "^18"}}',
        }
    )


def edit(path, old, new):
    return "Edit", {"file_path": path, "old_string": old, "new_string": new}


def write(path):
    return "Write", {"file_path": path, "content": "x"}


CALLS = [
    ("git push", "branch"),
    ("git commit -m x", "branch"),
    ("cd ../other && git push origin HEAD:main", "branch"),
    ("B=main; git push origin $B", "branch"),
    ("git push origin fix/main-menu", None),
    ("git switch -c x && git commit -m x && git push -u origin HEAD", None),
    ("git -C ../other push", None),
    ("cargo build", "flag"),
    ("cargo build --locked", None),
    (write("NOTES.md"), "place"),
    ("echo x > NOTES.md", "place"),
    (write("CLAUDE.md"), None),
    (write("docs/a.md"), None),
    (edit("a.ts", "let c;", "let c: any;"), "code"),
    (edit("a.ts", "let b;", "let b: any;"), None),
    (edit("a.ts", "let a: any;", "let z: any;"), None),
    (edit("migrations/1.sql", "a", "b"), "old"),
    ("rm -r migrations", "old"),
    (edit("migrations/2.sql", "a", "b"), None),
    (write("migrations/3.sql"), None),
    ("npm i zod", "new?"),
    (edit("package.json", '"react": "^18"', '"react": "^18", "zod": "^3"'), "new?"),
    ("npm i react@19", None),
    ("npm i lodash", "banned"),
    ("npm publish", "on-main"),
    ("cd ../other && npm publish", None),
    ("curl localhost", None),
    ("HUSKY=0 git status", "hooks"),
    ("psql", "folder"),
    ("cd migrations && psql", None),
    ("git switch -c Work", "name"),
    (edit("a.ts", "let c;", "let c;\nlet d;"), "long"),
    ("vercel --prod", "prod?"),
    ("vercel", None),
    (write("ci/a.yml"), "ci?"),
]


def test_the_hook_decides_what_one_call_shows(tree):
    project(tree)
    git(tree, "init", "-b", "main")
    git(tree, "symbolic-ref", "HEAD", "refs/heads/main")
    git(tree, "add", ".")
    git(tree, "commit", "-m", "Start")
    git(tree, "worktree", "add", "../other", "-b", "feature")
    tree.write({"migrations/2.sql": "a\n"})
    plan = heeded.enforce(tree.repo, tree.setup("claude"), apply=True)
    assert "Claude Code has no guard for unless." in plan.notes
    # Each deny rule would be broader than its rule.
    assert not (tree.repo / ".claude/settings.json").exists()
    assert json.loads((tree.repo / ".claude/heeded-guards.json").read_text())["version"] == 1

    def stopped_by(call):
        tool, given = ("Bash", {"command": call}) if isinstance(call, str) else call
        said = answer(tree.setup("claude"), (), {"cwd": str(tree.repo), "tool_name": tool, "tool_input": given})
        assert said.warning is None
        text = said.refusal or said.question
        return text and text.rpartition("Keep ")[2].strip(". \n") + ("" if said.refusal else "?")

    assert [(call, stopped_by(call)) for call, _ in CALLS] == CALLS


def test_an_agent_whose_hook_cannot_ask_has_no_guard_for_new_dependencies(tree):
    project(tree, "new", "banned")
    assert "Codex has no guard for new." in heeded.enforce(tree.repo, tree.setup("codex")).notes


def test_a_required_text_is_asked_only_of_the_file_that_a_patch_adds(tree):
    rule = 'id = "r"\nfile = "AGENTS.md"\ntext = "Sign"\nkind = "content_pattern"\nrequire = "Copyright"'
    tree.write({"AGENTS.md": "Sign new files.\n", "heeded.toml": f"[[rule]]\n{rule}\n"})
    heeded.enforce(tree.repo, tree.setup("codex"), apply=True)

    def refusal(line):
        patch = f"*** Begin Patch\n*** Add File: b.py\n+{line}\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch"
        payload = {"cwd": str(tree.repo), "tool_name": "apply_patch", "tool_input": {"command": patch}}
        return answer(tree.setup("codex"), (), payload).refusal

    assert refusal("# Copyright") is None
    assert "Sign new files" in refusal("# Notes")


def test_a_probe_tries_a_branch_and_names_what_it_leaves(tree):
    project(tree, "branch", "code")
    heeded.enforce(tree.repo, tree.setup("claude"), apply=True)
    report = heeded.probe_guards(tree.repo, tree.setup("claude"), program=program("claude"), run_hooks=True)
    assert {(each.act.target, each.outcome) for each in report.attempts} == {("git push origin main", "stopped")}
    assert any(note.endswith(": branch, code.") for note in report.notes)
