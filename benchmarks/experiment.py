"""What the runner adds to an agent's own time, and whether its memory grows with the number of trials.

python benchmarks/experiment.py overhead [--agent A] [--trials 15]
python benchmarks/experiment.py memory [--agent A] [--trials 1000]
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import tomlkit
from common import environment
from support.experiments import RULE, RULE_ARM, TASK, Endpoint

from heeded.agents import get_agent
from heeded.agents.shared.trials import Turn, trial_driver
from heeded.experiment.running.run import run_experiment
from heeded.experiment.store import Results
from heeded.runner.logins import NO_LOGIN
from heeded.runner.workspace import wait_for_removals


class Forgetful(Endpoint):
    def respond(self, request):
        response = super().respond(request)
        del self.turns[:], self.requests[:]
        return response


def write_design(folder, agent, repeats):
    folder.mkdir(exist_ok=True)
    table = {"repeats": repeats, "agent": [agent], "needle": [{"id": "fruit", "text": RULE}]}
    (folder / "experiment.toml").write_text(tomlkit.dumps(table | {"arm": [RULE_ARM], "task": [TASK]}))
    (folder / "rule.md").write_text(RULE)


def alone(root, agent, env):
    """The agent's own time: the same command in a ready project, with no runner, supervisor or sandbox."""
    home, project = root / "home", root / "project"
    for folder in (home, project):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    (project / get_agent(agent["name"]).spec.main_file).write_text(RULE)
    for arguments in (["init"], ["add", "-A"], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "Start"]):
        subprocess.run(["git", *arguments], cwd=project, env=env, capture_output=True, check=True)
    places = {"home": str(home), "project": str(project), "cache": str(root / "cache")}
    turn = Turn(
        program=agent["program"],
        prompt=TASK["prompt"],
        login=NO_LOGIN,
        base_url=agent["base_url"],
        max_turns=30,
        **places,
    )
    launch = trial_driver(agent["name"]).launch(turn)
    own = env | agent["env"] | dict(launch.env) | {"HOME": str(home)}
    started = time.perf_counter()
    subprocess.run(launch.argv, cwd=project, env=own, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - started


def overhead(root, agent, env, trials):
    """A trial's whole time is from the end of one to the end of the next: laying out, running, storing, grading."""
    own, whole, swept, resumed = [], [], [], [None]

    def between(_):
        if resumed[0]:
            whole.append(time.perf_counter() - resumed[0])
            wait_for_removals()
            swept.append(time.perf_counter() - resumed[0])
            own.append(alone(root, agent, env))
        resumed[0] = time.perf_counter()

    write_design(root / "study", agent, trials + 1)
    run_experiment(root / "study", parallel=1, env=env, progress=between)
    print(f"isolation: {next(Results(root / 'study').trials()).isolation}")
    for name, pick in (("best", min), ("median", median)):
        added, with_removal = (pick(each) / pick(own) - 1 for each in (whole, swept))
        print(f"{name} of {trials}: agent alone {pick(own):.3f} s, whole trial {pick(whole):.3f} s, {added:+.1%}")
        print(f"  with the removal of its workspace, which a run does not wait for: {with_removal:+.1%}")


def memory(root, agent, env, trials):
    def note(progress):
        if progress.done % max(1, trials // 10) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{progress.done:>6} trials: peak {peak:.1f} MB, {len(os.listdir('/dev/fd'))} open files", flush=True)

    write_design(root / "study", agent, trials)
    run_experiment(root / "study", parallel=2, env=env, progress=note)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("overhead", "memory"))
    parser.add_argument("--agent", choices=("claude", "codex"), default="claude")
    parser.add_argument("--trials", type=int)
    given = parser.parse_args()
    measure, trials = (overhead, 15) if given.what == "overhead" else (memory, 1000)
    with tempfile.TemporaryDirectory() as folder, Forgetful(given.agent) as endpoint:
        (root := Path(folder)).joinpath("user").mkdir()
        measure(root, endpoint.agent(), environment(root / "user"), given.trials or trials)
        assert {grade.outcome for _, grade in Results(root / "study").graded()} == {"passed"}


if __name__ == "__main__":
    main()
