"""Whether an instruction covers a correction and where it failed; or else the line, its place and its check."""

import json
import tomllib

import pytest
from support.corrections import TASK, corrections, rejected, told, write_sessions
from support.session_logs import call, edit, loaded, reply, shell, user, write_log

from heeded.followed.corrections.behaviours import BEHAVIOURS
from heeded.followed.corrections.covering import matcher
from heeded.followed.corrections.results import Subject
from heeded.followed.drafting.statements import statements

NPM = shell("npm install left-pad")
TWICE = (told(NPM, "no, use pnpm"), told(NPM, "We use pnpm here, not npm"))
RULE = "- Install packages with pnpm; never use npm.\n"
GUIDE = "# Shop\n\n## Style\n\n- Be brief.\n\n## Commands\n\n- `make docs` builds the site.\n"
NO_EXPORTS = (
    told(edit("web/a.ts"), "No default exports in web"),
    told(edit("web/ui/b.ts"), "Never use default exports"),
)


def stages(tree):
    [found] = corrections(tree)
    assert found.draft is None
    return found.covered_by.file, [each.stage for each in reversed(found.occurrences)], found.stage


def opened(tree, path, text):
    return call("Read", {"file_path": str(tree.repo / path)}, f"     1\t{text}")


def test_an_instruction_that_was_loaded_is_told_from_one_that_was_written_later(tree):
    tree.write({"CLAUDE.md": GUIDE})
    tree.git("init", "-q")
    tree.env |= {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z", "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z"}
    tree.commit()
    tree.env |= {"GIT_COMMITTER_DATE": "2020-03-01T00:00:00Z", "GIT_AUTHOR_DATE": "2020-03-01T00:00:00Z"}
    tree.write({"CLAUDE.md": GUIDE + RULE}).commit()
    write_log(tree, TASK, TWICE[0], day="2020-02-01")
    write_log(tree, TASK, TWICE[1], day="2020-04-01")
    assert stages(tree) == ("CLAUDE.md", ["written_later", "not_followed"], "not_followed")
    said = " ".join(tree.run("audit").stdout.split())
    assert (
        f'CLAUDE.md:10 covers it ("{RULE[2:-1]}"). It was in context and not followed in 1 and not yet written' in said
    )


def test_an_instruction_in_a_file_that_the_agent_did_not_load(tree):
    tree.write({"CLAUDE.md": GUIDE, "AGENTS.md": RULE})
    write_sessions(tree, *([*loaded(tree, {"CLAUDE.md": GUIDE}), *each] for each in TWICE))
    assert stages(tree) == ("AGENTS.md", ["not_loaded"] * 2, "not_loaded")


def test_a_document_counts_as_read_only_if_that_came_before_the_correction(tree):
    tree.write({"CLAUDE.md": "Read docs/setup.md first.\n", "docs/setup.md": RULE})
    read = opened(tree, "docs/setup.md", RULE)
    write_sessions(tree, [*read, *TWICE[0]], TWICE[0], [*TWICE[1], *read])
    assert stages(tree) == ("docs/setup.md", ["not_followed", "not_read", "not_read"], "not_read")


def test_a_personal_instruction_covers_it_and_is_not_quoted(tree):
    write_sessions(tree.write({"CLAUDE.md": GUIDE, "home/.claude/CLAUDE.md": RULE}), *TWICE)
    [found] = corrections(tree)
    assert (found.covered_by.file, found.covered_by.text) == ("~/.claude/CLAUDE.md", "")
    assert "Users corrected" not in tree.run("report", "-o", "-").stdout


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": GUIDE + "- The package is published on npm.\n- Do not use pnpm's hooks.\n"},
        {"CLAUDE.md": GUIDE, "site/CLAUDE.md": RULE},
        {"CLAUDE.md": GUIDE, ".claude/skills/ship/SKILL.md": f"---\ndescription: Ships.\n---\n{RULE}"},
    ],
)
def test_a_line_is_drafted_where_nothing_for_that_work_says_it(tree, files):
    write_sessions(tree.write(files), *TWICE)
    [found] = corrections(tree)
    assert (found.covered_by, found.stage, found.draft.line) == (None, None, "Use `pnpm`, not `npm`.")
    assert [(each.file, each.section, each.agents) for each in found.draft.places] == [
        ("CLAUDE.md", "Commands", ("claude",))
    ]


def test_the_drafted_line_and_check_work_once_they_are_pasted(tree):
    write_sessions(tree.write({"CLAUDE.md": GUIDE}), *TWICE)
    draft = tree.json("audit")["corrections"][0]["draft"]
    assert tomllib.loads(draft["toml"])["rule"] == [draft["check"]]
    audit = tree.write({"CLAUDE.md": f"{GUIDE}- {draft['line']}\n", "heeded.toml": draft["toml"]}).json("audit")
    assert [rule["violated"] for rule in audit["rules"]] == [2]
    assert audit["corrections"][0]["covered_by"]["line"] == 10


def test_each_drafted_line_is_known_again_as_covering_its_correction():
    says = {each: matcher(Subject(kind="behaviour", name=each.id)) for each in BEHAVIOURS}
    assert [each.id for each in BEHAVIOURS if not any(map(says[each].is_in, statements(each.line)))] == []
    assert all(says[each].may_be_in(f"# rules - {each.line.lower()} - be brief.") for each in BEHAVIOURS)


def test_a_command_that_the_instructions_prescribe_is_named_as_a_conflict(tree):
    write_sessions(tree.write({"CLAUDE.md": GUIDE}), *(rejected("make docs", "too slow") for _ in range(2)))
    assert corrections(tree)[0].draft.contradicts.line == 9


def codex_log(tree, *items):
    meta = {"type": "session_meta", "timestamp": "2099-02-01T10:00:00Z", "payload": {"id": "c1", "cwd": str(tree.repo)}}
    rows = [meta, *({"type": "response_item", "timestamp": "2099-02-01T10:00:01Z", "payload": each} for each in items)]
    tree.write({"home/.codex/sessions/2099/02/01/rollout-c1.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows)})


def codex_says(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def test_the_line_goes_where_each_agent_in_use_gets_it(tree):
    write_sessions(tree.write({"CLAUDE.md": GUIDE}), TWICE[0])
    run = {"type": "function_call", "name": "exec_command", "call_id": "1", "arguments": '{"cmd": "npm ci"}'}
    output = {"type": "function_call_output", "call_id": "1", "output": "exec command rejected by user"}
    codex_log(tree, codex_says("Set it up."), run, output, codex_says("pnpm, please"))
    [found] = corrections(tree)
    assert (found.occurrences[0].agent, found.occurrences[0].prompted) == ("codex", "rejection")
    places = [(each.file, each.agents, each.is_new) for each in found.draft.places]
    assert places == [("CLAUDE.md", ("claude",), False), ("AGENTS.md", ("codex",), True)]
    tree.write({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": GUIDE})
    assert [(each.file, each.agents) for each in corrections(tree)[0].draft.places] == [
        ("AGENTS.md", ("claude", "codex"))
    ]


def test_a_line_about_one_folder_goes_there_unless_an_agent_would_miss_it(tree):
    write_sessions(tree.write({"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": GUIDE, "web/a.ts": ""}), *NO_EXPORTS)
    [found] = corrections(tree)
    assert [(each.file, each.is_new) for each in found.draft.places] == [("web/CLAUDE.md", True)]
    codex_log(tree, codex_says("Hello"))
    [found] = corrections(tree)
    assert [each.file for each in found.draft.places] == ["AGENTS.md"] and "`web/`" in found.draft.line


def test_quotations_are_masked_safe_and_kept_off_the_page(tree):
    secret = "ghp_" + "a1B2" * 9
    words = f"Use pnpm, not npm \x1b[2J<b>Quentin</b> {secret}"
    write_sessions(tree.write({"CLAUDE.md": GUIDE}), rejected(f"npm login --token {secret}", words), TWICE[0])
    shown, page = tree.run("audit", "--all").stdout, tree.run("report", "-o", "-").stdout
    assert "[redacted]" in shown and "\x1b" not in shown and 'kind = "prefer_command"' in shown
    assert "Users corrected this in 2 sessions" in page and "no, use pnpm" not in page
    kept = b"".join(path.read_bytes() for path in (tree.home / ".cache").rglob("*") if path.is_file())
    assert secret.encode() not in kept and secret not in shown + page


def test_the_index_gives_the_same(tree):
    write_sessions(tree.write({"CLAUDE.md": GUIDE}), *TWICE, [*NPM, *reply(), *user("Thanks")])
    first = corrections(tree, index=True)
    assert first and first == corrections(tree, index=True) == corrections(tree)
