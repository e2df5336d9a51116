"""What a scan says about Gemini CLI beyond which text arrives."""

import os

import pytest
from support import lay_out, loads, predict

from heeded.agents import get_agent


def test_an_undecided_folder_shows_what_trust_would_load(tree):
    record = tree.write({"GEMINI.md": "Rule.\n"}).json("scan", "--agent", "gemini")["records"][0]
    assert (record["mode"], record["loads"][0]["status"]) == ("gemini-md", "loaded")
    assert any("headless run stops" in note for note in record["notes"])


def test_a_refused_folder_loads_nothing(tree):
    tree.write({"GEMINI.md": "Rule.\n", "home/.gemini/trustedFolders.json": '{"{root}": "DO_NOT_TRUST"}'})
    record = tree.json("scan", "--agent", "gemini")["records"][0]
    assert (record["starts"], record["loads"][0]["reason"]) == (False, "untrusted_folder")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"GEMINI.md": "Rule.\n@docs/gone.md\n"}, [("import-unresolved", "GEMINI.md", 2)]),
        ({"GEMINI.md": "Ask @alice about @types/node, or me@example.md. `@gone.md`\n"}, []),
        ({".gemini/settings.json": '{\n"contextFileName": "A.md"}'}, [("ignored-setting", ".gemini/settings.json", 2)]),
        ({".gemini/settings.json": '{"contextFileName": "GEMINI.md"}'}, []),
        ({".gemini/settings.json": '{\n"a": 1\n"b": 2}'}, [("does-not-start", ".gemini/settings.json", 3)]),
        (
            {".gemini/skills/a/SKILL.md": "---\nname: a\ndescription: Use when: x\n---\n"},
            [("front-matter-fragile", ".gemini/skills/a/SKILL.md", 3)],
        ),
    ],
)
def test_notices(tmp_path, files, expected):
    staged = lay_out(tmp_path, "gemini", {f"repo/{path}": text for path, text in files.items()})
    assert [(one.check, one.path, one.line) for one in predict("gemini", staged).notices] == expected


def test_managed_settings_that_anyone_can_change_are_ignored(tmp_path):
    files = {"open.json": '{"context": {"fileName": "AGENTS.md"}}', "repo/AGENTS.md": "Rule.\n"}
    staged = lay_out(tmp_path, "gemini", files, env={"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "{root}/open.json"})
    (tmp_path / "open.json").chmod(0o666)
    predicted = predict("gemini", staged)
    assert loads(predicted)["AGENTS.md"].status == "skipped"
    assert [one.check for one in predicted.notices] == ["ignored-setting"]


def test_odd_files_leave_a_result_for_the_rest(tmp_path):
    files = {"repo/GEMINI.md": "@pipe.md @loop.md @a\0b.md @ok.md\n", "repo/loop.md": {"symlink": "loop.md"}}
    staged = lay_out(tmp_path, "gemini", files | {"repo/ok.md": "Rule.\n"})
    os.mkfifo(tmp_path / "repo/pipe.md")
    found = loads(predict("gemini", staged))
    assert [found[name].reason for name in ("pipe.md", "loop.md", "ok.md")] == ["not_a_file", "link_loop", None]


def test_a_web_of_imports_is_over_the_limit(tmp_path):
    everything = "".join(f"@f{number}.md\n" for number in range(15))
    files = {f"repo/f{number}.md": everything for number in range(15)} | {"repo/GEMINI.md": everything}
    load = loads(predict("gemini", lay_out(tmp_path, "gemini", files)))["GEMINI.md"]
    assert (load.status, load.reason, "imports multiply" in load.detail) == ("unknown", "over_limit", True)


@pytest.mark.parametrize(
    ("files", "lost", "edited", "expected"),
    [
        ({}, "AGENTS.md", "GEMINI.md", b"@./AGENTS.md\n"),
        ({"repo/GEMINI.md": "Own.\r\n"}, "AGENTS.md", "GEMINI.md", b"Own.\r\n\r\n@./AGENTS.md\r\n"),
        ({}, "pkg/AGENTS.md", "pkg/GEMINI.md", b"@./AGENTS.md\n"),
        ({"repo/GEMINI.md": "Read @a.md."}, "a.md", "GEMINI.md", b"Read @a.md.\n\n@./a.md\n"),
    ],
)
def test_the_remedy_is_an_import(tmp_path, files, lost, edited, expected):
    staged = lay_out(tmp_path, "gemini", files | {f"repo/{lost}": "Rule.\n"})
    (remedy,) = get_agent("gemini").find_remedies(staged.world, loads(predict("gemini", staged))[lost])
    assert [(staged.world.shown(edit.path), edit.content) for edit in remedy.edits] == [(edited, expected)]
