"""What a scan says about OpenCode beyond which text arrives."""

import json

import pytest
from support import lay_out, loads, predict

from heeded.agents import get_agent


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"repo/opencode.json": '{"instructions": [\n"gone.md"]}'}, [("ignored-setting", "opencode.json", 2)]),
        ({"home/.config/opencode/opencode.json": '{"instructions": ["CONTRIBUTING.md"]}'}, []),
        ({"repo/opencode.json": '{"skills": {"paths": ["gone"]}}'}, [("ignored-setting", "opencode.json", 1)]),
        ({"repo/opencode.json": '{\n"instructions": 3}'}, [("does-not-start", "opencode.json", 2)]),
        ({"repo/opencode.json": "[]"}, [("does-not-start", "opencode.json", None)]),
        ({"repo/.opencode/agent/a.md": "---\ncolor: red\n---\n"}, [("does-not-start", ".opencode/agent/a.md", 2)]),
        (
            {"repo/.agents/skills/a/SKILL.md": "---\nname: a\ndescription: Use when: x\n---\n"},
            [("front-matter-fragile", ".agents/skills/a/SKILL.md", 3)],
        ),
    ],
)
def test_notices(tmp_path, files, expected):
    notices = predict("opencode", lay_out(tmp_path, "opencode", files)).notices
    assert [(one.check, one.path, one.line) for one in notices] == expected


def test_a_fault_in_settings_never_quotes_the_value(tmp_path):
    files = {"repo/opencode.json": '{"permission": {"bash": "made-up-secret"}}'}
    predicted = predict("opencode", lay_out(tmp_path, "opencode", files))
    assert not predicted.record.starts
    assert "made-up-secret" not in repr(predicted)


def test_two_skills_with_one_name_are_unknown(tmp_path):
    files = {
        f"repo/{at}/skills/a/SKILL.md": f"---\nname: a\ndescription: In {at}.\n---\n" for at in (".agents", ".opencode")
    }
    found = loads(predict("opencode", lay_out(tmp_path, "opencode", files)))
    assert [(load.status, load.reason) for load in found.values()] == [("unknown", "same_name_race")] * 2


def test_a_link_back_up_ends_the_search(tmp_path):
    files = {"repo/.agents/skills/a/SKILL.md": "---\nname: a\ndescription: For a.\n---\n"}
    staged = lay_out(tmp_path, "opencode", files | {"repo/.agents/skills/a/up": {"symlink": ".."}})
    assert [passage.name for passage in predict("opencode", staged).passages] == ["a"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"instructions": []}', '{"instructions": ["CLAUDE.md"]}'),
        ('{"instructions": ["AGENTS.md"]}', '{"instructions": ["CLAUDE.md", "AGENTS.md"]}'),
        ('// {\r\n{\r\n\t"a": 1\r\n}', '// {\r\n{\r\n\t"instructions": ["CLAUDE.md"],\r\n\t"a": 1\r\n}'),
        (None, json.dumps({"instructions": ["CLAUDE.md"], "$schema": "https://opencode.ai/config.json"})),
    ],
)
def test_the_remedy_lists_the_file(tmp_path, before, after):
    files = {"repo/AGENTS.md": "One.\n", "repo/CLAUDE.md": "Two.\n"} | (
        {"repo/opencode.json": before} if before else {}
    )
    staged = lay_out(tmp_path, "opencode", files)
    (remedy,) = get_agent("opencode").find_remedies(staged.world, loads(predict("opencode", staged))["CLAUDE.md"])
    edited = remedy.edits[0].content.decode()
    assert (edited if before else json.dumps(json.loads(edited))) == after
