"""The comment on a pull request, and the action that posts it."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import oryaml
import pyromark
import pytest
from support import CHECKOUT

import heeded
from heeded.render.comments import comparison_comment

RULES = (
    "# Style\n- Use tabs for indenting.\n- Keep functions small and plain.\n- Tag each release first.\n- Sign it too.\n"
)
BEFORE = {"AGENTS.md": RULES, "CLAUDE.md": "@AGENTS.md\n"}
AFTER = {
    "AGENTS.md": (
        "# Style\n- Use tabs for indenting.\n- Keep functions small and very plain.\n\n# More\n- Write docs.\n"
    ),
    "CLAUDE.md": "@AGENTS.md\n- Tag each release first.\n",
}
HOSTILE = "Ask @team | <img src=x> [a](https://a.invalid) www.b.invalid #12 GH-3 `x` </details> $(touch pwned) <!--"
STEPS = {step.get("id"): step for step in oryaml.loads((CHECKOUT / "action.yml").read_text())["runs"]["steps"]}


def test_three_commands_give_one_account_of_a_change(tree):
    heeded.lock(tree.write(BEFORE).repo, tree.setup())
    tree.commit()
    tree.write(AFTER)
    for command in (("check", "--against", "HEAD"), ("scan", "--against", "HEAD"), ("diff", "HEAD")):
        text = tree.run(*command, "--format", "markdown").stdout
        assert "| added | reworded | moved | removed | newly cut | no longer arriving |" in text
        assert re.search(r"\| Claude Code \| \d+ \(\+\d+\) \| 1 \| 1 \| 1 \| 1 \| 0 \| 0 \|", text)
        assert re.search(r"\| Codex \| \d+ \(-\d+\) \| 1 \| 1 \| 0 \| 1 \| 0 \| 1 \|", text)
        assert "- **Removed**: 1 instruction in AGENTS.md.\n  - “Sign it too.”" in text


def test_two_records_are_compared_by_file(tree):
    (tree.root / "a.json").write_text(tree.write(BEFORE).run("--format", "json").stdout)
    text = tree.write(AFTER).run("diff", tree.root / "a.json", "--agent", "codex", "--format", "markdown").stdout
    assert re.search(r"B has -\d+ tokens.*\n(?:.*\n)*  - Project: AGENTS.md: its text differs", text)


def comment_on(tree, files):
    tree.write(BEFORE).commit()
    return "\n".join(comparison_comment(heeded.compare(tree.write(files).repo, "HEAD", tree.setup()), HOSTILE))


def test_users_text_stays_text(tree):
    folder = HOSTILE.replace("/", " ")
    text = comment_on(tree, {"AGENTS.md": f"{RULES}- {HOSTILE}\n", f"{folder}/AGENTS.md": "@gone.md\nRead this.\n"})
    page = pyromark.html(text, options=pyromark.Options.ENABLE_TABLES)
    assert all(re.fullmatch("h3|p|strong|code|ul|li|t[a-z]+", tag) for tag in re.findall(r"<(\w+|!)", page))
    assert not re.search(r"@|://|www\.|#\d|GH-\d", re.sub("<code>.*?</code>", "", page))
    assert re.sub("</?code>", "", page).count(HOSTILE.replace("<", "&lt;").replace(">", "&gt;")) == 1


def test_a_large_change_fits_into_a_comment(tree):
    rules = {f".claude/rules/r{n}.md": "".join(f"- {n} {k} {'<ä>_' * 60}\n" for k in range(6)) for n in range(150)}
    text = comment_on(tree, rules | {f".claude/rules/b{n}.md": f"@./gone{n}{'_' * 200}.md\n" for n in range(150)})
    assert (len(text.encode()) < 65_536, text.count(" more; `--format json` has all.")) == (True, 2)


class GitHub(BaseHTTPRequestHandler):
    """Stands in for the API, as a workflow's token sees it."""

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        found = re.fullmatch(r"/repos/o/r/issues/7/comments\?per_page=100&page=(\d+)", self.path)
        start = 100 * (int(found[1]) - 1) if found else 0
        self.answer(*((200, self.server.comments[start : start + 100]) if found else (403, {})))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        comments = self.server.comments
        if self.headers["Authorization"] != "Bearer may-write":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        if (self.command, self.path) == ("POST", "/repos/o/r/issues/7/comments"):
            comments.append({"id": len(comments) + 1, "user": {"login": "actions[bot]", "type": "Bot"}, "body": body})
        else:
            comments[int(self.path.removeprefix("/repos/o/r/issues/comments/")) - 1]["body"] = body
        return self.answer(200, {})

    do_PATCH = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def run_step(tree, github, name, folder=None, **more):
    env = tree.env | dict.fromkeys(STEPS[name]["env"], "") | {"PYTHON": sys.executable, "RUNNER_TEMP": str(tree.root)}
    env |= {"GITHUB_API_URL": f"http://127.0.0.1:{github.server_port}", "GITHUB_ACTION_PATH": str(CHECKOUT)}
    env |= {"GITHUB_REPOSITORY": "o/r", "GITHUB_WORKFLOW": "CI", "GITHUB_JOB": "gate", "PULL_REQUEST": "7"}
    env |= {"GITHUB_STEP_SUMMARY": str(tree.root / "summary"), "TOKEN": "may-write", **more}
    command = ["bash", "-eo", "pipefail", "-c", STEPS[name]["run"]]
    return subprocess.run(command, cwd=folder or tree.repo, env=env, capture_output=True, text=True)


def test_the_action_reports_a_pull_request_from_a_shallow_clone_even_if_it_locks_again(tree, github):
    heeded.lock(tree.write(BEFORE).repo, tree.setup())
    tree.commit()
    heeded.lock(tree.write(AFTER | {"CLAUDE.md": f"@AGENTS.md\n- {HOSTILE}\n"}).repo, tree.setup())
    event = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_SHA": tree.commit(), "COMMENT": "true"}
    tree.git("clone", "-q", "--depth=1", tree.repo.as_uri(), str(tree.root / "clone"))
    assert [run_step(tree, github, name, tree.root / "clone", **event).returncode for name in ("check", "comment")] == [
        0,
        0,
    ]
    (comment,) = github.comments
    assert ("“Sign it too.”" in comment["body"], list(tree.root.rglob("pwned"))) == (True, [])


def test_one_comment_is_kept_up_to_date(tree, github):
    def post(text, **more):
        (tree.root / "heeded-comment.md").write_text(text)
        return run_step(tree, github, "comment", **more)

    quiet = tree.write(BEFORE).run("check", "--format", "markdown").stdout
    assert (post(quiet).stdout, github.comments) == ("", [])
    github.comments += [{"id": number + 1, "user": {"login": "a", "type": "User"}, "body": ""} for number in range(130)]
    post("First.")
    github.comments[0]["body"] = copied = github.comments[-1]["body"]
    post(quiet)
    assert (len(github.comments), github.comments[0]["body"]) == (131, copied)
    assert github.comments[-1]["body"].endswith(quiet)
    done = post("From a fork.", TOKEN="read-only")
    assert (done.returncode, "::warning" in done.stdout, "read-only" in done.stdout + done.stderr) == (0, True, False)


def test_no_script_of_the_action_holds_an_expression_and_only_one_step_has_the_token():
    steps = oryaml.loads((CHECKOUT / "action.yml").read_text())["runs"]["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert [step["id"] for step in steps if "token" in str(step.get("env"))] == ["comment"]
