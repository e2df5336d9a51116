"""The edit that makes a stale reference follow what it names."""

from collections.abc import Iterator
from functools import lru_cache

from heeded.loaded.findings.stale import stale_references
from heeded.loaded.survey import Project
from heeded.model.findings import Edit, Finding, Remedy
from heeded.project.wording import listed

_NAMED = 3


def follow(project: Project, finding: Finding) -> Iterator[Remedy]:
    """Yield one edit for all of the check's findings in a file, if it ends this one."""
    lines, remedy = _edit(project, finding.path, finding.check)
    if remedy and finding.line in lines:
        yield remedy


@lru_cache(maxsize=16)
def _edit(project: Project, source: str, check: str) -> tuple[set[int], Remedy | None]:
    disk, path, text = project.world.disk, project.world.absolute(source), project.text(source)
    here = (each for each in stale_references(project) if (each.missing.source, each.check) == (source, check))
    chosen = {each.missing.reference.start: each for each in here if each.successor}
    # Offsets count the decoded text, so a file with bytes that are not UTF-8 is left alone.
    if not chosen or disk.problem(path) or disk.read(path) != text.encode():
        return set(), None
    parts, changes, position = [], {}, 0
    for start, stale in sorted(chosen.items()):
        reference, new = stale.missing.reference, stale.successor or ""
        old, before, position = text[start : reference.end], text[position:start], reference.end
        changes[f"{new} for {old}"] = stale.why
        parts += [_relabelled(before, old, new) if reference.form in ("link", "mdc") else before, new]
    reasons = list(dict.fromkeys(changes.values()))
    summary = f"In {source}, write {listed(list(changes), _NAMED)}, since {listed(reasons, _NAMED)}"
    edit = Edit(path, "".join([*parts, text[position:]]).encode())
    return {each.missing.line(project) for each in chosen.values()}, Remedy(summary, (edit,))


def _relabelled(before: str, old: str, new: str) -> str:
    """Return the text up to a link's target, with its label changed too if that is the path or the file's name."""
    head, bracket, label = before.rpartition("[")
    for was, now in ((old, new), (old.removeprefix("./"), new.removeprefix("./")), (_name(old), _name(new))):
        if bracket and label.partition("](")[0].strip("`") == was:
            return f"{head}[{label.replace(was, now, 1)}"
    return before


def _name(path: str) -> str:
    return path.rpartition("/")[2]
