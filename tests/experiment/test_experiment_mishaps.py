"""Each writing command, killed at each of its steps, on a full disk, and twice at once."""

import json
import shutil
from pathlib import Path

import pytest
from support import snapshot
from support.experiments import RULE_ARM, design, outcomes
from support.mishaps import at_once, capped, killed_at_each_step, on_a_full_disk
from support.verdicts import RUBRIC, Planted, ScriptedJudge
from support.verdicts import design as planted_design

import heeded
from heeded.experiment.reading import read_design
from heeded.experiment.store import Results
from heeded.stats.sheets import MAX_BYTES, MAX_ROWS

DECIDE = ["exp", "judge", "study", "--by", "Ada", "--reason", "So it is.", "--decide"]
STORED = Path(__file__).parents[1] / "stored" / "experiment-v1"
TRIAL = min(path.name for path in STORED.glob("results/trials/*"))
WRITERS = {
    "register": ["exp", "register", "study", "--reason", "More."],
    "decide": [*DECIDE, TRIAL, "fail"],
    "import": ["exp", "label", "study", "--import", "sheet.csv"],
    "draw": ["exp", "label", "study", "--export", "new.csv"],
    "grade": ["exp", "grade", "study", "--force"],
}


@pytest.fixture
def study(tree):
    """With an amendment due, and a filled sheet."""
    folder = shutil.copytree(STORED, tree.repo / "study")
    (path := folder / "experiment.toml").write_text(path.read_text().replace("It does,", "It helps,"))
    items = json.loads((folder / "results" / "labels" / "labels-1.json").read_text())["labels"]
    tree.write({"sheet.csv": "item,label\n" + "".join(f"{item},unsure\n" for item in items)})
    return folder


def contents(folder):
    """Less what a killed writer had put aside."""
    return {path: content for path, content in snapshot(folder).items() if content is not None and "/." not in path}


def assert_whole(tree, study, before):
    after = contents(study)
    assert before.keys() <= after.keys()
    assert all(json.loads(content) for path, content in after.items() if path.endswith(".json"))
    assert heeded.analyse_experiment(study, env=tree.env).trials == 4


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_or_a_kill_leaves_the_store_whole(tree, study, name):
    before = contents(study)
    done = on_a_full_disk(tree, *WRITERS[name])
    assert (done.returncode, "No space left" in done.stderr, contents(study)) == (2, True, before)
    for _ in killed_at_each_step(tree, *WRITERS[name], stride=71 if name == "grade" else 3):
        assert_whole(tree, study, before)
        (tree.repo / "new.csv").unlink(missing_ok=True)
    assert contents(study) != before or (tree.repo / "new.csv").exists()


def test_writers_at_once_lose_nothing(tree, study):
    before, store = contents(study), Results(study)
    decided = len(store.adjudications(TRIAL))
    done = at_once(tree, *[WRITERS["decide"], WRITERS["register"], WRITERS["grade"]] * 2)
    assert [each.returncode for each in done] == [0] * 6
    assert len(store.adjudications(TRIAL)) == decided + 2
    assert len(store.registration().amendments) == 2
    assert [each.number for each in store.grades(TRIAL)] == [1, 2, 3]
    assert_whole(tree, study, before)


def test_a_killed_judge_pays_again_only_for_the_call_that_was_under_way(tree):
    with ScriptedJudge() as judge:
        planted = Planted(tree, planted_design(more=f"{judge.table()}[limits]\nparallel = 1", rubric=RUBRIC))
        planted.fill("bare", "t1", 1, 3)
        kills = len(list(killed_at_each_step(tree, "exp", "judge", "study", "--yes", stride=7)))
    assert sum(bool(planted.store.rulings(trial.id)) for trial in planted.store.trials()) == 3
    assert len(judge.prompts) <= 3 + kills


def test_a_judge_on_a_full_disk_stops_at_the_first_answer_that_it_cannot_keep(tree):
    with ScriptedJudge() as judge:
        planted = Planted(tree, planted_design(more=judge.table(), rubric=RUBRIC))
        planted.fill("bare", "t1", 1, 3)
        done = on_a_full_disk(tree, "exp", "judge", "study", "--yes")
    assert (done.returncode, "No space left" in done.stderr, len(judge.prompts)) == (2, True, 1)


def test_a_run_that_is_killed_again_and_again_ends_whole(tree):
    folder = design(tree, arm=[RULE_ARM])
    for _ in killed_at_each_step(tree, "exp", "run", "study", "--rehearse", stride=47):
        assert all(trial.ending == "completed" for trial in Results(folder, rehearsal=True).trials())
    assert outcomes(folder, rehearsal=True) == [("rule", "completed", "passed")]
    assert not list(folder.glob("rehearsal/trials/.*"))


def test_a_run_on_a_full_disk_starts_nothing(tree):
    design(tree, arm=[RULE_ARM], isolation="none")
    done = on_a_full_disk(tree, "exp", "run", "study", "--rehearse", free_pages=16)
    assert done.returncode == 3 and "no room for trials" in done.stderr


@pytest.mark.parametrize(
    ("command", "last", "stride"),
    [
        (["exp", "init", "new", "--agent", "claude"], "new/experiment.toml", 7),
        (["demo", "new"], "new/report.html", 97),
        (["init"], "heeded.toml", 3),
        (["skill", "make", "guide.md"], "skills/use-for-shipping/SKILL.md", 3),
    ],
)
def test_a_file_that_is_made_for_the_user_is_whole_or_absent(tree, command, last, stride):
    tree.write({"guide.md": "# Shipping\n"})
    assert on_a_full_disk(tree, *command).returncode == 2
    for _ in killed_at_each_step(tree, *command, stride=stride):
        if (tree.repo / last).exists():
            break
    assert (tree.repo / last).read_text().endswith(("\n", "</html>"))
    if last.endswith("experiment.toml"):
        assert read_design(tree.repo / "new").arm


def test_an_installed_skill_is_whole_or_absent(tree):
    tree.write({"guide.md": "# Shipping\n"})
    made = heeded.make_skill("guide.md", tree.repo, tree.setup())
    command = ["skill", "install", made.name, "--agent", "claude", "--no-probe"]
    copy = tree.repo / ".claude" / "skills" / made.name / "SKILL.md"
    assert (on_a_full_disk(tree, *command).returncode, copy.exists()) == (2, False)
    for _ in killed_at_each_step(tree, *command, stride=3):
        assert not copy.exists() or copy.read_bytes() == (tree.repo / made.path).read_bytes()
    copy.unlink()
    assert [each.returncode for each in at_once(tree, command, command)] == [0, 0]
    assert copy.read_bytes() == (tree.repo / made.path).read_bytes()


@pytest.mark.parametrize("command", [["init"], ["demo", "new"]])
def test_of_two_first_writers_one_is_refused(tree, command):
    assert sorted(each.returncode for each in at_once(tree, command, command)) == [0, 2]


def test_of_two_inits_at_once_one_wins_whole(tree):
    done = at_once(tree, *(["exp", "init", "new", "--template", name] for name in ("delivery", "pressure")))
    assert sorted(each.returncode for each in done) == [0, 2]
    assert (tree.repo / "new" / "arms").exists() == (read_design(tree.repo / "new").document is None)


NESTED = planted_design(more="".join(f'[[task.grader{".of" * n}]]\nkind = "all"\n' for n in range(40)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (planted_design(repeats=10**9), "more than 200,000 trials"),
        (planted_design(arms=[f"a{n}" for n in range(1001)]), "more than 1,000 times"),
        (NESTED.replace('grader = [{kind = "answer", matches = "ok"}]', ""), "nested more than 16 deep"),
        (f"a = {'[' * 100_000}", "nested"),
        ("#" * 5_000_000, "over 4 MB"),
        (planted_design().replace('"ok"', '"(a{1000}){1000}"'), "parts"),
    ],
    ids=["trials", "arms", "graders", "brackets", "size", "pattern"],
)
def test_a_design_past_a_limit_is_refused(tree, text, words):
    Planted(tree, text)
    done = capped(tree, "exp", "plan", "study")
    assert done.returncode == 2 and words in done.stderr


@pytest.mark.parametrize(
    ("part", "times", "words"),
    [("a,1\n", MAX_ROWS + 9, "rows"), (",", 31_000_000, "cells"), ("x", MAX_BYTES, "over 100 MB")],
)
def test_a_sheet_past_a_limit_is_refused(tree, part, times, words):
    (path := tree.repo / "t.csv").write_text("arm,passed\n" + part * times)
    done = capped(tree, "stats", "compare", "t.csv", "passed", "arm")
    path.unlink()
    assert done.returncode == 2 and words in done.stderr
