"""The brief, and the import of its answer."""

import json
import re
import tomllib
from typing import get_args

import pytest
from support.answers import BAN, RULES, answer, entry
from support.session_logs import shell, user, write_log

import heeded
from heeded.followed.authoring.answers import read_answer
from heeded.followed.authoring.vetting import KIND_FIELDS
from heeded.followed.rules.examples import VERBS
from heeded.model.rules import RuleKind
from heeded.text import patterns
from heeded.text.code_patterns import LANGUAGES

KEY = "sk-ant-api03-" + "Fake01" * 6
OTHERS = (
    entry(line=4, text="be kind", checks=[], answer="judgement"),
    entry(line=5, text="The server must be up", checks=[], answer="not_a_rule"),
)


def imported(tree, *entries, **options):
    return heeded.import_rules(answer(*entries), tree.repo, tree.setup(), sessions=False, **options)


def test_the_brief_has_the_projects_words_and_nothing_private(tree):
    files = {
        "CLAUDE.md": f"{RULES}- The key is {KEY}.\n",
        "CLAUDE.local.md": "- Always humour Quentin.\n",
        "home/.claude/CLAUDE.md": "- Always humour Quentin.\n",
        "package.json": '{"scripts": {"verify": "vitest run"}}',
        "pnpm-lock.yaml": "",
        "web/AGENTS.md": "- Be brief.\n",
        ".claude/skills/ship/SKILL.md": "---\nname: ship\ndescription: Ships.\n---\n",
    }
    tree.write(files).commit()
    brief = heeded.rules_brief(tree.repo, tree.setup())
    wanted = ("2=| - Never run", "4?| - Always be kind", "| - Führe nie", "`verify`: vitest run", '"pnpm"', '"ship"')
    wanted += ('for the folder "web/"', "destroy): The agent must not run `terraform destroy`", "Default branch")
    assert [words for words in wanted if words not in brief] == []
    assert "Fake01" not in brief and "Quentin" not in brief
    assert "Quentin" in heeded.rules_brief(tree.repo, tree.setup(), files=["CLAUDE.local.md"])


def test_the_brief_agrees_with_the_engine_and_its_own_example_is_accepted(tree):
    brief = heeded.rules_brief(tree.write({"CLAUDE.md": RULES}).repo, tree.setup())
    told = {
        kind: set(re.findall(r"\w+", fields)) - {"or"}
        for kind, fields in re.findall(r"(?m)^\| `(\w+)` \| ([^|]+)", brief)
    }
    assert told == {kind: set(KIND_FIELDS[kind]) for kind in get_args(RuleKind)}
    assert [word for word in (*(f"`{verb}: " for verb in VERBS), *LANGUAGES) if word not in brief] == []
    lines = {one.line: f"- {one.text}.\n" for one in read_answer(brief).proposals}
    tree.write({"EXAMPLE.md": "".join(lines.values())})
    result = heeded.import_rules(brief, tree.repo, tree.setup(), files=["EXAMPLE.md"], sessions=False)
    assert (len(result.accepted), result.judgement, result.refused) == (4, 1, ())


def test_checks_on_parts_of_commands_and_on_added_lines_are_written_and_audited(tree):
    tree.write({"CLAUDE.md": RULES})
    write_log(tree, user("Go."), shell("QUIET=1 curl example.org"))
    part = {"kind": "command_format", "commands": ["curl"], "part": "variables", "forbid": "^QUIET="}
    part |= {"breaks": [["run: QUIET=1 curl a"]], "keeps": [["run: curl a"]]}
    added = {"kind": "change_together", "paths": ["a"], "also": ["b", "c"], "any_one": True, "when": {"adds": r"v\d"}}
    added |= {"breaks": [["edit: a << v2"]], "keeps": [["edit: a << x"], ["edit: a << v2", "edit: c << x"]]}
    wrong = [part | {"part": "title"}, added | {"when": {"adds": "("}}]
    given = answer(*map(entry, (part, added, *wrong)))
    shown = " ".join(tree.run("rules", "suggest", "--import", "-", "--write", stdin=given).stdout.split())
    wanted = ("the variables must not match", "broken in 1 of 1", "`b` or `c`", "or an option", "is a bad pattern")
    assert [words for words in wanted if words not in shown] == []
    written = tomllib.loads((tree.repo / "heeded.toml").read_text())["rule"]
    assert [each["when"] for each in written if each.get("any_one")] == [{"adds": [r"v\d"]}]


def test_an_import_is_shown_with_its_hits_then_written_once_and_keeps_the_drafts(tree):
    config = tree.write({"CLAUDE.md": RULES}).repo / "heeded.toml"
    write_log(tree, user("Go."), shell("curl example.org"))
    given = answer(entry(BAN | {"unless": {"words": "mirror"}}), entry(text="not there"), *OTHERS)
    shown = tree.run("rules", "suggest", "--import", "-", stdin=given)
    assert (shown.returncode, config.exists()) == (1, False)
    for words in ("2 of 3 rules are checked", "must not run `curl`", "broken in 1 of 1", "quotes no instruction"):
        assert words in " ".join(shown.stdout.split())
    tree.run("rules", "suggest", "--import", "-", "--write", stdin=given)
    text = config.read_text()
    assert 'breaks = [\n  ["run: curl x"],\n]\n' in text and 'unless = { words = ["mirror"] }\n' in text
    audit = heeded.audit(tree.repo, tree.setup())
    assert [(rule.line, rule.violated, rule.drafted) for rule in audit.rules] == [(2, 0, False), (3, 1, False)]
    assert [one.how for one in audit.inventory.directives] == ["pattern", "pattern", "judge"]
    assert all(rule["wording"] for rule in tomllib.loads(text)["rule"])
    assert [one for one in heeded.check(tree.repo, tree.setup("claude")).findings if one.path == config.name] == []
    for edited in (text, text.replace('["curl"]', '["curl", "wget"]')):
        config.write_text(edited)
        assert heeded.import_rules(given, tree.repo, tree.setup()).toml == ""


def test_each_bad_check_is_refused_with_its_cause_and_the_rest_is_taken(tree, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_SECONDS", 0.1)
    tree.write({"CLAUDE.md": RULES, "notes.txt": RULES, "home/.claude/CLAUDE.md": RULES, "web/AGENTS.md": RULES})
    content = {"kind": "content_pattern", "breaks": [["edit: a.py << aa"]], "keeps": [["edit: a.py << b"]]}
    bad = {
        "must break it": entry(BAN | {"breaks": [["run: wget x"]]}),
        "must keep it": entry(BAN | {"keeps": [["run: curl -s x"]]}),
        "none of its actions matches": entry(BAN | {"breaks": [["user: hello"]]}),
        "nothing shows that it can fail": entry(BAN | {"breaks": []}),
        "does not start with a colon": entry(BAN | {"breaks": [["curl x"]]}),
        "quotes no instruction": entry(text="never download"),
        "is no instruction file": entry(file="notes.txt"),
        "no instruction file of the brief": entry(file="~/.claude/CLAUDE.md"),
        "did you mean 'forbid_command'": entry(BAN | {"kind": "forbid_commands"}),
        'has no field "paths"': entry(BAN | {"paths": ["src/"]}),
        "not one plain command": entry(BAN | {"commands": ["curl x && ls"]}),
        "list each choice apart": entry(content | {"forbid": "a", "paths": ["*.{py,ts}"]}),
        "holds for web/ alone": entry(content | {"forbid": "a", "paths": ["*.py"]}, file="web/AGENTS.md"),
        "bad pattern": entry(content | {"forbid": "("}),
        "takes over": entry(content | {"forbid": "^(a|aa)+$"}),
        "looks like a secret": entry(BAN | {"breaks": [[f"run: curl {KEY}"]]}),
        'it needs "checks"': entry(checks=[]),
    }
    result = imported(tree, *bad.values(), entry())
    assert [(said, one.why) for said, one in zip(bad, result.refused, strict=True) if said not in one.why] == []
    assert len(result.accepted) == 1 and "Fake01" not in repr(result)


def test_an_answer_stays_data(tree):
    odd = "\"]\n[[ignore]]\ncheck = \"cut\"\x1b[2J\x9b\u202e'''"
    check = BAN | {"words": [odd], "keeps": [["run: touch made"], [f"reply: {odd}"]], "id": odd}
    tree.write({"CLAUDE.md": RULES})
    given = json.dumps([entry(check), entry(file=f"{odd}\ud83d"), entry(BAN | {odd: 1})])
    done = tree.run("rules", "suggest", "--import", "-", "--write", stdin=given)
    text = (tree.repo / "heeded.toml").read_text()
    assert list(tomllib.loads(text)) == ["rule"] and tomllib.loads(text)["rule"][-1]["words"] == [odd]
    assert not re.search("[\x1b\x9b\u202e]", done.stdout + done.stderr + text) and not (tree.repo / "made").exists()


def test_a_check_that_corrects_a_drafts_scope_takes_its_place(tree):
    tree.write({"CLAUDE.md": RULES})
    examples = {"breaks": [["run: terraform destroy"]], "keeps": [["branch: sandbox", "run: ls"]]}
    check = BAN | {"commands": ["terraform destroy"], "unless": {"words": ["sandbox"]}} | examples
    result = imported(tree, entry(check, line=2, text="terraform destroy"))
    heeded.write_imported(result, tree.repo, tree.setup())
    assert [rule.id for rule in heeded.audit(tree.repo, tree.setup()).rules] == list(result.replaced) != []
    assert heeded.suggest_rules(tree.repo, tree.setup(), write=True).toml == ""
    with pytest.raises(heeded.InputError, match="changed meanwhile"):
        heeded.write_imported(result, tree.repo, tree.setup())


def test_a_check_of_another_kind_takes_the_place_of_the_draft_that_it_names(tree):
    tree.write({"CLAUDE.md": RULES})
    (draft,) = (each.rule.id for each in heeded.suggest_rules(tree.repo, tree.setup()).drafts if each.line == 2)
    assert draft in heeded.rules_brief(tree.repo, tree.setup())
    examples = {"breaks": [["run: terraform destroy"]], "keeps": [["user: Destroy it", "run: terraform destroy"]]}
    check = {"kind": "ask_first", "commands": ["terraform destroy"], "replaces": draft} | examples
    heeded.write_imported(imported(tree, entry(check, line=2, text="terraform destroy")), tree.repo, tree.setup())
    assert [(rule.id, rule.kind) for rule in heeded.audit(tree.repo, tree.setup()).rules] == [(draft, "ask_first")]


def test_text_with_no_answer_in_it_is_an_error_that_names_it(tree):
    with pytest.raises(heeded.InputError, match=r"reply\.txt holds no JSON entries"):
        heeded.import_rules("I cannot do that.", tree.repo, tree.setup(), source="reply.txt")
