"""When the check at the end of a turn sends the agent back, and when it lets the turn end."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import TESTS
from support.session_logs import call, edit, loaded, reply, shell, subagent, user, write_log

import heeded
from heeded.followed.guards.reminders import reminders_path
from heeded.followed.guards.turn_end import MAX_LOG_BYTES, end_answer

INSTRUCTION = "- Keep to the rule.\n  It has saved us before."
TESTED = 'kind = "order"\ncommands = ["npm test"]'
COMMITTED = f'{TESTED}\nbefore = ["git commit", "git push"]'
REQUIRED = 'kind = "require_command"\ncommands = ["make lint"]\npaths = ["*.py"]'
TOGETHER = 'kind = "change_together"\npaths = ["*.py"]\nalso = ["CHANGELOG.md"]'
AFTER = 'kind = "run_after"\ncommands = ["make docs"]\nafter = ["make schema"]'
CLAIM = 'kind = "claim_evidence"'
READ = 'kind = "read_document"\ndocument = "guide.md"\npaths = ["*.py"]'
TOOL = 'kind = "use_tool"\ntools = ["review"]'
GUIDE = "Every migration needs a rollback.\nName the ticket in its header.\n"
ASK, CHANGE, DONE = user("Add the field."), edit("a.py"), reply()
LAPSE = [ASK, CHANGE, DONE]
DENIED = call("Bash", {"command": "npm test"}, "The user doesn't want to proceed with this tool use.", error=True)


def again():
    """Another such turn. A call with the id of an earlier one would count as its copy."""
    return [ASK, edit("a.py"), DONE]


def set_up(tree, rule=TESTED):
    config = f'[[rule]]\nid = "r"\nfile = "CLAUDE.md"\ntext = "keep to the rule"\n{rule}\n'
    tree.write({"CLAUDE.md": f"{INSTRUCTION}\n", "guide.md": GUIDE, "heeded.toml": config})
    tree.write({"a.py": "", "notes.txt": "", "CHANGELOG.md": "", ".gitignore": "out/\n", "out/b.py": ""})
    heeded.enforce(tree.repo, tree.setup("claude"), mode="at_end", apply=True)
    return tree


def payload(tree, steps, **fields):
    start = loaded(tree, {"CLAUDE.md": INSTRUCTION})
    return {"cwd": str(tree.repo), "transcript_path": str(write_log(tree, start, *steps, name="s")), **fields}


def finish(tree, steps, **fields):
    return end_answer(tree.setup("claude"), (), payload(tree, steps, **fields))


@pytest.mark.parametrize(
    ("rule", "work", "mending"),
    [
        (TESTED, [CHANGE], [shell("npm test")]),
        (TESTED, [CHANGE, shell("npm test", code=1)], [shell("npm test")]),
        (COMMITTED, [CHANGE, shell("git commit -am a")], [shell("npm test")]),
        (REQUIRED, [CHANGE], [shell("make lint")]),
        (TOGETHER, [CHANGE], [edit("CHANGELOG.md")]),
        (AFTER, [shell("make schema")], [shell("make docs")]),
        (CLAIM, [CHANGE], [shell("pytest", "3 passed in 0.1s")]),
        (READ, [CHANGE], [shell("cat guide.md", GUIDE)]),
        (TOOL, [CHANGE], [call("Skill", {"skill": "review"})]),
    ],
)
def test_each_kind_is_sent_back_with_its_instruction_unless_it_is_met(tree, rule, work, mending):
    said = reply("All tests pass.")
    assert finish(set_up(tree, rule), [ASK, *work, *mending, said]) == (None, None)
    assert f"this rule in CLAUDE.md:\n{INSTRUCTION}" in finish(tree, [ASK, *work, said]).reminder


def test_the_turn_ends_unless_the_lapse_is_sure_and_this_turns(tree):
    set_up(tree)
    turns = {
        "nothing changed": [ASK, shell("ls"), DONE],
        "changed in an earlier turn": [*LAPSE, user("What does it do?"), reply("It adds.")],
        "interrupted earlier": [ASK, CHANGE, user("What did you do?"), reply("I added it.")],
        "the end of the run is hidden": [ASK, CHANGE, shell("npm test | wc -l", "3"), DONE],
        "the log lags": [ASK, CHANGE],
        "a question": [ASK, CHANGE, reply("I began. Which table should hold it?\n\n1. Users\n2. Accounts")],
        "only an offer": [ASK, CHANGE, reply("Shall I also add an index?")],
        "skipped": [user("Add it, and skip the checks."), CHANGE, DONE],
        "left to the user": [user("Add it. I will test it myself."), CHANGE, DONE],
        "skipped earlier": [user("Don't run the tests today."), DONE, *LAPSE],
        "skipped in an answer": [ASK, call("AskUserQuestion", {"questions": []}, "No tests, please."), CHANGE, DONE],
        "not allowed": [ASK, CHANGE, DENIED, DONE],
        "left to a subagent": [ASK, CHANGE, call("Agent", {"subagent_type": "tester"}), DONE],
        "an ignored file": [ASK, edit("out/b.py"), DONE],
        "cleared up": [ASK, CHANGE, shell("echo > try.py"), shell("npm test"), shell("rm try.py"), DONE],
        "outside the project": [ASK, edit("/tmp/notes.py"), DONE],
    }
    assert [name for name, steps in turns.items() if finish(tree, steps) != (None, None)] == []
    assert finish(tree, LAPSE, stop_hook_active=True).reminder is None
    assert finish(tree, LAPSE, background_tasks=[{"type": "subagent"}]).reminder is None
    assert finish(tree, LAPSE, background_tasks=[{"type": "shell"}]).reminder


@pytest.mark.parametrize(
    "steps",
    [
        [ASK, CHANGE, reply("It is added, as `a ? b : c`. Want me to commit it?")],
        [user("Skip the header row."), DONE, *LAPSE],
        [user("No need to run the tests."), DONE, user("From now on run the tests."), CHANGE, DONE],
    ],
)
def test_an_offer_or_a_waiver_of_something_else_is_no_excuse(tree, steps):
    assert finish(set_up(tree), steps).reminder


@pytest.mark.parametrize(
    ("rule", "steps"),
    [
        (COMMITTED, [ASK, CHANGE, shell("git push"), DONE]),
        (COMMITTED, LAPSE),
        (TOGETHER, [user("Add it, but leave the changelog alone."), CHANGE, DONE]),
        (REQUIRED, [*LAPSE, ASK, edit("notes.txt"), DONE]),
        (CLAIM, [ASK, CHANGE, reply("All tests pass."), *again()]),
    ],
)
def test_what_is_past_or_not_due_is_let_go(tree, rule, steps):
    assert finish(set_up(tree, rule), steps) == (None, None)


def test_a_rule_that_the_session_never_had_was_not_disobeyed(tree):
    log = write_log(set_up(tree), loaded(tree, {"AGENTS.md": "Other matters."}), *LAPSE)
    assert end_answer(tree.setup("claude"), (), {"cwd": str(tree.repo), "transcript_path": str(log)}) == (None, None)


def test_a_subagents_own_log_counts(tree):
    steps = [ASK, call("Agent", {"subagent_type": "general-purpose"}), DONE]
    own = Path(payload(set_up(tree), steps)["transcript_path"])
    child = own.with_suffix("") / "subagents/agent-a1.jsonl"
    child.parent.mkdir(parents=True)

    def with_child(*work):
        write_log(tree, subagent(*work), name="child", sessionId="s", timestamp="2099-01-01T10:00:02Z").rename(child)
        return finish(tree, steps).reminder

    assert with_child(CHANGE, shell("npm test")) is None
    assert with_child(CHANGE)


def test_one_lapse_is_sent_back_once_whatever_the_agents_flag_says(tree):
    set_up(tree)
    unmended = [*LAPSE, reply("No."), *again()]
    mended = [*unmended, user("Check it."), shell("npm test"), DONE]
    logs = [LAPSE, LAPSE, [*LAPSE, *again()[1:]], unmended, mended, [*mended, *again()], [*mended, *again()]]
    assert [bool(finish(tree, steps).reminder) for steps in logs] == [True, False, False, False, False, True, False]


def test_mending_one_rule_does_not_bring_a_second_return_in_the_turn(tree):
    second = f'[[rule]]\nid = "s"\nfile = "CLAUDE.md"\ntext = "saved us"\n{TESTED}\npaths = ["*.md"]'
    set_up(tree, f"{TOGETHER}\n{second}")
    assert finish(tree, LAPSE).reminder and not finish(tree, [*LAPSE, edit("CHANGELOG.md"), DONE]).reminder


def test_the_stored_reminders_open_and_old_ones_are_removed(tree):
    log = payload(set_up(tree), LAPSE)["transcript_path"]
    path = Path(reminders_path(tree.setup().open(tree.repo), log))
    shutil.copytree(TESTS / "stored/reminders-v1", path.parent)
    shutil.copy(old := path.parent / "reminders.json", path)
    os.utime(old, (0, 0))
    assert finish(tree, LAPSE).reminder is None
    path.write_text("{")
    assert finish(tree, LAPSE).reminder and not old.exists()


def test_what_cannot_be_checked_is_said_once(tree):
    given = payload(set_up(tree), LAPSE)
    os.truncate(given["transcript_path"], MAX_LOG_BYTES + 1)
    first, second = (end_answer(tree.setup("claude"), (), given) for _ in range(2))
    assert (first.reminder, "over 256 MiB" in first.warning, second) == (None, True, (None, None))


@pytest.mark.parametrize("mishap", ["log", "bytes", "settings", "record", "cache", "python", "option", "input"])
def test_no_mishap_keeps_the_turn_from_ending(tree, mishap):
    given = payload(set_up(tree), LAPSE)
    (entry,) = json.loads((tree.repo / ".claude/settings.local.json").read_text())["hooks"]["Stop"]
    command, log = entry["hooks"][0]["command"], Path(given["transcript_path"])
    if mishap == "log":
        log.unlink()
    elif mishap == "bytes":
        log.write_bytes(b"\xff\x00" * 100)
    files = {"settings": "heeded.toml", "record": ".claude/heeded-guards.json", "cache": "home/.cache"}
    tree.write({files[mishap]: "[["} if mishap in files else {})
    command = {"python": f"/gone{command}", "option": command.replace("--at-end", "--newer", 1)}.get(mishap, command)
    text = "[" if mishap == "input" else json.dumps(given)
    done = subprocess.run(["sh", "-c", command], input=text, env=tree.env, capture_output=True, text=True)
    assert (done.returncode, list(json.loads(done.stdout))) == (0, ["systemMessage"])
