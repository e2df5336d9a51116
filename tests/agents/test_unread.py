"""One file past a limit is a finding on that file, and every command has a result for the rest."""

import json

import pytest
from support import program
from support.session_logs import reply, user, write_log

import heeded
from heeded.agents import get_agent
from heeded.agents.claude.config import LOAD_KEYS
from heeded.agents.opencode.config import MAX_FOLDERS

RULE = ".claude/rules/wide.md"
WIDE = '---\npaths: "{' + ",".join("abcdefg") + "}{" + ",".join(map(str, range(150))) + '}"\n---\nA rule.\n'
DEEP = '{"a":' * 900 + "1" + "}" * 900
GOOD = {
    "AGENTS.md": "- Never run `git push --force`.\n",
    "CLAUDE.md": "@AGENTS.md\n",
    ".claude/rules/plain.md": "Be brief.\n",
}
BAD = {RULE: WIDE, ".claude/settings.json": DEEP, ".gemini/settings.json": DEEP, ".mcp.json": DEEP}


def statuses(report, agent):
    return {load.path: load.status for one in report.records if one.agent == agent for load in one.loads}


def test_every_command_has_a_result(tree):
    tree.write(GOOD | BAD | dict.fromkeys(("opencode.json", "home/.copilot/settings.json"), DEEP))
    tree.write({".codex/config.toml": "a." * 200 + "a = 1"}).commit()
    write_log(tree, user("Hello."), reply())
    codes = {
        ("scan", "--cost"): 1,
        ("scan", "--matrix", "--agent", "gemini"): 0,
        ("show", "--agent", "claude", "--touch", "AGENTS.md"): 0,
        ("show", "--agent", "gemini"): 0,
        ("why", "be brief"): 0,
        ("fix", "--yes"): 0,
        ("lock",): 0,
        ("check",): 1,
        ("audit",): 0,
        ("report", "-o", tree.root / "report.html"): 0,
        ("rules", "suggest"): 0,
        ("init",): 0,
        ("hook", "install", "--agent", "claude"): 0,
        ("hook", "install", "--agent", "codex"): 0,
    }
    results = {command: tree.run(*command) for command in codes}
    assert {command: done.stderr for command, done in results.items() if done.returncode != codes[command]} == {}
    assert "Be brief." in results["show", "--agent", "claude", "--touch", "AGENTS.md"].stdout
    assert "is unknown" in results["show", "--agent", "gemini"].stderr
    assert "Not counted: " in results["scan", "--cost"].stdout
    assert "git push --force" in results["rules", "suggest"].stdout


def test_only_the_loads_that_depend_on_the_file_are_unknown(tree):
    report = tree.write(GOOD | BAD | {"GEMINI.md": "@AGENTS.md\n"}).scan("claude", "codex", "gemini")
    found = {(one.check, one.path, one.agents) for one in report.findings if one.severity == "error"}
    assert found == {
        ("over-limit", RULE, ("claude",)),
        ("over-limit", ".claude/settings.json", ("claude",)),
        ("over-limit", ".gemini/settings.json", ("gemini",)),
    }
    unknown = {path for path, status in statuses(report, "claude").items() if status == "unknown"}
    assert unknown == {RULE, ".claude/settings.json"}
    assert statuses(report, "claude")["AGENTS.md"] == statuses(report, "codex")["AGENTS.md"] == "loaded"
    assert set(statuses(report, "gemini").values()) == {"unknown"}


def test_settings_with_a_key_that_bears_on_loads_make_them_all_unknown(tree):
    assert LOAD_KEYS.keys() <= set(get_agent("claude").spec.load_keys["settings.json"])
    report = tree.write(GOOD | {"home/.claude/settings.json": f'{{"claudeMdExcludes": [], "b": {DEEP}}}'}).scan(
        "claude"
    )
    assert set(statuses(report, "claude").values()) == {"unknown"}
    assert (report.records[0].mode, [one.severity for one in report.findings]) == ("unknown", ["error"])


def test_an_unread_file_still_hides_others_and_its_imports_are_unknown(tree):
    files = {"CLAUDE.md": "@more.md\n" + "- a\n" * 200_001, "more.md": "More.\n", "AGENTS.md": "Other.\n"}
    found = statuses(tree.write(files).scan("claude"), "claude")
    assert found == {"CLAUDE.md": "unknown", "more.md": "unknown", "AGENTS.md": "skipped"}


def test_a_rule_that_shares_one_pattern_with_the_unread_list_is_not_blamed(tree):
    patterns = ", ".join([*(f"d{number}/*" for number in range(1000)), "*.md"])
    scoped = {".claude/rules/a.md": '---\npaths: "*.md"\n---\nA.\n', RULE: f'---\npaths: "{patterns}"\n---\nB.\n'}
    assert [one.path for one in tree.write(scoped).findings("over-limit", "claude")] == [RULE]


def test_unread_settings_of_a_sub_folder_are_found_and_are_no_loss(tree):
    tree.write({"GEMINI.md": "Hello.\n", "sub/GEMINI.md": "More.\n", "sub/.gemini/settings.json": DEEP})
    found = [(one.check, one.path, one.cwd) for one in tree.scan("gemini").findings]
    assert found == [("over-limit", "sub/.gemini/settings.json", "sub")]


@pytest.mark.parametrize("accept", [None, True])
def test_no_lock_makes_the_check_pass_on_what_is_unknown(tree, accept):
    setup = tree.write(GOOD | {RULE: WIDE}).setup("claude")
    lock = heeded.lock(tree.repo, setup, accept_findings=accept)
    assert (lock.pin[0].loads[RULE], lock.pin[0].loads["AGENTS.md"], lock.baseline) == ("unknown", "loaded", ())
    check = heeded.check(tree.repo, setup)
    assert (check.fails(), [one.check for one in check.findings]) == (True, ["over-limit"])


def test_guards_in_unread_settings_are_unknown_to_the_check(tree):
    tree.write(GOOD).commit()
    for command in (("rules", "suggest", "--write"), ("rules", "enforce", "--agent", "claude", "--yes")):
        assert (done := tree.run(*command)).returncode == 0, done.stderr
    check = heeded.check(tree.write({".claude/settings.json": DEEP}).repo, tree.setup("claude"))
    assert {one.check for one in check.findings} == {"broken-guard", "over-limit"}


def test_a_probe_measures_the_rest_and_starts_no_agent_whose_settings_it_cannot_read(tree):
    setup = tree.write(GOOD | {RULE: WIDE}).setup("claude")
    report = heeded.probe(tree.repo, setup, program=program("claude"))
    assert report.records[0].probe.disagreements == ()
    assert (statuses(report, "claude")["AGENTS.md"], statuses(report, "claude")[RULE]) == ("loaded", "unknown")
    assert [one.check for one in report.findings] == ["over-limit"]
    tree.write({".claude/settings.json": DEEP})
    with pytest.raises(heeded.MeasureError, match=r"\.claude/settings\.json is past one of heeded's limits"):
        heeded.probe(tree.repo, setup, program=program("claude"))


def test_an_approval_in_an_unread_state_file_is_unknown(tree):
    files = {"CLAUDE.md": "@~/mine.md\n", "home/mine.md": "Mine.\n", "home/.claude.json": DEEP}
    report = tree.write(files).scan("claude")
    assert (statuses(report, "claude")["CLAUDE.md"], statuses(report, "claude")["~/mine.md"]) == ("loaded", "unknown")
    assert [one.check for one in report.findings] == ["over-limit"]


def test_a_search_that_is_cut_short_covers_the_project_first_and_says_so(tree):
    for number in range(MAX_FOLDERS):
        (tree.repo / "node_modules" / str(number)).mkdir(parents=True)
    tree.write({"opencode.json": json.dumps({"instructions": ["**/RULES.md"]}), "src/a/b/RULES.md": "Hello.\n"})
    found = statuses(tree.scan("opencode"), "opencode")
    assert (found["src/a/b/RULES.md"], found["<more matches of **/RULES.md>"]) == ("loaded", "unknown")
