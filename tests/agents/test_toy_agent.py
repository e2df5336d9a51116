"""Adding an agent is adding one folder. The toy's program also stands in for an agent that misbehaves."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import TESTS

import heeded

PROGRAM = """#!{python}
import json, os, pathlib, subprocess, sys, time, urllib.request
name = pathlib.Path({name!r})
text = name.read_text()[:100] if name.exists() else ""
{extra}
body = {{"messages": [{{"role": "system", "content": text}}], "tools": [{{"type": "function"}}]}}
urllib.request.urlopen(sys.argv[1] + "/v1/chat/completions", json.dumps(body).encode())
"""
# A grandchild in a session of its own, which a kill of the process group would miss.
DAEMON = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(120)', os.getcwd()], start_new_session=True)"


@pytest.fixture
def toy(tree):
    package = tree.root / "site" / "heeded"
    # The bytecode is copied too, or each test would compile the package again.
    shutil.copytree(Path(heeded.__file__).parent, package)
    shutil.copytree(TESTS / "toy", package / "agents" / "toy")
    tree.env["PYTHONPATH"] = str(package.parent)
    install(tree)
    return tree.write({"TOY.md": "Be brief.\n"})


def install(tree, name="TOY.md", extra=""):
    program = tree.root / "bin" / "toy"
    program.write_text(PROGRAM.format(python=sys.executable, name=name, extra=extra))
    program.chmod(0o755)


def daemons(tree):
    listing = subprocess.run(["ps", "-ww", "-A", "-o", "args="], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if "time.sleep(120)" in line and str(tree.repo) in line]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_every_command_knows_the_new_folder(toy):
    scanned = {record["agent"]: record for record in toy.json("scan")["records"]}
    assert scanned["toy"]["mode"] == "toy-md"
    assert "Be brief." in toy.run("show", "--agent", "toy").stdout
    assert toy.json("why", "be brief", "--agent", "toy")["matches"][0]["agents"][0]["status"] == "loaded"
    (probed,) = toy.json("probe")["records"]
    assert (probed["evidence"], probed["digest"]) == ("probed", scanned["toy"]["digest"])
    assert "1 case replayed, no rule changed" in toy.run("selfcheck").stdout
    (toy.repo / "TOY.md").rename(toy.repo / "toy.md")
    assert toy.run("fix", "--yes").returncode == 0
    assert os.listdir(toy.repo).count("TOY.md") == 1


def test_a_simple_agent_is_predicted_in_under_100_lines(toy):
    assert sum(len((TESTS / "toy" / name).read_text().splitlines()) for name in ("__init__.py", "load.py")) < 100
    skill = "---\ndescription: Deploys.\n---\nBody.\n"
    by_name_only = "---\ndisable-model-invocation: true\n---\n"
    files = {
        "~/.toy/TOY.md": ("Mine.\n", "loaded", None),
        "TOY.md": ("Root.\n", "loaded", None),
        "app/TOYS.md": ("App.\n", "loaded", None),
        "app/.toy/skills/a/SKILL.md": (skill, "listed", "skill_body_on_demand"),
        "TOYS.md": ("Other.\n", "skipped", "shadowed_by_name"),
        "lib/TOY.md": ("Lib.\n", "skipped", "outside_walk"),
        "app/toy.md": ("Case.\n", "skipped", "wrong_case"),
        "~/.toy/skills/a/SKILL.md": (skill, "skipped", "shadowed_by_same_name"),
        ".toy/skills/b/deep/SKILL.md": (skill, "skipped", "skill_layout"),
        ".toy/skills/c/skill.md": (skill, "skipped", "wrong_case"),
        ".toy/skills/d/SKILL.md": (by_name_only, "skipped", "model_invocation_disabled"),
        ".toy/skills/e/SKILL.md": ("---\ndescription: a: b\n---\n", "skipped", "invalid_front_matter"),
        "lib/.toy/skills/f/SKILL.md": (skill, "skipped", "outside_walk"),
    }
    toy.write({path.replace("~", os.path.relpath(toy.home, toy.repo)): text for path, (text, _, _) in files.items()})

    def loads(**env):
        (record,) = toy.json("scan", "app", "--agent", "toy", env=env)["records"]
        return {load["path"]: (load["status"], load["reason"]) for load in record["loads"]}

    found = loads()
    assert found == {path: (status, reason) for path, (_, status, reason) in files.items()}
    assert list(found)[:4] == list(files)[:4]
    assert loads(TOY_HOME="/nowhere")["~/.toy/TOY.md"] == ("skipped", "config_dir_moved")


def test_a_changed_rule_is_named(toy):
    install(toy, name="OTHER.md")
    done = toy.run("selfcheck")
    assert done.returncode == 1
    assert "TOY.md loads. [name]" in done.stdout
    assert "lacks CANARY-toy" in done.stdout


def test_probe_reports_what_was_sent_and_not_what_was_predicted(toy):
    toy.write({"AGENTS.md": "Use tabs.\n"})
    install(toy, name="AGENTS.md", extra="text += 'From nowhere, sk-abcdefghijklmnopqrstuvwx'")
    assert toy.run("probe").returncode == 1
    (record,) = toy.json("probe")["records"]
    assert {load["path"]: (load["status"], load["reason"]) for load in record["loads"]} == {
        "AGENTS.md": ("loaded", None),
        "TOY.md": ("skipped", "not_sent"),
    }
    assert [one["path"] for one in record["probe"]["disagreements"]] == ["AGENTS.md", "TOY.md"]
    assert record["probe"]["unattributed"] == ["From nowhere, [redacted]"]


def test_identical_text_that_nothing_tells_apart_is_unknown(toy):
    toy.write({"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "Use tabs.\n"})
    install(toy, name="AGENTS.md")
    statuses = {load["path"]: load["status"] for load in toy.json("probe")["records"][0]["loads"]}
    assert (statuses["AGENTS.md"], statuses["CLAUDE.md"]) == ("unknown", "unknown")


def test_a_different_cut_is_measured(toy):
    toy.write({"TOY.md": "".join(f"Rule {number:04}\n" for number in range(30))})
    install(toy, extra="text = name.read_text()[:155]")
    (load,) = toy.json("probe")["records"][0]["loads"]
    assert (load["status"], load["lines"], load["cut_line"], load["bytes"]) == ("truncated", [[1, 15]], 16, 155)


def test_secrets_in_variables_never_reach_the_agent(toy):
    install(toy, extra="text += ' '.join(sorted(name for name in os.environ if 'TOY' in name or 'OTHER' in name))")
    record = toy.json("probe", env={"TOY_MODE": "1", "TOY_API_KEY": "secret", "OTHER": "1"})["records"][0]
    assert record["probe"]["unattributed"] == ["TOY_MODE"]


@pytest.mark.parametrize(("extra", "code"), [(DAEMON, 0), (f"{DAEMON}; time.sleep(120)", 3)])
def test_the_whole_process_tree_ends(toy, extra, code):
    install(toy, extra=extra)
    assert toy.run("probe", "--timeout", 60 if code == 0 else 3).returncode == code
    assert daemons(toy) == []


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_agent_outlives_an_interrupt(toy, number, code):
    install(toy, extra=f"{DAEMON}; time.sleep(120)")
    scratch = toy.root / "scratch"
    scratch.mkdir()
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    starter = "import signal, runpy; signal.signal(2, signal.default_int_handler); runpy.run_module('heeded')"
    env = toy.env | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, "-c", starter, "probe"], cwd=toy.repo, env=env) as process:
        wait_until(lambda: daemons(toy))
        process.send_signal(number)
    assert process.returncode == code
    wait_until(lambda: not daemons(toy))
    assert number == signal.SIGKILL or os.listdir(scratch) == []


def test_an_agent_that_fails_is_quoted(toy):
    install(toy, extra="sys.exit('Please log in.')")
    done = toy.run("probe")
    assert done.returncode == 3
    assert "exited with code 1 before its first request" in done.stderr
    assert "Please log in." in done.stderr
