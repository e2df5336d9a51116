"""Each skill, command, subagent and server against its use, over the sessions that had it."""

import json
import os

import pytest
from msgspec.structs import replace
from support.session_logs import call, reply, shell, subagent, user, write_log

import heeded
from heeded.loaded.record.store import Store
from heeded.model.record import ContextPart, RunNotes
from heeded.render.style import Style
from heeded.render.usage import usage_text

SERVERS = json.dumps({"mcpServers": {"my.docs": {"command": "a"}, "my": {"command": "b"}}})


def described(name, more=""):
    return f"---\nname: {name}\ndescription: Use it for {name}.\n{more}---\nThe steps of {name}, one after another.\n"


def committed(tree, files, day):
    tree.write(files).env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T00:00:00Z")
    tree.commit()


def typed(name):
    return user(f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>")


def attached(kind, **fields):
    return [{"type": "attachment", "attachment": {"type": kind, **fields}}]


def idle(tree, count, *steps, **fields):
    for _ in range(count):
        write_log(tree, *steps, user("Hello."), reply(), **fields)


def usage(tree, **options):
    return {one.name: one for one in heeded.audit(tree.repo, tree.setup(), **options).usage}


def counts(one):
    return one.times_used, one.sessions_used, one.sessions_offered, one.sessions_unknown


def test_each_way_of_use_counts_once(tree):
    files = {f".claude/skills/{name}/SKILL.md": described(name) for name in ("called", "other")}
    files[".claude/commands/git/ship.md"] = described("ship", "context: fork\nagent: forked\n")
    files |= {f".claude/agents/{name}.md": described(name) for name in ("helper", "forked", "main")}
    tree.write({**files, ".mcp.json": SERVERS, "home/.claude/skills/mine/SKILL.md": described("mine")})
    body = user(f"Base directory for this skill: {tree.repo}/.claude/skills/called\n\nThe steps of called.")
    steps = [
        *(typed("git:ship"), typed("called"), body, user("Go on."), call("Skill", {"skill": "called"}), body),
        *(call("Skill", {"skill": "other"}, "Unknown skill", error=True), call("Skill", {"skill": "plugin:other"})),
        *(shell(f"sed -n {lines}p ~/.claude/skills/mine/SKILL.md") for lines in ("1,2", "3,5")),
        shell("ls .claude/skills/other/SKILL.md"),
        call("Agent", {"subagent_type": "helper"}),
        subagent(call("mcp__my_docs__search", {})),
        call("ReadMcpResourceTool", {"server": "my.docs"}),
        call("mcp__my__drop", {}, "The user doesn't want to proceed", error=True),
    ]
    first = write_log(tree, [{"type": "agent-setting", "agentSetting": "main"}], *steps, day="2099-01-02")
    # A resumed session repeats its origin.
    first.with_name("resumed.jsonl").write_text(first.read_text().replace(f'"{first.stem}",', '"resumed",'))
    for _ in ("read", "from the index"):
        found = usage(tree)
        assert {name: one.times_used for name, one in found.items()} == {
            "called": 2,
            "other": 0,
            "mine": 1,
            "git:ship": 1,
            "helper": 1,
            "forked": 1,
            "main": 1,
            "my.docs": 2,
            "my": 0,
        }
    called = found["called"]
    assert (called.times_typed, called.last_used[:10], called.tokens) == (1, "2099-01-02", 7)


def test_sessions_from_before_it_existed_do_not_count(tree):
    old = {".claude/agents/old.md": described("old"), ".mcp.json": '{"mcpServers": {"my": {"command": "b"}}}'}
    committed(tree, old | {"CLAUDE.md": "Ask `old` about my code."}, "2020-01-01")
    new = {f".claude/{path}.md": described("new") for path in ("skills/new/SKILL", "commands/newer")}
    committed(tree, new | {".mcp.json": SERVERS}, "2020-03-01")
    idle(tree, 10, day="2020-02-01")
    idle(tree, 2, day="2020-04-01")
    found = usage(tree)
    assert (found["old"].named_in, found["my"].named_in) == (("CLAUDE.md",), ())
    assert {name: (one.sessions_offered, one.advice) for name, one in found.items()} == {
        **dict.fromkeys(("old", "my"), (12, "turn_off")),
        **dict.fromkeys(("new", "newer", "my.docs"), (2, "wait")),
    }


def test_a_personal_one_counts_where_the_log_or_its_date_shows_it(tree):
    tree.write({"home/.claude/skills/mine/SKILL.md": described("mine"), "home/.claude.json": SERVERS})
    os.utime(tree.home / ".claude/skills/mine/SKILL.md", (1.6e9, 1.6e9))
    idle(tree, 3, day="2020-01-01")
    idle(tree, 2, day="2021-01-01")
    idle(tree, 4, attached("skill_listing", content="- another: Not it."), day="2021-01-01")
    tools = attached("deferred_tools_delta", addedNames=["mcp__my_docs__search"])
    idle(tree, 8, attached("skill_listing", content="- mine: Earlier words."), tools, day="2020-01-01")
    found = usage(tree)
    assert [counts(found[name]) for name in ("mine", "my.docs", "my")] == [
        (0, 0, 10, 3),
        (0, 0, 8, 9),
        (None, 0, 0, 17),
    ]
    text = " ".join(usage_text(list(found.values()), Style(width=400), False))
    assert "0 of 10-13" in text
    assert "others may use it" in text
    assert '"mine": "user-invocable-only"} in .claude/settings.local.json' in text
    assert heeded.overview(tree.repo, tree.setup()).usage == ()


def test_use_that_a_log_cannot_show_is_unknown(tree):
    tree.write({".mcp.json": SERVERS, ".claude/agents/helper.md": described("helper")})
    starts = [call("Agent", {"subagent_type": "Explore"}) for _ in range(2)]
    write_log(tree, user("Look."), *starts, subagent(reply()), reply())
    found = usage(tree)
    assert (counts(found["my"]), counts(found["helper"])) == ((None, 0, 0, 1), (0, 0, 1, 0))


def test_one_that_only_users_call_need_not_be_listed(tree):
    files = {"ship": described("ship"), "hidden": described("hidden", "disable-model-invocation: true\n")}
    tree.write({f".claude/commands/{name}.md": text for name, text in files.items()})
    idle(tree, 10, typed("ship"))
    found = usage(tree)
    assert [(found[name].advice, found[name].tokens) for name in files] == [("hide", 6), ("keep", 0)]
    assert "10 of 10" in heeded.project_html(heeded.overview(tree.repo, tree.setup()))


def test_a_subagent_that_a_command_starts_stays(tree):
    files = {".claude/agents/ship-checker.md": described("ship-checker")}
    idle(tree.write(files | {".claude/commands/ship.md": described("ship") + "Start the ship-checker.\n"}), 10)
    assert {name: one.advice for name, one in usage(tree).items()} == {"ship-checker": "keep", "ship": "turn_off"}


@pytest.mark.parametrize(("steps", "advice"), [((), "turn_off"), ((typed("two"),), "keep")])
def test_a_plugin_goes_only_if_all_of_it_is_unused(tree, steps, advice):
    plugin = {".claude-plugin/plugin.json": '{"name": "kit"}'}
    plugin |= {f"skills/{name}/SKILL.md": described(name) for name in ("one", "two")}
    tree.write({f"home/.claude/skills/kit/{path}": text for path, text in plugin.items()})
    idle(tree, 10, attached("skill_listing", content="- kit:one: A.\n- kit:two: B."), *steps)
    one = usage(tree)["kit:one"]
    assert (one.plugin, one.advice, "kit" in one.next_step) == ("kit", advice, True)


def test_a_servers_cost_is_that_of_this_projects_latest_record(tree):
    record = tree.write({".mcp.json": SERVERS}).scan("claude").records[0]
    for number, (project, size) in enumerate((("repo", 400), ("repo", 800), ("another", 4000)), 1):
        run = RunNotes(id=f"{number:010}", started=f"2020-01-0{number}T00:00:00Z", project=project)
        Store(tree.env).save(replace(record, evidence="recorded", run=run, context=(ContextPart("mcp", "my", size),)))
    idle(tree, 1)
    found = usage(tree)
    assert [(found[name].tokens, found[name].measured) for name in ("my", "my.docs")] == [
        (200, "2020-01-02T00:00:00Z"),
        (None, None),
    ]


def test_what_a_project_links_from_outside_is_not_named(tree):
    tree.write({"home/private.md": described("hunter2"), "home/private.json": SERVERS})
    links = {".claude/agents/a.md": "private.md", ".mcp.json": "private.json"}
    tree.write({path: {"symlink": str(tree.home / target)} for path, target in links.items()})
    idle(tree, 1)
    assert list(usage(tree)) == ["a"]


def test_a_listed_path_rule_is_no_item(tree):
    start = {"sessionId": "a", "copilotVersion": "1.0.102", "context": {"cwd": str(tree.repo)}}
    rows = [{"type": "session.start", "data": start}, {"type": "user.message", "data": {"content": "Hello"}}]
    rule = '---\napplyTo: "*.ts"\ndescription: Types.\n---\nBe strict.\n'
    tree.write({".github/instructions/ts.instructions.md": rule, "home/a.jsonl": "\n".join(map(json.dumps, rows))})
    assert heeded.audit(tree.repo, tree.setup(), logs=[tree.home / "a.jsonl"]).usage == ()
