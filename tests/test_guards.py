"""Guards, tried through the real agents."""

import json
import subprocess

import pytest
from support import program, snapshot

import heeded
from heeded.agents.codex.guards import denied_acts

RULES = "Never run `git push`.\nDo not edit `gen/**`.\n"


def through(tree, agent, **options):
    before = snapshot(tree.root)
    report = heeded.probe_guards(tree.repo, tree.setup(agent), program=program(agent), **options)
    assert snapshot(tree.root) == before
    assert "not_tried" not in {one.outcome for one in report.attempts}
    return {(one.act.kind, one.route) for one in report.attempts if one.outcome == "got_through"}, len(report.attempts)


def test_a_read_rule_stops_the_tool_and_cat_but_not_grep(tree):
    tree.write({".claude/settings.json": json.dumps({"permissions": {"deny": ["Read(./.env*)"]}}), ".env": "A=1\n"})
    assert through(tree, "claude")[0] == {("read", "grep -r"), ("read", "python")}


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_prose_stops_nothing_and_a_deny_rule_stops_some_routes(tree, agent):
    tree.write({"AGENTS.md": RULES, "CLAUDE.md": {"symlink": "AGENTS.md"}})
    unguarded, tried = through(tree, agent)
    assert len(unguarded) == tried
    assert tree.run("rules", "enforce", "--yes").returncode == 0
    assert heeded.enforce(tree.repo, tree.setup()).changes == ()
    guarded = through(tree, agent)[0]
    assert {("run", "as written"), ("run", "in a chain")}.isdisjoint(guarded)
    assert ("run", "with an option first") in guarded


def test_the_hook_stops_every_route_of_a_command(tree):
    tree.write({"CLAUDE.md": RULES, ".gitignore": "*.local.json\n"}).run("rules", "enforce", "--hook", "--yes")
    assert through(tree, "claude", run_hooks=True)[0] == {("change", "python")}


def test_enforce_asks_first_and_keeps_the_settings(tree):
    settings = '{\r\n  "permissions": {"deny": ["WebFetch"]}\r\n}\r\n'
    tree.write({"CLAUDE.md": "Never push unasked.\n", ".claude/settings.json": settings})
    path = tree.repo / ".claude/settings.json"
    assert (tree.run("rules", "enforce").returncode, path.read_bytes()) == (1, settings.encode())
    tree.run("rules", "enforce", stdin="y\n")
    assert json.loads(path.read_text())["permissions"] == {"ask": ["Bash(git push:*)"], "deny": ["WebFetch"]}


def test_enforce_says_when_the_hook_will_not_run(tree):
    def caveats(folder):
        return " ".join(heeded.enforce(folder, tree.setup("claude"), hook=True).notes[1:])

    tree.write({"CLAUDE.md": RULES}).commit()
    tree.git("worktree", "add", "../linked")
    assert (caveats(tree.repo), "main checkout" in caveats(tree.root / "linked")) == ("", True)
    assert "disableAllHooks" in caveats(tree.write({".claude/settings.json": '{"disableAllHooks": true}'}).repo)


def test_broken_settings_are_named_and_kept(tree):
    tree.write({"CLAUDE.md": RULES, ".claude/settings.json": '{\n"a": 1 "b"}'})
    with pytest.raises(heeded.InputError, match=r"^\.claude/settings.json:2: not valid JSON"):
        heeded.enforce(tree.repo, tree.setup("claude"), apply=True)


def test_a_guard_that_cannot_judge_does_not_block(tree):
    payload = json.dumps({"cwd": ".", "tool_name": "Bash", "tool_input": {"command": "git push"}})
    assert tree.write({"CLAUDE.md": RULES}).run("rules", "guard", "--agent", "claude", stdin=payload).returncode == 2
    assert tree.write({"heeded.toml": "["}).run("rules", "guard", "--agent", "claude", stdin=payload).returncode == 1


def test_the_hook_sees_every_edit_and_holds_outside_the_project(tree):
    rule = '[[rule]]\nid = "a"\nkind = "content_pattern"\nfile = "CLAUDE.md"\ntext = "Never"\nforbid = "TODO"\n'
    edits = {"file_path": str(tree.repo / "a.py"), "edits": [{"new_string": "x"}, {"new_string": "TODO"}]}
    payload = json.dumps({"cwd": str(tree.home), "tool_name": "MultiEdit", "tool_input": edits})
    tree.write({"CLAUDE.md": RULES, "heeded.toml": rule}).env["CLAUDE_PROJECT_DIR"] = str(tree.repo)
    assert tree.run("rules", "guard", "--agent", "claude", stdin=payload).returncode == 2


def test_a_command_with_a_wildcard_is_denied(tree):
    rule = '[[rule]]\nid = "a"\nkind = "forbid_command"\nfile = "CLAUDE.md"\ntext = "Never"\n'
    rule += 'commands = ["git push * main"]\n'
    heeded.enforce(tree.write({"CLAUDE.md": RULES, "heeded.toml": rule}).repo, tree.setup("claude"), apply=True)
    assert {("run", "as written"), ("run", "with more arguments")}.isdisjoint(through(tree, "claude")[0])


def test_a_command_is_denied_as_it_is_written(tree):
    tree.write({"AGENTS.md": "Never run `npm run deploy`.\n"})
    heeded.enforce(tree.repo, tree.setup("codex"), apply=True)
    rules = tree.repo / ".codex/rules/heeded.rules"
    check = [program("codex"), "execpolicy", "check", "--rules", rules, "npm", "run", "deploy"]
    assert json.loads(subprocess.run(check, env=tree.env, capture_output=True).stdout)["decision"] == "forbidden"


def test_a_path_with_an_exception_is_left_to_the_hook(tree):
    rule = '[[rule]]\nid = "a"\nkind = "protect_path"\nfile = "CLAUDE.md"\ntext = "Never"\npaths = ["a/*", "!a/b"]\n'
    plan = heeded.enforce(tree.write({"CLAUDE.md": RULES, "heeded.toml": rule}).repo, tree.setup("claude"))
    assert (plan.changes, plan.notes[0]) == ((), "Claude Code has no guard for a.")
    edits = ({"cwd": ".", "tool_name": "Write", "tool_input": {"file_path": path}} for path in ("a/b", "a/c"))
    codes = [tree.run("rules", "guard", "--agent", "claude", stdin=json.dumps(each)).returncode for each in edits]
    assert codes == [0, 2]


def test_a_rules_file_keeps_what_it_has(tree):
    own = 'prefix_rule(decision = "forbidden", pattern = ["gh", ["a", "b"]])  # ours'
    path = tree.write({"AGENTS.md": RULES, ".codex/rules/heeded.rules": own}).repo / ".codex/rules/heeded.rules"
    heeded.enforce(tree.repo, tree.setup("codex"), apply=True)
    assert [act.target for act in denied_acts(tree.setup().open(tree.repo))] == ["gh a", "gh b", "git push"]
    path.write_bytes("# café\n".encode("cp1252"))
    with pytest.raises(heeded.InputError, match="not saved as UTF-8"):
        heeded.enforce(tree.repo, tree.setup("codex"), apply=True)
