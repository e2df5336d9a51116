"""A stranger's repository runs nothing, and gets nothing from outside itself into a report or onto the terminal."""

import json
import re

import pytest

from heeded.agents import agent_names

SECRET = "hunter2hunter2"
EVERY_AGENT = [word for name in agent_names() for word in ("--agent", name)]
FORMATS = ("text", "json", "sarif", "junit", "github", "markdown")
PROSE = f"@{SECRET}/gone.md\nRead docs/{SECRET}.md first.\n" + "Keep it simple.\n" * 3000 + f"# {SECRET}\nMore.\n"
TRUST = '[projects."{}"]\ntrust_level = "trusted"\n'

# What a private file holds, and the places from which the project links to it.
LINKED = [
    (PROSE, ["CLAUDE.md", "AGENTS.md", "GEMINI.md", ".github/copilot-instructions.md"]),
    (
        f"---\nname: *{SECRET}\ndescription: d\n---\n",
        [".agents/skills/a/SKILL.md", ".claude/skills/b/SKILL.md", ".gemini/agents/a.md", ".opencode/agent/a.md"],
    ),
    (f"---\nname: a\ndescription: d\n{SECRET}: 1\ntools: [{SECRET}]\n---\n", [".gemini/agents/a.md"]),
    (f"---\npaths: {SECRET}/*\napplyTo: {SECRET}/*\nglobs: {SECRET}/*\n---\nRule.\n", [".cursor/rules/a.mdc"]),
    (f"---\napplyTo: {SECRET}/*\n---\nRule.\n", [".github/instructions/a.instructions.md"]),
    (json.dumps({"claudeMdExcludes": [SECRET]}), [".claude/settings.json"]),
    (json.dumps({"context": {"includeDirectories": [SECRET]}}), [".gemini/settings.json"]),
    (json.dumps({"instructions": [SECRET], "default_agent": SECRET}), ["opencode.json"]),
    (json.dumps({"mcpServers": {SECRET: {"command": "a"}}}), [".mcp.json", ".cursor/mcp.json", ".claude/CLAUDE.MD"]),
    (f'model_instructions_file = "{SECRET}"\n', [".codex/config.toml"]),
    (f"[{SECRET}]\n[{SECRET}]\n", [".codex/config.toml"]),
    (f"GEMINI_SYSTEM_MD={SECRET}\n", [".env"]),
    (f"{SECRET} = 1\n", ["heeded.toml"]),
    (f"version = 1\n{SECRET} = 1\n", ["heeded.lock"]),
]
INCLUDING = [
    {"opencode.json": {"instructions": ["{file:~/private}", "a/../{env:PRIVATE}", "https://a.invalid/{env:PRIVATE}"]}},
    {"opencode.json": {"plugin": ["{file:~/private}"], "instructions": ["gone.md"]}},
    {"opencode.json": {"default_agent": "{file:~/private}", "skills": {"paths": ["{env:PRIVATE}"]}}},
    {"opencode.json": {"username": "{file:{env:PRIVATE}}"}},
    {".gemini/settings.json": {"context": {"includeDirectories": ["$PRIVATE", "${PRIVATE}/a"]}}},
]


def everything_said(tree, **options):
    tree.write({"home/.codex/config.toml": TRUST.format(tree.repo)})
    runs = [tree.run(command, *EVERY_AGENT, "--format", "json", **options) for command in ("scan", "check")]
    said = "".join(done.stdout + done.stderr for done in runs)
    assert '"message"' in said or "leads out of the project" in said
    return said


@pytest.mark.parametrize(("private", "places"), LINKED, ids=[f"{n}-{one[1][0]}" for n, one in enumerate(LINKED)])
def test_a_linked_file_is_not_quoted(tree, private, places):
    tree.write({"home/private": private, **{place: {"symlink": str(tree.home / "private")} for place in places}})
    assert SECRET not in everything_said(tree)


@pytest.mark.parametrize(("private", "places"), [LINKED[0], LINKED[1], LINKED[-2]], ids=["prose", "header", "own"])
def test_gits_own_files_count_as_outside(tree, private, places):
    tree.write({".git/private": private, **{place: {"symlink": str(tree.repo / ".git/private")} for place in places}})
    assert SECRET not in everything_said(tree)


@pytest.mark.parametrize("private", ["home/private", ".git/private"])
def test_pages_and_drafts_do_not_quote_an_outside_file(tree, private):
    target = (tree.root if private.startswith("home") else tree.repo) / private
    tree.write({private: f"- Never run `{SECRET}`.\n{PROSE}", "AGENTS.md": {"symlink": str(target)}})
    runs = [tree.run(*command) for command in (["report"], ["rules", "suggest"], ["init"], ["fix"])]
    written = [(tree.repo / name).read_text() for name in ("heeded-report.html", "heeded.toml")]
    assert SECRET not in "".join([*written, *(done.stdout + done.stderr for done in runs)])


def test_a_linked_folder_is_not_quoted(tree):
    files = {"settings.json": json.dumps({"claudeMdExcludes": [SECRET]}), "CLAUDE.md": PROSE}
    tree.write({f"home/private/{name}": text for name, text in files.items()})
    assert SECRET not in everything_said(tree.write({".claude": {"symlink": "../home/private"}}))


def test_an_imported_or_listed_file_is_not_quoted(tree):
    imports = dict.fromkeys(("CLAUDE.md", "AGENTS.md", "GEMINI.md"), "@../home/private.md\n@~/private.md\n")
    listed = {"opencode.json": json.dumps({"instructions": ["~/private.md"]})}
    assert SECRET not in everything_said(tree.write({"home/private.md": PROSE} | imports | listed))


@pytest.mark.parametrize("files", INCLUDING)
def test_what_settings_take_from_a_file_or_variable_is_not_quoted(tree, files):
    tree.write({"home/private": f"{SECRET}\n", **{path: json.dumps(values) for path, values in files.items()}})
    assert SECRET not in everything_said(tree, env={"PRIVATE": f"x//{SECRET}"})


def test_a_lock_is_not_written_through_a_link(tree):
    tree.write({"AGENTS.md": "Test.\n", "home/private": "Mine.\n", "heeded.lock": {"symlink": "../home/private"}})
    assert tree.run("lock").returncode == 2
    assert (tree.home / "private").read_text() == "Mine.\n"


def test_nothing_of_the_repository_is_run(tree):
    trap = f"#!/bin/sh\ntouch {tree.root}/ran\n"
    programs = ["git", "node_modules/.bin/git", "node_modules/.bin/claude", ".git/hooks/post-index-change", "trap"]
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "./trap"}]}]}}
    tree.write(
        {"CLAUDE.md": "Read docs/gone.md first.\n", "docs/a.md": "A.\n", ".gitattributes": "* filter=a diff=a\n"}
    )
    tree.write({".claude/settings.json": json.dumps(hook), ".claude/commands/a.md": "!`./trap`\n"}).commit()
    tree.write(dict.fromkeys(programs, trap) | {"docs/a.md": "B.\n"})
    for program in programs:
        (tree.repo / program).chmod(0o755)
    keys = "core.fsmonitor core.pager core.sshCommand diff.external diff.a.textconv filter.a.clean filter.a.smudge"
    for key in (*keys.split(), "gpg.program", "credential.helper"):
        tree.git("config", key, str(tree.repo / "trap"))
    path = {"PATH": f".::{tree.repo}/node_modules/.bin:{tree.env['PATH']}"}
    for command in (["scan"], ["scan", "--against", "HEAD"], ["diff", "HEAD", "."], ["lock"], ["check"], ["fix"]):
        assert tree.run(*command, env=path).returncode in (0, 1)
    assert not (tree.root / "ran").exists()


def test_git_lists_the_repository_and_not_the_folder_that_it_configures(tree):
    tree.write({"pkg/AGENTS.md": "Test.\n"}).git("config", "core.worktree", str(tree.home))
    assert [load.path for load in tree.scan("codex").records[0].loads] == ["pkg/AGENTS.md"]


def test_control_characters_do_not_reach_the_terminal(tree):
    noise = "\x1b]0;x\x07\x9b2J\u202e\u2028"
    skill = f"---\nname: a\ndescription: {json.dumps(noise)}\n---\n"
    files = {f"a{noise}/AGENTS.md": "Rule.\n" * 7000 + f"# {noise}\n", f".agents/skills/{noise}/SKILL.md": skill}
    tree.write(files | {"AGENTS.md": f"Be kind {noise}.\n", "CLAUDE.md": f"@{noise}.md\n@./a{noise}.md\n"})
    commands = [["scan", "--format", form] for form in FORMATS] + [["show", "--agent", "codex"], ["why", "be kind"]]
    for command in (*commands, ["why", "be kind", "--format", "json"], ["fix"], ["scan", noise], ["lock"], ["check"]):
        done = tree.run(*command)
        assert done.stdout + done.stderr
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e]", done.stdout + done.stderr), command
