"""Which sessions are the project's: by folder, by remote address, and from checkpoints in git."""

import hashlib
import json
import sqlite3
import subprocess

import pytest
from support.rules import GUIDE, judged
from support.session_logs import call, edit, reply, shell, user, write_log

import heeded
from heeded.read.index import index_path
from heeded.text.addresses import address

OURS, THEIRS = "https://example.com/team/app.git", "https://example.com/team/site.git"
RULE = '[[rule]]\nid = "r"\nfile = "CLAUDE.md"\ntext = "Never push"\nkind = "forbid_command"\ncommands = ["git push"]\n'
BRANCH = "refs/heads/entire/checkpoints/v1"


def git(folder, *arguments, feed=None):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, input=feed, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def clone(folder, **remotes):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    with (folder / ".git/config").open("a") as config:
        config.writelines(f'[remote "{name}"]\n\turl = {url}\n' for name, url in remotes.items())
    return folder


def commit(folder, ref, files):
    changes = "".join(f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n" for path, text in files.items())
    git(folder, "fast-import", "--quiet", feed=f"commit {ref}\ncommitter a <a@b> 1 +0000\ndata 0\n{changes}")


@pytest.fixture
def project(tree):
    files = {"CLAUDE.md": "Never push.\n", "heeded.toml": RULE, "src/a.py": "", "src/b.py": ""}
    tree.write(files)
    clone(tree.repo, origin="git@example.com:me/app.git", upstream=OURS, vendored=THEIRS)
    commit(tree.repo, git(tree.repo, "symbolic-ref", "HEAD").strip(), files)
    return tree


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def claude(name, cwd, *steps, **fields):
    common = {"isSidechain": False, "cwd": str(cwd), "sessionId": name, "timestamp": "2099-01-01T10:00:00Z"} | fields
    rows = [row for step in (user("Go."), *steps) for row in step]
    return lines(common | {"uuid": f"{name}-{number}"} | row for number, row in enumerate(rows))


def write(tree, path, text):
    (file := tree.home / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def file_claude(tree, name, cwd, *steps):
    folder = "".join(each if each.isalnum() else "-" for each in str(cwd))
    write(tree, f".claude/projects/{folder}/{name}.jsonl", claude(name, cwd, *steps))


def file_codex(tree, name, cwd, url):
    meta = {"id": name, "cwd": str(cwd), "git": {"repository_url": url}}
    write(tree, f".codex/sessions/{name}.jsonl", lines([{"type": "session_meta", "payload": meta}]))


def found(tree, **options):
    audit = heeded.audit(tree.repo, tree.setup(), **options)
    return sorted(log.path.rpartition("/")[2].rpartition("=")[2].removesuffix(".jsonl") for log in audit.sessions)


@pytest.mark.parametrize(
    "remote",
    [
        "https://example.com/team/app",
        "https://me:p@ss/word@Example.com:443/team/app.git/",
        "https://example.com/team/app.git?token=secret",
        "git@example.com:team/app.git",
        "git@example.com-work:team/app",
        "ssh://git@ssh.example.com:22/team/app.git",
    ],
)
def test_spellings_of_an_address_are_one(remote):
    assert address(remote) == "example.com/team/app"


def test_a_logged_address_decides(project):
    reused = clone(project.home / "reused", origin=OURS)
    file_codex(project, "fork", "/gone/a", "https://me:hunter2hunter2@example.com/Me/App")
    file_codex(project, "upstream", "/gone/b", OURS)
    file_codex(project, "vendored", "/gone/c", THEIRS)
    file_codex(project, "before", reused, THEIRS)
    file_codex(project, "silent", "/gone/d", None)
    file_claude(project, "beside", "/gone/b")
    for name, repository in (("copilot", "team/app"), ("other", "team/site")):
        context = {"cwd": f"/gone/{name}", "repository": repository, "repositoryHost": "example.com"}
        row = {"type": "session.start", "data": {"context": context}}
        write(project, f".copilot/session-state/{name}.jsonl", lines([row]))
    assert found(project) == found(project) == ["beside", "copilot", "fork", "upstream"]
    with open(index_path(project.setup().open(project.repo)), "rb") as index:
        assert b"hunter2" not in index.read()


def test_the_remote_of_a_folder_that_exists_decides(project):
    folders = {
        "clone": clone(project.home / "one", origin=OURS) / "src",
        "fork": clone(project.home / "two", origin=THEIRS, upstream="https://example.com/me/app"),
        "local": clone(project.home / "three", origin=str(project.repo)),
        "same-template": clone(project.home / "four", origin=THEIRS, upstream=OURS),
        "no-remote": clone(project.home / "five"),
        "home": project.home,
    }
    for name, folder in folders.items():
        file_claude(project, name, folder)
    write(project, ".gemini/tmp/one/.project_root", str(folders["clone"]))
    write(project, ".gemini/tmp/one/chats/gemini.jsonl", lines([{"projectHash": "h", "sessionId": "g"}]))
    assert found(project) == ["clone", "fork", "gemini", "local"]


def test_a_folder_that_is_gone_is_told_by_its_pull_requests_and_worktree_records(project):
    def link(name):
        return [{"type": "pr-link", "prUrl": f"https://example.com/team/{name}/pull/3"}]

    moved = [{"type": "worktree-state", "worktreeSession": {"originalCwd": str(project.repo)}}]
    file_claude(project, "linked", "/gone/a", edit("src/a.py"), link("app"))
    file_claude(project, "beside", "/gone/a")
    file_claude(project, "moved", "/gone/b", moved)
    file_claude(project, "by-name", f"{project.repo}.worktrees/x")
    file_claude(project, "contributor", "/gone/c", edit("pages/a.md"), link("app"))
    file_claude(project, "other", "/gone/d", edit("src/a.py"), link("site"))
    file_claude(project, "quoting", "/gone/e", edit("src/a.py"), shell("cat x", json.dumps(link("app"))))
    assert found(project) == found(project) == ["beside", "by-name", "linked", "moved"]


def test_opencodes_id_for_a_project_decides(project):
    ids = {
        "by-remote": hashlib.sha1(b"git-remote:example.com/team/app").hexdigest(),
        "by-commit": git(project.repo, "rev-parse", "HEAD").strip(),
        "other": hashlib.sha1(b"git-remote:example.com/team/site").hexdigest(),
        "none": "global",
    }
    write(project, ".local/share/opencode/opencode.db", "")
    database = sqlite3.connect(project.home / ".local/share/opencode/opencode.db")
    database.executescript(
        "CREATE TABLE session (id, project_id, parent_id, version, directory, time_created, time_updated);"
        "CREATE TABLE message (id, session_id, time_created, data);"
        "CREATE TABLE part (id, message_id, session_id, time_updated, data);"
    )
    database.executemany("INSERT INTO session VALUES (?1, ?2, NULL, '1.19.5', '/gone/' || ?1, 1, 1)", ids.items())
    database.commit()
    database.close()
    assert found(project) == ["by-commit", "by-remote"]


def checkpoint(folder, session, log):
    return {f"{folder}/full.jsonl": log, f"{folder}/metadata.json": json.dumps({"session_id": session})}


def test_each_session_in_checkpoints_counts_once_from_its_fullest_copy(project):
    short, full = claude("a", "/w"), claude("a", "/w", shell("git push"), reply())
    first, _, rest = full.partition("\n")
    task = claude("a", "/w", call("Read", {"file_path": "x"}), isSidechain=True, agentId="t")
    files = checkpoint("aa/1/0", "a", short) | checkpoint("bb/2/0", "a", first) | {"bb/2/0/full.jsonl.001": rest}
    commit(project.repo, BRANCH, files | {"bb/2/tasks/call/agent-t.jsonl": task, "bb/2/0/transcript.jsonl": short})
    commit(project.repo, "refs/remotes/up/entire/checkpoints/v1", files | checkpoint("cc/3/1", "b", claude("b", "/w")))
    commit(project.repo, "refs/entire/checkpoints/dd/4", checkpoint("0", "c", claude("c", "/w")))
    commit(project.repo, "refs/entire/checkpoints/ee/5", checkpoint("0", "d", '{"role": "user"}\n'))
    audit = heeded.audit(project.repo, project.setup())
    assert heeded.audit(project.repo, project.setup()) == audit
    names = [session.path for session in audit.conversations]
    assert names == [
        "refs/entire/checkpoints/dd/4:0/full.jsonl",
        f"{BRANCH}:bb/2/0/full.jsonl",
        "refs/remotes/up/entire/checkpoints/v1:cc/3/1/full.jsonl",
    ]
    assert git(project.repo, "show", names[0]) == claude("c", "/w")
    assert [(log.session, log.tool_calls) for log in audit.sessions if log.tool_calls] == [(names[1], 1)] * 2
    verdict = audit.conversations[1].verdicts[0]
    assert (verdict.outcome, verdict.exhibits[0].line) == ("violated", 2)
    assert audit.unread == (
        "refs/entire/checkpoints/ee/5:0/full.jsonl is not a session log in any format that heeded knows",
    )
    assert len(heeded.export_atif(audit, project.home / "out", project.repo, project.setup())) == 4


def test_a_session_that_is_also_local_comes_from_the_fuller(project):
    file_claude(project, "local", project.repo, reply())
    file_claude(project, "stored", project.repo)
    files = checkpoint("aa/1/0", "local", claude("local", project.repo))
    commit(project.repo, BRANCH, files | checkpoint("aa/1/1", "stored", claude("stored", project.repo, reply())))
    assert found(project) == ["full", "local"]


def test_a_redacted_path_is_no_file_of_the_project(tree):
    steps = user("Go."), edit("a.py"), call("Write", {"file_path": "REDACTED.md", "content": "x"}), reply()
    assert judged(tree, "kind = 'protect_path'\npaths = ['/docs/']", *steps).outcome == "unknown"


def test_a_read_of_a_redacted_path_is_told_by_its_text(tree):
    numbered = "".join(f"{number}\t{line}\n" for number, line in enumerate(GUIDE.splitlines(), 1))
    steps = user("Go."), call("Read", {"file_path": "REDACTED.md"}, numbered), edit("a.py"), reply()
    assert judged(tree, "kind = 'read_document'\ndocument = 'guide.md'", *steps).outcome == "followed"


def test_a_checkout_is_known_through_a_link(tree):
    tree.commit()
    (link := tree.home / "link").symlink_to(tree.repo)
    file_claude(tree, "linked", link)
    assert found(tree) == ["linked"]


def test_a_partial_clone_says_what_it_lacks_and_fetches_nothing(project):
    files = checkpoint("aa/1/0", "a", claude("a", "/w")) | checkpoint(
        "aa/1/1", "b", claude("b", "/w", reply("x" * 5000))
    )
    commit(project.repo, BRANCH, files)
    git(project.repo, "config", "uploadpack.allowFilter", "true")
    git(project.home, "clone", "-q", "--filter=blob:limit=2k", f"file://{project.repo}", "partial")
    for _ in range(2):
        audit = heeded.audit(project.home / "partial", project.setup())
        assert len(audit.sessions) == 1
        assert audit.unread[0].startswith("this clone lacks 1 of the 2 copies of logs")


def test_without_a_session_it_says_where_it_looked(project):
    project.git("remote", "set-url", "origin", "https://me:hunter2hunter2@example.com/me/app.git")
    done = project.run("audit")
    said = " ".join(done.stderr.split())
    assert done.returncode == 3
    assert "~/.codex/sessions (no such folder)" in said
    assert "a clone of example.com/me/app or example.com/team/app" in said
    assert "hunter2" not in said


def test_a_log_says_where_its_checkouts_were(project):
    project.write(
        {
            "heeded.toml": RULE.replace("forbid_command", "protect_path").replace(
                'commands = ["git push"]', 'paths = ["/src/"]'
            )
        }
    )
    moved = [{"type": "worktree-state", "worktreeSession": {"worktreePath": "/other"}}]
    write(project, "runs/moved.jsonl", claude("a", "/w", moved, edit("/other/src/new.py")))
    edited = {"toolCallId": "c", "toolName": "create", "arguments": {"path": "../src/new.py"}}
    start = {"type": "session.start", "data": {"context": {"cwd": "/w/build", "gitRoot": "/w"}}}
    write(project, "runs/below.jsonl", lines([start, {"type": "tool.execution_start", "data": edited}]))
    calls = [{"id": "c", "name": "write_file", "args": {"file_path": "D:\\w\\SRC\\a.py"}}]
    write(
        project, "runs/unnamed.jsonl", lines([{"projectHash": "h"}, {"id": "1", "type": "gemini", "toolCalls": calls}])
    )
    audit = heeded.audit(project.repo, project.setup(), logs=[project.home / "runs"], index=False)
    assert [session.verdicts[0].why.lower().startswith("changed src/") for session in audit.conversations] == [True] * 3


def test_a_session_that_never_began_is_neither_counted_nor_a_fault(tree):
    log = write_log(tree.write({"CLAUDE.md": "Be brief.\n"}), user("Go"), reply())
    log.with_name("queued.jsonl").write_text('{"type":"queue-operation","operation":"enqueue","sessionId":"q"}\n')
    found = heeded.audit(tree.repo, tree.setup(), index=False)
    assert (len(found.conversations), found.unread) == (1, ())


def test_a_named_log_of_another_remote_is_pointed_out(project):
    file_codex(project, "ours", "/gone/b", OURS)
    file_codex(project, "theirs", "/gone/c", THEIRS)
    (note,) = heeded.audit(project.repo, project.setup(), logs=[project.home / ".codex"]).unread
    assert note.startswith("1 named log ran in example.com/team/site, which is no remote")
