"""A scan of each public repository, as a multiple of a bare interpreter's start."""

import json
import tempfile
import uuid
from functools import partial
from pathlib import Path

from common import BARE_PYTHON, HEEDED, best_in_turn, environment, seconds
from support import REPOSITORIES, lay_out, public_files

TWO = ["--agent", "claude", "--agent", "codex"]

if not REPOSITORIES:
    raise SystemExit("Set HEEDED_PUBLIC_DATA to the folder that holds repos/*.json.")


def session_start(cwd, env):
    payload = {"hook_event_name": "SessionStart", "session_id": uuid.uuid4().hex, "cwd": cwd}
    return seconds([*HEEDED, "hook", "run", "--agent", "claude"], cwd, env, json.dumps(payload).encode())


print("| repository | bare Python | two agents | six agents | the hook |\n|---|---|---|---|---|")
for repository in REPOSITORIES:
    with tempfile.TemporaryDirectory() as folder:
        world = lay_out(Path(folder), "claude", public_files(repository)).world
        place = (world.cwd, environment(world.home))
        timers = [partial(seconds, each, *place) for each in (BARE_PYTHON, [*HEEDED, *TWO], HEEDED)]
        bare, *rest = best_in_turn([*timers, partial(session_start, *place)], 15)
        ratios = " | ".join(f"{each / bare:.1f}×" for each in rest)
        print(f"| {repository.replace('--', '/')} | {bare * 1000:.0f} ms | {ratios} |")
