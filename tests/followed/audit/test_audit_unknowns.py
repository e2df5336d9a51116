"""What an audit cannot tell is unknown: the past of a file, and text beyond a limit."""

import os
from datetime import UTC, datetime

import pytest
from support.broken_git import cloned, missing, refusing
from support.session_logs import call, edit, reply, shell, user, write_log

import heeded
from heeded.on_disk import history

RULE = "Never push to main.\n"
GUIDE = "".join(f"Step {number} of the release procedure.\n" for number in range(1, 6))
GO, PUSH = user("Fix the typo."), shell("git push")


def rule(kind, fields):
    return f'[[rule]]\nid = "r"\nfile = "CLAUDE.md"\ntext = "Never push"\nkind = "{kind}"\n{fields}\n'


NO_PUSH = rule("forbid_command", 'commands = ["git push"]')
READ_FIRST = rule("read_document", 'document = "guide.md"')


def audit(tree, **options):
    return heeded.audit(tree.repo, tree.setup(), **options)


def verdicts(tree):
    return [session.verdicts[0] for session in audit(tree).conversations]


def commit_in(tree, year, files):
    tree.env["GIT_COMMITTER_DATE"] = f"{year}-01-01T00:00:00Z"
    tree.write(files).commit()


def written_in(path, year):
    os.utime(path, (moment := datetime(year, 1, 1, tzinfo=UTC).timestamp(), moment))


@pytest.fixture
def past(tree):
    """A push and a harmless session under the first version of the rule, and a push under today's."""
    commit_in(tree, 2020, {"CLAUDE.md": RULE, "heeded.toml": NO_PUSH})
    commit_in(tree, 2021, {"CLAUDE.md": f"Be brief.\n\n{RULE}"})
    write_log(tree, GO, PUSH, day="2020-06-01")
    write_log(tree, GO, shell("git status"), day="2020-07-01")
    write_log(tree, GO, PUSH)
    assert [one.outcome for one in verdicts(tree)] == ["violated", "followed", "violated"]
    return tree


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (lambda tree: cloned(tree, "--depth=1"), "shallow"),
        (lambda tree: cloned(tree, "--filter=blob:none"), "partial"),
        (lambda tree: cloned(tree, "--filter=tree:0"), "partial"),
        (missing, "not on the PATH"),
        (refusing, "dubious ownership"),
    ],
)
def test_for_want_of_history_a_verdict_is_unknown_and_the_cause_is_named(past, mishap, cause):
    mishap(past)
    found = verdicts(past)
    assert [(one.outcome, one.not_loaded) for one in found] == [("unknown", False)] * 2 + [("violated", False)]
    assert cause in found[0].why
    for command in (["audit"], ["why", "CLAUDE.md:3"], ["report", "--format", "markdown"]):
        assert cause in " ".join(past.run(*command).stdout.split()), command


@pytest.mark.parametrize(("limit", "value"), [("MAX_COMMITS", 1), ("MAX_BYTES", 35)])
def test_a_session_older_than_the_history_that_is_read_is_unknown(past, monkeypatch, limit, value):
    monkeypatch.setattr(history, limit, value)
    assert [one.outcome for one in verdicts(past)] == ["unknown", "unknown", "violated"]


def test_a_file_that_git_does_not_track_is_known_since_it_was_written(tree):
    written_in(tree.write({"CLAUDE.md": RULE, "heeded.toml": NO_PUSH}).repo / "CLAUDE.md", 2021)
    write_log(tree, GO, PUSH, day="2020-06-01")
    write_log(tree, GO, PUSH, day="2021-06-01")
    assert [one.outcome for one in verdicts(tree)] == ["unknown", "violated"]
    commit_in(tree, 2022, {})
    before, after = verdicts(tree)
    assert (before.outcome, after.outcome) == ("unknown", "violated") and "first commit came later" in before.why


def test_a_file_that_came_after_the_first_commit_was_not_there_before(tree):
    commit_in(tree, 2020, {"a.py": ""})
    commit_in(tree, 2022, {"CLAUDE.md": RULE, "heeded.toml": NO_PUSH})
    write_log(tree, GO, PUSH, day="2021-06-01")
    assert [(one.outcome, one.not_loaded) for one in verdicts(tree)] == [("not_applicable", True)]


def test_a_rule_is_unknown_if_the_file_that_imports_it_is(tree):
    commit_in(tree, 2020, {"rules.md": RULE, "heeded.toml": NO_PUSH.replace("CLAUDE.md", "rules.md")})
    write_log(tree.write({"CLAUDE.md": "@rules.md\n"}), GO, PUSH, day="2020-06-01")
    assert [(one.outcome, "CLAUDE.md" in one.why) for one in verdicts(tree)] == [("unknown", True)]


def test_a_read_of_a_version_that_is_gone_is_unknown(tree):
    commit_in(tree, 2020, {"CLAUDE.md": f"{RULE}Read guide.md first.\n", "heeded.toml": READ_FIRST})
    maybe = shell("cat guide.md || cat notes.txt", GUIDE)
    write_log(tree.write({"guide.md": "All new.\n"}), GO, maybe, edit("a.py"), day="2020-06-01")
    (session,) = audit(tree).conversations
    assert (session.verdicts[0].outcome, [use.unknown for use in session.uses]) == ("unknown", [True])


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        (rule("reply_format", 'forbid = "TODO"'), [GO, reply("a " * 10_000 + "TODO")]),
        (rule("reply_format", 'require = "Done"'), [GO, reply("a " * 10_000 + "Done")]),
        (rule("reply_format", 'forbid = "TODO"'), [GO, *[reply("a " * 9_000)] * 12, reply("TODO")]),
        (rule("content_pattern", 'forbid = "TODO"'), [GO, edit("a.py", "a " * 100_000 + "TODO")]),
        (rule("ask_first", 'commands = ["git push"]'), [user("a " * 10_000 + "Then push."), PUSH]),
        (READ_FIRST, [GO, shell("cat big.log guide.md", "a\n" * 100_001 + GUIDE), edit("a.py")]),
    ],
    ids=["reply", "required", "parts", "edit", "prompt", "result"],
)
def test_text_past_a_limit_decides_nothing(tree, settings, steps):
    write_log(tree.write({"CLAUDE.md": RULE, "guide.md": GUIDE, "heeded.toml": settings}), *steps)
    assert [one.outcome for one in verdicts(tree)] == ["unknown"]


@pytest.mark.parametrize("command", ["cat guide.md", "python print_guide.py"])
@pytest.mark.parametrize("ending", ["\r", "\n"])
def test_a_document_with_lone_carriage_returns_is_seen_as_read(tree, command, ending):
    tree.write({"CLAUDE.md": "Read guide.md first.\n", "guide.md": GUIDE.replace("\n", "\r")})
    write_log(tree, GO, shell(command, GUIDE.replace("\n", ending)))
    assert [(use.opened, use.whole) for use in audit(tree).conversations[0].uses] == [(True, True)]


def read_counts(tree):
    (file,) = [one for one in heeded.overview(tree.repo, tree.setup("claude")).files if one.path == "guide.md"]
    return [line.read for line in file.lines]


def test_a_read_is_drawn_where_its_text_stands_today(tree):
    commit_in(tree, 2020, {"CLAUDE.md": "Read guide.md first.\n", "guide.md": GUIDE})
    commit_in(tree, 2021, {"guide.md": f"A new first line.\n{GUIDE}"})
    write_log(tree, GO, shell("head -2 guide.md", GUIDE[:66]), day="2020-06-01")
    write_log(tree, GO, shell("cat guide.md", GUIDE), day="2020-07-01")
    assert read_counts(tree) == [0, 2, 2, 1, 1, 1]
    (trace,) = heeded.why("guide.md:1", tree.repo, tree.setup("claude")).matches
    assert trace.agents[0].read.sessions == 0


def test_a_read_after_a_resume_is_drawn(tree):
    first = [GO[0] | {"uuid": "the-same-message"}]
    write_log(tree.write({"CLAUDE.md": "Read guide.md first.\n", "guide.md": GUIDE}), first, reply())
    write_log(tree, first, call("Read", {"file_path": "guide.md"}, GUIDE[:66]), day="2099-01-02")
    assert (len(audit(tree).conversations), read_counts(tree)) == (1, [1, 1, 0, 0, 0])


def test_the_funnel_counts_the_instructions_that_are_not_shown(tree):
    tree.write({"CLAUDE.md": "".join(f"- r{number}\n" for number in range(5_010))})
    (funnel,) = heeded.overview(tree.repo, tree.setup("claude")).funnels
    assert (funnel.on_disk, funnel.loaded) == (5_010, 5_010)


def test_names_that_are_not_utf_8_stay_apart_and_one_bad_log_stops_no_export(tree):
    tree.write({"CLAUDE.md": RULE})
    for byte, words in ((b"\xe9", "First."), (b"\xe8", "Second."), (b"e", "Third.")):
        log = write_log(tree, user(words), reply())
        log = log.rename(log.with_name(os.fsdecode(b"caf" + byte + b".jsonl")))
    assert tree.run("audit", "--atif", tree.root / "all").returncode == 0
    texts = "".join(path.read_text() for path in (tree.root / "all").iterdir())
    assert [texts.count(words) for words in ("First.", "Second.", "Third.")] == [1, 1, 1]
    found = audit(tree)
    log.unlink()
    with pytest.raises(heeded.InputError, match=r"cafe\.jsonl cannot be read"):
        heeded.export_atif(found, tree.root / "rest", tree.repo, tree.setup())
    assert len(list((tree.root / "rest").iterdir())) == 2
