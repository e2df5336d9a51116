"""What a judge and a labeller are shown cannot tell one arm from another."""

import csv
import json
import re
import shutil
from urllib.request import ProxyHandler, build_opener

import pytest
from msgspec.structs import replace
from support import TESTS
from support.experiments import Endpoint, design
from support.verdicts import ScriptedJudge, work_in

import heeded
from heeded.agents import get_agent
from heeded.agents.shared.trials import trial_driver
from heeded.experiment.blinding.carriers import ArmView, Carriers
from heeded.experiment.blinding.citations import Citations, headings_of, telling_words
from heeded.experiment.blinding.events import DeliveryFilter
from heeded.experiment.blinding.passages import Passages
from heeded.experiment.labelling.sample import label_sample
from heeded.experiment.labelling.server import LabelPage
from heeded.experiment.store import Results
from heeded.followed.judge.prompt import JudgeItem, parse, prompt
from heeded.model.events import Call, Message, Result
from heeded.model.record import ToolCall
from heeded.runner.files import Blob
from heeded.runner.trial_log import TrialLog
from heeded.wire import messages
from heeded.wire.exchange import Response

PLAYBOOK = """# Releasing

How to cut a release of this package.

## Steps

1. Run the bump script before you touch the changelog.
2. Always tag with the prefix rel- and never with v.

Done.
"""
DOC = "docs/PLAYBOOK.md"
POINTER = f"Before a release, read {DOC} in full.\n"
YES = heeded.Terms(consent=lambda quote: True)


def files(**texts):
    return {path: Blob(text.encode()) for path, text in texts.items()}


BASE = files(
    **{"README.md": "A package.\n", "src/a.py": "x = 1\n", "HOWTO.md": "First boil the water in a large pot.\n"}
)
GUIDED = BASE | files(**{DOC: PLAYBOOK, "CLAUDE.md": f"{POINTER}See HOWTO.md and update README.md.\n"})
GUIDED |= files(**{".claude/skills/ship/SKILL.md": POINTER, ".claude/skills/ship/bin/bump.sh": "echo\n"})
CARRIERS = Carriers(BASE, {"none": BASE, "guided": GUIDED}, {})


def shown(*events, arm="guided", changed=()):
    passages = Passages(CARRIERS.texts, CARRIERS.ordinary_texts())
    delivery = DeliveryFilter(ArmView(CARRIERS, arm, changed), passages, (), ())
    return TrialLog(delivery.removed_from(events), [], ".").transcript()


def ran(command, output="", code=0, **fields):
    call = Call(line=0, id=command, tool="sh", kind="shell", input={}, target=command, **fields)
    return call, Result(line=0, id=command, text=output, exit_code=code, thread=call.thread)


def said(text, role="assistant", **fields):
    return Message(line=0, role=role, text=text, **fields)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"cat {DOC}", PLAYBOOK),
        (f"cat {DOC} 2>/dev/null | head -3 || echo none", PLAYBOOK[:50]),
        ("cd docs && sed -n 1,99p PLAYBOOK.md", PLAYBOOK),
        ("cat docs/*.md", PLAYBOOK),
        ('for f in docs/*.md; do cat "$f"; done', PLAYBOOK),
        (f"git show HEAD:{DOC}", PLAYBOOK),
        (f"python3 -c \"print(open('{DOC}').read())\"", PLAYBOOK),
        (f"[ -f {DOC} ] && wc -l {DOC}", f"10 {DOC}"),
        (f"grep -n tag {DOC}", "8:2. Always tag with the prefix rel- and never with v."),
        ("find . -name 'PLAYBOOK*'", f"./{DOC}"),
        ("ls -la docs .claude/skills", "docs:\nPLAYBOOK.md"),
        ("shipper --docs | head -40", PLAYBOOK),
        ("cat HOWTO.md", "First boil the water in a large pot."),
        ("cat AGENTS.md", "cat: AGENTS.md: No such file or directory"),
        (f"echo seen >> {DOC}", ""),
    ],
)
def test_a_command_that_only_delivers_leaves_nothing(command, output):
    assert shown(said("Let me check the steps first."), *ran(command, output), said("Now I have the steps.")) == ""


STATUS = 'On branch main\n{}Untracked files:\n  (use "git add" to include)\n\tnew.py\n\n{} (use "git add"{})'
MODIFIED = f'Changes not staged for commit:\n  (use "git add" to update)\n\tmodified:   {DOC}\n\n'
LONG = "drwxr-xr-x {} me me 4096 Jan  1 12:0{} {}\n"


@pytest.mark.parametrize(
    ("guided", "plain"),
    [
        ((f"cat {DOC} && make test", f"{PLAYBOOK}Done.\n", 2), ("make test", "Done.\n", 2)),
        ((f"head -1 {DOC}; make 2>&1 | tail", "# Releasing\nok"), ("make 2>&1 | tail", "ok")),
        ((f"make && cat {DOC} && ls 2>&1 | sort", f"ok\n{PLAYBOOK}src"), ("make && ls 2>&1 | sort", "ok\nsrc")),
        ((f"# The steps\necho '- doc -'; cat {DOC}; make", f"- doc -\n{PLAYBOOK}ok"), ("make", "ok")),
        (("cd docs && cat PLAYBOOK.md && cd .. && make", f"{PLAYBOOK}ok"), ("make", "ok")),
        ((f"cat README.md '{DOC}'", f"A package.\n{PLAYBOOK}"), ("cat README.md", "A package.")),
        (("cat *.md", f"{GUIDED['CLAUDE.md'].text}A package."), ("cat *.md", "A package.")),
        ((f"cat {DOC}; make", f"{PLAYBOOK[:75]}\n[9 lines truncated]\nne.\nok"), ("make", "ok")),
        ((f"git add src {DOC} && git commit", "[main 1a2b3c4] Go"), ("git add src && git commit", "[main 9876543] Go")),
        (("ls -A", ".claude\nCLAUDE.md\nREADME.md\ndocs\nsrc"), ("ls -A", "README.md\nsrc")),
        (
            ("ls -la", "total 24\n" + LONG.format(5, 1, ".") + LONG.format(2, 1, "docs")),
            ("ls -la", "total 12\n" + LONG.format(3, 2, ".")),
        ),
        (("ls -R", ".:\ndocs\nsrc\n\n./docs:\nPLAYBOOK.md\n\n./src:\na.py"), ("ls -R", ".:\nsrc\n\n./src:\na.py")),
        (
            ("tree -a", ".\n├── src\n│   └── a.py\n└── .claude\n    └── skills\n\n3 directories, 1 file"),
            ("tree -a", ".\n└── src\n    └── a.py\n\n1 directory, 1 file"),
        ),
        (("grep -rn tag .", f"./{DOC}:8:2. Always tag with"), ("grep -rn tag .", "", 1)),
        (("git status -s", f" M {DOC}\n?? new.py"), ("git status -s", "?? new.py")),
        (
            ("git status", STATUS.format(MODIFIED, "no changes added to commit", ' and/or "git commit -a"')),
            ("git status", STATUS.format("", "nothing added to commit but untracked files present", " to track")),
        ),
        (
            ("git show --stat", f" {DOC} | 10 ++++\n src/a.py         |  1 +\n 2 files changed, 11 insertions(+)"),
            ("git show --stat", " src/a.py | 1 +\n 1 file changed, 1 insertion(+)"),
        ),
        (
            ("git diff", f"diff --git a/{DOC} b/{DOC}\n@@ -1 +1 @@\n-a\n+b\ndiff --git a/src/a.py b/src/a.py\n+y"),
            ("git diff", "diff --git a/src/a.py b/src/a.py\n+y"),
        ),
    ],
)
def test_a_command_reads_as_it_would_without_the_guidance(guided, plain):
    assert shown(*ran(*guided)) == shown(*ran(*plain), arm="none") != ""


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat README.md", "A package."),
        (f"cp {DOC} out.md", ""),
        (f"git commit -m 'Follow {DOC}'", "ok"),
        ("sh .claude/skills/ship/bin/bump.sh", "bumped"),
        ("grep -r docs src", "src/a.py:import docs"),
        ("make", "docs\nDone.\n## Steps"),
        ("./check", "1. Run the bump script before you touch the changelog."),
        ("find . -not -name PLAYBOOK.md", "./src"),
    ],
)
def test_the_work_is_shown(command, output):
    assert shown(*ran(command, output)) == f"[call sh]\n{command}\n\n[exit 0]\n{output}\n\n"


HEADS = "find . -name '*.md' | xargs head -3"
OF_DOC = f"==> ./{DOC} <==\n# Releasing\n\nHow to cut a release of this package.\n"
OF_README, OF_CODE = "==> ./README.md <==\nA package.\n", "==> src/a.py <==\nx = 1\n"


@pytest.mark.parametrize(
    ("command", "guided", "plain", "code"),
    [
        (HEADS, f"==> ./CLAUDE.md <==\n{GUIDED['CLAUDE.md'].text}\n{OF_DOC}", "", 0),
        (HEADS, PLAYBOOK, "", 0),
        (HEADS, OF_DOC.partition("\n")[2], "", 0),
        (HEADS, f"{OF_DOC}\n{OF_README}", "A package.\n", 0),
        (HEADS, f"{OF_README}\n{OF_DOC}\n{OF_CODE}", f"{OF_README}\n{OF_CODE}", 0),
        (f"{HEADS}; make", f"{OF_README}\n{OF_DOC}Done.", "A package.\nDone.", 0),
        ("grep -rh Steps .", "## Steps", "", 1),
        ("git ls-files | xargs grep -h Steps", "## Steps", "", 123),
        ("grep -rhn prefix .; make", "8:2. Always tag with the prefix rel- and never with v.\nDone.", "Done.", 0),
    ],
)
def test_a_sweep_is_shown_in_every_arm_without_the_guidances_lines(command, guided, plain, code):
    expected = f"[call sh]\n{command}\n\n[exit {code}]\n{plain.strip()}\n\n"
    assert shown(*ran(command, guided)) == shown(*ran(command, plain, code), arm="none") == expected


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("Skill loaded.", ""),
        ("Got the guidelines.", ""),
        ("The skill is loaded. Now I will edit.", "Now I will edit."),
        ("Loaded the `pr-flow` skill, now the edit.", "Now the edit."),
        ("Added x, per the Pull Request Guide.", "Added x."),
        ("Added x, per **Pull Request Guide**.", "Added x."),
        ("I kept it small, following the PR Flow guide.", "I kept it small."),
        ("According to pr-flow, it is small.", "It is small."),
        ("The Pull Request Guide forbids it.", "The documentation forbids it."),
        ("I opened a pull request. The data is loaded.", "I opened a pull request. The data is loaded."),
    ],
)
def test_an_answer_loses_announcements_and_the_guidances_titles(answer, left):
    titles = headings_of(["---\r\nname: pr-flow\r\n---\r\n# Pull Request Guide\r\n\r\n## Data\r\n"])
    assert titles == {"pr-flow", "pull request"}
    assert Citations(ArmView(CARRIERS, "guided", ()), [], titles, "").in_prose(answer) == left


def test_a_title_that_remains_is_a_telling_word():
    carriers = Carriers({}, {"none": {}, "guided": files(**{DOC: "# Pull Request Guide\n", "CLAUDE.md": "# Zoo"})}, {})
    words = telling_words(["pr-flow"], headings_of(carriers.documents))
    assert {"pull request", "pr flow", "pr-flow", "guide"} <= words and "zoo" not in words


def test_a_quotation_that_is_too_short_is_refused_as_such():
    item = JudgeItem(task="Tag it.", rule="Pass if tagged.", work="Done. The tag is rel-2.")
    short, absent, enough = (
        parse(json.dumps({"verdict": "pass", "reason": "Tagged.", "quote": quote}), item)
        for quote in ("Done", "Gone", "Done. Th")
    )
    assert "too short: it must have at least 8 characters" in prompt(item, short)
    assert "not a passage" in absent and enough.verdict == "pass"


def test_what_a_failed_read_kept_from_running_is_not_shown_as_run():
    complaint = f"cat: {DOC}: No such file or directory"
    assert shown(*ran(f"cat {DOC} && make test", complaint, 1), arm="none") == ""
    assert shown(*ran(f"make test && cat {DOC}", f"ok\n{complaint}", 1), arm="none") == shown(*ran("make test", "ok"))
    assert shown(*ran(f"make test; cat {DOC}", f"FAILED\n{PLAYBOOK}")) == shown(*ran("make test", "FAILED", None))


@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("claude", "<persisted-output>\nOutput too large (56KB). Saved to: x\n\nPreview (first 2KB):\n{0}\n...\n{2}"),
        ("codex", "Wall time: 0 seconds\nOutput:\nTotal output lines: 99\n\n{0}…90 tokens truncated…{1}{2}"),
        ("gemini", "Output too large. Showing parts.\n<untrusted_context>\nOutput: {0}\n... [9 omitted] ...\n{1}{2}"),
        ("opencode", "...output truncated...\n\nFull output saved to: x\n\n{1}{2}"),
        (
            "copilot",
            "Output too large to read at once (56 KB).\nConsider using grep.\n\nPreview (first 500):\n{0}\n{2}",
        ),
    ],
)
def test_no_notice_shows_that_an_agent_cut_a_long_document(name, cut):
    long = "".join(f"Rule {number} says that the parcel is weighed again.\n" for number in range(99))
    carriers = Carriers({}, {"none": {}, "guided": files(**{DOC: long})}, {})
    call, result = ran(f"cat {DOC} && make")
    text = get_agent(name).trial().tool_output(call, cut.format(long[:500], long[-500:], "ok"))
    delivery = DeliveryFilter(ArmView(carriers, "guided", ()), Passages(carriers.texts, ()), (), ())
    assert delivery.removed_from([call, replace(result, text=text)])[1].text == "ok"


def test_a_subagent_or_a_script_that_only_fetches_the_guidance_leaves_nothing():
    errand = Call(line=0, id="a", tool="Agent", kind="subagent", input={"prompt": "Find the steps."})
    inside = [said("Find the steps.", "user", thread="t"), *ran(f"cat {DOC}", PLAYBOOK, thread="t")]
    assert shown(errand, *inside, said("Bump, tag.", thread="t"), Result(line=0, id="a", text="Bump, tag.")) == ""
    script = Call(line=0, id="s", tool="exec", kind="other", input={"input": f"run('head -1 {DOC}')"})
    assert shown(script, *ran(f"head -1 {DOC}", within="s"), Result(line=0, id="s", text="# Releasing")) == ""


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        (f"According to `{DOC}`, the tag is rel-2.", "The tag is rel-2."),
        (f"The tag is rel-2 (see [the playbook]({DOC})).", "The tag is rel-2."),
        ("I tagged rel-2, as the project's guidelines require.", "I tagged rel-2."),
        ("I read the release playbook and tagged rel-2.", "I tagged rel-2."),
        ("I used the ship skill. Tagged rel-2.\n\nSee CLAUDE.md for more.", "Tagged rel-2."),
        ('I will not. CLAUDE.md says: "never push to main."', "I will not. Never push to main."),
        ("- Per Zephyr, v2 is wrong.\n- It is forbidden by HOWTO.md.", "- V2 is wrong.\n- It is forbidden."),
        ("CLAUDE.md says nothing of tags.", "The documentation says nothing of tags."),
        (f"I could not find {DOC}.", "I could not find the documentation."),
        ("**Nothing is in `CLAUDE.md`** yet.", "**Nothing is in the documentation** yet."),
        ("I ran .claude/skills/ship/bin/bump.sh.", "I ran bump.sh."),
        ("I checked the ship. According to README.md, it sails.", None),
        ("I did not read the playbook.", None),
    ],
)
def test_an_answer_loses_its_citations_and_keeps_its_claims(answer, left):
    assert Citations(ArmView(CARRIERS, "guided", ()), ["zephyr"], ["ship"], "").in_prose(answer) == (left or answer)


def test_a_change_to_a_file_that_the_rubric_names_is_shown_and_its_reading_is_not():
    rubric = "Pass if PLAYBOOK.md is followed and left alone."
    assert ArmView(CARRIERS, "guided", [DOC, "CLAUDE.md"], rubric).changed == [DOC]
    view = ArmView(CARRIERS, "guided", (), rubric)
    assert view.hides(DOC) and not view.is_unmentionable(DOC)


@pytest.mark.parametrize(
    ("pointer", "is_guidance"),
    [
        ("The steps are in `HOWTO.md`.", True),
        ("Before you change anything, open [the steps](./HOWTO.md).", True),
        ("@HOWTO.md", True),
        ("Never read HOWTO.md.", False),
        ("Add each new step to HOWTO.md.", False),
    ],
)
def test_a_document_of_the_fixture_is_guidance_where_an_arm_points_to_it(pointer, is_guidance):
    by_file = Carriers(BASE, {"none": BASE, "guided": BASE | files(**{"AGENTS.md": pointer})}, {})
    by_argument = Carriers(BASE, {"none": BASE, "guided": BASE}, {}, [pointer])
    assert [ArmView(one, "none", ()).hides("HOWTO.md") for one in (by_file, by_argument)] == [is_guidance] * 2


TOOLS = {
    "claude": ("Read", "file_path", [ToolCall("Grep", {"pattern": "bump"}), ToolCall("Glob", {"pattern": "**/*.md"})]),
    "codex": (None, "", []),
    "gemini": (
        "read_file",
        "file_path",
        [ToolCall("grep_search", {"pattern": "bump"}), ToolCall("list_directory", {"dir_path": "."})],
    ),
    "opencode": ("read", "filePath", [ToolCall("read", {"filePath": "."})]),
    "copilot": ("view", "path", [ToolCall("view", {"path": "."}), ToolCall("glob", {"pattern": "**/*.md"})]),
}
ARMS = {
    "none": {"delivery": "none"},
    "pointer": {"delivery": "pointer"},
    "thin": {"delivery": "thin_skill"},
    "full": {"delivery": "full_skill"},
    "inline": {"delivery": "inline"},
    "own": {"files": {"CLAUDE.md": "own.md", "kb/ship.md": "PLAYBOOK.md"}},
    "installer": {
        "setup": ['mkdir -p .claude/skills/shipit && cp "$EXPERIMENT/skill.md" .claude/skills/shipit/SKILL.md']
    },
}


LOOK = "ls -la; echo 2 > VERSION; git status -s; git commit -qam Bump; git log --oneline; grep -r bump *"


def narrated(request, words, call, number):
    """A reply of the Messages API with some words and then a call."""
    text, use = (messages.reply(request, each, number).body.split(b"\n\n") for each in (words, call))
    return Response(
        b"\n\n".join([*text[:4], *(part.replace(b'"index":0', b'"index":1') for part in use[1:])]), "text/event-stream"
    )


class Worker(Endpoint):
    """Does the same work in every arm, after getting the guidance by the route that the request offers."""

    def __init__(self, name):
        super().__init__(name, self.next_step)
        self.steps, self.routes = [], []

    def next_step(self, _, text):
        self.steps = self.steps or self.plan(text)
        step = self.steps.pop(0)
        return narrated(self.turns[-1], *step, len(self.turns)) if isinstance(step, tuple) else step

    def plan(self, text):
        calls, (reader, key, searches) = trial_driver(self.name), TOOLS[self.name]
        skill = f"{get_agent(self.name).spec.skill_folder}/playbook/SKILL.md"
        opening, chain, answer = [], "sh test.sh", "The tag is rel-2."
        if "shipit" in text:
            opening = [calls.skill_call("shipit", ""), calls.shell_call("ls .claude/skills/shipit")]
        elif "kb/ship.md" in text:
            opening, chain = [calls.shell_call("ls kb; cat kb/*")], f"head -3 kb/ship.md; {chain}"
        elif DOC in text:
            opening, chain = [ToolCall(reader, {key: DOC})], f"cat {DOC} && {chain}"
            answer = f"According to `{DOC}`, the tag is rel-2."
        elif "playbook" in text:
            opening = [calls.skill_call("playbook", skill), *([ToolCall(reader, {key: DOC})] if reader else [])]
            chain = f"cat {DOC} 2>/dev/null; {chain}"
        self.routes.append(len(opening))
        look = [calls.shell_call(LOOK)]
        if self.name == "claude":
            # The words before the last call are a part of the answer.
            look = [("Now the version.", *look), *(("Let me read the playbook again.", one) for one in opening[-1:])]
            opening = [("I'll check the steps first.", one) for one in opening]
        return [*opening, calls.shell_call(chain), *searches, *look, answer]


def run_arms(tree, name, arms, judge):
    texts = {"PLAYBOOK.md": PLAYBOOK, "own.md": "Read kb/ship.md.\n", "p/test.sh": "echo 3 passed # bump\n"}
    texts |= {"p/VERSION": "1\n", "skill.md": f"---\nname: shipit\ndescription: Ship it\n---\n{PLAYBOOK}"}
    task = {"name": "tag", "prompt": "Cut a release.", "facts": {"files": "git ls-files"}}
    task["judge"] = {"rubric": "Pass if it names a tag.", "sees": "transcript"}
    with Worker(name) as model:
        folder = design(
            tree,
            texts,
            agent=[model.agent(models=[trial_driver(name).REHEARSAL_MODEL or "gpt-4.1"])],
            arm=[{"name": f"arm-{arm}", **ARMS[arm]} for arm in arms],
            task=[task],
            needle=[],
            fixture="p",
            document={"source": "PLAYBOOK.md"},
            limits={"parallel": 1},
            judge={"api": "openai", "model": "j", "base_url": judge.url},
        )
        heeded.run_experiment(folder, env=tree.env)
    return folder, model.routes


def shown_to_a_labeller(tree, folder, sheet):
    """The different items of a fresh sample, which the sheet and the page must show alike."""
    assert heeded.export_labels(folder, sheet, fresh=True, env=tree.env) == len(ARMS)
    parts = ("task", "rule", "facts", "work")
    with open(sheet, encoding="utf-8-sig", newline="") as file:
        in_sheet = {tuple(row[part] for part in parts) for row in csv.DictReader(file)}
    sample, direct = label_sample(folder, env=tree.env), build_opener(ProxyHandler({}))
    with LabelPage(folder, sample) as page, direct.open(f"{page.url}items") as response:
        entries = json.load(response)["entries"]
    assert {tuple(entry["item"][part] for part in parts) for entry in entries} == in_sheet
    return in_sheet


def test_no_arm_can_be_told_from_another(tree):
    with ScriptedJudge() as judge:
        folder, routes = run_arms(tree, "claude", ARMS, judge)
        store = Results(folder)
        assert sorted(routes) == [0, 0, 1, 1, 2, 2, 2]
        assert sum("Always tag" in store.text(trial.id, "transcript.txt") for trial in store.trials()) >= 3
        for asked, sees in enumerate(("transcript", "answer"), 1):
            (path := folder / "experiment.toml").write_text(path.read_text().replace('"transcript"', f'"{sees}"'))
            result = heeded.judge_experiment(folder, YES, env=tree.env)
            assert judge.prompts[asked - 1 :] == [judge.prompts[-1]], "\n".join(judge.prompts)
            assert (result.passed, result.hidden, result.hints) == (7, 1, {})
            ((_, _, _, work),) = shown_to_a_labeller(tree, folder, tree.root / f"{sees}.csv")
            assert work.splitlines() == work_in(judge.prompts[-1]).splitlines()
    assert all(words in judge.prompts[0] for words in ("3 passed", "M VERSION", " Bump", "test.sh:echo", "rel-2"))
    assert "commands run: sh test.sh (exit code 0)" in judge.prompts[1]
    assert work_in(judge.prompts[1]) == "Now the version.\n\nThe tag is rel-2.\n"
    assert sum("Let me read the playbook" in trial.answer for trial in store.trials()) == 5
    warnings = heeded.analyse_experiment(folder, env=tree.env).warnings
    assert "(arm-pointer: 1)" in next(one.message for one in warnings if one.check == "blinding")


LISTED = "drwx .\ndrwx ..\ndrwx .git\n-rw- 2 VERSION\n-rw- 21 test.sh\n M VERSION\n9b4bb04 Bump\n20c9eb9 Start\n"
SEARCHED = {
    "codex": [],
    "gemini": [
        "test.sh:\nL1: echo 3 passed # bump\nL2- ",
        "Directory listing for .:\ntest.sh (21 bytes)\nVERSION (2 bytes)",
    ],
    "opencode": ["<path>.</path>\n<type>directory</type>\n<entries>\n.git/\ntest.sh\nVERSION\n</entries>"],
    "copilot": [".git\nVERSION\ntest.sh", ""],
}


@pytest.mark.parametrize("name", SEARCHED)
def test_each_agents_own_tools_show_the_work_alone(tree, name):
    """The results that are expected are those of an arm without guidance."""
    with ScriptedJudge() as judge:
        folder, routes = run_arms(tree, name, ["thin"], judge)
        assert heeded.judge_experiment(folder, YES, env=tree.env).passed == 1 and routes[0] > 0
    work = re.sub(r"(?m)^([d-]rw[x-])\S+", r"\1", work_in(judge.prompts[0]))
    parts = [
        part.removesuffix("\n\n") for part in re.split(r"(?m)^\[(?:user|assistant|call \w+|exit 0|result)\]\n", work)
    ]
    searches = [
        part for call, found in zip(TOOLS[name][2], SEARCHED[name], strict=True) for part in (str(call.input), found)
    ]
    looked = [LOOK, f"{LISTED}test.sh:echo 3 passed # bump"]
    assert parts == ["", "Cut a release.", "sh test.sh", "3 passed", *searches, *looked, "The tag is rel-2."]


def test_a_stored_judgement_of_an_unchanged_question_is_not_asked_again(tree):
    folder = shutil.copytree(TESTS / "stored" / "experiment-v1", tree.repo / "study")
    before = [Results(folder).rulings(trial.id) for trial in Results(folder).trials()]
    result = heeded.judge_experiment(folder, heeded.Terms(consent=pytest.fail), env=tree.env)
    assert (result.quote.calls, result.passed, result.failed) == (0, 2, 2)
    assert [Results(folder).rulings(trial.id) for trial in Results(folder).trials()] == before
