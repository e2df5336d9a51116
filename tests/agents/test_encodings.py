"""Files that are not UTF-8. What the real agents send of them is in the cases `not-utf8-every-kind`."""

import base64

import pytest
from support import PROBED

import heeded
from heeded.agents import get_agent
from heeded.loaded.scan import report_of
from heeded.loaded.selfcheck.cases import read_cases, staged
from heeded.loaded.survey import survey
from heeded.project.setup import Setup
from heeded.render.scans import loads_table
from heeded.render.style import Style
from heeded.render.traces import shown_text

WORDS = {"cp1251": "Пишите тесты", "shift_jis": "テストを書く", "gbk": "编写测试", "latin-1": "Écrivez à côté"}
STRAY = "# Règles\nÉcrivez des tests.\n".encode() + b"It\x92s fine.\nCommit often.\n"


def raw(data):
    return {"base64": base64.b64encode(data).decode()}


def cell(report, path):
    return next(line.split(None, 1)[1] for line in loads_table(report, Style()) if line.startswith(path))


@pytest.mark.parametrize("name", PROBED)
def test_each_kind_of_file_that_an_agent_garbles_or_drops_is_unreadable(name):
    agent = get_agent(name)
    case = next(case for case in read_cases(agent) if case.id == "not-utf8-every-kind")
    with staged(agent, case) as stage:
        report = report_of(survey(stage.world, Setup(agents=[name])))
        encoded = {stage.world.shown(f"{stage.root}/{path}") for path, data in case.files.items() if "base64" in data}
    never_opened = ("unknown_name", "not_imported", "imports_unsupported", "subagent_unapproved")
    opened = {load.path for load in report.records[0].loads if load.reason not in never_opened}
    unreadable = {one.path for one in report.findings if one.check == "unreadable"}
    assert unreadable == encoded & opened
    assert len(unreadable) > 5
    assert "front-matter" not in {one.check for one in report.findings}


@pytest.mark.parametrize(
    ("data", "severity"),
    [
        *((f"# Rules\nBe brief.\n{words}\nCommit often.\n".encode(name), "error") for name, words in WORDS.items()),
        (STRAY, "warning"),
    ],
)
def test_every_view_names_the_garbled_line(tree, data, severity):
    report = tree.write({"AGENTS.md": raw(data)}).scan("codex")
    (finding,) = report.findings
    assert (finding.check, finding.severity, finding.line) == ("unreadable", severity, 3)
    assert "line 3" in finding.message
    (load,) = report.records[0].loads
    assert (load.lines, load.garbled) == (((1, 2), (4, 4)), ((3, 3),))
    assert cell(report, "AGENTS.md") == "garbled"
    setup = tree.setup("codex")
    assert "line 3 garbled" in shown_text(heeded.show(tree.repo, setup), Style())[0]
    whole, bad, good = (
        heeded.why(query, tree.repo, setup, sessions=False).matches[0].agents[0]
        for query in ("AGENTS.md", "AGENTS.md:3", "AGENTS.md:4")
    )
    assert "garble line 3" in whole.explanation
    assert (bad.status, bad.reason, good.status) == ("skipped", finding.reason, "loaded")
    heeded.lock(tree.repo, setup)
    assert 'loads."AGENTS.md" = "garbled"' in (tree.repo / "heeded.lock").read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": "Never commit a \ufffd.\n"},
        {"CLAUDE.md": "Split the names at \0, as git does.\n"},
        {"CLAUDE.md": raw(b"<!-- caf\xe9 -->\n\nBe brief.\n")},
    ],
)
def test_what_arrives_intact_is_no_finding(tree, files):
    report = tree.write(files).scan("claude")
    assert (report.findings, cell(report, "CLAUDE.md")) == ((), "yes")


def test_a_cut_inside_a_character_garbles_nothing_and_a_cut_does_not_hide_an_encoding(tree):
    tree.write({"AGENTS.md": "a" + "я\n" * 20_000})
    assert [one.check for one in tree.scan("codex").findings] == ["cut"]
    tree.write({"AGENTS.md": raw("тест\n".encode("cp1251") * 20_000)})
    assert [one.check for one in tree.scan("codex").findings] == ["cut", "unreadable"]


def test_a_file_that_loads_later_or_from_its_own_folder_is_reported(tree):
    tree.write({"AGENTS.md": "Hello.\n", "sub/AGENTS.md": raw(WORDS["cp1251"].encode("cp1251"))})
    for name in ("codex", "opencode"):
        assert [one.path for one in tree.findings("unreadable", name)] == ["sub/AGENTS.md"]


def test_a_skill_in_utf16_is_unreadable_only_for_the_agents_that_do_not_decode_it(tree):
    skill = raw("---\nname: a\ndescription: Helps.\n---\nBody.\n".encode("utf-16"))
    report = tree.write({".agents/skills/a/SKILL.md": skill}).scan("codex", "gemini", "copilot")
    assert {(one.check, one.agents) for one in report.findings} == {("unreadable", ("codex", "copilot"))}
