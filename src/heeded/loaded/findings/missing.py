"""The paths, tasks and skills that the instructions name and that the checkout lacks. None of this starts git."""

import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from heeded.loaded.findings.pointers import dead_documents, in_other_case
from heeded.loaded.survey import Project, View
from heeded.model.errors import OverLimit
from heeded.on_disk.files import home_folder
from heeded.system.paths import join
from heeded.system.places import SKILL_FILE
from heeded.text.absence import is_excused, is_placeholder
from heeded.text.lines import with_line_feeds
from heeded.text.references import MAX_REFERENCES, WrittenReference, in_command, references
from heeded.text.settings import SettingsError, lookup, parse_json

MAX_MISSING = 2000
DOCUMENTS = (".md", ".mdx", ".mdc", ".markdown", ".rst")
_HOOK_FILES = ("settings.json", "hooks.json")
_PROJECT_FOLDER = r"""(?:\$\{?\w*PROJECT_(?:DIR|ROOT)(?::-[^{}]*+)?\}?|\$\(git rev-parse --show-toplevel\))"?/"""
_MADE_BY_TOOLS = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|target|out|coverage|tmp|\.?venv|\.git|\.env(?!\.(?:example|sample|template))[\w.]*)(?:/|$)"
)
# A bare name with another ending is more likely `object.field`.
_SOURCE = re.compile(
    r"\.(?:[cm]?[jt]sx?|py|rs|go|rb|java|kts?|swift|exs?|php|cs|cpp|vue|svelte|astro|s?css|sh|sql|toml|ya?ml|json|mdx?|example|sample|template)$"
)


class Missing(NamedTuple):
    source: str
    reference: WrittenReference
    readers: list[View]
    options: tuple[str, ...] = ()
    """The paths from the root that it may stand for, the likeliest first."""
    is_anchored: bool = False
    """Whether it can stand for no others, as a shortened path can."""
    other_case: str | None = None
    is_plain: bool = False
    """Whether it is plainly meant to exist, whatever the history."""

    @property
    def place(self) -> tuple[str, int]:
        return self.source, self.reference.start

    def line(self, project: Project) -> int:
        return bisect_left(_line_ends(project.text(self.source)), self.reference.start) + 1


@lru_cache(maxsize=4)
def _line_ends(text: str) -> list[int]:
    return [found.start() for found in re.finditer("\n", text)]


class Checkout:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.world = project.world
        self._room = MAX_MISSING
        self._fed = cache(lambda source: with_line_feeds(project.text(source)))
        self._names: dict[str, frozenset[str]] = {}

    def missing(self) -> Iterator[Missing]:
        """Yield the references that lead nowhere, and every task: those are looked up together."""
        for source in self.project.sources:
            if readers := self.project.readers(source):
                yield from self._in_text(source, readers)
        yield from self._in_hooks()

    def _in_text(self, source: str, readers: list[View]) -> Iterator[Missing]:
        text, judged = self.project.text(source), set()
        for reference, options, other_case in dead_documents(self.project, source):
            judged.add(reference.start)
            is_anchored = reference.form == "link" or bool(other_case)
            yield Missing(source, reference, readers, options, is_anchored, other_case, is_plain=True)
        if not self.world.inventory.complete:
            return
        bases = self._bases(source)
        for reference in references(text):
            found: Missing | None = Missing(source, reference, readers)
            if reference.form == "skill":
                found = None if reference.target.rpartition(":")[2] in self._skills else found
            elif reference.form != "task":
                found = None if reference.start in judged else self._path(source, reference, readers, bases)
            if found and (reference.form == "task" or self.is_meant(found)):
                yield found
        if len(references(text)) == MAX_REFERENCES:
            self.project.note(f"Only the first {MAX_REFERENCES:,} paths and tasks in {source} were checked.")

    def is_meant(self, missing: Missing) -> bool:
        """Return whether the wording says that it should exist."""
        self._room -= 1
        if self._room < 0:
            self.project.note(f"Only the first {MAX_MISSING:,} missing paths and tasks were checked.")
            return False
        return not is_excused(self._fed(missing.source), missing.reference.start, missing.reference.end)

    def _bases(self, source: str) -> list[str]:
        """Return the folders from which a file may spell paths: the one that it is for, those above, and its own."""
        folders = [home_folder(source)]
        while folders[-1]:
            folders.append(folders[-1].rpartition("/")[0])
        return list(dict.fromkeys([*folders, source.rpartition("/")[0]]))

    def names(self, folder: str) -> frozenset[str]:
        if folder not in self._names:
            above, _, name = folder.rpartition("/")
            exists = not folder or name in self.names(above)
            self._names[folder] = frozenset(self.world.disk.names(join(self.world.root, folder)) if exists else ())
        return self._names[folder]

    def exists(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return name in self.names(folder)

    def _path(self, source: str, reference: WrittenReference, readers: list[View], bases: list[str]) -> Missing | None:
        form, target = reference.form, reference.target
        spelt = target.removeprefix("./").strip("/")
        if any(self.exists(f"{base}/{spelt}" if base else spelt) for base in bases):
            return None
        if form == "link":
            bases = [source.rpartition("/")[0], *bases]
        elif reference.folder:
            if not re.fullmatch(r"\w[\w./-]*", reference.folder):
                return None
            bases = [*(posixpath.join(base, reference.folder) for base in bases), *bases]
        spellings = [spelt]
        top, _, rest = spelt.partition("/")
        # The top of a tree is often the project's name.
        if form == "tree" and rest and not any(self.exists(posixpath.join(base, top)) for base in bases):
            spellings.append(rest)
        elif form == "tree" and "/" in rest and self.exists(rest):
            return None
        paths = [posixpath.normpath(posixpath.join(base, each)) for each in spellings for base in bases]
        options = tuple(dict.fromkeys(path for path in paths if not path.startswith("../") and path not in (".", "..")))
        if not options or (form == "link" and paths[0].startswith("../")) or any(map(self._may_exist, options)):
            return None
        is_exact = form in ("link", "mdc", "hook")
        if not is_exact and any(self.ending_in(re.sub(r"^(?:\.\./)+", "", each)) for each in spellings):
            return None
        first, slash, _ = spellings[-1].partition("/")
        is_file = bool(_SOURCE.search(spelt))
        starts_here = bool(slash) and any(self.names(posixpath.join(base, first).strip("/")) for base in bases)
        other_case = next(filter(None, map(self._other_case, options)), None) if slash or is_exact else None
        if not (is_exact or starts_here or other_case or is_file or target.endswith("/") or form in ("run", "tree")):
            return None
        if _MADE_BY_TOOLS.search(spelt) or (spelt.endswith(".js") and spelt[0].isupper() and not slash):
            return None
        # A lone `logs/` in a sentence may be any folder, unlike one that opens a line.
        text = self.project.text(source)
        opens_a_line = not re.search(
            r"[^\W\d]", text[max(0, reference.start - 200) : reference.start].rpartition("\n")[2]
        )
        if not (slash or is_file or is_exact or opens_a_line or target.startswith(".") or form == "run"):
            return None
        is_anchored = is_exact or starts_here or bool(other_case) or target.startswith(".") or form in ("run", "tree")
        return Missing(source, reference, readers, options, is_anchored, other_case)

    def _other_case(self, path: str) -> str | None:
        if not any(name.lower() == path.partition("/")[0].lower() for name in self.names("")):
            return None
        found = in_other_case(self.world, join(self.world.root, path))
        return found and self.world.shown(found)

    def _may_exist(self, path: str) -> bool:
        """Return whether it exists, is a module without its ending, or lies where the checkout does not reach."""
        folder, _, name = path.rpartition("/")
        stem = name.removesuffix(".js") + "."
        if name in self.names(folder) or any(each.startswith(stem) for each in self.names(folder)):
            return True
        # A sparse checkout lacks tracked files, and git lists a submodule as a file.
        return self.world.inventory.holds(path) and not self.world.disk.is_link(join(self.world.root, folder))

    def ending_in(self, tail: str) -> list[str]:
        """Return the files and folders of which this is the shortened path."""
        name = tail.rpartition("/")[2]
        same = (*self.world.inventory.named([name]), *self._folders.get(name, ()))
        return [path for path in same if f"/{path}".endswith(f"/{tail}")]

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        by_name: dict[str, set[str]] = {}
        for path in {path.rpartition("/")[0] for path in self.world.inventory.files}:
            while path and path not in (same := by_name.setdefault(path.rpartition("/")[2], set())):
                same.add(path)
                path = path.rpartition("/")[0]
        return by_name

    @cached_property
    def _skills(self) -> set[str]:
        """Return the names of the skills, commands and subagents here and in the home folder."""
        loads = (load for view in self.project.views for load in view.loads.values())
        paths = {path for load in loads for path in (load.path, load.link) if path}
        paths.update(self.world.inventory.named([SKILL_FILE]))
        return {os.path.splitext(path.removesuffix(f"/{SKILL_FILE}").rpartition("/")[2])[0] for path in paths}

    def _in_hooks(self) -> Iterator[Missing]:
        for view in self.project.checked:
            for source in (f"{sign}/{name}" for sign in view.agent.spec.signs for name in _HOOK_FILES):
                for reference in _hook_scripts(self.project.text(source)) if self.exists(source) else ():
                    if found := self._path(source, reference, [view], self._bases(source)):
                        yield found._replace(is_plain=not is_placeholder(reference.target))


def _hook_scripts(text: str) -> Iterator[WrittenReference]:
    try:
        hooks = lookup(parse_json(text.lstrip("\ufeff"), comments=True), "hooks")
    except (SettingsError, OverLimit):
        return
    # Permissions may name the same script.
    position = text.find('"hooks"')
    for command in islice(_commands(hooks), MAX_REFERENCES):
        # Such a command looks for its script first, or runs somewhere else.
        if re.search(r"\[ |\btest -|\bcommand -v|\bcd (?!\"?\$)", command):
            continue
        for found in in_command(re.sub(_PROJECT_FOLDER, "./", command)):
            target = found.target.removeprefix("./")
            if found.form == "run" and "/" in found.target and (start := text.find(target, position)) >= 0:
                position = start + len(target)
                yield WrittenReference("hook", target, start, position)


def _commands(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("command"), str):
        yield value["command"]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _commands(each)
