"""Shared by the benchmarks. Every figure is a ratio of two things timed in turn, in one run."""

import os
import subprocess
import sys
import time
from pathlib import Path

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
