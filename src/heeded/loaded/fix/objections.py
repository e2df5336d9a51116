"""Why an edit must not be made, though it would end a finding."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from heeded.loaded.findings.links import committed_links, link_files, links_are_off
from heeded.loaded.generated import sign_of_a_generator
from heeded.loaded.survey import Project, View
from heeded.model.findings import Edit, Link
from heeded.on_disk.files import home_folder
from heeded.system.paths import inside
from heeded.system.world import World
from heeded.text.lines import numbers
from heeded.text.words import is_near_copy


class Checkout:
    """What the repository allows to be written."""

    def __init__(self, world: World) -> None:
        self._world = world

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
        if world.git_ignores(name):
            return f"git ignores {name}, so it is personal or generated"
        return sign_of_a_generator(world, name)


def loses_anything(before: Project, after: Project, edited_paths: Sequence[str]) -> bool:
    """Return whether any agent, used or not, from any start folder, gets less of a file that was not edited."""
    touched = set(map(before.world.shown, edited_paths))
    return any(_gets_less(old, new, touched) for old, new in _compared(before, after))


def unwanted_arrival(before: Project, after: Project) -> str | None:
    """Say what an agent of the team would get twice, or would get from a personal file, if anything."""
    for old, new in _compared(before, after):
        if old.ceiling != "error":
            continue
        world, passages = new.world, new.resolution.passages
        sent = Counter(passage.path for passage in passages)
        for path in sent - Counter(passage.path for passage in old.resolution.passages):
            name = world.shown(path)
            if world.scope(path) == "local":
                return f"{name} is personal or ignored, so other clones would lack it"
            if sent[path] > 1:
                return f"{new.title} would get {name} twice"
            if copy := _near_copy(new, path):
                return f"{name} is a near copy of {copy}, so {new.title} would get that text twice"
    return None


def _near_copy(view: View, path: str) -> str | None:
    """Return another file that the agent gets for the same folder, with much the same text."""
    shown = view.world.shown
    texts = {shown(passage.path): passage.text for passage in view.resolution.passages if passage.name is None}
    name = shown(path)
    own = texts.pop(name, "")
    rivals = (other for other in texts if home_folder(other) == home_folder(name) or view.loads[other].kind == "import")
    return next((other for other in rivals if is_near_copy(own, texts[other])), None)


def _compared(before: Project, after: Project) -> Iterator[tuple[View, View]]:
    """Yield each agent's view before and after, from each start folder."""
    for old, new in zip(before.every_view, after.every_view, strict=True):
        yield old, new
        for folder in before.start_folders:
            yield before.view_from(old, folder), after.view_from(new, folder)


def _gets_less(old: View, new: View, touched: set[str]) -> bool:
    if old.resolution.record.starts and not new.resolution.record.starts:
        return True
    for path, load in old.loads.items():
        now = new.loads.get(path)
        if not old.gets(path) or (path in touched and (now is None or new.gets(path))):
            continue
        # A lone import is no text to lose. What it names has a load of its own.
        if re.fullmatch(r"\s*@\S+\s*", old.world.disk.text_or_empty(old.world.absolute(path))):
            continue
        if now is None or not (now.reached if load.reached else new.gets(path)):
            return True
        if not numbers(load.lines) <= numbers(now.lines):
            return True
    return False
