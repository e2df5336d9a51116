"""Merging 1,000 summaries against 250, each of 50 sessions on a machine of its own. Linear is 4 times."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from heeded.followed.team.counts import parse_summary

SAMPLE = Path(__file__).parents[1] / "tests/stored/summary-v1/summary.json"
RULES = "# Rules\n\n- Never run `git stash`.\n- Read docs/guide.md first.\n"
SESSIONS = 50


def write_summaries(folder, count):
    folder.mkdir()
    sample = parse_summary(SAMPLE.read_bytes(), SAMPLE.name)
    (project,) = sample.projects
    for machine in range(count):
        rows = (
            replace(project.sessions[number % 2], ids=(f"{machine}-{number}",), machine=f"m{machine}")
            for number in range(SESSIONS)
        )
        own = replace(sample, projects=(replace(project, sessions=tuple(rows)),))
        (folder / f"{machine}.json").write_bytes(msgspec.json.encode(own))


def seconds(root, folder):
    command, times = [sys.executable, "-m", "heeded", "audit", str(folder)], []
    for _ in range(3):
        start = time.perf_counter()
        env = {"HOME": str(root), "PATH": "/usr/bin:/bin"}
        subprocess.run(command, cwd=root / "repo", env=env, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)


with tempfile.TemporaryDirectory() as name:
    root = Path(name).resolve()
    (root / "repo/docs").mkdir(parents=True)
    (root / "repo/CLAUDE.md").write_text(RULES)
    (root / "repo/docs/guide.md").write_text("Take care with the stock.\n")
    for count in (250, 1000):
        write_summaries(root / str(count), count)
    few, many = (seconds(root, root / str(count)) for count in (250, 1000))
    print(f"1,000 summaries take {many / few:.1f}× as long as 250 ({many:.1f} s)")
