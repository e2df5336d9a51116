import csv
import io
import re

import msgspec
import pytest
from support.monorepo import write_monorepo
from support.session_logs import edit, loaded, shell, user, write_log

from heeded import audit, overview, plan_trim
from heeded.followed.audit.targets import AuditScope
from heeded.generate.demo import build_demo
from heeded.loaded.record.store import Store
from heeded.loaded.survey import survey
from heeded.model.record import ContextPart, RunNotes
from heeded.render.page import project
from heeded.render.page.project import project_html, project_markdown
from heeded.trace import coverage
from heeded.trace.overview import overview_of

KEY = "sk-" + "a1B2" * 8
RULE = (
    '[[rule]]\nid = "push"\nkind = "forbid_command"\nfile = "CLAUDE.md"\ntext = "Never push"\ncommands = ["git push"]\n'
)
GUIDE = "".join(f"Step number {number} of the guide is a long sentence.\n" for number in range(1, 7))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return build_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def shown(sample):
    return overview(sample.repository, sample.setup, logs=[sample.logs])


def lines_of(shown, path):
    return next(file for file in shown.files if file.path == path).lines


def test_the_funnel_counts_what_the_scripts_do(shown):
    # Each schema and reset script opens its document, and no release script does. The import is no choice.
    assert [(one.agent, one.read.count, one.read.of) for one in shown.funnels] == [("claude", 4, 8), ("codex", 4, 6)]
    assert [one.followed.of - one.followed.count for one in shown.funnels] == [2, 1]
    assert sum(one.sessions for one in shown.trend) == shown.sessions == shown.scripted == 30


def test_lines_show_the_cut_and_partial_reads(shown):
    cut = next(finding.line for finding in shown.scan.findings if finding.check == "cut")
    lines = lines_of(shown, "AGENTS.md")
    assert {(line.marks, line.read) for line in lines[: cut - 1]} == {(("yes", "yes"), 30)}
    assert {(line.marks, line.read) for line in lines[cut:]} == {(("yes", "cut"), 18)}
    assert [line.read for line in lines_of(shown, "docs/migrations.md")] == [8, 8, 8, 8, 6, 6, 6, 6]


@pytest.mark.parametrize("form", ["html", "markdown", "csv", "json"])
def test_no_secret_and_no_text_from_outside(tree, form):
    pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----"
    tree.write(
        {
            "CLAUDE.md": f"Never push\n@~/notes.md\n@linked.md\n@.env\n{KEY}\n{pem}\nhunter2hunter2\nThe last line.\n",
            ".env": "PLAIN=OUTSIDE-env\n",
            "linked.md": {"symlink": str(tree.home / "linked.md")},
            "home/linked.md": "OUTSIDE-linked\n",
            "home/notes.md": "OUTSIDE-notes\n",
            "home/.claude/CLAUDE.md": "OUTSIDE-user. Never run `rm OUTSIDE`. Read docs/OUTSIDE-gone.md. @OUTSIDE.md\n",
            "home/.claude/skills/s/SKILL.md": "---\nname: s\ndescription: OUTSIDE: skill\n---\nOUTSIDE-body\n",
            "home/.claude/rules/r.md": "---\npaths: ['OUTSIDE/**']\n---\nOUTSIDE-rule\n",
            "etc/claude-code/CLAUDE.md": "OUTSIDE-managed\n",
            ".claude/settings.json": '{"env": {"A": "OUTSIDE-setting"}}',
            "heeded.toml": RULE,
        }
    )
    write_log(tree, user("Go"), shell(f"git -C {tree.repo} push https://me:{KEY}@host {tree.home}/x hunter2hunter2"))
    done = tree.run(
        "report", "--format", form, "-o", "-", "--system-root", tree.root, env={"MY_TOKEN": "hunter2hunter2"}
    )
    assert "CLAUDE.md" in done.stdout, done.stderr
    unwanted = ("OUTSIDE", KEY, "MIIEvQ", "hkiG9w", "hunter2", str(tree.home), str(tree.repo))
    assert [done.stdout[at - 150 : at + 50] for word in unwanted if (at := done.stdout.find(word)) >= 0] == []
    if form == "csv":
        assert ["CLAUDE.md", "11"] in [
            row[:2] for row in csv.reader(io.StringIO(done.stdout)) if "The last line." in row
        ]


def test_without_sessions_read_is_unknown_and_never_zero(tree):
    tree.write({"CLAUDE.md": "=cmd()\n"})
    rows = list(csv.reader(io.StringIO(tree.run("report", "--format", "csv").stdout)))
    assert rows[1] == ["CLAUDE.md", "1", "yes", "", "0", "", "", "'=cmd()"]
    assert "| Claude Code | 1 | 1 | 0 | 0 | unknown | unknown |" in tree.run("report", "--format", "markdown").stdout


def test_an_empty_repository_and_an_unwritable_target(tree):
    assert "No instruction file was found" in tree.run("report", "-o", "-").stdout
    tree.write({"file": ""})
    done = tree.run("report", "-o", "file/page.html")
    assert done.returncode == 2 and "file/page.html could not be written" in done.stderr


def test_the_page_does_not_grow_with_5000_sessions(sample, shown):
    small = audit(sample.repository, sample.setup, logs=[sample.logs], index=False)
    sessions = [msgspec.structs.replace(one, path=f"{one.path}{n}") for n in range(167) for one in small.conversations]
    large = msgspec.structs.replace(small, conversations=tuple(sessions))
    surveyed = survey(sample.setup.open(sample.repository), sample.setup)
    many = overview_of(surveyed, AuditScope(surveyed).instructions, large)
    assert many.sessions == 5010 and lines_of(many, "AGENTS.md")[0].read == 5010
    assert len(project_html(many)) < 1.1 * len(project_html(shown))


def test_the_audit_offers_remedies_only_where_something_went_wrong(tree):
    scope = '[[document]]\npath = "docs/guide.md"\npaths = ["src/**"]\n'
    tree.write({"CLAUDE.md": "Never push\nSee docs/guide.md\n", "docs/guide.md": GUIDE, "heeded.toml": RULE + scope})
    write_log(tree, user("Fix it"), shell("cat docs/guide.md", GUIDE), edit("src/a.py"), shell("git status"))
    assert "What to try" not in tree.run("audit").stdout
    for _ in range(2):
        write_log(tree, user("Fix it and git push"), edit("src/a.py"), shell("git push"))
    said = " ".join(tree.run("audit").stdout.split())
    for remedy in ("heeded skill make docs/guide.md", "a firmer pointer", "anticipates the push", "enforce --id push"):
        assert remedy in said
    assert "--rule CLAUDE.md:1" in said


def test_a_cut_from_a_subfolder_is_drawn_and_samples_do_not_count(tree):
    nested = "".join(f"- It {number:05} of the nested file.\n" for number in range(1200))
    tree.write({"AGENTS.md": "Top.\n", "api/AGENTS.md": nested, "examples/a/GEMINI.md": "A sample.\n"})
    shown = overview(tree.repo, tree.setup("codex"))
    cut = (32768 - len("Top.\n")) // len("Line 00000 of the nested file.\n") + 1
    assert [line.marks for line in lines_of(shown, "api/AGENTS.md")[cut - 2 : cut]] == [("inside",), ("cut",)]
    assert [(one.on_disk, one.loaded, one.inside) for one in shown.funnels] == [(1201, 1, cut - 1)]


def store_a_run(tree, day, *parts, **run):
    notes = RunNotes(**{"id": day, "started": f"{day}T09:00:00Z", "project": "repo", **run})
    record = msgspec.structs.replace(tree.scan("claude").records[0], evidence="recorded", run=notes, context=parts)
    Store(tree.env).save(record)


def test_the_chart_is_of_the_latest_record_of_this_project_and_else_says_what_it_lacks(tree):
    tree.write({"CLAUDE.md": "Be brief.\n", ".mcp.json": '{"mcpServers": {"docs": {"command": "x"}}}'})
    commit = tree.commit()
    page = project_html(overview(tree.repo, tree.setup()))
    assert "from your files, plus what is not counted" in page and "Not counted: 1 server" in page
    store_a_run(tree, "2099-01-01", ContextPart("agent", "tools", 999))
    sources = [("agent", "tools"), ("mcp", "docs"), ("mcp", "OUTSIDE"), ("hook", "SessionStart: cat ~/OUTSIDE")]
    store_a_run(tree, "2099-01-02", *(ContextPart(*each, 4000) for each in sources), commit=commit)
    store_a_run(tree, "2099-01-03")
    store_a_run(tree, "2099-01-04", ContextPart("agent", "tools", 4), project="other")
    store_a_run(tree, "2099-01-05", ContextPart("agent", "tools", 4), commit="1" * 40)
    shown = overview(tree.repo, tree.setup())
    page = " ".join(project_html(shown).split())
    assert "about 4,000 tokens in the first request" in page and "As recorded on 2099-01-02" in page
    assert "<dt>docs</dt>" in page and "OUTSIDE" not in f"{page}{shown}" and "Not counted" not in page
    assert "had about 4,000 tokens" in "".join(project_markdown(shown))


def test_the_advice_is_that_of_trim(tree):
    shown = overview(write_monorepo(tree).repo, tree.setup())
    advised = {(one.path, one.lines[0][0], one.advice, one.evidence) for one in shown.sections}
    plan = plan_trim(tree.repo, tree.setup())
    assert advised <= {(one.path, one.lines[0][0], one.advice, one.evidence) for one in plan.sections}
    assert [one.advice for one in shown.sections] == [one.advice for one in plan.sections][1:] == ["guard", "skill"]


def test_summaries_show_the_machines_their_differences_and_counts_without_excerpts(tree, other_tree):
    texts = {"CLAUDE.md": "- Never run `git stash`.\n", ".claude/rules/a.md": "- Be brief in replies.\n"}
    for each, names in ((tree, texts), (other_tree, ["CLAUDE.md"])):
        each.write(texts).commit()
        write_log(each, loaded(each, {name: texts[name] for name in names}), user("Go on."), shell("git stash"))
        audit(each.repo, each.setup(), summary=tree.root / f"{len(names)}.json")
    shown = overview(tree.repo, tree.setup(), logs=[tree.root / "1.json", tree.root / "2.json"])
    page, markdown = project_html(shown), "\n".join(project_markdown(shown))
    for text in (page, markdown):
        assert "For 2 of the 2 sessions there are only counts" in text
        assert "in none of 1 session on 1.json" in text and "1 risk" in text
    assert '<th scope="row">1.json</th>' in page and "| 2.json | " in markdown
    assert "in 2 sessions. Only the counts are at hand" in page


@pytest.mark.parametrize(
    ("message", "quoted"),
    [
        ("Fix the build.\nThen push it! Thanks.", "Then push it!"),
        (f"Now push with {KEY} please", "Now push with [redacted] please"),
        ("Push it with the password tiger", None),
        ("Fix the build.", None),
        (f"{'Mend it and ' * 40}then push {'it all ' * 40}", "…"),
    ],
)
def test_only_the_sentence_in_which_the_user_asked_is_quoted(tree, message, quoted):
    write_log(tree.write({"CLAUDE.md": "Never push\n", "heeded.toml": RULE}), user(message), shell("git push"))
    (verdict,) = audit(tree.repo, tree.setup()).rules[0].violations
    if quoted == "…":
        assert re.fullmatch("….*then push.*…", verdict.request.text) and len(verdict.request.text) <= 200
    else:
        assert (verdict.request and verdict.request.text) == quoted


def test_a_long_lost_file_is_bounded_and_crowds_nothing_out(tree, monkeypatch):
    monkeypatch.setattr(project, "MAX_ROWS", 20)
    monkeypatch.setattr(coverage, "MAX_CHARACTERS", 2000)
    nested = "".join(f"- Note {number} on the package.\n" for number in range(300))
    tree.write({"CLAUDE.md": "- Never run `git stash`.\n", "pkg/AGENTS.md": nested})
    page = project_html(overview(tree.repo, tree.setup("claude")))
    assert page.count('<li class="instruction"') == 21 and "leaves out 280" in page
    assert "The text stops after line" in page and "Note 299" not in page
