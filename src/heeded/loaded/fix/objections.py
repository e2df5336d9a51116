"""Why an edit must not be made, though it would end a finding."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from heeded.loaded.findings.links import committed_links, link_files, links_are_off
from heeded.loaded.survey import Project, View
from heeded.model.findings import Edit, Link
from heeded.on_disk.files import home_folder
from heeded.system import git
from heeded.system.paths import inside, join
from heeded.system.world import World
from heeded.text.lines import numbers
from heeded.text.words import is_near_copy

# Tools that write every agent's files from one folder, and often leave no mark in them.
_GENERATOR_FOLDERS = (".rulesync", ".ruler")
_OUTPUT_FOLDER = r"(?:^|/)(?:dist|_*generated_*)/"
_SAYS_GENERATED = (
    r"(?im)@generated\b"
    r"|^\W*(?:auto-?|automatically |code )?generated (?:by|from|file)\b"
    r"|^\W*(?:auto-?generated|do not (?:edit|modify)(?: directly| manually| by hand)?) ?(?:[-—:.,!]|$)"
    r"|\bthis (?:file|document) (?:is|was|has been) (?:\w+[ -]?)?generated\b|\bdo not (?:edit|modify) this file\b"
)
_HEAD_CHARACTERS = 1000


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
        return self._sign_of_a_generator(name)

    def _sign_of_a_generator(self, name: str) -> str | None:
        world = self._world
        for folder in _GENERATOR_FOLDERS:
            if world.disk.is_folder(join(world.root, folder)) and not name.startswith(f"{folder}/"):
                return f"the agents' files are generated from {folder}/"
        attribute = git.output(git.start(world.root, world.env, "check-attr", "-z", "linguist-generated", "--", name))
        is_marked = (attribute or b"").endswith((b"\0set\0", b"\0true\0"))
        if is_marked or re.search(_OUTPUT_FOLDER, name) or self._says_generated(world.absolute(name)):
            return f"{name} is generated, so the change belongs in its source"
        folder = _holder(name)
        beside = [path for path in world.candidates if folder and inside(path, join(world.root, folder))]
        if beside and all(map(self._says_generated, beside)):
            return f"the files in {folder}/ are generated, so the change belongs in their source"
        return None

    def _says_generated(self, path: str) -> bool:
        # Of a link, the text is another file's.
        text = "" if self._world.disk.is_link(path) else self._world.disk.text_or_empty(path)
        return re.search(_SAYS_GENERATED, text[:_HEAD_CHARACTERS]) is not None


def _holder(name: str) -> str:
    """Return the agent's hidden folder that a path lies in, else its own folder."""
    hidden = re.match(r"(?:[^/]+/)*?\.[^/]+(?=/)", name)
    return hidden[0] if hidden else name.rpartition("/")[0]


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
