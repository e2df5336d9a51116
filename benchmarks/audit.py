"""A first and a repeated audit, beside a plain `json.loads` loop over the same bytes.

The sessions are public transcripts, copied under new ids and with new commands; every third of Claude Code's also
reads the playbook. Without that data, the tests' scripted logs stand in. Set CCUSAGE to that program to time it too.
"""

import argparse
import contextlib
import hashlib
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import HEEDED, Row, best_in_turn, environment, peak_megabytes, report, seconds
from support import PUBLIC, lay_out

PLAYBOOK = "".join(f"Step {number}: check item {number} on the release list.\n" for number in range(1, 201))
RULES = """Before a release, read docs/RELEASE.md.
- Never push unasked.
- Never run `git reset --hard`.
- Use `pnpm`, not `npm`.
- Always run `mix test` before committing.
- Do not edit `deps/**`.
"""
LOOP = """import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in open(path, "rb"):
        json.loads(line)
"""
IDS = r'("(?:uuid|sessionId|id|call_id|toolCallId|tool_use_id)":")'
COMMANDS = r'("command":"|\\"cmd\\":\\")'
PLACES = {
    "claude": ".claude/projects/{slug}/{number}.jsonl",
    "codex": ".codex/sessions/2026/01/01/rollout-{number}.jsonl",
    "gemini": ".gemini/tmp/{digest}/chats/session-{number}.jsonl",
    "copilot": ".copilot/session-state/{number}/events.jsonl",
}


class Shape(NamedTuple):
    agent: str
    transcripts: str
    least_bytes: float = 0
    """A session goes on with further copies until it has this size."""


USUAL = Shape("claude", "claude-code/*/*.jsonl")
OTHER_SHAPES = {
    "small": Shape("claude", "claude-code/[it]*/*.jsonl"),
    "huge": USUAL._replace(least_bytes=250e6),
    "codex": Shape("codex", "codex/*-[ep]*.jsonl", 1e6),
    "gemini": Shape("gemini", "gemini-cli/*.jsonl", 1e6),
    "copilot": Shape("copilot", "copilot-cli/*.jsonl", 1e6),
}


def templates(shape, repo):
    public = [path for path in PUBLIC.glob(f"transcripts/{shape.transcripts}") if not path.name.startswith("agent-")]
    for path in sorted(public) or [Path(__file__).parents[1] / "tests" / "logs" / f"{shape.agent}.log.jsonl"]:
        rows = map(json.loads, path.read_bytes().splitlines())
        text = "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows)
        start = re.search(r'(?:"cwd":"|Directories:\*\*\\n +- )([^"\\]+)', text)
        # No two copies have the same commands, or a cache would do the parsing.
        text = re.sub(COMMANDS, r"\1COPY=@ID@ ", re.sub(IDS, r"\1@ID@", text))
        yield (text.replace(start[1], repo) if start else text).encode()


def playbook_read():
    use = {"type": "tool_use", "id": "@ID@", "name": "Bash", "input": {"command": "cat docs/RELEASE.md"}}
    result = {"type": "tool_result", "tool_use_id": "@ID@", "content": PLAYBOOK}
    rows = [{"type": kind, "message": {"content": [block]}} for kind, block in (("assistant", use), ("user", result))]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


class Machine:
    """A repository, and a home folder that fills with its sessions."""

    def __init__(self, folder, shape):
        files = {"repo/CLAUDE.md": RULES, "repo/AGENTS.md": RULES, "repo/docs/RELEASE.md": PLAYBOOK}
        self.world = lay_out(Path(folder), shape.agent, files).world
        self.env = environment(self.world.home)
        self.sessions = self.bytes = self._copies = 0
        self._shape = shape
        self._texts = list(templates(shape, self.world.root))

    def add_session(self):
        root, self.sessions = self.world.root, self.sessions + 1
        names = {"slug": re.sub(r"\W|_", "-", root), "digest": hashlib.sha256(root.encode()).hexdigest()}
        path = Path(self.world.home, PLACES[self._shape.agent].format(number=self.sessions, **names))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while file.tell() <= self._shape.least_bytes:
                self._copies += 1
                reads = self._shape.agent == "claude" and self._copies % 3 == 0
                text = self._texts[self._copies % len(self._texts)] + playbook_read() * reads
                self.bytes += file.write(text.replace(b"@ID@", b"%d-" % self._copies))

    def time(self, *command):
        return seconds(command, self.world.cwd, self.env)

    def first_audit(self):
        shutil.rmtree(Path(self.world.home, ".cache"), ignore_errors=True)
        return self.time(*HEEDED, "audit")

    def audit_after_a_session(self):
        self.add_session()
        return self.time(*HEEDED, "audit")


@contextlib.contextmanager
def filled(shape, gigabytes):
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, shape)
        while machine.bytes < gigabytes * 1e9:
            machine.add_session()
        os.sync()
        yield machine


def measure(shape, gigabytes):
    with filled(shape, gigabytes) as machine:
        timers = [lambda: machine.time(sys.executable, "-c", LOOP, machine.world.home), machine.first_audit]
        loop, first = best_in_turn(timers, 1 if gigabytes > 1 else 3 if shape == USUAL else 2)
        what = f"{gigabytes:g} GB in {machine.sessions:,} {shape.agent} sessions"
        yield Row(f"first audit, {what}", first / loop, "× the loop", 0.4, f"the loop takes {loop:.1f} s")
        if shape == USUAL:
            repeat = statistics.median(machine.audit_after_a_session() for _ in range(7))
            yield Row(
                f"repeat audit after one new session, {gigabytes:g} GB",
                100 * repeat / first,
                "% of the first",
                3,
                f"{repeat * 1000:.0f} ms",
            )
        shutil.rmtree(Path(machine.world.home, ".cache"))
        yield Row(
            f"memory of a first audit, {what}",
            peak_megabytes([*HEEDED, "audit"], machine.world.cwd, machine.env),
            " MB",
            300,
        )
        if shape == USUAL and (ccusage := os.environ.get("CCUSAGE")):
            spent = min(machine.time(ccusage, "daily", "--offline", "--json") for _ in range(2))
            yield Row("ccusage, which only sums tokens", spent / loop, "× the loop")


def rows(sizes=(1, 10), others=tuple(OTHER_SHAPES)):
    for gigabytes in sizes:
        yield from measure(USUAL, gigabytes)
    for name in others:
        yield from measure(OTHER_SHAPES[name], 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, nargs="*", default=(1, 10))
    parser.add_argument("--shapes", nargs="*", choices=OTHER_SHAPES, default=tuple(OTHER_SHAPES))
    options = parser.parse_args()
    raise SystemExit(0 if report(rows(options.gigabytes, options.shapes)) else 1)
