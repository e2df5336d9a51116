"""A first and a repeated audit, as multiples of a plain `json.loads` loop over the same bytes.

The sessions are the public Claude Code transcripts, copied under new ids, with a read of the playbook in every third.
Set CCUSAGE to that program to time it on the same files.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import HEEDED, environment, seconds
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
for path in pathlib.Path(sys.argv[1]).glob("*.jsonl"):
    for line in open(path, "rb"):
        json.loads(line)
"""


def templates(repo):
    for path in sorted(PUBLIC.glob("transcripts/claude-code/*/*.jsonl")):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        start = next(row["cwd"] for row in rows if "cwd" in row)
        for row in rows:
            row |= {key: f"@ID@{row[key]}" for key in ("uuid", "sessionId", "requestId") if row.get(key)}
        text = "".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False) + "\n" for row in rows)
        # No two copies have the same commands, or a cache would do the parsing.
        text = text.replace('{"command":"', '{"command":"COPY=@ID@ ')
        if not path.name.startswith("agent-"):
            yield text.replace(start, repo).encode()


def playbook_read():
    use = {"type": "tool_use", "id": "read", "name": "Bash", "input": {"command": "cat docs/RELEASE.md"}}
    result = {"type": "tool_result", "tool_use_id": "read", "content": PLAYBOOK}
    rows = [{"type": kind, "message": {"content": [block]}} for kind, block in (("assistant", use), ("user", result))]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def peak_megabytes(command, cwd, env):
    """Of the whole process tree, counting shared pages once."""
    peak = 0
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                tables = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (process.pid, *children)]
                peak = max(peak, sum(int(size) for table in tables for size in re.findall(r"\nPss: +(\d+)", table)))
            except OSError:
                pass
            time.sleep(0.05)
    return peak / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    size = parser.parse_args().gigabytes * 1e9
    with tempfile.TemporaryDirectory() as folder:
        world = lay_out(Path(folder), "claude", {"repo/CLAUDE.md": RULES, "repo/docs/RELEASE.md": PLAYBOOK}).world
        logs = Path(world.home, ".claude/projects", re.sub(r"\W|_", "-", world.root))
        logs.mkdir(parents=True)
        texts = list(templates(world.root))

        def add(number):
            text = texts[number % len(texts)].replace(b"@ID@", b"%d-" % number)
            return (logs / f"{number}.jsonl").write_bytes(text + (b"" if number % 3 else playbook_read()))

        count = written = 0
        while written < size:
            written, count = written + add(count), count + 1
        os.sync()
        env, audit = environment(world.home), [*HEEDED, "audit"]
        loop = min(seconds([sys.executable, "-c", LOOP, logs], folder, env) for _ in range(2))
        first = seconds(audit, world.cwd, env)
        repeat = min(seconds(audit, world.cwd, env) for _ in range(5))
        add(count)
        one_new = seconds(audit, world.cwd, env)
        memory = peak_megabytes([*audit, "--no-index"], world.cwd, env)
        print(f"{written / 1e9:.1f} GB in {count} sessions; the json.loads loop takes {loop:.2f} s")
        print(f"first audit: {first / loop:.2f}x the loop, {memory:.0f} MB")
        print(f"repeat: {repeat / loop:.1%} of the loop and {repeat / first:.1%} of the first audit")
        print(f"after one new session: {one_new / first:.1%} of the first audit")
        if ccusage := os.environ.get("CCUSAGE"):
            subprocess.run([ccusage, "--version"], env=env, check=True)
            print(f"ccusage: {seconds([ccusage, 'daily', '--offline', '--json'], folder, env) / loop:.2f}x the loop")


main()
