"""Why an edit must not be made, though it would end a finding."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from heeded.agents import meaning
from heeded.loaded.findings.links import committed_links, link_files, links_are_off
from heeded.loaded.findings.subfolders import folder_groups
from heeded.loaded.generated import sign_of_a_generator
from heeded.loaded.survey import Project, View
from heeded.model.findings import Edit, Link
from heeded.on_disk.files import home_folder
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.lines import numbers
from heeded.text.words import is_near_copy


class WritePolicy:
    """What the repository allows to be written."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._objection_to_writing = cache(self._find_objection)

    @cached_property
    def links_as_files(self) -> dict[str, Link]:
        """Return each link that this clone holds as a plain file, with what other clones have there."""
        world, disk = self._world, self._world.disk
        paths = [*committed_links(world), *link_files(world, world.candidates)]
        plain = (path for path in paths if disk.is_file(path) and not disk.is_link(path))
        return {path: Link(disk.text_or_empty(path)) for path in plain}

    @cached_property
    def has_links(self) -> bool:
        return self._world.platform != "win32" and not self.links_as_files and not links_are_off(self._world)

    def objection(self, edit: Edit) -> str | None:
        world = self._world
        name = world.shown(edit.path)
        if link := next((path for path in self.links_as_files if inside(edit.path, path)), None):
            return f"{world.shown(link)} stands for a link, which an edit would break in every other clone"
        if isinstance(edit.content, Link) and not self.has_links:
            return "some fixes take a link, which this clone cannot hold"
        if edit.moved_from and world.scope(edit.moved_from) == "local" and ".local." not in os.path.basename(name):
            return f"{world.shown(edit.moved_from)} is personal or ignored, and {name} would be shared"
        return self._objection_to_writing(name)

    def _find_objection(self, name: str) -> str | None:
        world = self._world
        if world.git_ignores(name):
            return f"git ignores {name}, so it is personal or generated"
        return sign_of_a_generator(world, name)


def losses(before: Project, after: Project, edited_paths: Sequence[str]) -> Iterator[str]:
    """Yield the files, other than the edited, of which any agent, used or not, gets less from some start folder."""
    touched = set(map(before.world.shown, edited_paths))
    folders = _unlike_folders(before, after)
    for old, new in zip(before.every_view, after.every_view, strict=True):
        for pair in _from_each(before, after, old, new, folders):
            yield from _lessened(*pair, touched)


def unwanted_arrivals(before: Project, after: Project, edited_paths: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield what an agent of the team would get twice, or would get from a personal file, each with the objection."""
    world = before.world
    # Whether two texts are alike depends on the folder's own files.
    own = {join(world.root, home_folder(world.shown(path))) for path in edited_paths} & before.start_folders.keys()
    folders = sorted({*own, *_unlike_folders(before, after)})
    for view in before.in_use:
        changed = next(each for each in after.views if each.name == view.name)
        for old, new in _from_each(before, after, view, changed, folders):
            sent = Counter(passage.path for passage in new.resolution.passages)
            for path in sent - Counter(passage.path for passage in old.resolution.passages):
                name = world.shown(path)
                if new.world.scope(path) == "local":
                    yield name, f"{name} is personal or ignored, so other clones would lack it"
                elif sent[path] > 1:
                    yield name, f"{new.title} would get {name} twice"
                elif copy := _near_copy(new, path):
                    yield name, f"{name} is a near copy of {copy}, so {new.title} would get that text twice"


def _near_copy(view: View, path: str) -> str | None:
    """Return another file that the agent gets for the same folder, with much the same text."""
    shown = view.world.shown
    texts = {shown(passage.path): passage.text for passage in view.resolution.passages if passage.name is None}
    name = shown(path)
    own = texts.pop(name, "")
    rivals = (other for other in texts if home_folder(other) == home_folder(name) or view.loads[other].kind == "import")
    return next((other for other in rivals if is_near_copy(own, texts[other])), None)


def _unlike_folders(before: Project, after: Project) -> list[str]:
    """Return start folders that stand for all: the largest of each group, and one for each move between groups."""
    old, new = folder_groups(before), folder_groups(after)
    group_of = {folder: number for number, group in enumerate(new) for folder in group.folders}
    moves = {(number, group_of.get(each)): each for number, group in enumerate(old) for each in group.folders}
    return sorted(
        {*moves.values(), *(each for group in (*old, *new) for each in group.largest)} & before.start_folders.keys()
    )


def _from_each(
    before: Project, after: Project, old: View, new: View, folders: Sequence[str]
) -> Iterator[tuple[View, View]]:
    """Yield an agent's view before and after, from here and from each of the folders."""
    yield old, new
    for folder in folders:
        yield before.view_from(old, folder), after.view_from(new, folder)


def _lessened(old: View, new: View, touched: set[str]) -> Iterator[str]:
    if old.resolution.record.starts and not new.resolution.record.starts:
        yield "."
    for path, load in old.loads.items():
        now = new.loads.get(path)
        if now == load or not old.gets(path) or (path in touched and (now is None or new.gets(path))):
            continue
        # An edit can make it equal to another file, which then stands for it.
        if now and meaning(now.reason) == "duplicate" and path in touched:
            continue
        # A lone import is no text to lose. What it names has a load of its own.
        if re.fullmatch(r"\s*@\S+\s*", old.world.disk.text_or_empty(old.world.absolute(path))):
            continue
        is_kept = now and (now.reached if load.reached else new.gets(path))
        if not (now and is_kept and numbers(load.lines) <= numbers(now.lines)):
            yield path
