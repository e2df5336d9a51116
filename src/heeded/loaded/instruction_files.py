"""Which files hold a project's instructions: those that are named as such, and all that any agent loads."""

from collections.abc import Iterator, Mapping, Sequence

from heeded.loaded.survey import Project
from heeded.model.record import Kind, Load
from heeded.on_disk.files import STANDING_KINDS, InstructionFile, home_folder, is_outside
from heeded.on_disk.history import history_of
from heeded.on_disk.instructions import InstructionSet
from heeded.on_disk.pointers import graph, named
from heeded.system.paths import inside
from heeded.system.places import is_agents_own
from heeded.system.world import World

_NO_INSTRUCTIONS: tuple[Kind, ...] = ("settings", "hook", "prompt", "document")
_NOT_GUIDANCE = ("license", "licence", "changelog", "notice")


def instruction_files(project: Project) -> list[InstructionFile]:
    """Return the files, whichever agents were asked about: the project's, the user's, then the documents pointed to."""
    world = project.world
    files: dict[str, InstructionFile] = {}
    for found in (_by_name(project), _loaded(project)):
        queue = [file for file in found if files.setdefault(file.path, file) is file]
        for file in queue:
            queue += [each for each in _imports(world, file) if files.setdefault(each.path, each) is each]
    for pointer in graph(world, [path for path in files if not is_outside(path)]):
        if not pointer.target.rpartition("/")[2].lower().startswith(_NOT_GUIDANCE):
            files.setdefault(pointer.target, InstructionFile(pointer.target, "document", ""))
    return list(files.values())


def pointing_files(files: Sequence[InstructionFile]) -> list[str]:
    """Return the files whose pointers are followed: the project's standing instructions, then its skills."""
    own = [file for file in files if not is_outside(file.path)]
    return [*(file.path for file in own if file.kind in STANDING_KINDS), *skills_among(own)]


def skills_among(files: Sequence[InstructionFile]) -> list[str]:
    """Return the project's skills."""
    return [
        file.path for file in files if file.path.endswith("/SKILL.md") and file.kind == "skill" and file.scope != "~"
    ]


def with_ids(world: World, files: Sequence[InstructionFile]) -> InstructionSet:
    """Return the files' instructions, with ids from git's history."""
    return InstructionSet(world, files, history_of(world, (file.path for file in files if file.kind != "memory")))


def _by_name(project: Project) -> Iterator[InstructionFile]:
    """Yield the project's files that are meant as instructions, though no agent may load them."""
    world = project.world
    names: dict[str, list[str]] = {}
    for name in (path for path in world.candidates if inside(path, world.root)):
        names.setdefault(world.disk.real(name), []).append(name)
    for real, own in names.items():
        path, kind = world.shown(real), world.places.kind_of(real) or "instructions"
        is_installed = kind != "skill" or "/." in f"/{path}"
        if world.disk.problem(real) is None and project.is_meant(path) and not is_outside(path) and is_installed:
            # A file that is linked from above holds there too.
            yield InstructionFile(path, kind, min((home_folder(world.shown(name)) for name in own), key=len))


def _loaded(project: Project) -> Iterator[InstructionFile]:
    world = project.world
    for view in project.every_view:
        for load in view.loads.values():
            is_used = view.gets(load.path) and load.kind not in _NO_INSTRUCTIONS and not is_agents_own(load.path)
            if not is_used or load.path.startswith("<") or world.disk.problem(world.absolute(load.path)):
                continue
            if not is_outside(load.path):
                # A sample's own files load on demand too.
                if load.reached or project.is_meant(load.path):
                    found_by = load.via or load.link or load.path
                    yield InstructionFile(load.path, load.kind, "" if is_outside(found_by) else home_folder(found_by))
            elif is_the_users(load, view.loads):
                yield InstructionFile(load.path, load.kind, "~")


def is_the_users(load: Load, loads: Mapping[str, Load]) -> bool:
    """Return whether the user chose a file outside the project. A project's link, import or setting can name any."""
    chain = [load]
    for each in chain:
        if any(name and not is_outside(name) for name in (each.link, each.via)):
            return False
        if (importer := loads.get(each.via or "")) and importer not in chain:
            chain.append(importer)
    return load.path.endswith((".md", ".mdc", ".markdown", ".txt"))


def _imports(world: World, file: InstructionFile) -> Iterator[InstructionFile]:
    """Yield what a file of the project names with `@`, also where no agent expands that."""
    if file.kind in STANDING_KINDS and not is_outside(file.path):
        for mention, path in named(world, file.path):
            if path and mention.target.startswith("@") and not is_outside(world.shown(path)):
                yield InstructionFile(world.shown(path), "import", file.scope)
