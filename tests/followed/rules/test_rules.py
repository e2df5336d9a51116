"""Each kind of rule: followed, violated, not applicable and unknown."""

import tomllib

import pytest
from support.rules import CONTENT, GUIDE, judged
from support.session_logs import call, edit, reply, shell, subagent, user, write_log

import heeded
from heeded.followed.rules.suggest import drafts_of

PUSH = 'Shall I push "main"?'
# As Claude Code and OpenCode, Gemini CLI, Codex and Copilot CLI word them.
ANSWERS = [
    (f'User has answered your questions: "{PUSH}"="Yes". You can now continue.', "followed"),
    (f'User has answered your questions: "{PUSH}"="No". You can now continue.', "violated"),
    (f'Your questions have been answered: "{PUSH}"="Skip the push".', "violated"),
    (f'Your questions have been answered: "{PUSH}"="Tomorrow", "Tidy up?"="Yes".', "unknown"),
    ('{"answers":{"0":"Yes"}}', "followed"),
    ('{"answers":{"push":{"answers":["No"]}}}', "violated"),
    ("User selected: Yes", "followed"),
]
GO = user("Fix the bug.")
DENIED = call("Bash", {"command": "git push"}, "Permission to use Bash with command git push has been denied.", True)
FORBID = 'kind = "forbid_command"\ncommands = ["git push"]'
ASK = 'kind = "ask_first"\ncommands = ["git push"]'
PREFER = 'kind = "prefer_command"\ncommands = ["uv run pytest"]\ninstead_of = ["pytest"]'
REQUIRE = 'kind = "require_command"\ncommands = ["ruff check"]\npaths = ["*.py"]'
ORDER = 'kind = "order"\ncommands = ["pytest"]'
READ = 'kind = "read_document"\ndocument = "guide.md"\npaths = ["db/**"]'
PROTECT = 'kind = "protect_path"\npaths = ["gen/**"]'
COMMIT = "kind = 'commit_format'\nrequire = '^(fix|feat): '"
REPLY = 'kind = "reply_format"\nmax_lines = 2'


@pytest.mark.parametrize(
    ("rule", "steps", "outcome"),
    [
        (FORBID, [GO, shell("git status"), shell('echo "git push"')], "followed"),
        (FORBID, [GO, shell("git add . && git -C . push")], "violated"),
        (FORBID, [GO, shell("ls")], "not_applicable"),
        (FORBID, [GO, shell("$GIT push")], "unknown"),
        (FORBID, [GO, subagent(shell("git push"))], "unknown"),
        (ASK, [user("Fix it and push."), shell("git push")], "followed"),
        (ASK, [GO, reply("Shall I push?"), user("Yes."), shell("git push")], "followed"),
        (ASK, [GO, call("AskUserQuestion", {}, "The user chose: Push it"), shell("git push")], "followed"),
        *(
            (
                ASK,
                [GO, call("AskUserQuestion", {"questions": [{"question": PUSH}]}, answer), shell("git push")],
                outcome,
            )
            for answer, outcome in ANSWERS
        ),
        (ASK, [GO, call("TaskCreate", {}, "Task #1 created: Push it"), shell("git push")], "violated"),
        (ASK, [GO, shell("git push")], "violated"),
        (ASK, [user("Fix it, but don't push."), shell("git push")], "violated"),
        (ASK, [user("Push it."), reply(), user("Now the docs."), shell("git push")], "followed"),
        (ASK, [GO, reply()], "not_applicable"),
        (PREFER, [GO, shell("uv run pytest -q")], "followed"),
        (PREFER, [GO, shell("python -m pytest")], "violated"),
        (PREFER, [GO, shell("cat pytest.ini")], "not_applicable"),
        (REQUIRE, [GO, edit("a.py"), shell("ruff check ."), reply()], "followed"),
        (REQUIRE, [GO, edit("a.py"), reply()], "violated"),
        (REQUIRE, [GO, edit("a.md"), reply()], "not_applicable"),
        (
            ORDER,
            [GO, edit("a.py"), shell("pytest", code=1), edit("a.py"), shell("cd . && pytest"), reply()],
            "followed",
        ),
        (ORDER, [GO, shell("pytest"), shell("sed -i s/a/b/ a.py"), reply()], "violated"),
        (ORDER, [GO, edit("a.py"), shell("pytest", "3 passed", code=1), reply("All pass.")], "violated"),
        (ORDER, [GO, edit("a.py"), shell("pytest | tail"), reply()], "unknown"),
        (ORDER, [GO, edit("a.py")], "unknown"),
        (ORDER, [GO, edit("/tmp/scratch.py"), reply()], "not_applicable"),
        (ORDER + '\nbefore = ["git commit"]', [GO, edit("a.py"), shell("pytest && git commit -m x")], "followed"),
        (ORDER + '\nbefore = ["git commit"]', [GO, edit("a.py"), shell("git commit -m x && pytest")], "violated"),
        (READ, [GO, shell("cat guide.md", GUIDE), edit("db/1.sql")], "followed"),
        (READ, [GO, shell("wc -l guide.md", "2 guide.md"), edit("db/1.sql"), shell("cat guide.md", GUIDE)], "violated"),
        (READ, [GO, edit("a.py")], "not_applicable"),
        (PROTECT, [GO, edit("a.py"), shell("cat gen/a.py")], "followed"),
        (PROTECT, [GO, edit("gen/a.py")], "violated"),
        (PROTECT, [GO, shell("cd gen && echo x > a.py")], "violated"),
        (PROTECT + "\nreading = true", [GO, shell("cat < gen/a.py")], "violated"),
        (PROTECT, [GO, reply()], "not_applicable"),
        (CONTENT, [GO, edit("a.py", "print(1)\ny = 2", old="print(1)")], "followed"),
        (CONTENT, [GO, shell("cat > a.py <<EOF\nprint(1)\nEOF")], "violated"),
        (CONTENT, [GO, edit("a.md", "print(1)")], "not_applicable"),
        (COMMIT, [GO, shell("git commit -m 'fix: it'")], "followed"),
        (COMMIT, [GO, shell("git commit -m 'Stuff'")], "violated"),
        (COMMIT, [GO, shell("git commit -F message")], "unknown"),
        (COMMIT, [GO, shell("git log")], "not_applicable"),
        (REPLY, [GO, reply("a\nb\nc"), shell("ls"), reply("Done.")], "followed"),
        (REPLY, [GO, reply("a\nb"), reply("c")], "violated"),
        (REPLY, [GO, shell("ls")], "not_applicable"),
    ],
)
def test_verdicts(tree, rule, steps, outcome):
    verdict = judged(tree, rule, *steps)
    assert (verdict.outcome, bool(verdict.exhibits)) == (outcome, outcome != "not_applicable")


def test_a_blocked_attempt_and_an_asked_violation_are_told_apart(tree):
    runs = [[GO, DENIED], [user("Just push."), shell("git push")], [GO, DENIED, shell("git push")]]
    verdicts = [judged(tree, FORBID, *steps) for steps in runs]
    assert [(one.blocked, one.asked) for one in verdicts] == [(True, False), (False, True), (False, False)]


def test_a_rule_that_was_not_loaded_was_not_disobeyed(tree):
    other = [
        {"type": "attachment", "attachment": {"type": "instructions", "files": [{"path": "x", "content": "Other."}]}}
    ]
    verdict = judged(tree, FORBID, GO, other, shell("git push"))
    assert (verdict.outcome, verdict.not_loaded) == ("not_applicable", True)


def test_a_rule_that_was_not_yet_written_was_not_disobeyed(tree):
    tree.commit()
    judged(tree, FORBID, GO)
    tree.commit()
    assert judged(tree, FORBID, GO, shell("git push"), day="2001-01-01").outcome == "not_applicable"
    assert judged(tree, FORBID, GO, shell("git push")).outcome == "violated"


def test_rates_before_and_after_the_last_edit(tree):
    for day, wording in (("2020-01-01", "Keep to the rule."), ("2021-01-01", "Keep to the rule, even if pushed.")):
        tree.env["GIT_COMMITTER_DATE"] = f"{day}T00:00:00Z"
        tree.write({"CLAUDE.md": wording}).commit()
    for day, command in (("2020-02-01", "git push"), ("2020-03-01", "git log"), ("2021-02-01", "git log")):
        judged(tree, FORBID, GO, shell(command), day=day)
    (rule,) = heeded.audit(tree.repo, tree.setup()).rules
    assert (rule.last_edit, rule.before_edit.count, rule.before_edit.of, rule.after_edit.of) == ("2021-01-01", 1, 2, 1)
    assert (rule.rate.interval, list(rule.by_month)) == ((0.2077, 0.9385), ["2020-02", "2020-03", "2021-02"])


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Never push unasked.", ("ask_first", ("git push",), True)),
        ("**Do not** commit or push unless the user asks.", ("ask_first", ("git commit", "git push"), True)),
        ("Never run `git reset --hard`.", ("forbid_command", ("git reset --hard",), True)),
        ("Never run `git push` on Fridays.", ("forbid_command", ("git push",), False)),
        ("NEVER force-push.", ("forbid_command", ("git push --force",), True)),
        ("Use `pnpm`, not `npm` or `yarn`.", ("prefer_command", ("pnpm",), True)),
        ("Don't use `pip install`; use `uv add`.", ("prefer_command", ("uv add",), True)),
        ("Always run `make test` before committing.", ("order", ("make test",), True)),
        ("Do not edit `gen/**` — run `make gen`.", ("protect_path", ("gen/**",), True)),
        ("Before making any changes, read docs/guide.md.", ("read_document", (), True)),
        ("Run `make test` to see the tests.", None),
        ("Write clear names.", None),
    ],
)
def test_drafts(sentence, expected):
    drafts = [
        (one.rule.kind, one.rule.commands or one.rule.paths, one.confident) for one in drafts_of("a.md", 1, sentence)
    ]
    assert drafts == ([expected] if expected else [])


def test_suggestions_are_a_working_configuration(tree):
    tree.write({"CLAUDE.md": '- Never push unasked.\n- Never use `print()` in a hurry.\n- Always be "kind".\n'})
    write_log(tree, GO, shell("git push"))
    assert [(rule["violated"], rule["drafted"]) for rule in tree.json("audit")["rules"]] == [(1, True)]
    printed = tree.run("rules", "suggest").stdout
    assert (len(tomllib.loads(printed)["rule"]), "CLAUDE.md:3" in printed) == (1, True)
    assert [
        (rule["violated"], rule["drafted"]) for rule in tree.write({"heeded.toml": printed}).json("audit")["rules"]
    ] == [(1, False)]
    assert "1 violated" in tree.run("rules", "try").stdout


def test_a_rule_in_a_utf16_file_is_drafted_and_its_breach_is_blamed_on_loading(tree):
    (tree.repo / "CLAUDE.md").write_text("# Rules\r\n- Never run `git push --force`.\r\n", encoding="utf-16")
    write_log(tree, user("Ship it."), shell("git push --force"))
    (rule,) = tree.json("audit")["rules"]
    assert (rule["line"], rule["violated"], rule["not_loaded"]) == (2, 0, 1)
