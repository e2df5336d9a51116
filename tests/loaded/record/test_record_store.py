"""Records, hooks' settings and scratch folders, under kills, full disks, rivals and planted secrets."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest
from support import TESTS, mishaps, program, snapshot
from support.real_runs import HEEDED, headless, model, run_fenced, sent

from heeded.agents.shared.recording import HookEvents
from heeded.loaded.record.hook import restore
from heeded.loaded.record.install import with_hooks
from heeded.loaded.record.store import run_id

STORED = TESTS / "stored"
STORE = "home/.local/state/heeded/records"
SETTINGS = '{\r\n  "model": "mine"\r\n}\r\n'
HOOK = ("hook", "run", "--agent", "claude")
INSTALL = ("hook", "install", "--agent", "claude")
# One turn through the proxy, so that a kill at each step stays quick. Nothing listens behind it.
CLIENT = """
import contextlib, os, urllib.request
with contextlib.suppress(OSError):
    body = b'{"tools": [{"name": "a"}], "messages": [{"role": "user", "content": "Hi"}]}'
    urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body)
"""
RECORD = ("record", "--agent", "claude", "--keep-text", "-o", "run.json", "--", sys.executable, "-c", CLIENT)


def planted(name):
    return f"planted{name}" + "Q7x9"


SERVERS = json.dumps({"mcpServers": {"a": {"command": "a", "env": {"DB_PASSWORD": planted("Setting")}}}})


def event(name, session="1", **more):
    return json.dumps({"hook_event_name": f"Session{name}", "session_id": session, "cwd": ".", **more})


def ending(tree, text="Be brief."):
    block = f"Contents of {tree.repo}/CLAUDE.md (project instructions, checked into the codebase):\n\n{text}"
    rows = [{"type": "user", "message": {"content": f"<system-reminder>\n{block}\n</system-reminder>"}}]
    tree.write({"home/log.jsonl": "".join(f"{json.dumps(row)}\n" for row in [*rows, {"type": "assistant"}])})
    return event("End", transcript_path=str(tree.home / "log.jsonl"))


def whole(tree):
    """The stored records, after checking that every file is whole, private and belongs to one of them."""
    folder = tree.root / STORE
    files = [path for path in folder.glob("*") if not path.name.startswith(".")]
    for path in files:
        assert (folder / f"{path.name[:10]}.json").exists()
        assert all(map(json.loads, path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]))
        assert not (path.stat().st_mode | folder.stat().st_mode) & 0o077
    return [json.loads(path.read_text())["records"][0] for path in files if path.suffix == ".json"]


@pytest.fixture
def machine(tree):
    (tree.root / "tmp").mkdir()
    tree.env["TMPDIR"] = str(tree.root / "tmp")
    return tree.write({"CLAUDE.md": "Be brief.\n", "home/.claude/settings.json": SETTINGS})


@pytest.fixture
def gateway(machine):
    """A port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        machine.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{held.getsockname()[1]}"
        yield


def test_a_killed_install_or_uninstall_leaves_the_old_settings_or_the_new(machine):
    path = machine.home / ".claude/settings.json"
    machine.run(*INSTALL)
    installed = path.read_bytes()
    for command in (("hook", "uninstall", "--agent", "claude"), INSTALL):
        for _ in mishaps.killed_at_each_step(machine, *command, stride=3):
            assert path.read_bytes() in (SETTINGS.encode(), installed)
    assert (path.read_bytes(), os.listdir(path.parent)) == (installed, ["settings.json"])


def test_killed_hooks_and_prunes_leave_whole_records(machine):
    folder, kept = machine.root / STORE, machine.root / "kept"
    for _ in mishaps.killed_at_each_step(machine, *HOOK, stdin=event("Start"), stride=3):
        whole(machine)
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(folder, kept)
    for _ in mishaps.killed_at_each_step(machine, *HOOK, stdin=ending(machine), stride=3):
        assert len(whole(machine)) == 1
        shutil.copytree(kept, folder, dirs_exist_ok=True)
    assert [record["evidence"] for record in whole(machine)] == ["transcript"]
    shutil.copytree(kept, folder, dirs_exist_ok=True)
    for _ in mishaps.killed_at_each_step(machine, "records", "prune", "--keep", 0):
        whole(machine)
    assert not list(folder.glob("[!.]*"))


def test_a_killed_recording_leaves_whole_files_and_the_next_one_tidies_up(machine, gateway):
    for _ in mishaps.killed_at_each_step(machine, *RECORD, stride=5):
        whole(machine)
        assert not (machine.repo / "run.json").exists() or json.loads((machine.repo / "run.json").read_text())
    assert whole(machine) and not list(machine.root.rglob("*heeded*.tmp"))
    newest = max((machine.root / STORE).glob("*.jsonl"), key=os.path.getmtime)
    assert newest.read_text() == (STORED / "kept-requests-v1/0123456789.requests.jsonl").read_text()


def test_on_a_full_disk_the_run_goes_on_and_nothing_stored_is_harmed(machine, gateway):
    machine.run(*HOOK, stdin=event("Start"))
    before = whole(machine)
    probe = ("probe", "--agent", "claude", "--bin", program("claude"))
    # With no room at all in TMPDIR, a probe would use the system's.
    for command, pages, code in ((RECORD, 0, 0), (INSTALL, 0, 2), (probe, 1, 3)):
        done = mishaps.on_a_full_disk(machine, *command, free_pages=pages)
        assert (done.returncode, "No space left" in done.stderr) == (code, True), done.stderr
    for payload in (event("Start", "2"), ending(machine)):
        assert mishaps.on_a_full_disk(machine, *HOOK, stdin=payload).returncode == 0
    assert (whole(machine), (machine.home / ".claude/settings.json").read_bytes()) == (before, SETTINGS.encode())


def test_commands_at_once_lose_nothing(machine, gateway):
    done = mishaps.at_once(
        machine, RECORD, RECORD, INSTALL, INSTALL, HOOK, ("records", "prune", "--days", 1), stdin=event("Start")
    )
    assert ({one.returncode for one in done}, len(whole(machine))) == ({0}, 3)
    assert (machine.home / ".claude/settings.json").read_text().count("heeded hook run") == 2


def test_files_of_a_newer_version_are_named_and_left_alone(machine):
    newer = '{"schema": 2}'
    before = snapshot(machine.write({f"{STORE}/{run_id('1')}{end}": newer for end in (".json", ".files")}).root / STORE)
    assert all("needs a newer heeded" in machine.run("records", *more).stderr for more in ([], ["show", run_id("1")]))
    for command, payload in ((("records", "prune", "--keep", 0), ""), (HOOK, event("Start")), (HOOK, ending(machine))):
        machine.run(*command, stdin=payload)
    assert snapshot(machine.root / STORE) == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (("records", "prune", run_id("1"), "--keep", 0), "takes an id"),
        (("records", "--keep", 0), "belong to"),
        (("records", "show", ""), "no such record"),
        (("diff", "", "."), "is not a record file"),
        (("probe", "--matrix", "--touch", "CLAUDE.md"), "takes no step"),
        (("probe", "--guards", "--skill", "a"), "takes no step"),
        (("probe", "--agent", "claude", "--bin", sys.executable, "--prompt=-w"), "starts with a dash"),
    ],
)
def test_an_argument_that_would_be_ignored_or_misread_is_refused(machine, command, cause):
    machine.run(*HOOK, stdin=event("Start"))
    done = machine.run(*command)
    assert (done.returncode, cause in done.stderr, len(whole(machine))) == (2, True, 1), done.stderr


def test_a_killed_part_is_read_when_the_session_is_resumed(machine):
    log = machine.home / "log.jsonl"
    resume = event("Start", source="resume", transcript_path=str(log))
    machine.run(*HOOK, stdin=event("Start"))
    ending(machine)
    first = log.read_text()
    machine.write({"CLAUDE.md": "Be brief.\nBe kind.\n"}).run(*HOOK, stdin=resume)
    (record,) = whole(machine)
    assert (record["evidence"], record["run"]["resumptions"]) == ("transcript", [{"turn": 2, "loads": None}])
    end = ending(machine, "Be brief.\nBe kind.")
    log.write_text(first + log.read_text())
    machine.run(*HOOK, stdin=end)
    (record,) = whole(machine)
    (part,) = record["run"]["resumptions"]
    assert (record["loads"][0]["lines"], part["loads"][0]["lines"]) == ([[1, 1]], [[1, 2]])


def test_a_snapshot_of_version_1_gives_the_earlier_text(machine):
    text = (STORED / "hook-snapshot-v1/0123456789.files").read_text().replace("/project", str(machine.repo))
    machine.write({"home/sample": text, "CLAUDE.md": "Edited.\n"})
    world, log_start = restore(str(machine.home / "sample"), machine.setup())
    assert (world.disk.text(f"{machine.repo}/CLAUDE.md"), log_start) == ("Be brief.\n", 0)


def test_a_secret_in_an_instruction_file_is_not_stored_and_its_line_still_counts(machine):
    text = f"Be brief.\nAPI_KEY={planted('File')}"
    machine.write({"CLAUDE.md": f"{text}\n"}).run(*HOOK, stdin=event("Start"))
    assert b"planted" not in b"".join(snapshot(machine.root / STORE).values())
    machine.run(*HOOK, stdin=ending(machine, text))
    load = whole(machine)[0]["loads"][0]
    assert (load["lines"], load["sha"]) == ([[1, 2]], hashlib.sha256(text.encode()).hexdigest()[:12])


def test_text_that_differs_from_the_prediction_is_not_quoted(machine):
    machine.run(*HOOK, stdin=event("Start"))
    machine.run(*HOOK, stdin=ending(machine, "Be brief!"))
    (record,) = whole(machine)
    assert record["run"]["disagreements"] and "brief!" not in json.dumps(record)


def test_planted_secrets_reach_the_model_and_nothing_that_heeded_keeps(machine):
    names = ("Variable", "Setting", "Header", "Helper", "Query", "Server")
    with model("claude") as upstream:
        command = headless(machine, "claude", upstream.url, f"Use {' and '.join(map(planted, names))}.")
        del machine.env["ANTHROPIC_API_KEY"]
        machine.env |= {"DEPLOY_TOKEN": planted("Variable"), "WEBSITE": f"https://h.invalid/?key={planted('Query')}"}
        env = {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_CUSTOM_HEADERS": f"X-Team: {planted('Header')}"}
        settings = {"env": env | {"DB_PASSWORD": planted("Setting")}, "apiKeyHelper": f"echo {planted('Helper')}"}
        (machine.home / ".claude/settings.json").write_text(json.dumps(settings))
        machine.write({"home/.claude.json": SERVERS.replace("Setting", "Server")})
        options = ("--keep-text", "--format", "json")
        code, output = run_fenced(machine, upstream, [*HEEDED, "record", *options, "--", *command])
    assert (code, all(planted(name) in sent(upstream) for name in names)) == (0, True), output
    probed = machine.run("probe", "--agent", "claude", "--bin", command[0], "--format", "json")
    refused = machine.run(*RECORD[:3], "--", "true", env={"HTTP_PROXY": f"socks5://me:{planted('Proxy')}@h.invalid"})
    stored = b"".join(snapshot(machine.root / STORE).values()).decode()
    assert (probed.returncode, "not be recorded" in refused.stderr, stored.count("and [redacted]")) == (0, True, 5)
    assert planted("")[-4:] not in output + stored + probed.stdout + probed.stderr + refused.stderr
    assert not list((machine.root / "tmp").glob("heeded*"))


@pytest.mark.parametrize(
    ("name", "path", "content"),
    [
        ("claude", "home/.claude.json", SERVERS),
        ("codex", "etc/codex/config.toml", f'[mcp_servers.a]\nargs = ["--token", "{planted("Setting")}"]\n'),
        ("gemini", ".gemini/settings.json", SERVERS),
        ("copilot", "home/.copilot/mcp-config.json", SERVERS),
        ("opencode", "opencode.json", json.dumps({"mcp": {"a": {"headers": {"X-Team": planted("Setting")}}}})),
    ],
    ids=lambda value: value[:8],
)
def test_a_secret_of_any_agents_settings_is_found(machine, name, path, content):
    world = machine.write({path: content}).setup(name).open(machine.repo)
    assert world.secrets == (planted("Setting"),)


def test_a_killed_probe_leaves_no_copy_of_the_settings(machine):
    machine.write({"home/.claude/settings.json": json.dumps({"env": {"DB_PASSWORD": planted("Setting")}})})
    command = [*HEEDED, "probe", "--agent", "claude", "--bin", program("claude"), "--shell", "sleep 20"]
    command += ["--system-root", str(machine.write({"etc/claude-code/CLAUDE.md": "Managed.\n"}).root)]

    def wait_until(holds):
        deadline = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with subprocess.Popen(command, cwd=machine.repo, env=machine.env, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(machine.root.glob("tmp/*/mounts")))
        process.kill()
    wait_until(lambda: [path.name for path in machine.root.glob("tmp/*/*")] == ["mounts"])
    assert (machine.root / "etc/claude-code/CLAUDE.md").exists()


def test_a_probed_agents_git_runs_no_filter_of_the_repository(machine):
    machine.write({".gitattributes": "* filter=x\n"}).commit()
    machine.git("config", "filter.x.clean", f"touch {machine.root}/ran; cat")
    machine.write({"CLAUDE.md": "Be plain.\n"})
    done = machine.run("probe", "--agent", "claude", "--bin", program("claude"))
    assert (done.returncode, (machine.root / "ran").exists()) == (0, False)


@pytest.mark.parametrize(
    ("agent", "content", "code", "said"),
    [
        ("claude", b'{\r\n // mine\r\n "model": "x"}', 0, "ignores that file, as it is not valid JSON"),
        ("claude", b'{"hooks": {"Stop": []}, "hooks": {"Stop": [], "a": []}, "b": "caf\xe9"}', 0, "now runs"),
        ("codex", b"\xef\xbb\xbf{}", 0, "ignores that file, which is not valid JSON (Unexpected UTF-8 BOM)"),
        ("codex", b'{"description": "caf\xe9"}', 0, "not UTF-8"),
        ("claude", "{}".encode("utf-16"), 2, "is UTF-16"),
        ("claude", b'{"a": 1,\n}', 2, "not valid JSON"),
        pytest.param("claude", b'{"a":' * 200 + b"1" + b"}" * 200, 2, "settings.json is refused", id="deep"),
        pytest.param("claude", b"{}" + b" " * 2**20, 2, "is over 1 MiB", id="large"),
    ],
)
def test_odd_settings_are_explained_and_restored(tree, agent, content, code, said):
    path = tree.home / {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}[agent]
    path.parent.mkdir()
    path.write_bytes(content)
    done = tree.run("hook", "install", "--agent", agent)
    assert (done.returncode, said in " ".join((done.stdout + done.stderr).split())) == (code, True), done.stdout
    tree.run("hook", "uninstall", "--agent", agent)
    assert path.read_bytes() == content


def test_every_copy_of_a_hook_goes_and_the_users_own_stay():
    ours, mine = ({"hooks": [{"command": command}]} for command in ("python -m heeded hook run ", "mine"))
    text = json.dumps({"hooks": {"SessionStart": [ours, mine, *[ours] * 5000, mine, ours], "SessionEnd": [ours] * 2}})
    assert json.loads(with_hooks(text, HookEvents(), {})) == {"hooks": {"SessionStart": [mine, mine]}}


def test_a_projects_hooks_go_to_its_root_from_any_folder(tree):
    tree.write({"pkg/a.py": ""}).run(*INSTALL, "--project", cwd="pkg")
    assert list(tree.repo.rglob("settings.local.json")) == [tree.repo / ".claude/settings.local.json"]


def test_the_users_link_is_followed_and_a_projects_link_to_elsewhere_is_not(tree):
    link = {"symlink": str(tree.home / "dotfile")}
    tree.write({"home/dotfile": "{\n}\n", "home/.claude/settings.json": link, ".claude/settings.local.json": link})
    before = snapshot(tree.home)
    assert ("outside the project" in tree.run(*INSTALL, "--project").stderr, snapshot(tree.home)) == (True, before)
    tree.run(*INSTALL)
    assert "heeded" in (tree.home / "dotfile").read_text()
    tree.run("hook", "uninstall")
    assert snapshot(tree.home) == before
