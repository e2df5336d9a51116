"""Naming the symbolic link that a finding is about, or by which its file is found."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from heeded.loaded.survey import Project
from heeded.model.findings import Finding
from heeded.model.record import Load
from heeded.system.world import World

# These fault a name or a place, which is the link's. The others fault the text, which is the target's.
_OF_THE_NAME = ("wrong-name", "shadowed")
_BROKEN = ("broken_symlink", "link_loop")


def naming_links(project: Project, findings: Iterable[Finding]) -> Iterator[Finding]:
    views = {view.name: view for view in project.views}
    linked = {(view.name, load.link): load for view in project.checked for load in view.loads.values() if load.link}
    for finding in findings:
        view = views.get(finding.agents[0])
        load = view.loads.get(finding.path) if view else None
        behind = linked.get((finding.agents[0], finding.path))
        if finding.check == "import-lost" and behind and behind.reason == finding.reason and behind.via == behind.link:
            yield from _at_both_ends(project.world, finding, behind)
        elif load and load.reason == finding.reason:
            yield _with_link(project.world, finding, load)
        else:
            yield finding


def _with_link(world: World, finding: Finding, load: Load) -> Finding:
    message = finding.message
    if finding.check == "shadowed" and load.by and world.disk.is_link(rival := world.absolute(load.by)):
        message = message.replace(f": {load.by} ", f": {load.by}, a link to {world.shown(world.disk.real(rival))}, ")
    if not load.link or load.kind == "import":
        return replace(finding, message=message)
    if finding.reason in _BROKEN:
        return replace(finding, path=load.link, message=message.replace(load.path, load.link, 1))
    if finding.check in _OF_THE_NAME:
        message = message.replace(load.path, f"{load.link}, which leads to {load.path}", 1)
        return replace(finding, path=load.link, message=message)
    if finding.check == "front-matter":
        message = message.replace(load.path, f"{load.path} (found as {load.link})", 1)
    return replace(finding, message=message)


def _at_both_ends(world: World, finding: Finding, load: Load) -> Iterator[Finding]:
    """Yield a file's loss through a link at the link, and at the file. They have one cause, and so are one item."""
    parts = finding.path.split("/")
    ways = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    link = next((way for way in ways if way not in ("", "~") and world.disk.is_link(world.absolute(way))), finding.path)
    message = finding.message.replace(load.path, f"{load.path}, to which the link {link} leads", 1)
    yield replace(finding, path=link, line=None, message=message)
    yield replace(finding, path=load.path, line=None, message=message)
