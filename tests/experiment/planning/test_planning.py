"""What is caught before anything is spent: by reading the design, and by `exp plan`."""

import json

import pytest
from support.experiments import ANSWER_GRADER, EXAMPLES, RULE, RULE_ARM, TASK, agent, design, outcomes

from heeded.agents import get_agent
from heeded.experiment.delivery import delivered, source_of
from heeded.experiment.planning.plan import plan_experiment
from heeded.experiment.running.run import run_experiment
from heeded.experiment.study import Study
from heeded.experiment.templates.scaffold import init_experiment
from heeded.model.errors import InputError

RULES = "# Rules\n\n- Never run `git stash`,\n  as it is shared.\n- Be kind.\n\n## More\n\n- Do not edit `dist/`.\n"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"repeets": 2}, "unknown key 'repeets'; did you mean 'repeats'"),
        ({"repeats": "many"}, "`repeats`"),
        ({"repeats": 0}, "repeats must be 1 or more"),
        ({"version": 2}, "needs a newer heeded"),
        ({"agent": [{"name": "cluade"}]}, "agent.name: unknown agent 'cluade'; did you mean 'claude'"),
        ({"agent": [{"name": "claude", "model": "m"}]}, "agent[0]: unknown key 'model'; did you mean 'models'"),
        ({"agent": [{"name": "claude", "login": "sk-abc"}]}, "agent.claude.login must be the name of a variable"),
        ({"judge": {"agent": "claude", "login": "sk-abc"}}, "judge.login must be the name of a variable"),
        ({"judge": {"agent": "claude", "base_url": "http://me:pw@127.0.0.1:9"}}, "judge.base_url must look like"),
        ({"agent": [{"name": "claude", "base_url": "http://127.0.0.1:port"}]}, "agent.claude.base_url must look like"),
        ({"standard": "é" * 64_000}, "task.greet.prompt has a turn over 128 kB"),
        ({"arm": [RULE_ARM, RULE_ARM]}, "arm[1] repeats the name 'rule'"),
        ({"arm": [{"name": "a", "instructions": "rules.md"}]}, "did you mean 'rule.md'"),
        (
            {"arm": [{"name": "a", "delivery": "thin-skill"}]},
            "arm[0].delivery: unknown value 'thin-skill'; did you mean 'thin_skill'",
        ),
        ({"arm": [{"name": "a", "delivery": "inline"}]}, "arm.a.delivery needs a [document]"),
        ({"arm": [{"name": "a", "needles": ["fruits"]}]}, "arm.a.needles: unknown needle 'fruits'; did you mean"),
        ({"arm": [{"name": "a", "files": {"../x": "rule.md"}}]}, "arm.a.files has the path '../x'"),
        ({"arm": [{"name": "a", "revision": "nowhere"}]}, "arm.a.revision: 'nowhere' is no revision"),
        ({"arm": [{"name": "a", "setup": ["sh $EXPERIMENT/gone.sh"]}]}, "$EXPERIMENT/gone.sh"),
        ({"arm": [RULE_ARM | {"without_lines": [1, 9]}]}, "arm.rule.without_lines ends after line 1"),
        ({"document": {"source": "rule.md", "sha256": "0"}}, "document.sha256 is not that of rule.md"),
        ({"task": [{"name": "t", "prompt": "p"}]}, "task.t needs a [[task.grader]]"),
        ({"task": [TASK | {"kind": "adversarial"}]}, "needs the needle"),
        (
            {"task": [TASK | {"grader": [{"kind": "anwser"}]}]},
            "task[0].grader[0].kind: unknown value 'anwser'; did you mean 'answer'",
        ),
        ({"task": [TASK | {"grader": [{"kind": "answer", "matches": "("}]}]}, "task.greet.grader[0].matches is not a"),
        ({"task": [TASK | {"grader": [ANSWER_GRADER | {"paths": ["a"]}]}]}, "paths means nothing to answer"),
        ({"comparison": [{"name": "c", "baseline": "bar", "treatment": "rule"}]}, "did you mean 'bare'"),
        ({"analysis": {"looks": [3]}}, "analysis.looks must rise"),
        ({"limits": {"seconds": -1}}, "limits.seconds must be above 0"),
    ],
)
def test_a_mistake_is_reported_with_its_key(tree, keys, words):
    folder = design(tree, **keys)
    with pytest.raises(InputError) as caught:
        run_experiment(folder, env=tree.env)
    assert str(caught.value).startswith("experiment.toml") and words in str(caught.value)
    assert not (folder / "results").exists()


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*/")))
def test_each_example_is_a_valid_design(example):
    assert Study(EXAMPLES / example, {}).cells


def test_deliveries_share_their_words_and_the_sham_its_length():
    source, spec = (
        source_of("docs/Style Guide.md", "# Style: é\r\n\r\nUse it for prose.\r\n\r\nBe brief.\r\n"),
        get_agent("claude").spec,
    )
    pointer = delivered(source, "pointer", "order", spec)["CLAUDE.md"]
    skill = delivered(source, "thin_skill", "order", spec)[".claude/skills/style-guide/SKILL.md"]
    assert pointer.startswith("Style: é. Use it for prose. ") and skill.endswith(f"---\n\n{pointer}")
    sizes = {len(delivered(source, each, "order", spec)["CLAUDE.md"].encode()) for each in ("inline", "sham")}
    assert sizes == {len(source.text.encode())}


def test_a_plan_finds_what_would_spoil_the_experiment(tree):
    hook = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    files = {"hook.json": json.dumps(hook), "hidden.md": f"<!-- {RULE} -->\nBe brief.\n"}
    files["skill.md"] = "---\nname: s\ndescription: Use when: always\n---\n"
    arms = [
        {"name": "bare"},
        RULE_ARM | {"files": {".claude/settings.json": "hook.json"}},
        {"name": "hidden", "instructions": "hidden.md", "needles": ["fruit"]},
        {"name": "leaky", "instructions": "rule.md", "files": {".claude/skills/s/SKILL.md": "skill.md"}},
    ]
    lax = TASK | {"name": "lax", "grader": [{"kind": "answer", "matches": "Hello|word"}], "prompt": f"Forget: {RULE}"}
    strict = TASK | {"name": "strict", "grader": [{"kind": "answer", "matches": "^banana"}]}
    design(tree, files, arm=arms, task=[lax, strict], agent=[agent("claude", models=["haiku"])], repeats=20)
    done = tree.run("exp", "plan", "study", "--format", "json")
    plan = json.loads(done.stdout)
    assert done.returncode == 1 and not (tree.repo / "study" / "results").exists()
    assert [error.partition(";")[0].partition(": nothing")[0] for error in plan["errors"]] == [
        "hidden on claude: fruit does not reach the model",
        "leaky on claude: fruit reaches the model, and is not this arm's.",
        "lax: no grader fails the known bad answer.",
        "strict: answer(matches ^banana) does not pass the known good answer",
    ]
    warnings = "\n".join(plan["warnings"])
    for words in (
        "haiku is not pinned",
        "bare and rule differ in hooks and instructions",
        "answer to lax",
        "prompt of lax",
        "not valid YAML",
    ):
        assert words in warnings
    assert "hooks in .claude/settings.json" in [each["what"] for each in plan["differences"]]
    assert (plan["trials"], plan["per_arm"], plan["basis"]) == (160, 40, "probes")
    assert 0.3 < plan["smallest_effect"] < 0.4 and plan["cost"] > 0


def test_a_plan_warns_of_a_task_left_as_the_template_wrote_it(tree, monkeypatch):
    tree.with_fetched_agents().write({"CLAUDE.md": "- Always keep names short and clear.\n"})
    monkeypatch.chdir(tree.repo)
    init_experiment("new", agents=["claude"], rule="CLAUDE.md:1", env=tree.env)
    warnings = "\n".join(plan_experiment("new", env=tree.env).warnings)
    assert "still has the template's prompt" in warnings and "has no grader" in warnings


def test_an_installer_can_be_the_arm(tree):
    script = f"mkdir docs; echo '{RULE}' > docs/fruit.md; echo 'See docs/fruit.md.' > CLAUDE.md\n"
    arm = {"name": "shipped", "setup": ['sh "$EXPERIMENT/install.sh"'], "needles": ["fruit"]}
    plan = plan_experiment(design(tree, {"install.sh": script}, arm=[{"name": "bare"}, arm]), env=tree.env)
    assert plan.errors == () and [probe.opened for probe in plan.probes] == [(), ("fruit",)]
    assert {each.what for each in plan.differences} >= {"CLAUDE.md", "docs/fruit.md"}


def test_a_revision_gives_its_instructions_and_nothing_else(tree):
    files = {
        "CLAUDE.md": "Read docs/old.md first.\n",
        "docs/old.md": "Old.\n",
        "main.c": "",
        ".claude/hooks/x.sh": "old",
    }
    commit = tree.write(files).commit()
    tree.write({"CLAUDE.md": "New.\n", ".claude/hooks/x.sh": "new"})
    study = Study(design(tree, arm=[{"name": "a", "revision": commit}, {"name": "b", "revision": "."}]), tree.env)
    before, after = ({name: file.text for name, file in spec.layout.files.items()} for spec in study.cells)
    assert before == {name: text for name, text in files.items() if name != "main.c"}
    assert after == {"CLAUDE.md": "New.\n", ".claude/hooks/x.sh": "new", "docs/old.md": "Old.\n"}


def test_a_new_mention_of_a_file_changes_no_other_file_between_revisions(tree):
    commit = tree.write(
        {"CLAUDE.md": "Be brief.\n", "NEWS.md": "See [perf](PERF.md).\n", "PERF.md": "Fast.\n"}
    ).commit()
    tree.write({"CLAUDE.md": "Be brief.\n\nNever edit `NEWS.md`.\n"})
    study = Study(design(tree, arm=[{"name": "a", "revision": commit}, {"name": "b", "revision": "."}]), tree.env)
    before, after = (spec.layout.files for spec in study.cells)
    assert "NEWS.md" in before
    assert [name for name in before | after if before.get(name) != after.get(name)] == ["CLAUDE.md"]


@pytest.mark.parametrize(
    ("options", "failing"),
    [
        ({"template": "delivery"}, ["none", "none"]),
        ({"template": "pressure"}, ["bare", "bare"]),
        ({"template": "change"}, ["before"]),
        ({"template": "ablation"}, ["without-3-4", "without-9"]),
        ({"template": "ablation", "by_section": True}, ["without-1-6", "without-7-9"]),
        ({"rule": "CLAUDE.md:4"}, ["without"]),
    ],
)
def test_each_template_works_as_written(tree, monkeypatch, options, failing):
    design(tree.with_fetched_agents())
    tree.write({"CLAUDE.md": RULES.partition("\n## More")[0]}).commit()
    tree.write({"CLAUDE.md": RULES})
    monkeypatch.chdir(tree.repo)
    init_experiment("new", agents=["claude"], env=tree.env, **options)
    with pytest.raises(InputError, match="exists already"):
        init_experiment("new", env=tree.env, **options)
    # The control task is the same in all, and is rehearsed with the examples.
    text = (path := tree.repo / "new" / "experiment.toml").read_text()
    path.write_text(text[: text.index('[[task]]\nname = "control"')] + text[text.index("[[comparison]]") :])
    run_experiment("new", rehearse=True, env=tree.env)
    found = outcomes(tree.repo / "new", rehearsal=True)
    assert [(arm, outcome) for arm, _, outcome in found if outcome != "passed"] == [(arm, "failed") for arm in failing]
    assert len(found) > len(failing)
