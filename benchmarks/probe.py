"""One `heeded probe` of all agents, from its start to its exit, beside the agents' own time to their first requests.

Their own time is taken in two ways, each with all agents started at once in the same repository, no network but a
scripted model, and the clock stopped at the last first request: as a user starts them, in a home folder that an earlier
run has warmed; and with the very commands of the probe, which turn slow start-up work off. The second is the stricter.
"""

import contextlib
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from common import HEEDED, Row, best_in_turn, environment, report, seconds
from support import PROBED, REPOSITORIES, lay_out, program, public_files
from support.real_runs import headless

from heeded import Setup
from heeded.agents import get_agent
from heeded.agents.shared.launching import ProbeRun
from heeded.loaded.selfcheck.cases import Case, write_case
from heeded.model.record import Scenario
from heeded.project.setup import for_agent
from heeded.system.spawn import Process, Sandbox
from heeded.system.writing import scratch_folder
from heeded.wire.dialects import dialect
from heeded.wire.recorder import Recorder

ROUNDS = 3


def as_a_user(names, root, env):
    def write(files):
        write_case(Case(files=files, git=(), seen=None), str(root))

    with contextlib.ExitStack() as cleanup:
        recorders = [cleanup.enter_context(Recorder(dialect(get_agent(name).spec.dialect))) for name in names]
        launches = []
        for name, recorder in zip(names, recorders, strict=True):
            machine = SimpleNamespace(env=dict(env), repo=root / "repo", write=write)
            launches.append((headless(machine, name, recorder.url), machine.env))
        return to_first_requests(launches, recorders, root)


def as_probed(names, root, env):
    with contextlib.ExitStack() as cleanup:
        recorders = [cleanup.enter_context(Recorder(dialect(get_agent(name).spec.dialect))) for name in names]
        launches = []
        for agent, recorder in zip(map(get_agent, names), recorders, strict=True):
            found, scratch = program(agent.spec.name), cleanup.enter_context(scratch_folder(str(root / "tmp")))
            world = for_agent(Setup(env=env).open(root / "repo"), agent, program=found)
            run = ProbeRun(world=world, scenario=Scenario(), program=found, url=recorder.url, scratch=scratch)
            command = agent.probe().command(run)
            launches.append((command.argv, command.env))
        return to_first_requests(launches, recorders, root)


def to_first_requests(launches, recorders, root):
    """The clock starts when the first agent does, so that setting up a sandbox is not counted as the agents' time."""

    def start(launch, recorder):
        sandbox = Sandbox(port=recorder.port, scratch=str(root / "tmp"))
        process = cleanup.enter_context(
            Process(*launch, str(root / "repo"), str(root / f"{recorder.port}.log"), sandbox)
        )
        recorder.serve(process.listener)
        return time.perf_counter()

    with contextlib.ExitStack() as cleanup, ThreadPoolExecutor(len(launches)) as pool:
        started = min(pool.map(start, launches, recorders))
        if not all(recorder.finished.wait(120) for recorder in recorders):
            raise SystemExit("an agent sent no request")
        return time.perf_counter() - started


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
        own = partial(as_a_user, PROBED, root, env)
        probe = partial(seconds, [*HEEDED, "probe", *(f"--agent={name}" for name in PROBED)], root / "repo", env)
        own()
        *theirs, ours = best_in_turn([own, partial(as_probed, PROBED, root, env), probe], ROUNDS)
    for how, taken in zip(("as a user starts them", "with the probe's commands"), theirs, strict=True):
        note = f"{ours:.1f} s against {taken:.1f} s, on {os.cpu_count()} cores"
        yield Row(f"probe, {len(PROBED)} agents, against their own time {how}", ours / taken, "×", 1.2, note)


if __name__ == "__main__":
    raise SystemExit(0 if report(rows()) else 1)
