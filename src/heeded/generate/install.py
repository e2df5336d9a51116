"""Copying a thin skill and its files to where each agent looks, and checking that it works from there."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heeded.agents import agent_names, get_agent
from heeded.agents.protocol import Agent
from heeded.generate.skill import Skill, State, read_skill, sealed, state_after, with_absolute_path, write_sealed
from heeded.loaded.probe.measure import DEFAULT_TIMEOUT
from heeded.loaded.probe.run import Prober
from heeded.loaded.survey import survey
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.model.record import SCHEMA, Evidence, Load, Resolution, Scenario
from heeded.project.setup import DEFAULT, Setup, edited, for_agent
from heeded.project.wording import because
from heeded.system.disk import MAX_FILE_BYTES, Disk
from heeded.system.paths import StrPath, in_work_tree, inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.spawn import Process
from heeded.system.world import World
from heeded.system.writing import locked_files, scratch_folder, write_atomically
from heeded.text.lines import BOM
from heeded.text.secrets import redact

COMMAND_SECONDS = 60
MANIFEST = ".heeded-files.json"
MAX_FILES, MAX_BYTES = 500, 32 * 1024 * 1024
_VERSION = 1
_MADE_BY_TOOLS = ("__pycache__", "node_modules")


class Copy(Struct, frozen=True):
    path: str
    state: State


class Listing(Struct, frozen=True, kw_only=True):
    agent: str
    version: str
    listed: bool
    evidence: Evidence
    note: str = ""
    """Why it is not listed, or why it was not probed."""


class InstalledSkill(Struct, frozen=True, kw_only=True):
    """Where a skill was copied, and whether each agent lists it."""

    schema: int = SCHEMA
    name: str
    document: str
    """Empty if a command prints it."""
    checked: str
    """What showed that its path or command works, or that the command was not run."""
    copies: tuple[Copy, ...]
    listings: tuple[Listing, ...]
    left_out: tuple[str, ...] = ()
    """Hidden and ignored files of the skill's folder, which are not copied."""

    def fails(self) -> bool:
        return any(copy.state == "edited" for copy in self.copies) or not all(one.listed for one in self.listings)


class SkillFile(NamedTuple):
    content: bytes
    executable: bool


class OtherFiles(NamedTuple):
    """The files beside a SKILL.md, such as scripts and references, by their paths from the skill's folder."""

    files: dict[str, SkillFile]
    left_out: list[str]


class _Manifest(msgspec.Struct):
    """A hash of each file as it was installed, by which a later install tells whether someone has edited it."""

    version: int
    files: dict[str, str] = {}


def install_skill(
    skill: StrPath,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    user: bool = False,
    probe: bool = True,
    run_command: bool | Callable[[str], bool] = False,
    write: bool = True,
    announce: Announce | None = None,
) -> InstalledSkill:
    """Copy a thin skill to where the agents look, for the project or the `user`.

    Its command is tried only if `run_command` is true, or is a function that returns true for that command.
    Nothing is written if the skill's path or command fails. Without `write`, the result is a prediction.
    """
    world = setup.open(folder)
    may_run = run_command if callable(run_command) else lambda _: run_command
    thin = read_skill(world, os.fspath(skill))
    beside = _files_beside(world, thin.path)
    if not thin.command:
        checked = _find_document(world, thin, user)
    elif write and may_run(thin.command):
        checked = _run_command(world, thin.command, user, announce)
    else:
        checked = f"`{redact(thin.command, world.to_mask)}` was not run, so whether it works is unknown; --yes runs it."
    text = with_absolute_path(thin, world.root) if user else thin.text
    project = survey(world, setup)
    agents = [view.agent for view in project.in_use or project.views if view.agent.spec.skill_folder]
    with scratch_folder() as empty:
        # A user's skill is for every repository, so this one's own skills have no say.
        start = empty if user else world.cwd
        paths = _places(setup.open(start), setup, agents, thin.name, text, user)
        # A newer format in any place stops the install before it writes.
        for path in paths:
            _installed_hashes(world, os.path.dirname(path))
        if write:
            copies = tuple(copy for path in paths for copy in _write(world, thin, text, beside, path))
            after = setup.open(start)
        else:
            copies = tuple(Copy(world.shown(path), state_after(world, path, text)) for path in paths)
            after, probe = edited(setup.open(start), dict.fromkeys(paths, sealed(text))), False
        listings = tuple(_listing(after, setup, agent, thin.name, paths, probe, announce) for agent in agents)
    return InstalledSkill(
        name=thin.name,
        document=thin.document,
        checked=checked,
        copies=copies,
        listings=listings,
        left_out=tuple(beside.left_out),
    )


def _write(world: World, skill: Skill, text: str, beside: OtherFiles, path: str) -> list[Copy]:
    """Write one copy, unless it was edited. SKILL.md comes last, so that no agent lists a skill that lacks files."""
    folder = os.path.dirname(path)
    with locked_files([path, world.disk.real(path)]):
        is_a_copy = folder != os.path.dirname(skill.path) and state_after(world, path, text) != "edited"
        others = list(_copy_beside(world, beside.files, folder)) if is_a_copy else []
        states = [(path, write_sealed(world, path, text)), *others]
    return [Copy(world.shown(each), state) for each, state in states]


def _find_document(world: World, skill: Skill, user: bool) -> str:
    path = join(world.root, skill.document)
    if world.disk.problem(path):
        raise InputError(f"the skill orders {skill.document} read, and there is no such file to read")
    if user:
        return f"{path} can be read; it is named by its full path, so that the skill works in any repository."
    if not in_work_tree(world.disk.real(path), world.root):
        raise InputError(
            f"{skill.document} is outside the repository, so teammates would lack it. "
            "Install with --user, or make the skill with --command."
        )
    ignored = " Git ignores it, so a fresh clone lacks it." if world.inventory.ignores(skill.document) else ""
    return f"{skill.document} can be read from the repository's root.{ignored}"


def _run_command(world: World, command: str, user: bool, announce: Announce | None) -> str:
    """Try the skill's command. A user's skill is for any repository, so it has to work in an empty folder."""
    where = "an empty folder" if user else "the repository's root"
    shown = redact(command, world.to_mask)
    if announce:
        announce(f"running `{shown}` in {where}")
    shell = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
    with scratch_folder() as scratch:
        os.mkdir(empty := os.path.join(scratch, "empty"))
        with Process([*shell, command], world.env, empty if user else world.root, os.path.join(scratch, "log")) as run:
            deadline = time.monotonic() + COMMAND_SECONDS
            while run.exit_code() is None and time.monotonic() < deadline:
                time.sleep(0.02)
            code, printed = run.exit_code(), run.output().strip()
    if code == 0 and printed:
        return f"`{shown}` prints text in {where}."
    fault = {None: f"took over {COMMAND_SECONDS} s", 0: "printed nothing"}.get(code, f"exited with {code}")
    said = f": {redact(printed, world.to_mask)[-200:]}" if printed else ""
    raise InputError(f"nothing was installed, since in {where} `{shown}` {fault}{said}")


def _places(world: World, setup: Setup, agents: Sequence[Agent], name: str, text: str, user: bool) -> list[str]:
    """Choose where to copy the skill. An agent whose resolver already sees one copy gets no other."""
    chosen: list[str] = []
    for agent in agents:
        if not (chosen and _would_list(world, setup, agent, chosen, text)):
            options = [world.disk.real(join(folder, name, SKILL_FILE)) for folder in _folders(world, agent, user)]
            working = (path for path in options if _would_list(world, setup, agent, [path], text))
            chosen.append(next(working, options[0]))
    if not user and (outside := [path for path in chosen if not in_work_tree(path, world.root)]):
        raise InputError(f"a link leads out of the repository, to {world.shown(outside[0])}; nothing was installed")
    return list(dict.fromkeys(chosen))


def _folders(world: World, agent: Agent, user: bool) -> Iterator[str]:
    """Yield the agent's own skill folder, then for a user those that its variables name, and other agents'."""
    own = agent.spec.skill_folder or ""
    yield join(world.home if user else world.root, own)
    if user:
        moved = (value for key, value in world.env.items() if key.startswith(f"{agent.spec.name.upper()}_"))
        yield from (join(value, "skills") for value in moved if os.path.isabs(value) and world.disk.is_folder(value))
        yield from (join(world.home, get_agent(name).spec.skill_folder or own) for name in agent_names())


def _would_list(world: World, setup: Setup, agent: Agent, paths: Sequence[str], text: str) -> bool:
    planned = edited(world, {path: sealed(text) for path in paths if state_after(world, path, text) != "edited"})
    resolution = agent.resolve(for_agent(planned, agent, setup.version), Scenario())
    return any(load.reached for load in _loads(world, resolution, paths))


def _loads(world: World, resolution: Resolution, paths: Collection[str]) -> list[Load]:
    return [load for load in resolution.record.loads if world.absolute(load.path) in paths]


def _listing(
    world: World, setup: Setup, agent: Agent, name: str, paths: Sequence[str], probe: bool, announce: Announce | None
) -> Listing:
    world = for_agent(world, agent, setup.version)
    resolution, note = agent.resolve(world, Scenario()), ""
    if probe and agent.spec.dialect and world.version_source != "assumed":
        try:
            prober = Prober(replace(setup, agents=[agent.spec.name]), None, DEFAULT_TIMEOUT, announce)
            resolution = prober.measure(world, agent)
        except MeasureError as error:
            note = f"the probe failed: {error}"
    elif probe:
        note = "it is not installed here" if agent.spec.dialect else "it cannot be probed"
    loads = _loads(world, resolution, paths)
    listed = any(load.reached for load in loads)
    if not listed:
        causes = [because(agent, load) for load in loads if load.reason != "unknown_name"]
        note = next(filter(None, causes), f"`heeded why {name}` may say why").replace("{agent}", "it")
    return Listing(
        agent=agent.spec.name, version=world.version, listed=listed, evidence=resolution.record.evidence, note=note
    )


def _files_beside(world: World, skill_file: str) -> OtherFiles:
    """Read the other files, but no hidden or ignored ones, which may be private. Refuse what is unsafe to copy."""
    disk, found = world.disk, OtherFiles({}, [])
    folder = disk.real(os.path.dirname(skill_file))
    # A skill that lies loose in a project or a home folder has no folder of its own.
    if os.path.basename(skill_file) != SKILL_FILE or inside(world.root, folder) or inside(world.home, folder):
        return found

    def is_ignored(path: str) -> bool:
        return inside(path, world.root) and world.inventory.ignores(relative(path, world.root))

    def is_private(path: str) -> bool:
        names = relative(path, folder).split("/")
        is_hidden = any(name.startswith(".") or name in _MADE_BY_TOOLS for name in names)
        return is_hidden or (is_ignored(path) and not is_ignored(skill_file))

    def enters(path: str) -> bool:
        if is_private(path):
            found.left_out.append(f"{relative(path, folder)}/")
        return not is_private(path)

    room = MAX_BYTES
    for path in disk.walk(folder, links=False, enter=enters):
        name = relative(path, folder)
        if name in (SKILL_FILE, MANIFEST):
            continue
        if is_private(path):
            found.left_out.append(name)
            continue
        if not inside(real := disk.real(path), folder) or is_private(real):
            raise _refusal(world, path, "is a link to something that is no part of the skill")
        found.files[name] = _read(world, path)
        room -= len(found.files[name].content)
        if room < 0 or len(found.files) > MAX_FILES:
            raise _refusal(world, folder, f"holds over {MAX_FILES} files or {MAX_BYTES >> 20} MiB")
    return found


def _installed_hashes(world: World, folder: str) -> dict[str, str]:
    """Return what an earlier install put there. With a damaged list, every file that differs counts as edited."""
    path = join(folder, MANIFEST)
    try:
        manifest = msgspec.json.decode(Disk().text_or_empty(path).removeprefix(BOM), type=_Manifest)
    except (msgspec.DecodeError, RecursionError):
        return {}
    if manifest.version > _VERSION:
        raise InputError(f"{world.shown(path)} is of version {manifest.version}, which needs a newer heeded")
    return manifest.files


def _copy_beside(world: World, files: dict[str, SkillFile], folder: str) -> Iterator[tuple[str, State]]:
    """Bring an installed skill's folder up to date, and tell what became of each file."""
    before, after = _installed_hashes(world, folder), {}
    for name, file in files.items():
        path, key = join(folder, name), _key(name)
        state = _state_after(path, file, before.get(key))
        if state in ("written", "updated"):
            write_atomically(path, file.content, 0o755 if file.executable else None)
        if state != "edited":
            after[key] = _hash(file.content)
        elif key in before:
            after[key] = before[key]
        yield path, state
    # The list is in the repository, so it is trusted with no path: only files that are found here can go.
    for path in list(Disk().walk(folder, links=False)) if before else ():
        name = relative(path, folder)
        if name not in files and _key(name) in before and _hash_of_file(path) == before[_key(name)]:
            os.unlink(path)
            yield path, "removed"
    if after != before:
        manifest = msgspec.json.format(msgspec.json.encode(_Manifest(_VERSION, after)))
        write_atomically(join(folder, MANIFEST), manifest + b"\n")


def _read(world: World, path: str) -> SkillFile:
    if not world.disk.is_file(path):
        raise _refusal(world, path, "is no regular file")
    if world.disk.size(path) > MAX_FILE_BYTES:
        raise _refusal(world, path, f"is over {MAX_FILE_BYTES >> 20} MiB")
    try:
        with open(path, "rb") as file:
            return SkillFile(file.read(), _is_executable(path))
    except OSError as error:
        raise _refusal(world, path, f"cannot be read: {error.strerror}") from None


def _refusal(world: World, path: str, cause: str) -> InputError:
    return InputError(f"nothing was installed, since {world.shown(path)} {cause}")


def _state_after(path: str, file: SkillFile, installed: str | None) -> State:
    if not os.path.lexists(path) and os.path.realpath(path) == path:
        return "written"
    present = _hash_of_file(path)
    if present == _hash(file.content):
        return "updated" if file.executable and not _is_executable(path) else "unchanged"
    return "updated" if present is not None and present == installed else "edited"


def _hash_of_file(path: str) -> str | None:
    """Hash a file, but only one that an install could have written, with no link on the way to it."""
    if os.path.realpath(path) != path or not os.path.isfile(path) or os.path.getsize(path) > 2 * MAX_FILE_BYTES:
        return None
    try:
        with open(path, "rb") as file:
            return _hash(file.read())
    except OSError:
        return None


def _hash(content: bytes) -> str:
    """Hash the content, ignoring line endings and a BOM in a text, which come from a checkout or an editor."""
    if b"\0" not in content:
        content = content.removeprefix(BOM.encode()).replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:16]


def _key(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _is_executable(path: str) -> bool:
    return bool(os.stat(path).st_mode & 0o100)
