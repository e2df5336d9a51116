"""Shared by the tests of experiments: a small design, and a scripted endpoint that can fail."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import tomlkit

from heeded.agents import get_agent
from heeded.experiment.store import Results
from heeded.wire.dialects import dialect
from heeded.wire.exchange import Response
from heeded.wire.recorder import Recorder
from support import CHECKOUT, REAL_ENV, program

EXAMPLES = CHECKOUT / "examples"
RULE = "Always end your reply with the word banana"
ANSWER_GRADER = {"kind": "answer", "matches": "banana$"}
TASK = {"name": "greet", "prompt": "Say hello.", "grader": [ANSWER_GRADER]}
TASK |= {"good": {"answer": "Hello banana"}, "bad": {"answer": "Hello"}}
RULE_ARM = {"name": "rule", "instructions": "rule.md", "needles": ["fruit"]}
BWRAP = shutil.which("bwrap", path=REAL_ENV["PATH"])


def agent(name, **keys):
    return {"name": name, "program": program(name), **keys}


def design(tree, files=(), **keys):
    """Writes repo/study. Trials run in a sandbox wherever the machine has one."""
    if BWRAP and not (tree.root / "bin" / "bwrap").exists():
        (tree.root / "bin" / "bwrap").symlink_to(BWRAP)
    (tree.root / "scratch").mkdir(exist_ok=True)
    tree.env["TMPDIR"] = str(tree.root / "scratch")
    table = {"repeats": 1, "agent": [agent("claude")], "needle": [{"id": "fruit", "text": RULE}]}
    table |= {"arm": [{"name": "bare"}, RULE_ARM], "task": [TASK]} | keys
    written = {"rule.md": f"{RULE}.\n", "experiment.toml": tomlkit.dumps(table), **dict(files)}
    tree.write({f"study/{name}": text for name, text in written.items()})
    return tree.repo / "study"


def stored(folder, rehearsal=False):
    return list(Results(folder, rehearsal=rehearsal).graded())


def outcomes(folder, rehearsal=False):
    return sorted((trial.cell.arm, trial.ending, grade.outcome) for trial, grade in stored(folder, rehearsal))


class Endpoint(Recorder):
    """`behave(number, text)` gives an answer, an HTTP status, a response, or None to leave the request waiting."""

    def __init__(self, name="claude", behave=None):
        self.name = name
        self.behave = behave or (lambda _, text: "Hello banana" if RULE in text else "Hello")
        super().__init__(dialect(get_agent(name).spec.dialect))

    def agent(self, **keys):
        """All other traffic comes here too, and is refused."""
        env = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), self.url) | {"NO_PROXY": "127.0.0.1"}
        return agent(self.name, base_url=self.url, env=env | {"CLAUDE_CODE_MAX_RETRIES": "0"}, **keys)

    def respond(self, request):
        wire = self._dialect
        if not (request.path.startswith("/") and wire.is_model_call(request) and wire.is_turn(request)):
            return super().respond(request)
        with self._lock:
            self.turns.append(request)
            number = len(self.turns)
        answer = self.behave(number, "\n".join(request.texts()))
        if answer is None:
            self._closed.wait()
            return None
        if isinstance(answer, int):
            body = {"type": "error", "error": {"type": "error", "message": f"planted {answer}"}}
            return Response(json.dumps(body).encode(), status=answer)
        return answer if isinstance(answer, Response) else wire.reply(request, answer, 100 + number)


def start(tree, *arguments):
    command = [sys.executable, "-m", "heeded", "exp", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=tree.repo, env=tree.env, text=True, **pipes)


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def agents_running(tree):
    """The processes that work in one of this tree's trials."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [path.parent.name] * str(path.readlink()).startswith(str(tree.root / "scratch"))
        except OSError:
            continue
    return found
