"""Arms with the author's own pointer, skill or installer have the flags loaded, fired and read."""

import codecs
import json
import re
from itertools import count

import pytest
from support.experiments import BWRAP, RULE, TASK, Endpoint, design, stored

import heeded
from heeded.agents.shared.trials import trial_driver
from heeded.experiment.planning.plan import unmeasurable
from heeded.experiment.study import Study
from heeded.render.analyses import analysis_text
from heeded.render.page.experiment import experiment_html
from heeded.render.style import Style
from heeded.runner.routes import install
from heeded.runner.sandbox import why_unavailable
from heeded.runner.workspace import Workspace

GUIDE = f"# Greeting\n\nHow to greet a visitor.\n\nBow first.\nThen wave with both hands.\n{RULE}.\n"
SKILL = "---\nname: {0}\ndescription: Use when {1}.\n---\n\nOpen ~/kit/BOOK.md now.\n"
FILES = {
    "guide.md": GUIDE,
    "pointer.md": "Be brief.\n\nGreetings are in notes/BOOK.md.\n",
    "command.md": "Before a greeting, print the guide:\n\n```sh\nsh kit/show.sh\n```\n",
    "show.sh": "tr 'n-za-mN-ZA-M' 'a-zA-Z' < kit/packed\n",
    "packed": codecs.encode(GUIDE, "rot13"),
    "other.md": "Be brief.\n",
    "eager.md": SKILL.format("eager", "anything happens"),
    "shy.md": SKILL.format("shy", "greeting"),
    "install.sh": 'mkdir -p ~/kit ~/.claude/skills/shy; cp "$1" ~/kit/BOOK.md; cp "$2" ~/.claude/skills/shy/SKILL.md\n',
}
DOCUMENT = {"source": "guide.md"}
BARE = {"name": "bare"}
POINTER = {"name": "pointer", "instructions": "pointer.md", "files": {"notes/BOOK.md": "guide.md"}}
COMMAND = {"name": "command", "instructions": "command.md", "files": {"kit/show.sh": "show.sh", "kit/packed": "packed"}}
EAGER = {"name": "eager", "files": {".claude/skills/eager/SKILL.md": "eager.md", "~/kit/BOOK.md": "guide.md"}}
SHY = {"name": "shy", "setup": ["sh $EXPERIMENT/install.sh $EXPERIMENT/guide.md $EXPERIMENT/shy.md"]}
UNLOADED = {
    "name": "unloaded",
    "files": {"POINTER.md": "pointer.md", "notes/BOOK.md": "guide.md", "CLAUDE.md": "other.md"},
}
CONTROL = {"name": "idle", "kind": "control", "prompt": "What is 2 + 2?"}


def compared(baseline, treatment, outcome, **keys):
    return {"name": outcome, "baseline": baseline, "treatment": treatment, "outcome": outcome, **keys}


def test_the_flags_of_own_arms_are_the_models_true_rates(tree):
    """It follows the pointer in 2 of 4 trials. The eager skill fires on every prompt, and the shy one on none that is
    off topic. Only after the shy one does the model open the document."""
    calls, begun = trial_driver("claude"), count()

    def behave(_, text):
        if RULE in text:
            return "Hello banana"
        skill = re.search(r"(?m)^- (eager|shy):", text)
        if skill and "Open ~/kit" in text:
            return calls.shell_call("cat ~/kit/BOOK.md") if skill[1] == "shy" else "Hello"
        if skill and (skill[1] == "eager" or "Say hello." in text):
            return calls.skill_call(skill[1], "")
        if "Greetings are in" in text and "Say hello." in text:
            return calls.shell_call("cd notes && head -20 *.md") if next(begun) % 2 else "Hello"
        return "Hello"

    comparisons = [compared("shy", "eager", "fired", tasks=["idle"]), compared("eager", "shy", "read")]
    keys = {
        "arm": [POINTER, EAGER, SHY],
        "task": [TASK, CONTROL],
        "comparison": comparisons,
        "analysis": {"alpha": 0.1},
    }
    with Endpoint(behave=behave) as model:
        folder = design(tree, FILES, agent=[model.agent()], document=DOCUMENT, needle=[], repeats=4, **keys)
        tally = heeded.run_experiment(folder, env=tree.env).tally
    truth = [(4, None, 2, 2, None), (4, 4, 0, 0, 4), (4, 4, 4, 4, 0)]
    assert [(arm.loaded, arm.fired, arm.read, arm.passed, arm.false_fires) for arm in tally.arms] == truth
    dossier = heeded.dossier(folder, env=tree.env)
    result = dossier.analysis
    assert "eager fires its skill more often on idle: eager fired its skill in 4 of 4" in result.comparisons[0].sentence
    assert "shy gets the guidance read more often" in result.comparisons[1].sentence
    text = "\n".join(analysis_text(result, Style(), False))
    assert re.search(r"fired anyway +read anyway.*\n.*pointer +- +0/4.*\n.*eager +4/4 +0/4", text)
    assert re.search(r"loaded +fired +read +passed", text)
    assert all(
        words in str(experiment_html(dossier)) for words in ("Fired anyway", "Skill fired</th>", "Skill fired: ")
    )

    def exported():
        rows = heeded.export_experiment(folder, env=tree.env)
        return {row["trial"]: (row["arm"], row["loaded"], row["fired"], row["read"]) for row in rows}

    # As the first release stored them, these trials have no flags.
    flags = exported()
    for path in folder.glob("results/trials/*/trial.json"):
        trial = {key: value for key, value in json.loads(path.read_text()).items() if key not in ("fired", "logic")}
        path.write_text(json.dumps(trial | {"loaded": None, "read": None}))
    assert exported() == {trial: row if row[0] != "shy" else ("shy", None, None, None) for trial, row in flags.items()}


def test_plan_and_rehearsal_follow_own_routes_and_still_miss_what_cannot_arrive(tree):
    hopeless = {"name": "hopeless", "instructions": "other.md", "needles": ["fruit"]}
    chatty = "".join(f"See the docs by `echo page {number}`.\n" for number in range(40))
    arms = [POINTER, SHY, COMMAND | {"needles": ["fruit"]}, UNLOADED, hopeless]
    folder = design(tree, FILES | {"command.md": FILES["command.md"] + chatty}, document=DOCUMENT, arm=arms)
    has_sandbox = bool(BWRAP) and not why_unavailable(tree.env)
    plan = heeded.plan_experiment(folder, env=tree.env)
    assert [error.partition(";")[0] for error in plan.errors] == ["hopeless on claude: fruit does not reach the model"]
    opened = {probe.arm for probe in plan.probes if "fruit" in probe.opened}
    assert opened == ({"pointer", "shy", "command"} if has_sandbox else {"pointer", "shy"})
    assert any(each.startswith("unloaded on claude: the document did not reach") for each in plan.warnings)
    heeded.run_experiment(folder, rehearse=True, env=tree.env)
    assert {
        trial.cell.arm: (trial.loaded, trial.fired, trial.read, trial.counts) for trial, _ in stored(folder, True)
    } == {
        "pointer": (True, None, True, True),
        "shy": (True, True, True, True),
        "command": (True, None, has_sandbox, True),
        "unloaded": (False, None, False, True),
        "hopeless": (None, None, False, True),
    }


@pytest.mark.parametrize(
    ("keys", "outcome", "lacking"),
    [
        ({"arm": [POINTER, SHY]}, "read", {"pointer": "add a [document]", "shy": "add a [document]"}),
        ({"arm": [POINTER, SHY], "document": DOCUMENT}, "read", {}),
        ({"arm": [POINTER, SHY], "document": DOCUMENT}, "loaded", {}),
        ({"arm": [POINTER, SHY], "document": DOCUMENT}, "fired", {"pointer": "without a skill counts as unknown"}),
        ({"arm": [EAGER, SHY]}, "fired", {}),
        ({"arm": [BARE, POINTER], "document": DOCUMENT}, "read", {"bare": "without guidance counts as unknown"}),
        ({"arm": [BARE, POINTER], "document": DOCUMENT, "fixture": "project"}, "read", {}),
        ({"arm": [BARE, POINTER], "document": DOCUMENT, "fixture": "project"}, "loaded", {"bare": "compare `passed`"}),
    ],
)
def test_a_comparison_needs_its_flag_in_both_arms(tree, keys, outcome, lacking):
    comparison = compared(*(arm["name"] for arm in keys["arm"]), outcome)
    folder = design(tree, FILES | {"project/docs/any.md": GUIDE}, needle=[], comparison=[comparison], **keys)
    errors = list(unmeasurable(Study(folder, tree.env)))
    assert len(errors) == len(lacking)
    assert all(
        f"in {arm} " in error and fix in error for error, (arm, fix) in zip(errors, lacking.items(), strict=True)
    )


def test_plan_and_run_refuse_such_a_comparison_before_anything_is_spent(tree):
    with Endpoint() as model:
        folder = design(tree, agent=[model.agent()], comparison=[compared("bare", "rule", "read")])
        planned, ran = tree.run("exp", "plan", "study"), tree.run("exp", "run", "study")
    assert (planned.returncode, ran.returncode, model.turns) == (1, 2, [])
    assert "`read` cannot be measured in bare" in ran.stderr and not (folder / "results").exists()


def test_a_skill_of_the_fixture_or_the_task_is_not_the_arms(tree):
    task = TASK | {"setup": ["mkdir -p .claude/skills/t && cp .claude/skills/f/SKILL.md .claude/skills/t/"]}
    files = FILES | {"project/.claude/skills/f/SKILL.md": FILES["eager.md"]}
    study = Study(design(tree, files, fixture="project", document=DOCUMENT, arm=[SHY], task=[task]), tree.env)
    with Workspace(study.surroundings, tree.env) as workspace:
        routes = install(workspace, study.cells[0].layout, study.cells[0].guidance)
    assert [skill.path for skill in routes.skills] == ["~/.claude/skills/shy/SKILL.md"]
