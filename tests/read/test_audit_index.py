"""The index only ever saves time: whatever happens to it, the audit says what it says without one."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.msgpack import encode
from msgspec.structs import replace
from support import TESTS
from support.mishaps import at_once, killed_at_each_step, on_a_full_disk
from support.session_logs import edit, reply, shell, user, write_log

import heeded
from heeded.followed.audit import analyse
from heeded.followed.audit import run as auditing
from heeded.followed.audit.results import Analysis
from heeded.followed.audit.run import stamper
from heeded.followed.audit.targets import AuditScope
from heeded.loaded.survey import Project
from heeded.model.events import Header
from heeded.read.discovery import find_logs
from heeded.read.index import Index, index_path
from heeded.read.workers import in_parallel
from heeded.system.writing import state_folder

STORED = TESTS / "stored" / "index-v1" / "index.sqlite"
AUDIT = ("audit", "--format", "json")


@pytest.fixture
def project(tree):
    tree.write({"CLAUDE.md": "Never push unasked.\n"})
    tree.logs = [write_log(tree, user("Fix it."), edit("a.py"), shell(f"git push {n}"), reply()) for n in range(30)]
    tree.index = Path(index_path(tree.setup().open(tree.repo)))
    return tree


def audit(tree, **options):
    return heeded.audit(tree.repo, tree.setup(), **options)


def analysed_bytes(tree):
    """How much an audit had to read. Its result is right either way."""
    totals = [0]
    assert audit(tree, progress=lambda _, total: totals.append(total)) == audit(tree, index=False)
    return totals[-1]


def sql(path, statement):
    connection = sqlite3.connect(path)
    connection.executescript(statement)
    connection.close()


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"damaged" * 1000),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2 + 1),
    "a block in the middle": lambda path: overwrite(path, path.read_bytes().index(b"tool_calls"), b"\xff" * 4096),
    "the schema": lambda path: overwrite(path, path.read_bytes().index(b"CREATE TABLE"), b"\xffREATE"),
    "one count": lambda path: overwrite(path, path.read_bytes().index(b"tool_calls") + 10, b"\x07"),
    "a row": lambda path: sql(path, "UPDATE entries SET value = NULL, stamp = 5 WHERE rowid = 3"),
    "another table": lambda path: sql(path, "DROP TABLE entries; CREATE TABLE entries (a)"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_rebuilds_itself(project, damage):
    expected, said = audit(project), []
    DAMAGE[damage](project.index)
    assert audit(project, announce=said.append) == expected
    assert (said, analysed_bytes(project)) == (["the index was damaged, and is being rebuilt"], 0)


def test_a_newer_index_is_left_alone(project):
    expected = project.run(*AUDIT).stdout
    sql(project.index, "PRAGMA user_version = 2")
    before, done = project.index.read_bytes(), project.run(*AUDIT)
    assert (done.returncode, done.stdout, project.index.read_bytes()) == (0, expected, before)
    assert "version 2, which needs a newer heeded" in done.stderr


def test_the_stored_sample_opens(project):
    project.index.parent.mkdir(parents=True)
    shutil.copy(STORED, project.index)
    with Index(project.setup().open(project.repo)) as index:
        header, analysis = (
            index.take("header", "/a.jsonl", "1", Header),
            index.take("analysis", "/a.jsonl", "1", Analysis),
        )
    (verdict,), (log,) = analysis.session.verdicts, analysis.logs
    assert (header.agent, header.cwd) == ("claude", "/home/dev/repo")
    assert (verdict.outcome, verdict.exhibits[0].text, log.documents[0].lines) == ("violated", "git push", ((1, 2),))


def test_only_what_changed_is_read_again(project):
    first, second, third = project.logs[:3]
    assert (analysed_bytes(project), analysed_bytes(project)) == (sum(log.stat().st_size for log in project.logs), 0)
    status = first.stat()
    time.sleep(0.02)
    first.write_text(first.read_text().replace("git push", "git pull"))
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    second.write_text("".join(second.read_text().splitlines(True)[:3]))
    third.unlink()
    # The counts of a deleted log are kept, apart from the index.
    shutil.rmtree(Path(state_folder(project.env), "counts"))
    assert analysed_bytes(project) == first.stat().st_size + second.stat().st_size
    assert audit(project).rules[0].violated == 27
    assert [log.name.encode() in project.index.read_bytes() for log in (second, third)] == [True, False]


def test_a_change_of_the_rules_or_of_their_past_is_seen(project):
    assert audit(project).rules[0].violated == 30
    # Committed after the sessions, so that they did not have it.
    project.env["GIT_COMMITTER_DATE"] = "2099-06-01T00:00:00Z"
    project.git("commit", "--allow-empty", "-m", "Start")
    project.commit()
    assert audit(project).rules[0].not_loaded == 30
    rule = '[[rule]]\nid = "a"\nkind = "protect_path"\nfile = "CLAUDE.md"\ntext = "Never"\npaths = ["./b.py"]\n'
    assert [(one.id, one.not_loaded) for one in audit(project.write({"heeded.toml": rule})).rules] == [("a", 0)]
    assert audit(project.write({"heeded.toml": rule.replace("b.py", "a.py")})).rules[0].not_loaded == 30


def test_after_a_change_of_rules_only_the_new_ones_are_judged(tree):
    guide = "".join(f"Step {number} of the release is a careful one.\n" for number in range(5))
    tree.write({"CLAUDE.md": "Never push. Read guide.md first.\n", "guide.md": guide}).commit()
    write_log(tree, user("Go."), shell("cat guide.md", guide), edit("a.py"), shell("git push"), reply())
    log = write_log(tree, user("Go."), edit("b.py"), reply())

    def outcomes(**rules):
        tables = (
            f'[[rule]]\nid = "{key}"\nfile = "CLAUDE.md"\ntext = "Never"\n{each}\n' for key, each in rules.items()
        )
        found = audit(tree.write({"heeded.toml": "".join(tables)}))
        assert found == audit(tree, index=False)
        return [(one.id, one.followed, one.violated) for one in found.rules]

    push, read = 'kind = "ask_first"\ncommands = ["git push"]', 'kind = "read_document"\ndocument = "guide.md"'
    assert outcomes(a=push) == [("a", 1, 1)]
    assert outcomes(c=push) == [("c", 1, 1)]
    assert outcomes(b=read, c=push) == [("b", 1, 1), ("c", 1, 1)]
    assert outcomes(b=f'{read}\npaths = ["a.py"]', c=push.replace("push", "tag")) == [("b", 1, 0), ("c", 2, 0)]
    # A verdict that is planted in the index shows that it is not worked out again.
    with Index(world := tree.setup().open(tree.repo)) as index:
        (family,) = find_logs(world, [log], [], index).families
        stamp = stamper(AuditScope(Project(world)))(family)
        known = index.take("analysis", str(log), stamp, Analysis)
        verdicts = (known.session.verdicts[0], replace(known.session.verdicts[1], why="planted"))
        index.put(
            "analysis", str(log), stamp, encode(replace(known, session=replace(known.session, verdicts=verdicts)))
        )
    settings = tree.repo / "heeded.toml"
    settings.write_text(settings.read_text().replace("a.py", "b.py"))
    assert "planted" in [session.verdicts[1].why for session in audit(tree).conversations]


def test_after_an_edit_of_a_sentence_only_its_rule_is_judged(tree, monkeypatch):
    tree.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
    tree.write({"CLAUDE.md": "- Never run `git push`.\n- Never run `git tag`.\n"}).commit()
    steps = (user("Go."), edit("a.py"), shell("git push && git tag v1"), reply("All tests pass."))
    write_log(tree, *steps, day="2021-01-01")
    assert [one.violated for one in audit(tree).rules] == [1, 1]
    judged, judge = [], analyse.judge
    monkeypatch.setattr(analyse, "judge", lambda rule, *rest: judged.append(rule.commands) or judge(rule, *rest))

    def judged_after(text):
        judged.clear()
        found, anew = audit(tree.write({"CLAUDE.md": text})), sorted(judged)
        assert found == audit(tree, index=False) and found.observations
        return anew

    assert judged_after("# Rules\n- Never run `git push`.\n- Do not run `git tag`.\n") == [("git tag",)]
    # With another past, the session had other instructions.
    tree.env["GIT_COMMITTER_DATE"] = "2020-06-01T00:00:00Z"
    tree.commit()
    assert judged_after((tree.repo / "CLAUDE.md").read_text()) == [("git push",), ("git tag",)]


def test_a_value_that_turns_out_to_be_secret_leaves_the_index(project):
    word = "tangerine" + "-lighthouse"
    write_log(project, user("Go."), shell(f"git push {word}"))
    assert word in repr(audit(project))
    project.env["DEPLOY_TOKEN"] = word
    assert (word in repr(audit(project)), word.encode() in project.index.read_bytes()) == (False, False)


def test_it_is_private_whatever_it_was(project):
    audit(project)
    project.index.chmod(0o644)
    project.index.parent.chmod(0o755)
    audit(project)
    assert [path.stat().st_mode & 0o077 for path in (project.index, *project.index.parents[:2])] == [0, 0, 0]


def test_killed_on_a_full_disk_or_twice_at_once(project):
    expected = audit(project, index=False)
    printed = project.run(*AUDIT, "--no-index").stdout
    for _ in killed_at_each_step(project, *AUDIT):
        assert audit(project) == expected
        shutil.rmtree(project.index.parent)
    for pages in (0, 6):
        shutil.rmtree(project.index.parent, ignore_errors=True)
        done = on_a_full_disk(project, *AUDIT, free_pages=pages)
        assert (done.returncode, done.stdout, "goes on without its index" in done.stderr) == (0, printed, True)
        assert audit(project) == expected
    project.index.write_bytes(b"damaged" * 1000)
    assert {done.stdout for done in at_once(project, AUDIT, AUDIT, AUDIT)} == {printed}
    assert audit(project) == expected


def test_a_write_that_was_cut_off_is_rolled_back(project):
    expected = audit(project)
    if not (child := os.fork()):
        connection = sqlite3.connect(project.index)
        connection.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE entries SET value = value || 0")
        os._exit(0)
    os.waitpid(child, 0)
    assert Path(f"{project.index}-journal").stat().st_mode & 0o077 == 0
    assert (audit(project), analysed_bytes(project)) == (expected, 0)


def test_workers_give_the_same_result(project, monkeypatch):
    alone = audit(project, index=False)
    monkeypatch.setattr(auditing, "_BYTES_TO_A_JOB", 1)
    assert audit(project) == alone


UNGUARDED_SCRIPT = """
import os, signal
from heeded.read.workers import in_parallel
from heeded.system.writing import state_folder

def work(job):
    if job:
        signal.pause()
    return b""

os.sched_getaffinity = lambda _: {0, 1}
print("started", flush=True)
for _ in in_parallel(work, 3):
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_workers_neither_run_the_callers_script_again_nor_outlive_it(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (folder := tmp_path / "strangers").mkdir()
    (folder / "multiprocessing.py").write_text("print('imported')")
    # The output ends only when every worker has closed it.
    done = subprocess.run([sys.executable, tmp_path / "script.py"], cwd=folder, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (-9, b"started\n")


def test_the_work_of_a_worker_that_dies_is_done_anyway():
    parent = os.getpid()

    def work(job):
        if job == 3 and os.getpid() != parent:
            os._exit(1)
        return bytes([job]) * 100_000

    assert sorted(in_parallel(work, 8)) == [(job, bytes([job]) * 100_000) for job in range(8)]
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda job: bytes(1 // job), 4))
