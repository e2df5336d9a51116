"""Links that git checked out as plain files, so that an agent gets a file name in place of the text."""

import os
from collections.abc import Iterable, Iterator

from heeded.loaded.survey import Project, View, is_foreign
from heeded.model.findings import Finding, Link, Severity
from heeded.project.setup import edited
from heeded.system import git
from heeded.system.disk import Disk
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.lines import BOM

LINK_AS_FILE = "link_as_file"
_CAUSE = "it is a link that was checked out as a plain file, as git does on Windows or with core.symlinks off"
RESTORE_LINK = (
    "Do not edit it: that would break the link in every other clone. Run `git config core.symlinks true` (Windows "
    "needs Developer Mode), delete the file and check it out again."
)
_LINK_MODE = "120000"
_LONGEST_TARGET = 1024


def check(project: Project) -> Iterator[Finding]:
    world = project.world
    for path, target in links_as_files(project).items():
        name, meant = world.shown(path), world.shown(world.disk.real(target))
        for view in project.checked:
            if not _looks_at(view, name):
                continue
            arrives = any(_is_within(one, meant) and view.gets(one) for one in view.loads)
            if view.gets(name):
                message = f"{{agent}} gets only a file name from {name}, in place of the text of {meant}: {_CAUSE}."
            else:
                message = f"{{agent}} finds only a file name in {name}, in place of {meant}: {_CAUSE}."
            message += " That text arrives by another route." if arrives else ""
            at_most: Severity = "info" if arrives else "error"
            yield view.finding("unreadable", name, message, RESTORE_LINK, at_most=at_most, reason=LINK_AS_FILE)


def check_bare_names(project: Project) -> Iterator[Finding]:
    """Yield a finding on each file that holds nothing but another's name, and that git does not know as a link."""
    world = project.world
    for path, load in project.sources.items():
        text = project.text(path).removeprefix(BOM).strip()
        if load.kind != "instructions" or not text or len(text) > _LONGEST_TARGET or not text.isprintable():
            continue
        target = join(os.path.dirname(world.absolute(path)), text)
        meant = world.shown(world.disk.real(target))
        for view in project.readers(path) if world.disk.is_file(target) else ():
            if not view.gets(meant):
                message = (
                    f"{{agent}} gets only a file name from {path}, in place of the text of {meant}: "
                    "it is a plain file, as a link becomes when it is copied without links."
                )
                way = f", or write @{text} in it" if view.agent.spec.expands_imports else ""
                fix = f"Replace it with a real link{way}."
                yield view.finding("unreadable", path, message, fix, line=1, at_most="warning")


def with_links(project: Project) -> World:
    """Return the world as other clones have it, in which such files are links."""
    world = project.world
    links = {path: Link(world.disk.text_or_empty(path)) for path in links_as_files(project)}
    return edited(world, links) if links else world


def without_consequences(project: Project, findings: Iterable[Finding]) -> list[Finding]:
    """Drop what follows from such a file. Those findings would advise editing it, or adding the link that exists."""
    world, found = project.world, list(findings)
    causes = [one for one in found if one.reason == LINK_AS_FILE]
    targets = links_as_files(project) if causes else {}

    def follows(finding: Finding) -> bool:
        if finding.reason == LINK_AS_FILE:
            return False
        for cause in causes:
            target = world.shown(targets[world.absolute(cause.path)])
            is_lost = cause.severity != "info" and cause.agents == finding.agents
            if finding.path == cause.path or (is_lost and _is_within(finding.path, target)):
                return True
            if finding.check == "diverged" and f" {cause.path} " in finding.message:
                return True
        return False

    return [finding for finding in found if not follows(finding)]


def links_as_files(project: Project) -> dict[str, str]:
    """Map each such file, among the instructions and in the agents' folders, to its target."""
    world = project.world
    names = {path for view in project.checked for path in view.loads}
    names.update(notice.path for view in project.checked for notice in view.resolution.notices)
    # A link to a folder has no suffix.
    hidden = (path for path in world.inventory.files if path[0] == "." or "/." in path)
    folders = world.places.config_folders
    names.update(path for path in hidden if "." not in path.rpartition("/")[2][1:] and _is_in(path, folders))
    return link_files(world, (world.absolute(name) for name in sorted(names) if project.is_meant(name)))


def _looks_at(view: View, name: str) -> bool:
    if name in view.loads:
        return not is_foreign(view.loads[name])
    spec = view.agent.spec
    own_folders = [*(sign for sign in spec.signs if sign in spec.places.config_folders), spec.skill_folder or ""]
    return any(notice.path == name for notice in view.resolution.notices) or _is_in(name, filter(None, own_folders))


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(f"/{folder}/" in f"/{path}/" for folder in folders)


def _is_within(path: str, file_or_folder: str) -> bool:
    return f"{path}/".startswith(f"{file_or_folder}/")


def link_files(world: World, paths: Iterable[str]) -> dict[str, str]:
    """Map those of the paths that stand in for a link to its target. Git is asked only if one looks like it."""
    suspects = {path: target for path in paths if (target := _named_path(world, path))}
    return {path: target for path, target in suspects.items() if _is_meant_as_a_link(world, path)}


def committed_links(world: World) -> list[str]:
    """Return the paths that git holds as links."""
    return [path for path, mode in (_modes(world) or {}).items() if mode == _LINK_MODE]


def links_are_off(world: World) -> bool:
    """Return whether git is set to check out links as plain files here."""
    return git.output(git.start(world.root, world.env, "config", "--type=bool", "core.symlinks")) == b"false\n"


def _named_path(world: World, path: str) -> str | None:
    """Return the existing path that is the file's whole content."""
    disk = world.disk
    if not inside(path, world.root) or not 0 < disk.size(path) <= _LONGEST_TARGET or disk.is_link(path):
        return None
    text = disk.text_or_empty(path)
    if not text or "\n" in text or "\0" in text:
        return None
    target = join(os.path.dirname(path), text)
    return target if target != path and disk.exists(target) else None


def _is_meant_as_a_link(world: World, path: str) -> bool:
    modes = _modes(world)
    if modes is None:
        # An archive has no index to ask, and unpacks links in the same way.
        return True
    return modes[path] == _LINK_MODE if path in modes else links_are_off(world)


def _modes(world: World) -> dict[str, str] | None:
    """Return the mode of each file in git's index, or None if git cannot tell."""
    return world.disk.memo(_read_modes, world.root, tuple(world.env.items()))


def _read_modes(_: Disk, root: str, env: tuple[tuple[str, str], ...]) -> dict[str, str] | None:
    listing = git.output(git.start(root, dict(env), "ls-files", "-z", "--stage"))
    if listing is None:
        return None
    entries = os.fsdecode(listing).split("\0")[:-1]
    return {join(root, entry.partition("\t")[2]): entry.partition(" ")[0] for entry in entries}
