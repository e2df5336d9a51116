"""Taking what a lock pins: the state of each project file for each agent, and the instructions in those files."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import meaning
from heeded.agents.shared.reasons import OVER_LIMIT
from heeded.loaded.compare.contents import Contents, Fingerprinted, entries_in, from_sections
from heeded.loaded.compare.lock import ABSENT, BY_NAME, INSIDE, Lock, Pin, is_loss, upgraded
from heeded.loaded.findings.subfolders import folder_groups, representatives_of
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project, View
from heeded.model.record import Load
from heeded.on_disk.files import InstructionFile, home_folder, is_outside
from heeded.system.world import World

Measure = Callable[[View, str], View]
"""Gives an agent's view from a start folder, which is an absolute path."""


class LoadSnapshot(Struct, frozen=True, kw_only=True):
    """One side of a comparison: a project as it is, or as a lock holds it."""

    pins: Mapping[str, Sequence[Pin]]
    """By agent, the root's first."""
    contents: Contents
    documents: Contents = {}
    """What the instructions point to. A lock does not hold these."""
    files: Mapping[str, InstructionFile] = {}
    views: Mapping[str, View] = {}


def snapshot_of(
    project: Project, views: Sequence[View], hashes: bool = False, probe: Measure | None = None
) -> LoadSnapshot:
    world = project.world
    found = {file.path: file for file in instruction_files(project) if _is_shared(world, file.path)}
    files = {path: file for path, file in found.items() if file.kind != "document"}
    contents: dict[str, Sequence[Fingerprinted]] = {}

    def entries(load: Load) -> Sequence[Fingerprinted]:
        if load.path not in contents:
            file = files.setdefault(load.path, InstructionFile(load.path, load.kind, home_folder(load.path)))
            contents[load.path] = entries_in(world, file)
        return contents[load.path]

    groups = folder_groups(project)
    measured, pins = {}, {}
    for view in views:
        measured[view.name] = probe(view, world.cwd) if probe else view
        pinner = _Pinner(project, view, measured[view.name], hashes, probe or project.view_from, entries)
        pins[view.name] = pinner.pins(representatives_of(project, view, groups))
    # The files that no agent gets count too: an old copy in one of them is not a move.
    contents |= {path: entries_in(world, file) for path, file in files.items() if path not in contents}
    documents = {path: entries_in(world, file) for path, file in found.items() if path not in contents}
    return LoadSnapshot(pins=pins, contents=contents, documents=documents, files=files, views=measured)


def locked_snapshot(lock: Lock, today: LoadSnapshot) -> LoadSnapshot:
    by_agent = {agent: [pin for pin in lock.pin if pin.agent == agent] for agent in {pin.agent for pin in lock.pin}}
    pins = {agent: own for agent, written in by_agent.items() if (own := list(upgraded(written)))}
    for agent in pins.keys() & today.views.keys():
        root = pins[agent][0]
        loads = {path: state for path, state in root.loads.items() if not _is_left_out(lock, today, agent, path, state)}
        pins[agent][0] = replace(root, loads=loads)
    return LoadSnapshot(pins=pins, contents=from_sections(lock.text, {**today.documents, **today.contents}))


def _is_left_out(lock: Lock, today: LoadSnapshot, agent: str, path: str, state: str) -> bool:
    """Return whether a lock of version 1 or 2 names a file that is no longer pinned: a skill's page, or a sample."""
    load = today.views[agent].loads.get(path)
    is_waiting = load is not None and load.status == "on_demand" and state.startswith("on demand")
    return is_waiting and path not in lock.text and path not in today.pins[agent][0].loads


def _is_shared(world: World, path: str) -> bool:
    return not is_outside(path) and world.scope(world.absolute(path)) == "project"


class _Pinner:
    """Pins one agent. A monorepo has too many start folders to resolve each, so one stands for those like it."""

    def __init__(
        self,
        project: Project,
        view: View,
        root: View,
        hashes: bool,
        measure: Measure,
        entries: Callable[[Load], Sequence[Fingerprinted]],
    ) -> None:
        self._project, self._world, self._view, self._root = project, project.world, view, root
        self._hashes, self._measure, self._entries = hashes, measure, entries
        self._at_root = self._states(root)
        # An import that waits for approval in a sub-folder is left to the finding `subfolder-loss`.
        self._if_absent = {
            path: ABSENT
            for path, state in self._at_root.items()
            if is_loss(state, ABSENT) and root.loads[path].kind != "import"
        }
        self._own: dict[str, dict[str, Hashable]] = {}
        """By folder, its files that do not load from the root."""
        for load in root.loads.values():
            if load.path not in self._at_root and load.scope == "project" and project.is_meant(load.path):
                folder = home_folder(load.link or load.path)
                self._own.setdefault(folder, {})[load.path] = _slot(load, folder)
        self._known: dict[str, tuple[Pin, set[str]]] = {}

    def pins(self, standing_for: Mapping[str, str]) -> list[Pin]:
        own = {each: self._world.shown(each) for each in standing_for}
        own = {each: cwd for each, cwd in own.items() if cwd in self._project.folders_with_instructions}
        # No start folder stands for these, such as a file deep in a hidden folder.
        unvisited = (path for cwd in self._own.keys() - own.values() for path in self._own[cwd])
        inside = {path for path in unvisited if self._root.loads[path].reason == "nested_not_loaded"}
        below = []
        for folder, cwd in own.items():
            pin, added = self._resolved(standing_for[folder])
            if standing_for[folder] != folder:
                pin, added = self._like(pin, added, cwd) or self._resolved(folder)
            inside |= added
            below += [pin] if pin.loads else []
        states = {path: self._inside(path) for path in inside} | self._at_root
        return [self._pin(self._root, ".", states), *below]

    def _inside(self, path: str) -> str:
        load = self._root.loads.get(path) or Load(path=path, kind="import", status="skipped")
        self._entries(load)
        if not self._hashes:
            return INSIDE
        text = self._project.text(path).replace("\r\n", "\n").strip()
        return f"{INSIDE} #{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"

    def _resolved(self, folder: str) -> tuple[Pin, set[str]]:
        """Return what is lost from a folder, and the files that arrive only from there."""
        if folder not in self._known:
            view = self._measure(self._view, folder)
            there = self._states(view)
            states = self._if_absent | {
                path: state for path, state in there.items() if path in self._if_absent or state.startswith("cut")
            }
            losses = {path: state for path, state in states.items() if is_loss(self._at_root.get(path, ABSENT), state)}
            cwd = self._world.shown(folder)
            added = there.keys() - self._at_root.keys()
            above = {path for path in added if cwd.startswith(home_folder(self._origin(view, path)) + "/")}
            self._known[folder] = self._pin(view, cwd, losses), added - above
        return self._known[folder]

    @staticmethod
    def _origin(view: View, path: str) -> str:
        load = view.loads[path]
        return load.via or path

    def _like(self, pin: Pin, added: set[str], cwd: str) -> tuple[Pin, set[str]] | None:
        """Return the same for a folder that is like the pin's, unless their files cannot be paired."""
        theirs, ours = self._own.get(pin.cwd, {}), self._own.get(cwd, {})
        arriving = {theirs[path] for path in added & theirs.keys()}
        left_out = {slot for path, slot in theirs.items() if path not in added}
        if added - theirs.keys() or arriving & left_out or {*ours.values()} - arriving - left_out:
            return None
        return replace(pin, cwd=cwd), {path for path, slot in ours.items() if slot in arriving}

    def _states(self, view: View) -> dict[str, str]:
        described = {view.world.shown(one.path) for one in view.resolution.passages if one.text}
        states = {}
        for path, load in view.loads.items():
            state = _state(load, path in described) if load.scope == "project" else None
            if state and (load.reached or self._project.is_meant(path)):
                self._entries(load)
                states[path] = state + (f" #{load.sha}" if self._hashes and load.sha else "")
        return states

    def _pin(self, view: View, cwd: str, states: Mapping[str, str]) -> Pin:
        record = view.resolution.record
        cut = (view.loads[path] for path, state in sorted(states.items()) if state.startswith("cut"))
        return Pin(
            agent=record.agent,
            cwd=cwd,
            version=record.version,
            mode=record.mode,
            loads=dict(sorted(states.items())),
            lost={load.path: sum(_are_cut(self._entries(load), load)) for load in cut},
        )


def _slot(load: Load, folder: str) -> Hashable:
    """Return what a file has in common with its counterparts in like folders: all but a definition's own name."""
    parts = (load.link or load.path).removeprefix(folder).split("/")
    return (*parts[: len(parts) if load.kind == "instructions" else 3], len(parts), load.kind, load.reason)


def _are_cut(entries: Iterable[Fingerprinted], load: Load) -> Iterator[bool]:
    return (bool(entry.lines) and entry.lines[-1][1] >= (load.cut_line or 1) for entry in entries)


def _state(load: Load, described: bool) -> str | None:
    if meaning(load.reason) == "model_invocation_disabled" and load.status == "skipped":
        return BY_NAME
    if not (load.reached or (load.status == "on_demand" and load.kind != "document") or load.reason in OVER_LIMIT):
        return None
    if load.garbled and load.status != "truncated":
        return "on demand, garbled" if load.status == "on_demand" else "garbled"
    if load.status == "truncated":
        return f"cut, {load.total_lines - (load.cut_line or 1) + 1} lines lost" if load.total_lines else "cut"
    if load.status == "listed":
        if not described:
            return "listed by name"
        return "listed in part" if load.reason in ("truncated", "skill_listing_budget") else "listed"
    return load.status.replace("_", " ")
