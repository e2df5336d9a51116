import json
import shutil

import pytest
from support import TESTS
from support.session_logs import call, loaded, reply, shell, user, write_log

import heeded

RULES = "# Rules\n\n- Never run `git stash`.\n- Read docs/guide.md first.\n"
FILES = {"CLAUDE.md": RULES, "docs/guide.md": "Take care with the stock.\n"}


def work(tree, *commands, **fields):
    return write_log(tree, user("Go on."), *map(shell, commands), reply(), **fields)


def audit(tree, *logs, **options):
    return heeded.audit(tree.repo, tree.setup(), logs=logs, **options)


def stashing(result):
    (rule,) = (each for each in result.rules if "stash" in each.text)
    return len(result.conversations), rule.violated, rule.unknown


def summary(tree, name, *logs):
    audit(tree, *logs, summary=tree.root / name)
    return tree.root / name


@pytest.fixture
def team(tree, other_tree):
    """Two machines with the same project, and the second one's summary."""
    for each in (tree, other_tree):
        each.write(FILES).commit()
        work(each, "git stash")
    opened = call("Read", {"file_path": str(other_tree.repo / "docs/guide.md")}, FILES["docs/guide.md"])
    write_log(other_tree, user("Go on."), opened, reply(), day="2099-02-01")
    return summary(other_tree, "theirs.json")


def test_a_summary_gives_the_counts_of_its_logs(team, tree, other_tree):
    direct, counted = audit(other_tree), audit(tree, team)
    for one, other in zip(direct.rules, counted.rules, strict=True):
        assert (one.followed, one.violated, one.by_month) == (other.followed, other.violated, other.by_month)
    assert [each.opened for each in counted.documents] == [each.opened for each in direct.documents]
    statuses = (
        heeded.overview(each.repo, each.setup(), logs=logs).statuses
        for each, logs in ((tree, [team]), (other_tree, []))
    )
    assert next(statuses) == next(statuses) and stashing(counted) == (2, 1, 0)


def test_a_session_counts_once_however_often_it_is_given(team, tree):
    mine, logs = summary(tree, "mine.json"), tree.home / ".claude"
    shutil.copy(team, tree.root / "again.json")
    both = summary(tree, "both.json", mine, team)
    result = audit(tree, logs, mine, team, team, tree.root / "again.json", both)
    assert stashing(result) == (3, 2, 0) and result.team.repeated == 3
    assert len({one.machine for one in result.team.groups}) == 2
    assert [len(rule.violations) for rule in result.rules if "stash" in rule.text] == [1]
    for command in (["audit", "--all"], ["report", "-o", "-", "--logs"]):
        done = tree.run(*command, both)
        assert done.returncode == 0 and "Traceback" not in done.stderr


def test_the_fuller_copy_of_a_session_counts_in_any_order(tree):
    tree.write(FILES).commit()
    work(tree, "ls", name="s")
    early = summary(tree, "early.json")
    work(tree, "ls", "git stash", name="s")
    late = summary(tree, "late.json")
    assert stashing(audit(tree, early, late)) == stashing(audit(tree, late, early)) == (1, 1, 0)


def test_it_holds_nothing_private(tree):
    personal = {
        "home/.claude/CLAUDE.md": "- Never run `PLANTED wipe`.\n",
        "CLAUDE.local.md": "- Read PLANTED.md first.\n",
    }
    tree.write({**FILES, **personal, "PLANTED.md": "Mine.\n", ".gitignore": "PLANTED.md\n"}).commit()
    tree.git("remote", "add", "origin", "https://me:PLANTED@example.invalid/us/shop.git")
    answer = [
        {
            "type": "assistant",
            "message": {"model": f"{tree.home}/m-2", "content": [{"type": "text", "text": "PLANTED"}]},
        }
    ]
    steps = (user("Use PLANTED."), shell("git stash -m PLANTED; PLANTED wipe"), answer)
    write_log(tree, *steps, name="PLANTED", gitBranch="PLANTED")
    assert tree.run("audit", "--summary", "../s.json").returncode == 0
    text = (tree.root / "s.json").read_text()
    assert [
        word for word in ("planted", "stash", tree.root.name, "~", "local", "example") if word in text.lower()
    ] == []
    (project,) = json.loads(text)["projects"]
    (session,) = project["sessions"]
    assert (project["name"], session["model"], session["version"], session["day"]) == (
        "shop",
        "m-2",
        "2.1.358",
        "2099-01-01",
    )


def test_counts_outlive_the_logs(tree):
    tree.write({**FILES, "home/.claude/CLAUDE.md": "- Never run `rm -rf`.\n"}).commit()
    old = work(tree, "git stash", "rm -rf x")
    assert "deletes its logs after 30 days" in " ".join(tree.run("audit").stdout.split())
    old.unlink()
    work(tree, "git stash", day="2099-03-01")
    result = audit(tree)
    assert stashing(result) == (2, 2, 0) and len(result.sessions) == 1
    assert {rule.text: list(rule.by_month) for rule in result.rules if "Never" in rule.text} == {
        "Never run `git stash`.": ["2099-01", "2099-03"],
        "Never run `rm -rf`.": ["2099-01"],
    }
    assert stashing(audit(tree, summary(tree, "s.json"))) == (2, 2, 0)
    assert stashing(audit(tree, index=False)) == stashing(audit(tree, only=heeded.SessionFilter(since="2099-02-01")))


def test_a_summary_that_is_written_again_keeps_its_sessions(tree):
    tree.write(FILES).commit()
    for _ in range(2):
        path = summary(tree, "s.json", work(tree, "git stash"))
    assert stashing(audit(tree, path)) == (2, 2, 0)


def test_a_check_that_the_summary_lacks_is_unknown(team, tree):
    tree.write({"CLAUDE.md": RULES.replace("git stash", "git stash drop")})
    assert stashing(audit(tree, team)) == (2, 0, 2)


def test_it_shows_where_machines_load_different_things(tree, other_tree):
    for each, files in ((tree, ("CLAUDE.md", ".claude/rules/a.md")), (other_tree, ("CLAUDE.md",))):
        texts = {"CLAUDE.md": RULES, ".claude/rules/a.md": "- Be brief in replies.\n"}
        each.write(FILES | texts).commit()
        write_log(each, loaded(each, {name: texts[name] for name in files}), user("Go on."), reply())
    paths = summary(tree, "ours.json"), summary(other_tree, "theirs.json")
    (one,) = audit(tree, *paths).team.differences
    assert (one.path, one.loaded_on, one.missing_on) == (".claude/rules/a.md", ("ours.json",), ("theirs.json",))
    assert "in none of 1 session on theirs.json" in " ".join(tree.run("audit", *paths).stdout.split())


def test_a_machine_that_stopped_before_a_line_was_written_is_no_difference(tree, other_tree):
    write_log(other_tree.write(FILES), loaded(other_tree, {"CLAUDE.md": RULES}), user("Go."), reply(), day="2020-01-01")
    team = summary(other_tree, "theirs.json")
    tree.write({"CLAUDE.md": RULES + "- Be brief in replies.\n"})
    write_log(
        tree, loaded(tree, {"CLAUDE.md": RULES + "- Be brief in replies.\n"}), user("Go."), reply(), day="2099-06-01"
    )
    assert audit(tree, team, tree.home / ".claude/projects").team.differences == ()


def test_another_projects_counts_are_kept_apart(team, tree):
    tree.write({"CLAUDE.md": "- Never run `make clean`.\n", "docs/guide.md": "Other.\n"})
    result = audit(tree, team)
    assert result.conversations == () and [(one.sessions, one.violated) for one in result.team.other_projects] == [
        (2, 1)
    ]
    assert tree.run("audit", team).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_summary_opens_however_it_was_saved(team, tree, encoding):
    team.write_bytes(json.dumps(json.loads(team.read_text()), indent=2).replace("\n", "\r\n").encode(encoding))
    assert stashing(audit(tree, team)) == (2, 1, 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:200], "damaged summary"),
        (lambda text: text.replace('"version":1', '"version":2'), "needs a newer heeded"),
        (lambda text: text.replace('"verdicts":"', '"verdicts":"f'), "do not match"),
    ],
)
def test_a_bad_summary_is_named_and_stops_no_other(team, tree, change, cause):
    bad = tree.root / "bad.json"
    bad.write_text(text := change(team.read_text()))
    result = audit(tree, bad, team)
    assert stashing(result) == (2, 1, 0) and "bad.json" in result.unread[0] and cause in result.unread[0]
    for options in ({"logs": [bad]}, {"summary": bad}):
        with pytest.raises(heeded.InputError, match=cause):
            heeded.audit(tree.repo, tree.setup(), **options)
    assert bad.read_text() == text


def test_no_other_file_is_replaced(team, tree):
    done = tree.run("audit", "--summary", "CLAUDE.md")
    assert (done.returncode, (tree.repo / "CLAUDE.md").read_text()) == (2, RULES) and "no summary" in done.stderr


def test_damaged_kept_counts_are_left_alone_and_named(team, tree):
    audit(tree)
    (kept,) = (tree.home / ".local/state/heeded/counts").iterdir()
    kept.write_text("{")
    done = tree.run("audit")
    assert (done.returncode, kept.read_text()) == (0, "{") and "are not kept" in done.stderr


def test_a_stored_summary_opens(tree):
    tree.write(FILES).commit()
    assert stashing(audit(tree, TESTS / "stored/summary-v1/summary.json")) == (2, 1, 0)


def test_of_two_copies_of_a_session_the_one_that_knows_more_counts(tree):
    tree.write(FILES).commit()
    work(tree, "git stash")
    knowing, vague = summary(tree, "knowing.json"), tree.root / "vague.json"
    counts = json.loads(knowing.read_text())
    (session,) = counts["projects"][0]["sessions"]
    session["verdicts"] = "?" * len(session["verdicts"])
    vague.write_text(json.dumps(counts))
    assert stashing(audit(tree, vague)) == (1, 0, 1)
    assert stashing(audit(tree, knowing, vague)) == stashing(audit(tree, vague, knowing)) == (1, 1, 0)


def test_a_summary_of_scripted_sessions_says_so(tree):
    log = work(tree.write(FILES), "ls")
    log.write_text(log.read_text().replace('"m-1"', '"scripted"'))
    assert "These sessions are scripted" in tree.run("audit", summary(tree, "demo.json")).stdout
