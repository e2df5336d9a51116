"""Imports whose path holds a space, at which every agent takes the path to end."""

import os
import re
from collections.abc import Iterable, Iterator

from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding
from heeded.on_disk.files import STANDING_KINDS
from heeded.text.lines import line_at
from heeded.text.outline import prose

_SPACED = re.compile(r"""@(?<!\S@)["']?([^\s@`"']{1,200}?(?: |%20)[^\n@`"']{0,200}?\.(?:md|mdc|txt|markdown))\b""")
_ABOUT_THE_IMPORT = ("import-lost", "import-unresolved")


def with_true_cause(project: Project, findings: Iterable[Finding]) -> list[Finding]:
    """Put one finding on each such import in the place of those that see only a part of its path."""
    own = list(_check(project))
    places = {(one.path, one.line, one.agents) for one in own}
    rest = (
        one for one in findings if one.check not in _ABOUT_THE_IMPORT or (one.path, one.line, one.agents) not in places
    )
    return [*rest, *own]


def _check(project: Project) -> Iterator[Finding]:
    world = project.world
    for source, load in project.sources.items():
        if load.kind not in STANDING_KINDS or not _SPACED.search(project.text(source)):
            continue
        text = prose(project.text(source))
        for match in _SPACED.finditer(text):
            name = match[1].replace("%20", " ").replace("\\ ", " ")
            path = world.expand(name, os.path.dirname(world.absolute(source)))
            target = world.shown(world.disk.real(path))
            for view in project.readers(source) if world.disk.is_file(path) else ():
                if view.gets(source) and not view.gets(target) and not _is_parsed(view, target):
                    yield _finding(view, source, line_at(text, match.start()), name, target)


def _is_parsed(view: View, target: str) -> bool:
    load = view.loads.get(target)
    return (
        load is not None and load.kind == "import" and load.reason not in ("import_not_parsed", "imports_unsupported")
    )


def _finding(view: View, source: str, line: int, name: str, target: str) -> Finding:
    spec = view.agent.spec
    if not spec.expands_imports:
        message = f"{{agent}} does not load {target}: it gets the @ in {source} as plain text."
        fix = f"Move the text into {source}, or say there when to read it."
        return view.finding("import-lost", source, message, fix, line=line, at_most="warning")
    message = (
        f"{{agent}} does not load {target}: its path has a space, which the import in {source} cannot hold as written."
    )
    escaped = name.replace(" ", "\\ ")
    fix = f"Write it as @{escaped}" if spec.escapes_spaces else "Rename it to a path without spaces, and import that."
    return view.finding("import-lost", source, message, fix, line=line, reason="import_not_parsed", cause="space")
