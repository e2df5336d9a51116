"""The whole `heeded probe` command, beside the agent's own time from its start to its first request."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from common import HEEDED, best_in_turn, environment, seconds
from support import PROBED, REPOSITORIES, lay_out, program, public_files

from heeded.agents import get_agent
from heeded.probing.capture import ProbeOptions, capture


def own_time(name, staged):
    return capture(staged.world, get_agent(name), program(name), staged.scenario, ProbeOptions()).seconds


print("| agent | its own time | the probe adds: median | worst |\n|---|---|---|---|")
for name in sys.argv[1:] or PROBED:
    results = []
    for files in [*map(public_files, REPOSITORIES)] or [{"repo/AGENTS.md": "Be brief.\n"}]:
        with tempfile.TemporaryDirectory() as folder:
            staged = lay_out(Path(folder), name, files)
            command = [*HEEDED, "probe", "--agent", name, "--bin", program(name)]
            env = environment(staged.world.home) | dict(get_agent(name).spec.case_env)
            own, whole = best_in_turn(
                [partial(own_time, name, staged), partial(seconds, command, staged.world.cwd, env)], 3
            )
            results.append((whole - own, own))
    results.sort()
    added, own = results[len(results) // 2]
    print(f"| {name} | {own:.2f} s | {added:+.2f} s | {results[-1][0]:+.2f} s |", flush=True)
