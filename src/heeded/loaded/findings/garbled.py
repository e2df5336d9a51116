"""Files that reach an agent with lines garbled, because they are not UTF-8."""

from collections.abc import Iterator

from heeded.agents.shared.decisions import garbling
from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding
from heeded.model.record import Load
from heeded.project.wording import lines_named


def check(project: Project) -> Iterator[Finding]:
    for view in project.in_use:
        for load in view.loads.values():
            if finding := garbled(project, view, load):
                yield finding


def garbled(project: Project, view: View, load: Load, cwd: str | None = None) -> Finding | None:
    """Return an error for a file in another encoding, and a warning for a stray byte."""
    if not load.garbled or not project.is_meant(load.path):
        return None
    reason = garbling(project.world.disk, project.world.absolute(load.path))
    if reason == "encoding":
        message = f"{{agent}} cannot use {load.path}: it is not UTF-8 text, which garbles {lines_named(load.garbled)}."
    else:
        message = f"{{agent}} gets {lines_named(load.garbled)} of {load.path} with U+FFFD for a byte that is not UTF-8."
    return view.finding(
        "unreadable",
        load.path,
        f"Started in {cwd}/, {message}" if cwd else message,
        view.agent.reason(reason).fix,
        line=load.garbled[0][0],
        at_most="error" if reason == "encoding" and load.scope in ("project", "local") else "warning",
        reason=reason,
        cwd=cwd,
    )
