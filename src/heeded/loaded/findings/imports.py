"""Imports that reach an agent as plain text, because it expands none."""

import re
from collections.abc import Iterator

from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.on_disk.files import is_outside
from heeded.on_disk.pointers import named
from heeded.text.lines import BOM, line_at, split

NOT_EXPANDED = "imports_unsupported"
_FIX = "Move the text into {source}, or say there when to read it."


def check(project: Project) -> Iterator[Finding]:
    for source, load in project.sources.items():
        if load.kind not in ("instructions", "import", "rule") or "@" not in project.text(source):
            continue
        for target, (line, stands_alone) in imports_of(project, source).items():
            for view in project.readers(source):
                if _is_plain_text(view, target):
                    message = f"{{agent}} does not load {target}: it gets the @ in {source} as plain text."
                    # In a sentence it is also a pointer, and in a rule it may be meant as no more.
                    at_most: Severity = "error" if stands_alone and load.kind != "rule" else "warning"
                    fix = _FIX.format(source=source)
                    yield view.finding(
                        "import-lost", source, message, fix, line=line, at_most=at_most, reason=NOT_EXPANDED
                    )


def imports_of(project: Project, source: str) -> dict[str, tuple[int | None, bool]]:
    """Map the project's files that `source` means to import to their line, and whether it holds nothing else.

    They are those that some agent imports from it, and documents after an @ that stands alone.
    """
    world, text = project.world, project.text(source)
    lines = split(text.removeprefix(BOM))

    def stands_alone(line: int | None) -> bool:
        return line is not None and re.fullmatch(r"\s*(?:[-*+]\s+)?@\S+\s*", lines[line - 1]) is not None

    found: dict[str, tuple[int | None, bool]] = {}
    for mention, path in named(world, source):
        if path and mention.target.startswith("@") and stands_alone(mention.line):
            found.setdefault(world.shown(path), (mention.line, True))
    for target in sorted(set(project.imported_by.get(source, ())) - found.keys()):
        written = re.search(rf"@\S{{0,300}}{re.escape(target.rpartition('/')[2])}", text)
        line = line_at(text, written.start()) if written else None
        found[target] = line, stands_alone(line)
    return {target: place for target, place in found.items() if target != source and not is_outside(target)}


def only_import(project: Project, source: str) -> str | None:
    """Return the file that `source` imports, if it holds nothing else."""
    targets = imports_of(project, source) if len(project.text(source).split()) == 1 else {}
    return next(iter(targets), None)


def _is_plain_text(view: View, target: str) -> bool:
    load = view.loads.get(target)
    if view.gets(target) or (load and load.reason == "nested_not_loaded"):
        return False
    return not view.agent.spec.expands_imports or (load is not None and load.reason == NOT_EXPANDED)
