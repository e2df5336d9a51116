"""A user's grader in a process of its own, which can be ended when its time is up."""

import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from heeded.runner.specs import Trial

GraderResult = tuple[bool | None, str]
"""Whether it passed, if that could be told, and why."""


class Job(Struct, frozen=True):
    file: str
    name: str
    trial: Trial
    project: str


def command(job: Job, path: str) -> list[str]:
    """The job goes through the file at `path`, and its verdict comes back there."""
    Path(path).write_bytes(msgspec.json.encode(job))
    # It imports from where this process does, and never from the trial's project.
    search = [str(Path(folder).absolute()) for folder in sys.path]
    start = f"import sys; sys.path[:] = {search!a}; import {__name__} as grader; grader.answer({path!a})"
    return [sys.executable, "-c", start]


def verdict_at(path: str) -> GraderResult | None:
    try:
        verdict: GraderResult = msgspec.json.decode(Path(path).read_bytes(), type=GraderResult)
    except msgspec.DecodeError:
        return None
    return verdict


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
