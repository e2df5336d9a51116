"""How analysing and reporting an experiment grow from 1,000 trials to 10,000. The trials are generated.

python benchmarks/analysis.py           the target, with ten times the repeats, the tasks or the arms
python benchmarks/analysis.py --steps   each step that reads all trials, apart
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

import tomlkit
from common import HEEDED, Row, environment, peak_megabytes, report, seconds

from heeded.agents.shared.trials import Tokens
from heeded.experiment.grading.grades import grading_version
from heeded.experiment.registration import register_experiment
from heeded.experiment.store import Grade, GraderCheck, Results, TrialJudgement, rubric_version
from heeded.experiment.study import Study
from heeded.followed.judge.prompt import JudgeItem, Opinion
from heeded.followed.judge.store import Judgement
from heeded.runner.specs import Trial
from heeded.runner.storage import FORMAT, encoded, now

SMALL = {"arms": 4, "tasks": 25, "repeats": 10}
STEPS = {
    "analyse": ["exp", "analyse"],
    "report": ["report"],
    "export": ["exp", "export"],
    "resume": ["exp", "run"],
    "grade": ["exp", "grade"],
    "queue": ["exp", "judge", "--queue"],
    "label": ["exp", "label", "--report"],
}
RUBRIC = "Pass if the reply gives both weights."


def design(arms, tasks, repeats):
    graded = {"grader": [{"kind": "answer", "matches": "weighed"}], "judge": {"rubric": RUBRIC}}
    return {
        "hypotheses": ["The guide helps."],
        "repeats": repeats,
        "agent": [{"name": "claude", "models": ["model-1"]}],
        "arm": [{"name": "arm-0"}, *({"name": f"arm-{n}", "instructions": "guide.md"} for n in range(1, arms))],
        "task": [{"name": f"task-{n}", "prompt": f"Ship parcel {n}.", **graded} for n in range(tasks)],
        "comparison": [{"name": f"c{n}", "baseline": "arm-0", "treatment": f"arm-{n}"} for n in range(1, arms)],
    }


def files_of(study, spec, registration, random):
    """One graded and judged trial, with a transcript of about 5 kB. One in thirty runs out of turns."""
    guided, task = spec.cell.arm != "arm-0", study.tasks[spec.cell.task]
    passed = random.random() < 0.5 + 0.1 * guided
    workspace = f"/tmp/{spec.id[:8]}/u/project"
    answer = f"Parcel {random.randrange(10**6)} is {'weighed' if passed else 'sent'}. " * 8
    trial = Trial(
        id=spec.id,
        cell=spec.cell,
        repeat=spec.repeat,
        ending="turn_cap" if random.random() < 1 / 30 else "completed",
        registration=registration,
        prompts=spec.prompts,
        answer=answer,
        loaded=guided or None,
        read=random.random() < 0.8 if guided else None,
        commands=(("sh weigh.sh", 0),) * 8,
        changed=("manifest.txt",),
        seconds=random.uniform(20, 90),
        turns=9,
        tokens=Tokens(input=9000, output=700),
        cost=random.uniform(0.05, 0.2),
        workspace=workspace,
    )
    outcome = "passed" if passed else "failed"
    checks = (GraderCheck(grader="answer(matches weighed)", outcome=outcome),)
    grade = Grade(trial=spec.id, version=grading_version(study, task), outcome=outcome, checks=checks)
    opinion = Opinion("pass" if passed == (random.random() < 0.9) else "fail", "By the weights.", answer[:30])
    item = JudgeItem(task=spec.prompts[0], rule=RUBRIC, work=answer)
    ruling = TrialJudgement(
        key=spec.id, rubric=rubric_version(task.judge), time=now(), item=item, judgement=Judgement(opinion=opinion)
    )
    calls = (
        f"[call Bash]\nsh weigh.sh\n\n[exit 0]\n{workspace}: {random.random()} kg\n{answer * 2}\n\n" for _ in range(10)
    )
    return {
        f"trials/{spec.id}/trial.json": encoded(trial),
        f"trials/{spec.id}/grades/1.json": encoded(grade),
        f"trials/{spec.id}/transcript.txt": "".join(calls).encode(),
        f"trials/{spec.id}/workspace.diff": f"--- a/manifest.txt\n+++ b/manifest.txt\n+{answer}\n".encode(),
        f"judge/rulings/{spec.id}.json": encoded({"format": FORMAT, "entries": [ruling]}),
    }


def generate(folder, env, **size):
    """Written without the store's flushes, which would take minutes."""
    folder.mkdir()
    (folder / "guide.md").write_text("Weigh each parcel twice.\n")
    (folder / "experiment.toml").write_text(tomlkit.dumps(design(**size)))
    register_experiment(folder, env=env)
    study, store, random = Study(folder, env), Results(folder), Random(1)
    registration = store.registration().latest.hash
    for spec in study.all_trials():
        for name, content in files_of(study, spec, registration, random).items():
            (store.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (store.folder / name).write_bytes(content)
    return folder


def growth(steps, small, large, env):
    """The ratio, and a note with both times. One large run is held against the better of two small ones."""

    def timer(folder):
        return sum(seconds([*HEEDED, *STEPS[step]], folder, env) for step in steps)

    earlier, after, later = map(timer, (small, large, small))
    before = min(earlier, later)
    return after / before, f"{before:.2f} s and {after:.2f} s"


def in_memory():
    """Fresh files are read from memory in any case, and removing 150,000 of them from a disk can take minutes."""
    return "/dev/shm" if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 2e9 else None


def rows(groups=(("analyse", "report"),)):
    with tempfile.TemporaryDirectory(dir=in_memory()) as top:
        env = environment(top)
        small = generate(Path(top, "small"), env, **SMALL)
        for name, number in SMALL.items():
            large = generate(Path(top, name), env, **SMALL | {name: 10 * number})
            for steps in groups:
                ratio, note = growth(steps, small, large, env)
                yield Row(f"{' and '.join(steps)}, 10,000 trials against 1,000, by more {name}", ratio, "×", 12, note)
        memory = peak_megabytes([*HEEDED, "report"], large, env)
        size = (large / "heeded-report.html").stat().st_size / 1e6
        yield Row("the page of 10,000 trials", size, " MB", note=f"written in {memory:.0f} MB of memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", action="store_true")
    sys.exit(not report(rows([(step,) for step in STEPS]) if parser.parse_args().steps else rows()))
