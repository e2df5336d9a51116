"""A scan of each public repository, as a multiple of a bare interpreter's start."""

import tempfile
from functools import partial
from pathlib import Path

from common import BARE_PYTHON, HEEDED, best_in_turn, environment, seconds
from support import REPOSITORIES, lay_out, public_files

TWO = ["--agent", "claude", "--agent", "codex"]

if not REPOSITORIES:
    raise SystemExit("Set HEEDED_PUBLIC_DATA to the folder that holds repos/*.json.")
print("| repository | bare Python | two agents | six agents |\n|---|---|---|---|")
for repository in REPOSITORIES:
    with tempfile.TemporaryDirectory() as folder:
        world = lay_out(Path(folder), "claude", public_files(repository)).world
        commands = [BARE_PYTHON, [*HEEDED, *TWO], HEEDED]
        bare, two, six = best_in_turn(
            [partial(seconds, each, world.cwd, environment(world.home)) for each in commands], 15
        )
        print(f"| {repository.replace('--', '/')} | {bare * 1000:.0f} ms | {two / bare:.1f}× | {six / bare:.1f}× |")
