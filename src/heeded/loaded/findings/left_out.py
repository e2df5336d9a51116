"""Text that a set-up keeps from the agent, perhaps on purpose: another checkout's, a switch, or git's ignore files."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.loaded.generated import sign_of_a_generator
from heeded.loaded.survey import Project, View, view_of
from heeded.model.findings import Finding, Severity
from heeded.model.record import Load
from heeded.on_disk.files import STANDING_KINDS, is_personal_file
from heeded.project.wording import because, fix_for
from heeded.system import git
from heeded.system.inventory import Inventory
from heeded.system.paths import inside, join, relative

_WRITTEN_KINDS = (*STANDING_KINDS, "skill", "command", "subagent")
# Each has a finding of its own.
_SAID_ELSEWHERE = ("config_error", "untrusted_folder", "add_dir_not_enabled")


def check(project: Project) -> Iterator[Finding]:
    world = project.world
    main = git.main_checkout(world.disk, world.root)
    outer = git.git_root(world.disk, os.path.dirname(world.root))
    is_submodule = outer and relative(world.root, outer) in world.disk.text_or_empty(join(outer, ".gitmodules"))
    # The signs of an agent's use may all lie in the other checkout.
    for view in project.checked or project.views:
        if main != world.root:
            yield from _in_main_checkout(view, main)
        elif outer and is_submodule:
            yield from _in_superproject(view, outer)
    for view in project.checked:
        yield from _switched_off(view)
    yield from _ignored(project)


def _only_from(view: View, top: str) -> dict[str, Load]:
    """Return, by their names from there, the files that the agent gets when started in `top`, and not from here."""
    here = view.world
    world = replace(here, cwd=top, root=top, inventory=Inventory((), complete=False), candidates=())
    there = view_of(view.agent, world, None)
    found = {}
    for load in there.loads.values():
        path = world.absolute(load.link or load.path)
        is_own = load.scope in ("project", "local") and load.kind in _WRITTEN_KINDS and not inside(path, here.root)
        arrives = view.gets(here.shown(world.absolute(load.path)))
        if is_own and inside(path, top) and there.gets(load.path) and not arrives:
            found[relative(path, top)] = load
    return found


def _in_main_checkout(view: View, main: str) -> Iterator[Finding]:
    world = view.world
    lacking = {
        name: load for name, load in _only_from(view, main).items() if not world.disk.exists(join(world.root, name))
    }
    # A tracked file that is not here belongs to another branch.
    listing = git.output(git.start(main, world.env, "ls-files", "-z")) if lacking else None
    tracked = set(os.fsdecode(listing).split("\0")) if listing is not None else lacking.keys()
    for name, load in lacking.items():
        if name not in tracked and not world.disk.is_link(join(world.root, name.partition("/")[0])):
            path = world.shown(join(main, name))
            message = (
                f"{{agent}} does not get {path} in this worktree: git does not track "
                f"it, so only the main checkout has it."
            )
            at_most: Severity = "warning" if load.kind in STANDING_KINDS and not is_personal_file(name) else "info"
            fix = (
                "Copy it into each worktree." if is_personal_file(name) else "Commit it, or copy it into each worktree."
            )
            yield view.finding("machine-dependent", path, message, fix, at_most=at_most, reason="outside_walk")


def _in_superproject(view: View, outer: str) -> Iterator[Finding]:
    for name, load in _only_from(view, outer).items():
        path = view.world.shown(join(outer, name))
        message = f"Started in this submodule, {{agent}} does not get {path}: its search ends at the submodule's root."
        way = (
            "copy its text into the submodule's instructions"
            if load.kind in STANDING_KINDS
            else "link it into the submodule"
        )
        fix = f"If it should apply here, start the agent in the superproject, or {way}."
        yield view.finding("left-out", path, message, fix, reason="outside_walk", cause="submodule")


def _switched_off(view: View) -> Iterator[Finding]:
    for load in view.loads.values():
        if load.reached or not load.reason or load.reason in _SAID_ELSEWHERE:
            continue
        reason = view.agent.reason(load.reason)
        if reason.is_switch and not reason.check and load.kind in _WRITTEN_KINDS and load.kind != "memory":
            message = f"{{agent}} does not load {load.path}: {because(view.agent, load)}."
            fix = fix_for(view.agent, load) or f"If that is not meant, {_undoing(load.by)}."
            yield view.finding("left-out", load.path, message, fix, reason=load.reason)


def _undoing(switch: str | None) -> str:
    if switch is None:
        return "change that in the agent's settings"
    if switch.startswith("-"):
        return f"start the agent without {switch}"
    return f"unset {switch}" if switch.isupper() else f"change that in {switch}"


def _ignored(project: Project) -> Iterator[Finding]:
    """Yield a note for each file that has a shared name, loads here, and is in no other clone."""
    world = project.world
    for path, load in project.sources.items():
        is_ignored = load.scope == "local" and not is_personal_file(path) and ".override." not in path
        # Ignored skills are most often installed ones, and an ignored import has its own finding.
        if is_ignored and load.kind in ("instructions", "rule") and not sign_of_a_generator(world, path):
            message = f"{{agent}} loads {path} on this machine alone: git ignores it, so no other clone has it."
            fix = "If the team should get it, take it out of the ignore file and commit it."
            for view in project.readers(path):
                yield view.finding("machine-dependent", path, message, fix, at_most="info")
