"""A user's grader in a process of its own, which can be ended when its time is up."""

import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from heeded.runner.specs import Trial
from heeded.runner.workspace import Workspace

GraderResult = tuple[bool | None, str]
"""Whether it passed, if that could be told, and why."""


class Job(Struct, frozen=True):
    file: str
    name: str
    trial: Trial
    project: str


def run(job: Job, workspace: Workspace, env: Mapping[str, str]) -> GraderResult:
    """Run the job. It goes through a file, and its verdict comes back there."""
    path = workspace.new_output()
    Path(path).write_bytes(msgspec.json.encode(job))
    # It imports from where this process does, and never from the trial's project.
    search = [str(Path(folder).absolute()) for folder in sys.path]
    start = f"import sys; sys.path[:] = {search!a}; import {__name__} as grader; grader.answer({path!a})"
    code, _ = workspace.run([sys.executable, "-c", start], env, sandboxed=False)
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=tuple[bool | None, str])
    except msgspec.DecodeError:
        return None, "the grader ran out of time" if code is None else f"the grader exited with {code} and no verdict"


def answer(path: str) -> None:
    try:
        passed, why = _call(msgspec.json.decode(Path(path).read_bytes(), type=Job))
    except (Exception, SystemExit) as error:
        passed, why = crashed(error)
    Path(path).write_bytes(msgspec.json.encode((passed, why.encode(errors="replace").decode())))


def crashed(error: BaseException) -> GraderResult:
    return None, f"the grader crashed: {type(error).__name__}: {error}"


def _call(job: Job) -> GraderResult:
    path = Path(job.file)
    defined: dict[str, object] = {"__name__": path.stem, "__file__": job.file}
    exec(compile(path.read_bytes(), path.name, "exec"), defined)
    if not callable(function := defined.get(job.name)):
        return None, f"{path.name} has no function {job.name}"
    result = function(job.trial, Path(job.project))
    passed, why = result if isinstance(result, tuple) else (result, "")
    return (passed, str(why)) if isinstance(passed, bool) else (None, str(why) or f"it returned {passed!r}")
