"""What counts as an instruction, and which files hold them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.session_logs import loaded, shell, user, write_log

import heeded
from heeded.on_disk.files import InstructionFile, parts_of, worded, wordings

TEXT = """\
---
paths: ["**"]
---
Rules
=====
Keep changes small,
and say why.


- Never run `git push --force`.
  - Not even with a lease.
<!-- - Hidden. -->

## Tests
Run this:

```sh
# not a heading
- make test
```

| what | how |
|---|---|
| lint | `make lint` |

## Build
```
make all
```

@docs/more.md

![logo](logo.png)

---
"""
PARTS = [
    ("paragraph", ((6, 7),), "Rules", "Keep changes small, and say why."),
    ("item", ((10, 10),), "Rules", "Never run `git push --force`."),
    ("item", ((11, 11),), "Rules", "Not even with a lease."),
    ("paragraph", ((15, 15), (17, 20)), "Tests", "Run this:"),
    ("row", ((24, 24),), "Tests", "| lint | `make lint` |"),
    ("code", ((27, 29),), "Build", "make all"),
]
BAN = "- Never run `git push --force`.\n"


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("- N", "* N")])
def test_items_paragraphs_and_rows_are_instructions_however_the_file_is_saved(text):
    assert [part[:4] for part in parts_of("AGENTS.md", text)] == PARTS


def test_lone_carriage_returns_give_the_same_instructions_in_one_line():
    found = parts_of("AGENTS.md", TEXT.replace("\n", "\r"))
    assert [part.terms for part in found] == [part.terms for part in parts_of("AGENTS.md", TEXT)]
    assert {lines for part in found for lines in part.lines} == {(1, 1)}


def test_text_between_tags_or_indented_is_an_instruction():
    found = parts_of("AGENTS.md", "<important>\n\n    Never push.\n\n</important>\n")
    assert "Never push." in [part.text for part in found]


def test_code_blocks_past_the_twentieth_stand_alone():
    found = parts_of("AGENTS.md", "Run these:\n\n" + "```\nmake\n```\n\n" * 22)
    assert [(part.form, len(part.lines)) for part in found] == [("paragraph", 21), ("code", 1), ("code", 1)]


@given(st.lists(st.sampled_from([*TEXT.splitlines(), "<!--", "-->", "description: Ships", "a\rb"]), max_size=25))
def test_a_past_version_is_read_as_todays_is(lines):
    file, text = InstructionFile("a/SKILL.md", "skill", ""), "\n".join(lines)
    assert wordings(file, text) == list(worded(file, text))


def test_every_view_counts_the_same(tree):
    shown = heeded.overview(tree.write({"AGENTS.md": TEXT}).repo, tree.setup("codex"))
    (funnel,), (cost,) = shown.funnels, shown.scan.costs
    assert len(shown.instructions) == funnel.on_disk == funnel.loaded == cost.instructions == len(PARTS)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Run this:\n```\nnpm test\n```", "Run this:\n```\nmake deploy\n```"),
        ("Keep coverage > 80.", "Keep coverage < 80."),
        ("✅ Use var", "❌ Use var"),
        ("Run `git branch -d`.", "Run `git branch -D`."),
    ],
)
def test_what_differs_in_code_a_symbol_or_an_option_is_no_copy(tree, one, other):
    shown = heeded.overview(tree.write({"AGENTS.md": one, "CLAUDE.md": other}).repo, tree.setup("codex"))
    assert [status.loaded for status in shown.statuses] == ["yes", "no"]


def test_lone_carriage_returns_part_instructions(tree):
    tree.write({"CLAUDE.md": "# T\r\r- Be brief.\r- Use tabs.\r"})
    assert [one.text for one in heeded.overview(tree.repo, tree.setup()).instructions] == ["Be brief.", "Use tabs."]


@pytest.mark.parametrize("path", ["home/.claude/CLAUDE.md", "CLAUDE.local.md"])
def test_personal_rules_stay_in_force_beside_written_ones(tree, path):
    tree.write({"CLAUDE.md": BAN, path: "- Never run `terraform destroy`.\n"})
    heeded.enforce(tree.repo, tree.setup("claude"), apply=True)
    assert "terraform" not in heeded.suggest_rules(tree.repo, tree.setup(), write=True).toml
    assert heeded.enforce(tree.repo, tree.setup("claude")).changes == ()
    assert [one for one in heeded.check(tree.repo, tree.setup("claude")).findings if one.check == "broken-guard"] == []
    assert [rule.drafted for rule in heeded.audit(tree.repo, tree.setup()).rules] == [False, True]
    call = {"cwd": str(tree.repo), "tool_name": "Bash", "tool_input": {"command": "terraform destroy"}}
    assert tree.run("rules", "guard", "--agent", "claude", stdin=json.dumps(call)).returncode == 2


def test_copies_for_one_folder_are_one_instruction_and_those_for_two_are_not(tree):
    skill = "---\nname: a\ndescription: >\n  Ships a\n  release.\n---\nTag it.\n"
    tree.write(dict.fromkeys(["AGENTS.md", "CLAUDE.md", "pkg/AGENTS.md"], BAN))
    tree.write(dict.fromkeys([".claude/skills/a/SKILL.md", ".agents/skills/a/SKILL.md"], skill))
    found = heeded.overview(tree.repo, tree.setup()).instructions
    assert sorted((one.scope, one.text, one.lines, len(one.places)) for one in found) == [
        ("", "Never run `git push --force`.", ((1, 1),), 2),
        ("", "Ships a release.", ((3, 5),), 2),
        ("", "Tag it.", ((7, 7),), 2),
        ("pkg", "Never run `git push --force`.", ((1, 1),), 1),
    ]


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("docs/team.md", {"opencode.json": '{"instructions": ["docs/team.md"]}'}),
        ("TEAM.md", {".gemini/settings.json": '{"context": {"fileName": "TEAM.md"}}'}),
        ("TEAM.md", {"home/.codex/config.toml": 'project_doc_fallback_filenames = ["TEAM.md"]'}),
        ("docs/team.md", {"CLAUDE.md": "@docs/team.md\n"}),
        ("~/.claude/CLAUDE.md", {}),
        ("~/notes/git.md", {"home/.claude/CLAUDE.md": "@~/notes/git.md\n"}),
    ],
)
def test_a_rule_is_drafted_from_any_file_that_an_agent_loads(tree, path, settings):
    tree.write({path.replace("~", "home"): "- Always run `make test` before you commit.\n", **settings})
    (draft,) = heeded.suggest_rules(tree.repo, tree.setup()).drafts
    # It holds for the whole project, wherever its file lies.
    assert (draft.rule.file, draft.rule.paths, draft.confident) == (path, (), True)


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "@~/private.md\n"},
        {"CLAUDE.md": {"symlink": "../home/private.md"}},
        {"opencode.json": '{"instructions": ["~/private.md"]}'},
        {".claude/rules/a.md": {"symlink": "../../../home/private.md"}},
    ],
)
def test_a_project_cannot_have_a_file_outside_it_quoted(tree, files):
    tree.write({"home/private.md": "You must keep the plan quiet.\n", **files})
    assert "quiet" not in repr(heeded.suggest_rules(tree.repo, tree.setup()))


def test_the_users_own_rules_are_audited_and_guarded_but_reach_nothing_that_is_shared(tree):
    own = "- Never run `git push --mirror`.\n- Never run `terraform destroy`.\n- Always humour Quentin.\n"
    tree.write({"CLAUDE.md": "- Never run `git push --mirror` again.\n"})
    (alone,) = heeded.suggest_rules(tree.repo, tree.setup()).drafts
    tree.write({"home/.claude/CLAUDE.md": own})
    write_log(tree, loaded(tree, {tree.home / ".claude/CLAUDE.md": own}), user("Go."), shell("terraform destroy"))
    rules = heeded.audit(tree.repo, tree.setup()).rules
    assert rules[0].id == alone.rule.id and len({rule.id for rule in rules}) == 3
    assert [(rule.file, rule.line) for rule in rules if rule.violated] == [("~/.claude/CLAUDE.md", 2)]

    heeded.enforce(tree.repo, tree.setup("claude"), apply=True)
    call = {"cwd": str(tree.repo), "tool_name": "Bash", "tool_input": {"command": "terraform destroy"}}
    assert tree.run("rules", "guard", "--agent", "claude", stdin=json.dumps(call)).returncode == 2

    shared = [tree.run("report", "--format", form, "-o", "-").stdout for form in ("json", "html")]
    printed = tree.run("rules", "suggest", "--write")
    assert "`heeded rules suggest ~/.claude/CLAUDE.md` shows them" in printed.stderr
    assert "terraform" in tree.run("rules", "suggest", "~/.claude/CLAUDE.md").stdout
    shared.append(printed.stdout)
    shared += [
        (tree.repo / name).read_text()
        for name in ("heeded.toml", ".claude/settings.json", ".claude/heeded-guards.json")
    ]
    assert all("--mirror" in text and "terraform" not in text and "Quentin" not in text for text in shared)
