"""What the cases cannot hold: notices, budgets, remedies, conditions and hostile files."""

import json
import os

import pytest
from msgspec.structs import replace
from support import lay_out, loads, predict, probe

from heeded.agents import get_agent
from heeded.agents.claude.remedies import remedies
from heeded.agents.claude.resolve import conditions
from heeded.loaded.selfcheck.cases import read_cases, staged
from heeded.model.record import Scenario
from heeded.project.setup import edited

RULE = "repo/.claude/rules/r.md"
SETTINGS = "repo/.claude/settings.json"


def notices(tmp_path, files):
    return [
        (each.check, each.path, each.line) for each in predict("claude", lay_out(tmp_path, "claude", files)).notices
    ]


def resolve(world):
    return get_agent("claude").resolve(world, Scenario())


@pytest.mark.parametrize(
    ("path", "text", "check", "line"),
    [
        ("repo/CLAUDE.md", "---\na: 1\n---\nText.\n\nSee @docs/gone.md.\n", "import-unresolved", 6),
        ("repo/CLAUDE.md", "@src/\n", "import-unresolved", 1),
        ("repo/CLAUDE.md", "---\npaths: src\n---\nText.\n", "ignored-key", 2),
        (RULE, "---\npaths: lib/**\n---\nText.\n", "rule-scope", 2),
        (RULE, "---\npaths: ./src/**\n---\nText.\n", "rule-scope", 2),
        (RULE, "---\nglobs: src/**\n---\nText.\n", "ignored-key", 2),
        (RULE, "---\npaths:\n  - **/*.ts\n---\nText.\n", "ignored-key", 2),
        ("repo/.claude/skills/s/SKILL.md", "---\ndisable_model_invocation: true\n---\nText.\n", "ignored-key", 2),
        (SETTINGS, '{\n"claudeMd": "Text."}', "ignored-setting", 2),
        (SETTINGS, '{"claudeMdExcludes": ["CLAUDE.md"]}', "ignored-setting", 1),
        (SETTINGS, '{\n"a": 1,\n}', "broken-settings", 3),
        (SETTINGS, '{\n"claudeMdExcludes": "x"}', "broken-settings", 2),
        (SETTINGS, "[]", "broken-settings", 1),
    ],
)
def test_notice(tmp_path, path, text, check, line):
    found = notices(tmp_path, {path: text, "repo/src/a.ts": ""})
    assert found == [(check, path.removeprefix("repo/"), line)]


def test_no_false_alarm(tmp_path):
    files = {
        "repo/CLAUDE.md": "Ask @sam about @types/node and @pytest.mark.slow.\n\n`@gone.md` @~/mine.md @x.local.md\n",
        RULE: "---\npaths: '**/*.{ts,tsx}'\n---\nText.\n",
        "repo/src/a.ts": "",
        SETTINGS: '\ufeff{"claudeMdExcludes": ["**/x.md"], "somethingNew": 1}',
    }
    assert notices(tmp_path, files) == []


def test_broken_state_file_stops_the_agent(tmp_path):
    result = predict("claude", lay_out(tmp_path, "claude", {"repo/CLAUDE.md": "Text.\n", "home/.claude.json": "{"}))
    assert (result.record.starts, loads(result)["CLAUDE.md"].reason) == (False, "config_error")


def test_hostile_files_leave_a_result_for_the_rest(tmp_path):
    files = {
        "repo/CLAUDE.md": "Text.\n@pipe.md\n@loop.md\n@\0.md\n" + "<!--" * 20_000 + "\n\n" + "@a " * 9_000,
        "repo/loop.md": {"symlink": "loop.md"},
        "repo/.claude/rules/up": {"symlink": ".."},
        "repo/.claude/skills/s/SKILL.md": {"symlink": "nothing"},
        "repo/.claude/agents/a.md": "---\nname: [1]\ndescription: {a: 1}\n---\n",
        "home/.claude.json": '{"projects": 3, "env": [], "skillUsage": 1, "cachedGrowthBookFeatures": "x"}',
        "home/.claude/settings.json": '{"enabledPlugins": {"a@b": true}, "hooks": {"Stop": [1, {"hooks": 2}]}}',
        "home/.claude/plugins/known_marketplaces.json": '{"b": 3}',
    }
    (tmp_path / "repo").mkdir()
    os.mkfifo(tmp_path / "repo" / "pipe.md")
    found = loads(predict("claude", lay_out(tmp_path, "claude", files)))
    assert found["CLAUDE.md"].status == "loaded"
    assert (found["pipe.md"].reason, found["loop.md"].reason) == ("not_a_file", "link_loop")
    assert found[".claude/skills/s/SKILL.md"].reason == "broken_symlink"
    assert found[".claude/agents/a.md"].reason == "invalid_front_matter"


def test_memory_is_cut_at_a_known_line(tmp_path):
    files = {
        "home/.claude/settings.json": '{"autoMemoryDirectory": "~/memory"}',
        "home/memory/MEMORY.md": "".join(f"- note {number}\n" for number in range(250)),
    }
    result = probe("claude", lay_out(tmp_path, "claude", files)).probed
    index = loads(result)["~/memory/MEMORY.md"]
    assert (index.status, index.lines, index.cut_line) == ("truncated", ((1, 200),), 201)
    assert ("memory lines", 250, 200) in [(each.name, each.used, each.limit) for each in result.record.budgets]


@pytest.mark.parametrize("version", ["2.1.281", "2.1.358"])
def test_listing_budget_is_exact_to_the_character(tmp_path, version):
    files = {"repo/.claude/skills/s/SKILL.md": "---\nname: other\ndescription: " + "日 <b> " * 40 + "end\n---\n"}
    (budget,) = predict("claude", lay_out(tmp_path / "scan", "claude", files, version=version)).record.budgets
    # The descriptions of init and security-review give way first.
    needed = budget.used - 134
    for limit, reason in ((needed, "skill_body_on_demand"), (needed - 1, "skill_listing_budget")):
        env = {"SLASH_COMMAND_TOOL_CHAR_BUDGET": str(limit)}
        result = probe("claude", lay_out(tmp_path / str(limit), "claude", files, env=env, version=version)).probed
        assert result.record.probe.disagreements == ()
        assert loads(result)[".claude/skills/s/SKILL.md"].reason == reason


def test_digest_does_not_depend_on_the_order_of_the_file_system(tmp_path):
    rules = [(f"repo/.claude/rules/{name}.md", f"Rule {name}.\n@../../shared.md\n") for name in "abcdefgh"]
    digests = set()
    for folder, order in (("one", rules), ("other/place", rules[::-1])):
        measured = probe("claude", lay_out(tmp_path / folder, "claude", dict(order) | {"repo/shared.md": "Shared.\n"}))
        digests |= {measured.probed.record.digest, measured.predicted.record.digest}
    assert len(digests) == 1


def test_files_that_hooks_print_get_their_reasons():
    agent = get_agent("claude")
    case = next(case for case in read_cases(agent) if case.id == "hook-context")
    with staged(agent, case) as stage:
        found = loads(predict("claude", stage))
    assert {f"repo/{name}": found[name].reason for name in ("start.txt", "stop.txt")} == case.skipped
    assert found["prompt.txt"].status == "unknown"


@pytest.mark.parametrize(
    ("files", "fields", "lost"),
    [
        ({"repo/CLAUDE.md": "Other.\r\n"}, {}, "AGENTS.md"),
        ({"repo/CLAUDE.local.md": "Mine.\n"}, {}, "AGENTS.md"),
        ({}, {"version": "2.1.277"}, "AGENTS.md"),
        ({"repo/CLAUDE.md": "Other.\n", "repo/pkg/AGENTS.md": "Nested.\n"}, {}, "pkg/AGENTS.md"),
        ({"repo/CLAUDE.md": "@AGENTS.md\n"}, {"cwd": "repo/pkg"}, "AGENTS.md"),
        ({"repo/CLAUDE.md": "Other.\n\n@AGENTS.md\n"}, {"cwd": "repo/pkg"}, "AGENTS.md"),
        ({"repo/CLAUDE.md": "See (@my notes.md)", "repo/my notes.md": "Notes.\n"}, {}, "my notes.md"),
    ],
)
def test_first_remedy_ends_the_loss(tmp_path, files, fields, lost):
    world = lay_out(tmp_path, "claude", {"repo/AGENTS.md": "Ours.\n"} | files, **fields).world
    load = loads(resolve(world))[lost]
    assert load.status == "skipped"
    remedy = next(remedies(world, load))
    fixed = edited(world, {edit.path: edit.content for edit in remedy.edits})
    assert loads(resolve(fixed))[lost].status in ("loaded", "on_demand")


def test_conditions_that_lose_agents_md(tmp_path):
    state = json.dumps({"cachedGrowthBookFeatures": {"tengu_agents_md_mod": True}})
    world = lay_out(tmp_path, "claude", {"repo/AGENTS.md": "Ours.\n", "home/.claude.json": state}).world
    for version, expected in (
        ("2.1.358", {"flag off", "local override"}),
        (
            "2.1.277",
            {"flag off", "local override", "flag unavailable", "telemetry off", "Bedrock", "Vertex", "gateway"},
        ),
    ):
        losing = set()
        for each in conditions(world):
            env = {name: value for name, value in {**world.env, **each.env}.items() if value is not None}
            varied = replace(edited(world, each.files), env=env, args=each.args, version=version)
            losing |= set() if loads(resolve(varied))["AGENTS.md"].reached else {each.name}
        assert losing == expected
