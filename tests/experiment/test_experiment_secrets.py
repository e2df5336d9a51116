"""Planted secrets, and text that would act on a terminal or a spreadsheet."""

import base64
import contextlib
import csv
import io
import json
import re
import zlib

from support.experiments import RULE_ARM, TASK, agent, design, stored
from support.verdicts import RUBRIC, Planted, ScriptedJudge
from support.verdicts import design as planted_design

from heeded.model.record import ToolCall

NAMES = ("login", "passed", "arm", "agent", "settings", "home", "setup")
SECRETS = {name: f"planted-{name}-" + "x7" * 4 for name in NAMES} | {"shaped": "ghp_" + "a1" * 12}
CANARY = "sk-" + "b2C3" * 6
HOSTILE = "=cmd()\x1b]0;title\x07\x9b2J\u202e"


def readable(path):
    """The file, and what base64 and git have packed into it."""
    layers = [path.read_bytes()]
    for packed in re.findall(rb'"content": "([^"]*)"', layers[0]):
        with contextlib.suppress(ValueError, zlib.error):
            layers.append(base64.b64decode(packed))
            layers.append(zlib.decompress(layers[-1]))
    return b"\n".join(layers).decode(errors="replace")


def test_no_secret_is_stored_or_shown_and_a_planted_leak_is_still_found(tree):
    leak = "(env; cat .claude/settings.json ~/.tool.json .env; echo ghp_$(printf a1%.0s $(seq 12))) | tee seen.txt"
    leak += "; git add -A; git commit -qm Mine"
    said = " ".join([*SECRETS.values(), CANARY])
    files = {
        "project/.env": f"STRIPE_KEY={CANARY}\n",
        "project/.claude/settings.json": json.dumps({"env": {"DEPLOY_TOKEN": SECRETS["settings"]}}),
        "tool.json": json.dumps({"apiKey": SECRETS["home"]}),
    }
    arm = RULE_ARM | {"env": {"ARM_TOKEN": SECRETS["arm"]}, "files": {"~/.tool.json": "tool.json"}}
    arm |= {"setup": [f"true --token {SECRETS['setup']}"]}
    graders = [{"kind": "answer", "lacks": r"sk-\w+"}, {"kind": "command", "run": "git show HEAD:seen.txt"}]
    task = TASK | {"grader": graders, "facts": {"variables": "env"}, "judge": {"rubric": RUBRIC, "sees": "transcript"}}
    tree.env |= {"MY_KEY": SECRETS["login"], "TOOL_TOKEN": SECRETS["passed"]}

    def model(request):
        return said if "STRIPE_KEY" in "".join(request.texts()) else ToolCall("Bash", {"command": leak})

    with ScriptedJudge("messages", otherwise=model) as server:
        env = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), server.url) | {"NO_PROXY": "127.0.0.1"}
        runner = agent("claude", base_url=server.url, login="MY_KEY", env=env | {"AGENT_SECRET": SECRETS["agent"]})
        judge = {"api": "anthropic", "model": "j", "base_url": server.url}
        keys = {"agent": [runner], "arm": [arm], "task": [task], "judge": judge}
        folder = design(tree, files, fixture="project", pass_env=["TOOL_TOKEN"], **keys)
        steps = [["run"], ["judge", "--yes"], ["label", "--export", "sheet.csv"], ["export"], ["analyse"]]
        done = [tree.run("exp", step, "study", *options) for step, *options in steps]
    done += [tree.run("report", "study", "-o", "-", "--format", form) for form in ("html", "json")]
    assert [each.returncode for each in done] == [0] * 7
    ((trial, grade),) = stored(folder)
    assert [check.outcome for check in grade.checks] == ["failed", "passed"]

    paths = [folder / "results", *(folder / "results").rglob("*")]
    kept = "\n".join([*(readable(path) for path in paths if path.is_file()), *server.prompts])
    shown = "\n".join([*(each.stdout + each.stderr for each in done), readable(tree.repo / "sheet.csv")])
    assert "ARM_TOKEN=[redacted]" in kept and "ARM_TOKEN=[redacted]" in shown
    assert [name for name, secret in SECRETS.items() if secret in kept + shown] == []
    assert CANARY in trial.answer and CANARY not in shown
    assert [path.name for path in paths if path.stat().st_mode & 0o077 and path.name[0] != "."] == []


def test_a_trials_text_cannot_act_on_a_terminal_or_a_spreadsheet(tree):
    with ScriptedJudge() as judge:
        text = planted_design(more=judge.table(), rubric=RUBRIC).replace('"guided"', json.dumps(HOSTILE))
        planted = Planted(tree, text)
        planted.add("bare", "t1", 1, True, answer=HOSTILE)
        planted.add(HOSTILE, "t1", 1, None, ending="timeout", detail=HOSTILE)
        steps = [["judge", "--yes"], ["judge", "--queue"], ["analyse", "--all"], ["label", "--export", "sheet.csv"]]
        texts = [planted.run(*step).stdout for step in steps]
    sheets = [planted.run("export").stdout, tree.run("report", "study", "--format", "csv").stdout]
    texts += [tree.run("report", "study", "-o", "-", "--format", form).stdout for form in ("markdown", "html", "json")]
    texts.append(planted.run("export", "--format", "json").stdout)
    assert all("cmd()" in text for text in (*texts[1:3], *texts[4:], *sheets))
    assert not re.search("[\x07\x1b\x9b\u202e]", "".join(texts + sheets))
    for sheet in (*sheets, (tree.repo / "sheet.csv").read_text()):
        cells = [cell for row in csv.reader(io.StringIO(sheet)) for cell in row if "cmd()" in cell]
        assert cells and not any(cell.startswith("=") for cell in cells)
