"""The faults that resolvers met, weighed by what is lost through each."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from heeded.loaded.findings.losses import ceiling_of
from heeded.loaded.survey import Project
from heeded.model.findings import Finding, Notice, Severity
from heeded.on_disk.files import is_outside
from heeded.system.inventory import ignored_among
from heeded.text.lines import split

_FOR_ASKING = (
    r"(?i)template|prompt|manual|guide$|^(?:create|generate|new|add|make|write|review|process|plan|release|fix)\b"
)
_LONGEST_PATH = 1000
_lines = lru_cache(maxsize=1)(split)


def check(project: Project) -> Iterator[Finding]:
    world = project.world
    met = [(view, each) for view in project.checked for each in view.resolution.notices if project.is_meant(each.path)]
    absent = {path for _, notice in met for path in _places(notice) if not world.disk.exists(world.absolute(path))}
    ignored = ignored_among(world.disk, world.root, world.env, absent) if absent else set()
    for view, notice in met:
        places = _places(notice)
        # What git ignores is made on each machine, by a set-up script or by its user.
        if places and (view.gets(places[-1]) or not ignored.isdisjoint(places)):
            continue
        # A file in the wrong place may be meant for the model to open.
        if notice.check in ("wrong-name", "left-out") and notice.line is None and notice.path in project.pointed_to:
            continue
        at_most = _weight(project, notice)
        yield view.finding(notice.check, notice.path, notice.message, notice.fix, line=notice.line, at_most=at_most)


def _places(notice: Notice) -> list[str]:
    """Return where in the project a missing file may be meant: beside the file that names it, or from the root."""
    name = notice.missing
    if not name or len(name) > _LONGEST_PATH or is_outside(name) or is_outside(notice.path):
        return []
    places = (posixpath.normpath(posixpath.join(folder, name)) for folder in (posixpath.dirname(notice.path), ""))
    return [each for each in places if not each.startswith("..")]


def _weight(project: Project, notice: Notice) -> Severity:
    if notice.check == "does-not-start":
        return "error"
    if notice.check == "manual-rule" and _is_for_asking(project, notice.path):
        return "info"
    if notice.check == "wrong-name":
        return "warning"
    world = project.world
    if notice.check == "import-unresolved" and any(world.disk.exists(world.absolute(each)) for each in _places(notice)):
        # In a sentence, the model can follow it as a path.
        line = "".join(_lines(project.text(notice.path))[(notice.line or 1) - 1 :][:1])
        if len(line.lstrip("-*+ ").split()) > 1:
            return "info"
    return ceiling_of(project, notice.path)


def _is_for_asking(project: Project, rule: str) -> bool:
    """Return whether a rule is named elsewhere, or is a recipe or a template, and so may well be meant for asking."""
    name = rule.rpartition("/")[2].partition(".")[0]
    others = (project.text(path) for path in (*project.sources, "README.md", "CONTRIBUTING.md") if path != rule)
    return bool(re.search(_FOR_ASKING, name)) or any(f"@{name}" in text or f"{name}.mdc" in text for text in others)
