"""What the cases cannot show: lines, budgets, notices and remedies."""

import os

import pytest
from support import lay_out, loads, predict

from heeded.agents import get_agent
from heeded.agents.codex.remedies import conditions
from heeded.project.setup import edited

TRUSTED = '[projects."{root}/repo"]\ntrust_level = "trusted"\n'


def scan(tmp_path, files, **fields):
    return predict("codex", lay_out(tmp_path, "codex", files, **fields))


def after_remedy(staged, path):
    agent = get_agent("codex")
    remedy = next(agent.find_remedies(staged.world, loads(predict("codex", staged))[path]))
    world = edited(staged.world, {edit.path: edit.content for edit in remedy.edits})
    return remedy, loads(agent.resolve(world, staged.scenario))[path]


def test_budget_names_the_first_file_to_lose(tmp_path):
    files = {"home/.codex/config.toml": "project_doc_max_bytes = 10", "repo/AGENTS.md": "one\n"}
    files |= {"repo/a/AGENTS.md": "two\nthree\n", "repo/a/b/AGENTS.md": "four\n"}
    (budget,) = scan(tmp_path, files, cwd="repo/a/b").record.budgets
    assert (budget.used, budget.limit, budget.path) == (19, 10, "a/AGENTS.md")


def test_losing_only_white_space_is_no_cut(tmp_path):
    files = {"home/.codex/config.toml": "project_doc_max_bytes = 3", "repo/AGENTS.md": "one\n\n"}
    assert loads(scan(tmp_path, files))["AGENTS.md"].status == "loaded"


def test_a_pipe_gives_way_to_the_next_name(tmp_path):
    (tmp_path / "repo").mkdir()
    os.mkfifo(tmp_path / "repo/AGENTS.override.md")
    found = loads(scan(tmp_path, {"repo/AGENTS.md": "Ours.\n"}))
    assert (found["AGENTS.override.md"].reason, found["AGENTS.md"].status) == ("not_a_file", "loaded")


@pytest.mark.parametrize(
    ("path", "text", "check", "line"),
    [
        ("home/.codex/config.toml", "[tui]\nproject_doc_max_bytes = 9\n", "ignored-setting", 2),
        ("home/.codex/config.toml", 'experimental_instructions_file = "a.md"\n', "ignored-setting", 1),
        ("repo/.codex/config.toml", '# ours\nproject_root_markers = ["x"]\n', "ignored-setting", 2),
        ("repo/.codex/config.toml", "project_doc_max_bytes = 65536\n", "ignored-setting", 1),
        ("home/.codex/config.toml", '\nproject_doc_max_bytes = "9"\n', "does-not-start", 2),
        ("home/.codex/config.toml", "a = 1\nbroken [\n", "does-not-start", 2),
        ("repo/.agents/skills/a/SKILL.md", "---\nname: a\ndescription: When: now\n---\n", "front-matter-fragile", 3),
    ],
)
def test_notice(tmp_path, path, text, check, line):
    assert [(one.check, one.line) for one in scan(tmp_path, {path: text}).notices] == [(check, line)]


def test_ordinary_settings_raise_no_notice(tmp_path):
    files = {"repo/.codex/config.toml": 'model = "gpt-5.5"\n[profiles.a]\ndeveloper_instructions = "x"\n'}
    assert scan(tmp_path, files).notices == ()


def test_a_page_about_agents_is_not_a_misspelt_agents_md(tmp_path):
    assert loads(scan(tmp_path, {"repo/docs/agents.md": "About.\n"}))["docs/agents.md"].reason == "unknown_name"


def test_remedy_raises_the_budget_and_keeps_the_file_as_written(tmp_path):
    files = {
        "home/.codex/config.toml": TRUSTED,
        "repo/.codex/config.toml": "# Ours\r\n[tui]\r\nx = 1\r\n",
        "repo/AGENTS.md": {"repeat": [["Run the tests.\n", 3000]]},
    }
    remedy, load = after_remedy(lay_out(tmp_path, "codex", files), "AGENTS.md")
    content = remedy.edits[0].content
    assert load.status == "loaded"
    assert content.startswith(b"# Ours\r\n") and content.endswith(b"[tui]\r\nx = 1\r\n")
    assert content.count(b"\n") == content.count(b"\r\n")


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"repo/CLAUDE.md": "Ours.\n"}, "CLAUDE.md"),
        ({"repo/.github/copilot-instructions.md": "Ours.\n"}, ".github/copilot-instructions.md"),
        ({"repo/AGENTS.md": "Ours.\n", "repo/AGENTS.override.md": "\n"}, "AGENTS.md"),
    ],
)
def test_remedy_brings_a_lost_file(tmp_path, files, path):
    assert after_remedy(lay_out(tmp_path, "codex", files), path)[1].status == "loaded"


def test_conditions_change_what_loads(tmp_path):
    staged = lay_out(tmp_path, "codex", {"repo/AGENTS.md": "Ours.\n"})
    resolve = get_agent("codex").resolve
    reasons = {
        one.name: loads(resolve(edited(staged.world, one.files), staged.scenario))["AGENTS.md"].reason
        for one in conditions(staged.world)
    }
    assert reasons == {"trusted": None, "untrusted": "project_untrusted", "local override": "shadowed_by_override"}


def test_a_worktrees_hooks_are_the_main_checkouts_unless_a_policy_turns_them_off(tree):
    def hooks(name):
        return f'{{"hooks": {{"SessionStart": [{{"hooks": [{{"command": "cat {name}"}}]}}]}}}}'

    def reasons():
        loads = tree.scan("codex", cwd="../linked").records[0].loads
        return {load.path: load.reason for load in loads if load.kind == "hook" and load.path.endswith(".txt")}

    tree.write({".codex/hooks.json": hooks("own.txt"), "own.txt": "a", "main.txt": "b"}).commit()
    tree.git("worktree", "add", "../linked")
    tree.write({".codex/hooks.json": hooks("main.txt"), "home/.codex/config.toml": TRUSTED})
    assert reasons() == {"main.txt": "hook_not_trusted"}
    tree.write({"etc/codex/requirements.toml": "allow_managed_hooks_only = true\n"})
    assert reasons() == {"main.txt": "disabled_by_flag"}
