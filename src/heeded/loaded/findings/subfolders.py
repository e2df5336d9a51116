"""What is lost, or nearly so, when an agent is started further down.

A monorepo has hundreds of start folders, so those that differ only in size form a group, and its largest covers the
rest. A folder with anything that could matter in another way, such as settings in it or about it, a link, an import
from elsewhere or a skill whose name is taken, is like no other.
"""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from heeded.agents import agent_names, get_agent
from heeded.loaded.findings.losses import garbled, loss
from heeded.loaded.findings.pointers import only_import
from heeded.loaded.survey import Project, View
from heeded.model.findings import Finding, Severity
from heeded.model.record import Budget, Load
from heeded.on_disk.files import home_folder
from heeded.project.wording import because, counted, fill, listed
from heeded.system.paths import ancestors, inside, join
from heeded.system.places import CONTENT_FOLDERS, SKILL_FILE
from heeded.system.world import World
from heeded.text.front_matter import parse_yaml, split_header
from heeded.text.lines import trim

_AT_WORD = re.compile(r"(?<!\w)@([\w./~-]*)(\\?)")
_USUAL_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_LONGEST_NAME = 64
# Descriptions on two sides of an agent's limit on their length fall into different brackets.
_DESCRIPTION_BRACKET = 256
NEARLY_SPENT = 0.9
# A nearer skill of the same name is meant to win.
_REPLACED = ("shadowed_by_same_name", "duplicate")


class FolderGroup(NamedTuple):
    folders: list[str]
    largest: list[str]
    """For each kind of file and each of its places, the folder with the most of it."""


class _FolderContent(Struct, frozen=True):
    """What one folder on the way to a start folder holds."""

    shape: Hashable
    sizes: Counter[str]
    names: tuple[str, ...]


def folder_groups(project: Project) -> list[FolderGroup]:
    levels = _FolderContents(project)
    groups: dict[Hashable, dict[str, list[_FolderContent]]] = {}
    for folder in project.start_folders:
        way = [levels.at(each) for each in ancestors(folder, project.world.cwd)[:-1]]
        names = Counter(name for level in way for name in level.names)
        clashes = any(count > 1 or name in levels.everywhere for name, count in names.items())
        shape = (way[0].shape, *(level.shape for level in way[1:] if level.shape))
        groups.setdefault(folder if clashes else shape, {})[folder] = way
    return [FolderGroup(list(ways), _largest(ways)) for ways in groups.values()]


def _largest(ways: dict[str, list[_FolderContent]]) -> list[str]:
    sizes = {folder: sum((level.sizes for level in way), Counter[str]()) for folder, way in ways.items()}
    largest_first = sorted(sizes, key=lambda folder: -sizes[folder].total())
    measures = sorted({measure for each in sizes.values() for measure in each})
    largest = (max(largest_first, key=lambda folder: sizes[folder][measure]) for measure in measures)
    return list(dict.fromkeys((largest_first[0], *largest)))


def _named_in_personal_settings(world: World) -> set[str]:
    """Return the project's folders, in lower case, that have a personal setting of their own, such as trust."""
    below_root = re.escape(os.path.basename(world.root)) + r"""[/\\]++([^"'*\n]{1,1000}+)"""
    personal = (path for path in world.disk.settings_read() if world.scope(path) != "project")
    found = (way for path in personal for way in re.findall(below_root, world.disk.text_or_empty(path), re.IGNORECASE))
    return {re.sub(r"[/\\]+", "/", way).rstrip("/").lower() for way in found}


class _FolderContents:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._world = world = project.world
        self._held: dict[str, list[str]] = {}
        shared = []
        for path in world.candidates:
            holder = world.cwd
            if inside(path, world.cwd):
                holder = world.absolute(join(world.root, home_folder(world.shown(path))))
            if holder != world.cwd and inside(holder, world.cwd):
                self._held.setdefault(holder, []).append(path)
            elif world.places.kind_of(path) not in ("instructions", "rule"):
                shared.append(self._listed_name(path))
        self.everywhere = set(shared)
        self._config_folders = {folder.partition("/")[0] for folder in world.places.config_folders}
        self._settings = {".git", *(name for agent in agent_names() for name in get_agent(agent).spec.settings_files)}
        self._named = _named_in_personal_settings(world)
        self._known: dict[str, _FolderContent] = {}

    def at(self, folder: str) -> _FolderContent:
        if folder not in self._known:
            self._known[folder] = self._level(folder)
        return self._known[folder]

    def _level(self, folder: str) -> _FolderContent:
        world = self._world
        shape: set[Hashable] = set(self._other_entries(folder))
        if world.shown(folder).lower() in self._named:
            shape.add(folder)
        sizes: Counter[str] = Counter()
        names = set()
        for path in self._held.get(folder, ()):
            kind, place = world.places.kind_of(path), path[len(folder) :]
            text = world.disk.text_or_empty(path)
            header = split_header(text)
            size = world.disk.size(path)
            if kind != "instructions":
                size = len(path) + (len(header.yaml.encode()) if header else size)
                # A definition's own name does not matter, but how deep it lies and how it ends does.
                parts = place.split(os.sep)
                place = f"{parts[1:3]} {len(parts)} {parts[-1] if kind == 'skill' else parts[-1].partition('.')[2]}"
            sizes.update({place: size, str(kind): size})
            fields: Hashable = ()
            if kind not in ("instructions", "rule"):
                names.add(self._listed_name(path))
                fields = self._fields(path, header.yaml) if header else path
            shape.add((place, fields, self._verdicts(path), self._text_traits(path, text)))
        # A package with three skills is like one with thirty, but for its size.
        return _FolderContent(frozenset(shape), sizes, tuple(names))

    def _other_entries(self, folder: str) -> Iterator[str]:
        """Yield the paths of settings and of what a setting could name. They make a folder like no other."""
        disk = self._world.disk
        for name in disk.names(folder):
            path = os.path.join(folder, name)
            if name in self._settings:
                yield path
            elif name in self._config_folders:
                own = (each for each in disk.names(path) if each.lower() not in self._world.places.names)
                if disk.is_link(path) or not CONTENT_FOLDERS.keys() >= set(own):
                    yield path
            elif name.endswith((".md", ".txt")) and self._loads_somewhere(path):
                yield path

    def _loads_somewhere(self, path: str) -> bool:
        """Return whether a setting makes an instruction file of it."""
        shown = self._world.shown(path)
        if self._world.places.kind_of(path):
            return False
        return any(shown in view.loads and view.loads[shown].kind == "instructions" for view in self._project.checked)

    def _verdicts(self, path: str) -> Hashable:
        """Return what each agent makes of the file from above, which shows settings that single it out."""
        shown = self._world.shown(path)
        loads = (view.loads.get(shown) for view in self._project.checked)
        return tuple(load and (load.status, load.reason) for load in loads)

    def _text_traits(self, path: str, text: str) -> Hashable:
        disk = self._world.disk
        if disk.real(path) != path:
            target = disk.real(path)
            return os.path.basename(target) if os.path.dirname(target) == os.path.dirname(path) else path
        if "\0" in text or "\ufffd" in text:
            return path
        return bool(trim(text)), text[:1] == "\ufeff", "\r" in text, self._imports(path, text) if "@" in text else ()

    def _imports(self, path: str, text: str) -> Hashable:
        """Return a key for a file's imports. Short wrappers with the same text around a file beside them share one."""
        world, folder = self._world, os.path.dirname(path)
        wraps = False
        for word, escape in _AT_WORD.findall(text):
            name = word.removeprefix("./").rstrip(".")
            first = name.partition("/")[0]
            if name.lower() in world.places.names:
                wraps = True
            elif escape or name.startswith(("/", "~")) or (first and world.disk.exists(join(folder, first))):
                return path
        return text if wraps else ()

    def _fields(self, path: str, yaml: str) -> Hashable:
        """Return the header of a skill, command or subagent, less the words of its name and description."""
        fields = parse_yaml(yaml).value
        if not isinstance(fields, dict):
            return path
        name, description = fields.get("name", self._listed_name(path)), fields.get("description")
        is_usual = isinstance(name, str) and len(name) <= _LONGEST_NAME and _USUAL_NAME.fullmatch(name)
        if not (is_usual and name == self._listed_name(path) and isinstance(description, str) and description.strip()):
            return path
        others = [line for line in yaml.split("\n") if not line.startswith(("name: ", "description: "))]
        folder, disk = os.path.dirname(path), self._world.disk
        beside = [each for each in disk.names(folder) if "." not in each[1:]] if path.endswith(SKILL_FILE) else []
        bracket = (len(description.encode(errors="replace")) - 1) // _DESCRIPTION_BRACKET
        return "name" in fields, bracket, "---" in yaml, tuple(others), tuple(beside)

    @staticmethod
    def _listed_name(path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.basename(folder) if name == SKILL_FILE else name.partition(".")[0]


def check(project: Project) -> Iterator[Finding]:
    return check_groups(project, folder_groups(project))


def check_groups(project: Project, groups: Sequence[FolderGroup]) -> Iterator[Finding]:
    for view in project.checked:
        representatives = representatives_of(project, view, groups)
        below = {folder: project.view_from(view, folder) for folder in representatives.values()}
        for nested in below.values():
            cwd = nested.resolution.record.cwd
            yield from filter(None, (loss(project, nested, load, cwd) for load in _new_losses(view, nested)))
            yield from filter(None, (garbled(project, nested, load, cwd) for load in _newly_garbled(view, nested)))
        yield from _left_behind(project, view, representatives, below)
        yield from _budgets([view, *below.values()])


def representatives_of(project: Project, view: View, groups: Iterable[FolderGroup]) -> dict[str, str]:
    """Map each start folder to the one that represents it: the largest of its group, if that has headroom."""
    representatives: dict[str, str] = {}
    for folders, largest in groups:
        has_headroom = all(_has_headroom(view, project.view_from(view, folder)) for folder in largest)
        representatives |= {folder: largest[0] if has_headroom else folder for folder in folders}
    return {folder: representatives[folder] for folder in project.start_folders}


def _has_headroom(view: View, nested: View) -> bool:
    if any(_new_losses(view, nested)):
        return False
    pushed_out = (load for load in nested.loads.values() if not load.reached and _reached(view, load.path))
    if any(load.reason and view.agent.reason(load.reason).check == "cut" for load in pushed_out):
        return False
    above = view.resolution.record.budgets
    spent = {budget.name for budget in above if budget.used > budget.limit}
    return all(
        budget in above or budget.name in spent or budget.used < budget.limit * NEARLY_SPENT
        for budget in nested.resolution.record.budgets
    )


def _reached(view: View, path: str) -> bool:
    return path in view.loads and view.loads[path].reached


def _new_losses(view: View, nested: View) -> Iterator[Load]:
    """Yield the files that only come into play from there, and are then cut or hidden."""
    # A listing that is too long from the root is reported there, and is only longer from below.
    is_full = any(load.reason == "skill_listing_budget" for load in view.loads.values())
    for load in nested.loads.values():
        if is_full and load.reason == "skill_listing_budget" and load.reached:
            continue
        before = view.loads.get(load.path)
        known = before is not None and (before.reached or before.reason == load.reason)
        if load.reason == "over_limit":
            known = before is not None and before.reason == load.reason
        if not known and load.reason and view.agent.reason(load.reason).check:
            yield load


def _newly_garbled(view: View, nested: View) -> Iterator[Load]:
    for load in nested.loads.values():
        if load.garbled and not (load.path in view.loads and view.loads[load.path].garbled):
            yield load


def _may_arrive(load: Load) -> bool:
    return load.reached or load.reason in _REPLACED or load.status == "unknown"


def _left_behind(
    project: Project, view: View, representatives: dict[str, str], below: dict[str, View]
) -> Iterator[Finding]:
    reached = [load for load in view.loads.values() if load.reached and load.scope == "project" and not load.trigger]
    arriving = {
        folder: {path for path, load in nested.loads.items() if _may_arrive(load)} for folder, nested in below.items()
    }
    everywhere = set.intersection(*arriving.values()) if arriving and view.resolution.record.starts else None
    lost = [] if everywhere is None else [load for load in reached if load.path not in everywhere]

    def finding(load: Load, what: str, at_most: Severity) -> Finding:
        losing = [
            folder for folder, representative in representatives.items() if load.path not in arriving[representative]
        ]
        return _finding(project, project.view_from(view, losing[0]), load, losing, what, at_most)

    for load in lost:
        if load.status != "listed" and load.kind != "settings":
            is_main = load.kind != "import" or _is_the_main_text(project, load)
            yield finding(load, load.path, "warning" if is_main else "info")
    if listings := [load for load in lost if load.status == "listed"]:
        others = f" and {counted(len(listings) - 1, 'other listing')}" if listings[1:] else ""
        yield finding(listings[0], listings[0].path + others, "info")


def _is_the_main_text(project: Project, load: Load) -> bool:
    """Return whether an import brings the instructions themselves, and not a document that they add."""
    world = project.world
    return world.places.kind_of(world.absolute(load.path)) == "instructions" or bool(
        only_import(project, load.via or "")
    )


def _finding(project: Project, view: View, load: Load, losing: list[str], what: str, at_most: Severity) -> Finding:
    there = view.loads.get(load.path)
    likely = [folder for folder in losing if _is_a_likely_start(project, folder, load)]
    folders = [f"{project.world.shown(folder)}/" for folder in dict.fromkeys([*likely, *losing])]
    why = f": {because(view.agent, there)}" if there and there.reason else ""
    fix = fill(view.agent.reason(there.reason).fix, there) if there and there.reason else ""
    return view.finding(
        "subfolder-loss",
        load.path,
        f"Started in {listed(folders, 1)}, {{agent}} loses {what}{why}.",
        fix or f"Start the agent in {project.world.shown(project.world.cwd)}/, or link what it needs into the folder.",
        at_most=at_most if likely else "info",
        reason=there.reason if there else None,
        cwd=view.resolution.record.cwd,
        cause=there.reason if there else None,
    )


def _is_a_likely_start(project: Project, folder: str, load: Load) -> bool:
    """Return whether a loss from there matters. One approval ends that of an import, so it takes more."""
    if load.kind != "import":
        return project.start_folders[folder]
    return project.is_worked_in(project.world.shown(folder))


def _budgets(views: list[View]) -> Iterator[Finding]:
    """Yield for each budget the start folder that comes nearest to it without passing it."""
    budgets = [(budget, view) for view in views for budget in view.resolution.record.budgets if budget.path]
    passed = {budget.path for budget, _ in budgets if budget.used > budget.limit}
    near = [(budget, view) for budget, view in budgets if _is_nearly_spent(budget) and budget.path not in passed]
    for budget, view in sorted(near, key=lambda pair: -pair[0].used):
        cwd = None if view is views[0] else view.resolution.record.cwd
        room = f"{budget.limit - budget.used:,} of its {budget.limit:,} {budget.unit}"
        message = f"{f'Started in {cwd}/, ' if cwd else ''}{{agent}} has only {room} left for {budget.name}."
        fix = "Shorten the text before the next addition is cut."
        yield view.finding(
            "budget-near", budget.path or "", message, fix, at_most="info" if cwd else "warning", cwd=cwd
        )


def _is_nearly_spent(budget: Budget) -> bool:
    return 0 < budget.limit * NEARLY_SPENT <= budget.used <= budget.limit
