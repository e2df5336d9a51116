"""An experiment that format 1 stored: Claude Code against a scripted model, with its logs cut to the conversation.

Every later release has to read it, and to find nothing left to run in it. Never write it anew.
"""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from support import snapshot

import heeded
from heeded.experiment.registration import parts_of
from heeded.experiment.study import Study
from heeded.runner.files import digest

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def study(tree):
    return shutil.copytree(STORED / "experiment-v1", tree.repo / "study")


def test_its_trials_and_its_registration_keep_their_identity(tree, study):
    progress = heeded.run_experiment(study, env=tree.env).progress
    assert (progress.total, progress.done, progress.ran) == (4, 4, 0)
    assert heeded.register_experiment(study, env=tree.env).is_new is False
    assert heeded.grade_experiment(study, env=tree.env).grading.unchanged == 4


def test_its_trial_ids_and_its_digest_are_those_of_the_first_release(tree, study):
    opened = Study(study, tree.env)
    ids = ["t363397b9715d2c1", "t7294fc45fcd3d1f", "td740ebf3620d097", "tda12cbbac7b0ae2"]
    assert sorted(spec.id for spec in opened.all_trials()) == ids
    assert digest(parts_of(opened)) == "7b8f69926c0486a16427a4aef6a29c0fb3ccdd7a414e5fb22f1481218b6f7fff"


def test_its_verdicts_and_labels_are_read(tree, study):
    dossier = heeded.dossier(study, env=tree.env)
    analysis, rows = dossier.analysis, [entry.scored for entry in dossier.trials]
    assert sorted((row.trial.cell.arm, row.graded, row.judged, row.passed, row.trial.read) for row in rows) == [
        ("bare", True, False, False, None),
        ("bare", True, False, True, None),
        *[("guided", True, True, True, True)] * 2,
    ]
    assert [one.reason for one in dossier.registration.amendments] == ["Said more exactly."]
    assert analysis.registered and analysis.cost > 0 and analysis.judge_cost > 0
    (sample,) = analysis.calibration.samples
    assert [(pair.raters[0], pair.agreement.agree) for pair in sample.pairs] == [("judge", 4), ("grader", 2)]
    assert sorted(dossier.labelled[1]) == [row.trial.id for row in rows]
    assert all("sh weigh.sh" in entry.transcript and "+2 kg" in entry.diff for entry in dossier.trials)


def test_its_labels_stay_whole_when_a_second_person_labels(tree, study):
    path = study / "results" / "labels" / "labels-1.json"
    stored = json.loads(path.read_text())
    first, *_ = stored["labels"]
    stored["labels"][first] |= {"by": "", "note": "Given without a name."}
    path.write_text(json.dumps(stored))
    tree.write({"sheet.csv": "item,label\n" + "".join(f"{item},fail\n" for item in stored["labels"])})
    heeded.import_labels(study, tree.repo / "sheet.csv")
    people = json.loads(path.read_text())["people"]
    assert people["a script"] | people["unnamed"] == stored["labels"] and len(people["unnamed-2"]) == 4


def test_its_sample_is_shown_without_the_delivery_that_its_key_holds(tree, study):
    path = study / "results" / "labels" / "key-1.json"
    path.write_text(key := path.read_text().replace("commands run: ", "commands run: cat [...] && "))
    assert heeded.export_labels(study, tree.repo / "sheet.csv", env=tree.env) == 4
    assert (tree.repo / "sheet.csv").read_text().count("commands run: sh weigh.sh") == 4 and path.read_text() == key


def test_labels_of_format_2_are_read(tree, study):
    shutil.copytree(STORED / "labels-v2", study / "results" / "labels", dirs_exist_ok=True)
    (sample,) = heeded.analyse_experiment(study, env=tree.env).calibration.samples
    assert [(one.name, one.labelled) for one in sample.labellers] == [("first", 2), ("unnamed", 2)]
    assert (sample.pairs[-1].raters, sample.pairs[-1].agreement.agree) == (("first", "unnamed"), 1)
    assert "Only one weight." in [label.note for one in sample.disagreements for label in one.labels]


def test_its_export_and_its_report_give_the_verdicts_that_count(tree, study):
    commands = (["exp", "export", "study"], ["report", "study", "--format", "csv"])
    exported, reported = (
        list(csv.DictReader(io.StringIO(tree.run(*each).stdout.lstrip("\ufeff")))) for each in commands
    )
    assert sorted((row["graded"], row["judged"], row["passed"]) for row in exported) == [
        ("1", "0", "0"),
        ("1", "0", "1"),
        *[("1", "1", "1")] * 2,
    ]
    assert [{name: cell for name, cell in row.items() if name != "answer"} for row in exported] == reported


def test_its_trials_are_graded_again_from_their_own_project(tree, study):
    design = study / "experiment.toml"
    design.write_text(design.read_text().replace("cat manifest.txt", "cat manifest.txt >&2 && grep -q kg weigh.sh"))
    (study / "project" / "weigh.sh").write_text("changed\n")
    graded = heeded.grade_experiment(study, env=tree.env)
    assert (graded.grading.graded, [arm.passed for arm in graded.tally.arms]) == (4, [2, 2])


@pytest.mark.parametrize(
    ("pattern", "step"),
    [
        ("registration.json", heeded.register_experiment),
        ("results/current.json", heeded.run_experiment),
        ("results/trials/*/trial.json", heeded.run_experiment),
        ("results/trials/*/grades/1.json", heeded.grade_experiment),
        ("results/judge/cache/*.json", heeded.analyse_experiment),
        ("results/judge/rulings/*.json", heeded.analyse_experiment),
        ("results/judge/adjudications/*.json", heeded.disputes),
        ("results/labels/key-1.json", heeded.analyse_experiment),
        ("results/labels/labels-1.json", heeded.analyse_experiment),
    ],
)
def test_a_newer_format_is_named_and_left_alone(tree, study, pattern, step):
    path = next(study.glob(pattern))
    path.write_text('{"format": 99, "all": "else has changed"}')
    before = snapshot(study)
    with pytest.raises(heeded.InputError, match=f"{path.name} is of format 99, which needs a newer heeded"):
        step(study, env=tree.env)
    assert snapshot(study) == before


def test_every_stored_record_has_a_version(study):
    records = [json.loads(path.read_text()) for path in study.rglob("*.json")]
    assert len(records) > 20 and {record.get("format") or record["schema"] for record in records} == {1}


def test_a_damaged_file_is_named(tree, study):
    path = next(study.glob("results/trials/*/trial.json"))
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(heeded.InputError, match=f"{path.parent.name}/trial.json is damaged"):
        heeded.analyse_experiment(study, env=tree.env)


def test_a_copy_of_a_trial_is_not_counted(tree, study):
    (study / "results" / "current.json").unlink()
    shutil.copytree(trial := next(study.glob("results/trials/*")), f"{trial} copy")
    (trial.parent / "desktop.ini").touch()
    assert heeded.analyse_experiment(study, env=tree.env).trials == 4


def test_a_stored_skill_is_known_as_unedited_and_a_newer_one_is_left_alone(tree):
    tree.write({"docs/release.md": "# Cutting releases\n"})
    path = shutil.copytree(STORED / "skill-v1", tree.repo / "skills" / "use-when-cutting-release") / "SKILL.md"

    def make():
        return heeded.make_skill("docs/release.md", tree.repo, tree.setup(), when="cutting a release")

    assert make().state == "updated"
    path.write_text(newer := path.read_text().replace("heeded skill 1", "heeded skill 2"))
    with pytest.raises(heeded.InputError, match="needs a newer heeded"):
        make()
    assert path.read_text() == newer
