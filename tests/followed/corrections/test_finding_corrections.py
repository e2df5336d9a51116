"""Which messages are corrections, and which of them are the same."""

import json

import pytest
from support.corrections import TASK, corrections, rejected, told, write_sessions
from support.session_logs import call, edit, reply, shell, subagent, user, write_log

import heeded

NPM, COMMIT, CODE = shell("npm install left-pad"), shell("git commit -m 'Add it'"), edit("src/a.ts")
PNPM = "Use `pnpm`, not `npm`."
GENERATED = {"file_path": "src/gen/client.ts", "old_string": "a", "new_string": "b"}


def summaries(tree, *sessions):
    write_sessions(tree.write({"CLAUDE.md": "Be brief.\n"}), *sessions)
    return [(one.summary, one.sessions) for one in corrections(tree)]


def test_one_wish_in_many_wordings(tree):
    wordings = [
        "no, use pnpm",
        "Use pnpm, not npm.",
        "We use pnpm in this repo",
        "pnpm please, never npm",
        "why are you using npm? This is a pnpm project",
        "dont use npm",
        "STOP USING NPM",
        "I told you to use pnpm",
        "Doesn't CLAUDE.md say to use pnpm?",
        "why didn't you use pnpm?",
        "That should be pnpm add",
        "Again: pnpm, not npm!",
        "please install with pnpm instead",
        "It's pnpm here.",
    ]
    sessions = [*(told(NPM, each) for each in wordings), rejected("npm ci", "pnpm"), [*NPM, *user("wait, use pnpm")]]
    write_sessions(tree.write({"CLAUDE.md": "Be brief.\n"}), *sessions)
    [found] = corrections(tree)
    assert found.summary == PNPM
    assert [each.quotation for each in reversed(found.occurrences)] == [*wordings, "pnpm", "wait, use pnpm"]
    assert [each.prompted for each in found.occurrences[:3]] == ["interruption", "rejection", "message"]
    assert found.occurrences[1].after == "npm ci"


@pytest.mark.parametrize(
    ("first", "second", "summary"),
    [
        (
            told(COMMIT, "Don't add co-author lines"),
            told(COMMIT, "remove the Co-Authored-By trailer"),
            "Do not add `Co-Authored-By` lines to commit messages.",
        ),
        (
            told(COMMIT, "I didn't ask you to commit"),
            rejected("git add a && git commit -m a", "don't commit"),
            "Do not commit unless the user asks.",
        ),
        (
            rejected("terraform apply -auto-approve"),
            [*rejected("cd infra && terraform apply"), *user("No.")],
            "Do not run `terraform apply` unless the user asks.",
        ),
        (
            rejected("make e2e 2>&1 | tail", "too slow"),
            told(shell("make e2e"), "Never run make e2e locally"),
            "Do not run `make e2e` unless the user asks.",
        ),
        (
            rejected("git reset --hard HEAD~1", "never do that"),
            told(shell("git reset --hard"), "Why did you run git reset --hard?!"),
            "Do not run `git reset --hard` unless the user asks.",
        ),
        (
            rejected("pytest -q", "use `make test` instead"),
            told(shell("pytest tests"), "Run make test, not pytest"),
            "Use `make test`, not `pytest`.",
        ),
        (
            rejected(GENERATED, "That file is generated."),
            told(edit("src/gen/types.ts"), "don't edit types.ts by hand"),
            "Never edit `src/gen/` by hand.",
        ),
        (
            told(CODE, "Don't use default exports."),
            told(CODE, "why did you add a default export again?"),
            "Do not use default exports.",
        ),
        (
            told(CODE, "Never log passwords"),
            told(CODE, "Why did you log the password?"),
            "Do not log passwords.",
        ),
        (
            told(CODE, "use AskFirst"),
            told(CODE, "Why didn't you use the AskFirst tool?"),
            "Use `AskFirst` wherever it applies, without being told to.",
        ),
        (
            told(CODE, "You forgot to bump the schema version"),
            told(CODE, "Always bump the schema version when a field changes"),
            "Always bump the schema version.",
        ),
        (
            told(CODE, "Doesn't CLAUDE.md say to translate every label?"),
            told(CODE, "CLAUDE.md says: translate labels into German too"),
            "Always translate every label.",
        ),
        (
            rejected("git push", "rebase on main first"),
            rejected("git push origin topic", "You need to rebase first."),
            "Before `git push`, always rebase.",
        ),
    ],
)
def test_two_sessions_make_a_recurring_correction(tree, first, second, summary):
    assert summaries(tree, first, second) == [(summary, 2)]


REVIEW = "## Review\n- Never use default exports\n- Don't add emojis"
LOOP = "Carry on with the next item of the list, and never add emojis to any of the files that you write."


@pytest.mark.parametrize(
    "steps",
    [
        told(CODE, REVIEW),
        told(NPM, "Use pnpm, not npm. The password is tangerine."),
        told(CODE, "It prints:\n```\nwarning: never use npm here, use pnpm\n```"),
        told(CODE, "<command-name>/tidy</command-name><command-args>never add emojis</command-args>"),
        told(CODE, "<system-reminder>Never add emojis.</system-reminder>"),
        told(CODE, LOOP),
        told(COMMIT, "Don't commit yet"),
        told(CODE, "Draft the message, but don't commit"),
        told(NPM, "Should we use pnpm?"),
        told(NPM, "I don't see the button. Don't worry about the colour."),
        told(CODE, "why did you remove it?"),
        told(CODE, "Now review the changes. Do not invent findings."),
        [*rejected("make deploy"), *user("sorry, go on"), *shell("make deploy")],
        [*rejected("make lint"), *shell("make lint")],
        rejected("cat notes.txt"),
        call("Bash", {"command": "make deploy"}, "Hook PreToolUse:Bash denied this tool", error=True),
        subagent(user("Look around."), NPM, reply(), user("Use pnpm, not npm.")),
    ],
)
def test_what_is_no_correction_though_it_repeats(tree, steps):
    assert summaries(tree, steps, steps) == []


def test_unlike_or_opposite_wishes_are_not_joined(tree):
    wishes = ["Don't use default exports", "Always use default exports", "Don't use the default theme", "Use pnpm"]
    assert summaries(tree, *(told(CODE, each) for each in wishes), told(shell("pnpm i"), "no, use npm")) == []


def test_a_first_prompt_corrects_nothing(tree):
    for _ in range(2):
        write_log(tree.write({"CLAUDE.md": "Be brief.\n"}), user("Add it. Use pnpm, not npm."), NPM, reply())
    assert corrections(tree) == ()


def test_a_session_counts_once_however_often_it_is_said_or_resumed(tree):
    steps = [*told(NPM, "Use pnpm, not npm."), *told(NPM, "I said use pnpm")]
    origin = write_log(tree.write({"CLAUDE.md": "Be brief.\n"}), TASK, steps, name="origin")
    origin.with_name("fork.jsonl").write_text(origin.read_text().replace('"origin"', '"fork"'))
    assert corrections(tree) == ()
    write_sessions(tree, told(NPM, "no, use pnpm"))
    assert [one.sessions for one in corrections(tree)] == [2]


def copilot_log(tree, name, reason):
    error = {"message": f"The user rejected this tool call. User feedback: {reason}", "code": "rejected"}
    rows = [
        ("session.start", {"sessionId": name, "copilotVersion": "1.0.102", "context": {"cwd": str(tree.repo)}}),
        ("user.message", {"content": "Set it up."}),
        ("tool.execution_start", {"toolCallId": "1", "toolName": "bash", "arguments": {"command": "npm ci"}}),
        ("tool.execution_complete", {"toolCallId": "1", "success": False, "error": error}),
    ]
    return "".join(json.dumps({"type": kind, "id": name + kind, "data": data}) + "\n" for kind, data in rows)


def opencode_export(tree, name, reason):
    error = f"The user rejected permission to use this specific tool call with the following feedback: {reason}"
    state = {"status": "error", "input": {"command": "npm ci"}, "error": error}
    parts = {
        "user": {"type": "text", "text": "Set it up."},
        "assistant": {"type": "tool", "tool": "bash", "callID": "1", "state": state},
    }
    messages = [{"info": {"id": name + role, "role": role}, "parts": [part]} for role, part in parts.items()]
    return json.dumps(
        {"info": {"id": f"ses_{name}", "directory": str(tree.repo), "version": "1.19.5"}, "messages": messages}
    )


def gemini_log(tree, name, reason):
    response = {"id": "1", "response": {"error": "[Operation Cancelled] Reason: User denied execution."}}
    run = {
        "id": "1",
        "name": "run_shell_command",
        "args": {"command": "npm ci"},
        "result": [{"functionResponse": response}],
    }
    messages = [
        {"id": f"{name}1", "type": "user", "content": "Set it up."},
        {"id": f"{name}2", "type": "gemini", "content": "", "toolCalls": [run]},
        {"id": f"{name}3", "type": "user", "content": reason},
    ]
    return json.dumps({"sessionId": name, "projectHash": "0", "messages": messages})


@pytest.mark.parametrize("log", [copilot_log, opencode_export, gemini_log])
def test_the_rejections_of_other_agents(tree, log):
    reasons = {"a": "pnpm, please", "b": "use pnpm"}
    tree.write(
        {"AGENTS.md": "Be brief.\n"} | {f"home/{name}.json": log(tree, name, why) for name, why in reasons.items()}
    )
    [found] = heeded.audit(tree.repo, tree.setup(), logs=[tree.home / f"{name}.json" for name in reasons]).corrections
    assert {(each.prompted, each.quotation) for each in found.occurrences} == {
        ("rejection", each) for each in reasons.values()
    }
