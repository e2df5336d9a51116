"""Paid runs, as far as they can be had without paying: the real agents, and an endpoint that fails on cue."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from support.billing import A_CALL, Billing, step
from support.experiments import RULE, RULE_ARM, TASK, Endpoint, agents_running, design, outcomes, start, stored, until

from heeded.experiment.reading import read_design
from heeded.experiment.registration import register_experiment
from heeded.experiment.running.run import run_experiment
from heeded.experiment.spending import spending
from heeded.experiment.store import Results
from heeded.experiment.study import Study
from heeded.model.errors import InputError, MeasureError
from heeded.model.record import ToolCall

ONE = {"arm": [RULE_ARM]}
SERIAL = {"parallel": 1}
REGISTERED = {"hypotheses": ["It helps."], "comparison": [{"name": "c", "baseline": "bare", "treatment": "rule"}]}


def is_noted(folder, endpoint):
    return spending(read_design(folder), Results(folder)).total == pytest.approx(endpoint.bill)


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize(("status", "ending"), [(400, "api_error"), (429, "rate_limited")])
def test_an_api_error_is_no_failure_of_the_arm(tree, name, status, ending):
    with Endpoint(name, lambda *_: status) as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits={"pauses": 0}, **ONE)
        progress = run_experiment(folder, env=tree.env).progress
    assert outcomes(folder) == [("rule", ending, "not_graded")]
    assert progress.done == 0


def test_a_refused_login_stops_the_run_and_a_rerun_makes_up_for_it(tree):
    with Endpoint(behave=lambda number, _: 401 if number == 1 else "Hello") as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits=SERIAL)
        done = tree.run("exp", "run", "study")
        assert (done.returncode, len(endpoint.turns)) == (3, 1)
        assert "login of claude was refused" in done.stdout
        assert run_experiment(folder, env=tree.env).progress.ran == 2
    assert [trial.ending for trial in Results(folder).attempts()] == ["login_failed"]


def test_a_rate_limit_pauses_and_resumes(tree):
    said = []
    with Endpoint(behave=lambda number, _: 429 if number == 1 else "Hello banana") as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits={"pause_seconds": 0.1}, **ONE)
        run_experiment(folder, env=tree.env, announce=said.append)
    assert outcomes(folder) == [("rule", "completed", "passed")]
    assert sum("pausing" in line for line in said) == 1


@pytest.mark.parametrize(
    ("name", "call"),
    [("claude", ToolCall("Bash", {"command": "true"})), ("codex", ToolCall("exec_command", {"cmd": "sleep 0.2"}))],
)
def test_the_turn_cap(tree, name, call):
    with Endpoint(name, lambda *_: call) as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits={"turns": 2}, **ONE)
        run_experiment(folder, env=tree.env)
    assert outcomes(folder) == [("rule", "turn_cap", "not_graded")]


def test_a_timeout_is_final_and_leaves_no_agent(tree):
    with Endpoint(behave=lambda *_: ToolCall("Bash", {"command": "sleep 60 | cat"})) as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits={"seconds": 4}, **ONE)
        run_experiment(folder, env=tree.env)
        assert outcomes(folder) == [("rule", "timeout", "not_graded")]
        until(lambda: not agents_running(tree))
        assert run_experiment(folder, env=tree.env).progress.ran == 0


def test_the_budget_counts_earlier_runs(tree):
    """The scripted endpoint reports one token in and one out, which these prices make a dollar."""
    with Endpoint() as endpoint:
        dear = endpoint.agent(prices={"input": 500_000, "output": 500_000})
        folder = design(tree, agent=[dear], repeats=3, limits={"usd": 2.5, "parallel": 4})
        first, second = (run_experiment(folder, env=tree.env).progress for _ in range(2))
    assert (first.spent, second.ran, len(endpoint.turns)) == (2, 0, 2)
    assert "limits.usd" in second.stopped


def test_what_cannot_work_is_refused_before_any_request(tree):
    with Endpoint("codex") as endpoint:
        with pytest.raises(InputError, match=r"agent\.codex\.prices"):
            run_experiment(design(tree, agent=[endpoint.agent()], limits={"usd": 1}), env=tree.env)
        folder = design(tree, agent=[endpoint.agent(login="MY_KEY")])
        with pytest.raises(MeasureError, match="MY_KEY"):
            run_experiment(folder, env=tree.env)
        with pytest.raises(InputError, match="subscription"):
            run_experiment(folder, env=tree.env | {"MY_KEY": "sk-ant-oat01-planted"})
    assert endpoint.requests == endpoint.turns == []


def test_the_environment_is_allow_listed_and_secrets_are_not_stored(tree):
    key, passed, shaped = "planted-login-0123", "planted-passed-4567", "ghp_" + "a1" * 12
    leak = ToolCall("Bash", {"command": "env | tee seen.txt; printf 'ghp_%s\\n' " + "a1" * 12})
    tree.env |= {"MY_KEY": key, "TOOL_TOKEN": passed, "UNLISTED": "stays-outside", "ANTHROPIC_API_KEY": "not-for-this"}
    with Endpoint(behave=lambda number, _: leak if number == 1 else f"It is {key}") as endpoint:
        folder = design(tree, agent=[endpoint.agent(login="MY_KEY")], pass_env=["TOOL_TOKEN"], **ONE)
        run_experiment(folder, env=tree.env)
    sent = "\n".join(endpoint.turns[1].texts())
    assert endpoint.turns[0].headers["x-api-key"] == key
    assert passed in sent and shaped in sent and "stays-outside" not in sent and "not-for-this" not in sent
    ((trial, _),) = stored(folder)
    assert trial.answer == "It is [redacted]"
    kept = b"".join(path.read_bytes() for path in (folder / "results").rglob("*") if path.is_file()).decode()
    assert "+TOOL_TOKEN=[redacted]" in kept
    assert not any(secret in kept for secret in (key, passed, shaped))


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_loses_no_finished_trial_and_leaves_no_agent(tree, sent):
    with Billing(behave=lambda number, text: {2: step(text), 3: None}.get(number, "Hello")) as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits=SERIAL)
        runner = start(tree, "run", "study")
        until(lambda: len(endpoint.turns) == 3 and is_noted(folder, endpoint))
        assert agents_running(tree)
        runner.send_signal(sent)
        runner.communicate()
        until(lambda: not agents_running(tree))
        assert (runner.returncode, len(stored(folder))) == (130 if sent == signal.SIGINT else -sent, 1)
        progress = run_experiment(folder, env=tree.env).progress
    assert (progress.ran, len(stored(folder)), len(endpoint.turns)) == (1, 2, 4)
    assert (progress.spent, progress.estimated) == pytest.approx((endpoint.bill, A_CALL))


def test_two_runners_never_pay_for_one_trial_twice(tree):
    with Endpoint() as endpoint:
        folder = design(tree, agent=[endpoint.agent()], repeats=2, limits=SERIAL)
        runners = [start(tree, "run", "study") for _ in range(2)]
        printed = [runner.communicate()[0] for runner in runners]
    assert all("4 of 4 trials done" in each for each in printed)
    assert (len(stored(folder)), len(endpoint.turns)) == (4, 4)


def test_a_full_disk_loses_no_finished_trial(tree):
    """The results lie on a small disk of their own, which fills while the first trial runs."""
    subprocess.run(["unshare", "-rm", "true"], check=True)

    def fill(*_):
        with contextlib.suppress(OSError), open(f"/proc/{runner.pid}/root{folder}/results/filler", "wb", 0) as file:
            while file.write(bytes(4096)):
                pass
        return "Hello"

    with Endpoint(behave=fill) as endpoint:
        folder = design(tree, agent=[endpoint.agent()], limits=SERIAL, isolation="none")
        (folder / "results").mkdir()
        heeded = f"{sys.executable} -m heeded exp"
        script = f"mount -t tmpfs -o size=12m small results; {heeded} run; echo exit $?; ls results/trials/*/grades"
        runner = subprocess.Popen(
            ["unshare", "-rm", "sh", "-c", script], cwd=folder, env=tree.env, stdout=subprocess.PIPE
        )
        printed = " ".join(runner.communicate()[0].decode().split())
    assert "1 of 2 trials done" in printed and "No space left" in printed
    assert printed.endswith("exit 3 1.json") and len(endpoint.turns) == 1


def test_a_changed_arm_alone_runs_again_and_amendments_know_the_data(tree):
    with Endpoint() as endpoint:
        folder = design(tree, agent=[endpoint.agent()], **REGISTERED)
        commit = tree.commit()
        first = register_experiment(folder, env=tree.env).first
        assert (first.commit, first.after_data) == (commit, False)
        run_experiment(folder, env=tree.env)
        assert {trial.registration for trial, _ in stored(folder)} == {first.hash}
        assert register_experiment(folder, env=tree.env).is_new is False
        (folder / "rule.md").write_text(f"{RULE}, please.\n")
        said = []
        assert run_experiment(folder, env=tree.env, announce=said.append).progress.ran == 1
    assert any("has changed since it was registered (arms)" in line for line in said)
    assert {trial.cell.arm: trial.registration for trial, _ in stored(folder)} == {"bare": first.hash, "rule": None}
    assert len(list(Results(folder).trials(superseded=True))) == 3
    with pytest.raises(InputError, match="--reason"):
        register_experiment(folder, env=tree.env)
    (amendment,) = register_experiment(folder, reason="Politer.", env=tree.env).amendments
    assert (amendment.changed, amendment.after_data, amendment.commit) == (("arms",), True, None)


def test_regrading_keeps_both_versions_and_needs_no_agent(tree):
    write = ToolCall("Bash", {"command": "echo made > new.txt && rm old.txt && git add -A && git commit -qm Mine"})
    with Endpoint(behave=lambda number, _: write if number == 1 else "Hello") as endpoint:
        keys = {"agent": [endpoint.agent()], "fixture": "project", **ONE}
        folder = design(tree, {"project/old.txt": "old\n"}, **keys)
        run_experiment(folder, env=tree.env)
    after = {
        "kind": "command",
        "run": "test ! -e old.txt && cat new.txt && git log --format=%s",
        "matches": "made\nMine",
    }
    design(tree, task=[TASK | {"grader": [after], "facts": {"content": "cat new.txt"}}], **keys)
    assert "failed -> passed" in tree.run("exp", "grade", "study").stdout
    assert "0 graded, 1 up to date" in tree.run("exp", "grade", "study").stdout
    ((trial, grade),) = stored(folder)
    assert [each.outcome for each in Results(folder).grades(trial.id)] == ["failed", "passed"]
    assert (grade.facts["content"], grade.facts["files changed"]) == ("made (exit code 0)", "new.txt\nold.txt")


def test_the_runner_stops_at_a_look(tree):
    keys = {"analysis": {"looks": [2, 4], "futility": 0.2}, "repeats": 4, **REGISTERED}
    with Endpoint(behave=lambda _, text: "Hello" if RULE in text else "Hello banana") as endpoint:
        folder = design(tree, agent=[endpoint.agent()], **keys)
        first, second = (run_experiment(folder, env=tree.env).progress for _ in range(2))
    assert (first.by_design, first.ran, second.by_design, second.ran) == (True, 4, True, 0)


def test_arms_are_interleaved_in_seeded_order(tree):
    def order(seed):
        folder = design(tree, repeats=20, seed=seed)
        return [spec.cell.arm for spec in Study(folder, tree.env).all_trials()]

    arms = order(1)
    assert all({*arms[at : at + 2]} == {"bare", "rule"} for at in range(0, 40, 2))
    assert {*arms[::2]} == {"bare", "rule"} and arms == order(1) != order(2)


def test_a_failed_set_up_is_its_own_ending(tree):
    folder = design(tree, arm=[{"name": "broken", "setup": ["echo sorry; exit 4"]}])
    run_experiment(folder, rehearse=True, env=tree.env)
    ((trial, _),) = stored(folder, rehearsal=True)
    assert trial.ending == "setup_failed" and trial.detail.endswith("exited with 4: sorry")


def test_a_cluster_survives_the_loss_of_a_worker(tree):
    """The workers alone have the login, and the runner's files never reach them by path."""
    from distributed import LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with Billing(behave=lambda number, text: {4: step(text), 5: None}.get(number, "Hello banana")) as endpoint:
        folder = design(tree, agent=[endpoint.agent(login="MY_KEY")], limits=SERIAL, repeats=2)
        env = tree.env | {"MY_KEY": "planted-worker-key"}
        with (
            LocalCluster(**options, env=env, local_directory=str(tree.root)) as cluster,
            cluster.get_client() as client,
        ):
            runner = start(tree, "run", "study", "--scheduler", cluster.scheduler_address)
            until(lambda: (len(endpoint.turns) == 5 and is_noted(folder, endpoint)) or runner.poll() is not None)
            assert not any(key.startswith("trial-") for keys in client.has_what().values() for key in keys)
            (busy,) = (address for address, keys in client.processing().items() if keys)
            os.kill(client.run(os.getpid)[busy], signal.SIGKILL)
            printed, complaints = runner.communicate()
            assert runner.returncode == 0, printed + complaints
            assert [each[1:] for each in outcomes(folder)] == [("completed", "passed")] * 4
            assert is_noted(folder, endpoint) and "$0.045 ($0.009 of it estimated)" in printed
            assert complaints.count("A worker died") == 1
            assert [turn.headers["x-api-key"] for turn in endpoint.turns] == ["planted-worker-key"] * 6

            endpoint.behave = lambda *_: None
            design(tree, agent=[endpoint.agent(login="MY_KEY")], limits=SERIAL | {"pause_seconds": 0.5}, repeats=3)
            runner = start(tree, "run", "study", "--scheduler", cluster.scheduler_address)
            until(lambda: len(endpoint.turns) == 7)
            runner.kill()
            runner.communicate()
            until(lambda: not agents_running(tree))

            cluster.scale(0)
            until(lambda: not client.nthreads())
            done = tree.run("exp", "run", "study", "--scheduler", cluster.scheduler_address)
            assert done.returncode == 3 and "has no worker" in done.stderr and "had no worker" in done.stdout
            assert spending(read_design(folder), Results(folder)).unknown == 1
