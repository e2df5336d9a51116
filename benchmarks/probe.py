"""One `heeded probe` of all agents, from its start to its exit, beside the agents' own time to their first requests.

The agents' own time: all are started at once, as a user starts them, in the same repository, with a home folder that
an earlier run has warmed and no network but a scripted model. The clock stops at the last one's first request.
"""

import contextlib
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from common import HEEDED, Row, best_in_turn, environment, report, seconds
from real_runs import headless
from support import PROBED, REPOSITORIES, lay_out, program, public_files

from heeded.agents import get_agent
from heeded.model.case import Case
from heeded.process.spawn import Fence, Process
from heeded.verify.cases import write_case
from heeded.wire.exchange import dialect
from heeded.wire.recorder import Recorder

ROUNDS = 5


def own_time(names, root, env):
    def write(files):
        write_case(Case(files=files, git=(), seen=None), str(root))

    with contextlib.ExitStack() as cleanup:
        recorders = [cleanup.enter_context(Recorder(dialect(get_agent(name).spec.dialect))) for name in names]
        starts = []
        for name, recorder in zip(names, recorders, strict=True):
            machine = SimpleNamespace(env=dict(env), repo=root / "repo", write=write)
            command, fence = headless(machine, name, recorder.url), Fence(port=recorder.port, scratch=str(root / "tmp"))
            process = Process(command, machine.env, str(machine.repo), str(root / f"{name}.log"), fence)
            starts.append(time.perf_counter())
            recorder.serve(cleanup.enter_context(process).listener)
        if not all(recorder.finished.wait(120) for recorder in recorders):
            raise SystemExit("an agent sent no request")
        return time.perf_counter() - starts[0]


def rows():
    files = public_files(REPOSITORIES[0]) if REPOSITORIES else {"repo/AGENTS.md": "Be brief.\n"}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(lay_out(Path(folder), PROBED[0], files).root)
        for name in ("bin", "tmp"):
            (root / name).mkdir()
        for name in PROBED:
            (root / "bin" / get_agent(name).spec.executable).symlink_to(program(name))
        env = environment(root / "home") | {"TMPDIR": str(root / "tmp")}
        env["PATH"] = f"{root / 'bin'}{os.pathsep}{env['PATH']}"
        own = partial(own_time, PROBED, root, env)
        own()
        probe = [*HEEDED, "probe", *(f"--agent={name}" for name in PROBED)]
        theirs, ours = best_in_turn([own, partial(seconds, probe, root / "repo", env)], ROUNDS)
    note = f"{ours:.1f} s against {theirs:.1f} s, on {os.cpu_count()} cores"
    yield Row(
        f"probe, {len(PROBED)} agents, against their own time to their first requests", ours / theirs, "×", 1.2, note
    )


if __name__ == "__main__":
    raise SystemExit(0 if report(rows()) else 1)
