"""Shared by the benchmarks. Every figure is a ratio of two things timed in turn, in one run."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

HEEDED = [str(Path(sys.executable).with_name("heeded"))]
BARE_PYTHON = [sys.executable, "-c", "pass"]


def environment(home):
    """No agent and none of this machine's configuration."""
    kept = {name: os.environ[name] for name in ("PYTHONPYCACHEPREFIX",) if name in os.environ}
    return {"PATH": os.environ["PATH"], "HOME": str(home), **kept}


def seconds(command, cwd, env, feed=b""):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, env=env, input=feed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return time.perf_counter() - started


def best_in_turn(timers, rounds):
    """The best time of each. Taking turns spreads a busy machine's noise over all of them."""
    return [min(column) for column in zip(*([timer() for timer in timers] for _ in range(rounds)), strict=True)]


def peak_megabytes(command, cwd, env):
    """Of the whole process tree, counting shared pages once."""
    peak = 0
    with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                peak = max(peak, _kilobytes(process.pid))
            time.sleep(0.02)
    return peak / 1024


def _kilobytes(pid):
    own = sum(map(int, re.findall(r"\nPss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())))
    children = [
        child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return own + sum(map(_kilobytes, children))


class Row(NamedTuple):
    """One figure. `target` is the most that it may be; a figure without one is there for comparison."""

    work: str
    value: float
    unit: str
    target: float | None = None
    note: str = ""


def report(rows):
    """Prints a Markdown table as the rows come, and says whether every target was met."""
    print("| work | measured | target | |\n|---|---|---|---|")
    met = True
    for work, value, unit, target, note in rows:
        missed = target is not None and value > target
        goal = "" if target is None else f"{target:g}{unit}{', missed' if missed else ''}"
        print(f"| {work} | {value:.3g}{unit} | {goal} | {note} |", flush=True)
        met = met and not missed
    return met
