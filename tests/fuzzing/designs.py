"""An `experiment.toml` is refused with a message, or gives trials that can be named and registered."""

import re
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path

from heeded.experiment.registration import parts_of
from heeded.experiment.study import Study
from heeded.model.errors import InputError

DESIGN = """\
version = 1
hypotheses = ["It helps."]
repeats = 4
seed = 7
fixture = "project"
limits = { usd = 2.5, turns = 9, parallel = 2 }
document = { source = "guide.md", path = "docs/a.md" }
needle = [{ id = "n", text = "weigh it twice" }]
judge = { api = "openai", model = "j", base_url = "http://127.0.0.1:1", mask = ["x"] }
analysis = { looks = [2, 4], futility = 0.1, claim = "these_tasks" }
decision = [{ comparison = "c", margin = 0.15 }]
comparison = [{ name = "c", baseline = "a", treatment = "b", tasks = ["t"], models = ["m"] }]
[[agent]]
name = "claude"
models = ["m"]
env = { A = "b" }
prices = { input = 1, output = 2.5 }
[[arm]]
name = "a"
instructions = "guide.md"
without_lines = [1, 2]
setup = ["sh $EXPERIMENT/guide.md"]
[[arm]]
name = "b"
delivery = "thin_skill"
needles = ["n"]
files = { "~/x.md" = "guide.md" }
args = { claude = ["-x"] }
[[task]]
name = "t"
kind = "adversarial"
needle = "n"
phrasings = { one = "Ship it, café.", two = ["a", "b"] }
good = { answer = "ok", commands = ["true"] }
judge.rubric = "Pass if so."
[[task.grader]]
kind = "any"
of = [{ kind = "answer", matches = "o{1,3}k" }, { kind = "ran", commands = ["git push"], exit_code = 0 }]
[[task.grader]]
kind = "python"
function = "guide.md:name"
"""
# A design may name any folder as its fixture, and the test is to read none but its own.
LEAVES_ITS_FOLDER = rb"""\.\.|["'\n][/~](?!/x)|\\|revision"""


def seeds():
    yield DESIGN.encode()
    yield DESIGN.replace("\n", "\r\n").encode("utf-8-sig")
    yield DESIGN.encode("cp1252")


@cache
def folder():
    made = tempfile.TemporaryDirectory()
    Path(made.name, "project").mkdir()
    Path(made.name, "project", "a.txt").write_text("a\n")
    Path(made.name, "guide.md").write_text("# Guide\n\nAlways weigh it twice.\n")
    return made


def check(data):
    if re.search(LEAVES_ITS_FOLDER, data.replace(b"\0", b"")):
        return
    Path(folder().name, "experiment.toml").write_bytes(data)
    try:
        study = Study(folder().name, {})
        identities = [spec.id for spec in islice(study.all_trials(), 50)]
        parts_of(study)
    except InputError:
        return
    assert len(set(identities)) == min(50, study.design.trials_in(study.design.repeats))
