"""What the cases cannot show: statuses, budgets, notices and remedies."""

import pytest
from support import lay_out, loads, predict

from heeded.agents import get_agent
from heeded.project.setup import edited

RULE = "repo/.github/instructions/a.instructions.md"


def scan(tmp_path, files, **fields):
    return predict("copilot", lay_out(tmp_path, "copilot", files, **fields))


@pytest.mark.parametrize(
    ("path", "text", "check", "line"),
    [
        ("repo/AGENTS.md", "Ours.\n@docs/gone.md\n", "import-unresolved", 2),
        (RULE, '---\ndescription: x\napplyTo: "src/**"\n---\nx\n', "rule-scope", 3),
        (RULE, '---\nglobs: "*.py"\n---\nx\n', "ignored-key", 2),
        ("home/.copilot/settings.json", '{\n"a": }', "broken-settings", 2),
        ("home/.copilot/settings.json", '{"disabledSkills": "a"}', "broken-settings", None),
    ],
)
def test_notice(tmp_path, path, text, check, line):
    assert [(one.check, one.line) for one in scan(tmp_path, {path: text}).notices] == [(check, line)]


def test_packages_addresses_and_code_are_not_missing_imports(tmp_path):
    text = "Use @scope/package, @pytest.mark.slow and `@gone.md`. Ask me@example.md or @someone.\n"
    assert scan(tmp_path, {"repo/AGENTS.md": text, RULE: '---\napplyTo: "*.md"\n---\nx\n'}).notices == ()


def test_a_siblings_file_and_its_import_wait_for_a_view(tmp_path):
    files = {"repo/b/AGENTS.md": "@more.md\n", "repo/b/more.md": "More.\n"}
    found = loads(scan(tmp_path, files, cwd="repo/a"))
    assert found["b/AGENTS.md"].status == found["b/more.md"].status == "on_demand"


def test_budget_names_the_first_skill_without_a_description(tmp_path):
    files = {f"repo/.github/skills/{name}/SKILL.md": f"---\ndescription: {'x' * 100}\n---\n" for name in "abc"}
    (budget,) = scan(tmp_path, files, env={"SKILL_CHAR_BUDGET": "400"}).record.budgets
    assert (budget.limit, budget.path) == (400, ".github/skills/c/SKILL.md")


@pytest.mark.parametrize(
    ("files", "path", "now"),
    [
        ({"repo/.claude/CLAUDE.md": "Ours.\n"}, ".claude/CLAUDE.md", ".claude/CLAUDE.md"),
        ({"repo/CONTEXT.md": "x\n", "repo/.github/copilot-instructions.md": "a\r\nb"}, "CONTEXT.md", "CONTEXT.md"),
        ({"repo/GEMINI.md": "@docs/a.md\n", "repo/docs/a.md": "x\n"}, "docs/a.md", "docs/a.md"),
        ({"repo/.github/instructions/a.md": "x\n"}, ".github/instructions/a.md", RULE.removeprefix("repo/")),
    ],
)
def test_remedy_brings_a_lost_file(tmp_path, files, path, now):
    agent, staged = get_agent("copilot"), lay_out(tmp_path, "copilot", files)
    remedy = next(agent.find_remedies(staged.world, loads(predict("copilot", staged))[path]))
    world = edited(staged.world, {edit.path: edit.content for edit in remedy.edits})
    assert loads(agent.resolve(world, staged.scenario))[now].status == "loaded"
