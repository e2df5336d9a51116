"""What the last lock said, also where it is damaged, has merge conflicts or was deleted."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from heeded.loaded.compare.baseline import Key, counts_of
from heeded.loaded.compare.lock import LOCK_FILE, LOCK_VERSION, Accepted, Lock, Pin, read_lock
from heeded.model.errors import InputError
from heeded.system import git
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.encodings import decode_saved
from heeded.text.settings import SettingsError, parse_toml
from heeded.text.shapes import T, convert

_MAX_COMMITS = 20
_CONFLICT = f"both sides of the conflict in {LOCK_FILE}"
_DAMAGE = f"what could be read of {LOCK_FILE}"


class Earlier(Struct, frozen=True, kw_only=True):
    """The choices that a new lock keeps."""

    hashes: bool | None
    """None if the two sides differ, or if nothing tells."""
    pins: dict[str, tuple[Pin, ...] | None]
    """By agent. None if the two sides differ, or if a part is damaged."""
    accepted: Counter[Key]
    disputed: Counter[Key] = field(default_factory=Counter)
    """What one side of a conflict accepts, and the other does not."""
    source: str | None = None
    """Where all this came from, unless that is a sound lock."""


class Sides(NamedTuple):
    ours: str
    theirs: str


class _Hashes(Struct):
    hashes: bool


def earlier_lock(world: World) -> Earlier | None:
    """None if there is no sign that the project ever had a lock."""
    try:
        lock = read_lock(world)
    except InputError:
        # Writing it anew is no way out of a newer format or of a link.
        text = world.readable(LOCK_FILE)
        if _is_newer(text) or world.disk.is_link(join(world.root, LOCK_FILE)):
            raise
        found = salvaged(text)
        return found if found.source == _CONFLICT else _completed(found, _from_git(world))
    if lock is None:
        return _from_git(world)
    return _of(lock) if lock.pin else _from_git(world) or _of(lock)


def commits_with_lock(world: World) -> list[str]:
    """The latest commits that added, changed or deleted the lock. Raises `GitError` if git cannot tell."""
    if not git.has_commits(world.root, world.env):
        return []
    options = ("--full-history", f"--max-count={_MAX_COMMITS}")
    return git.ask(world.root, world.env, "rev-list", *options, "HEAD", "--", LOCK_FILE).decode().split()


def salvaged(text: str) -> Earlier:
    """What can be read of a lock. The format has an entry on each line, so damage to one spares the others."""
    sides = sides_of(re.sub("\r\n?", "\n", text))
    ours, theirs = map(_readable_parts, sides)
    pins = {
        agent: ours.pins.get(agent) if ours.pins.get(agent) == theirs.pins.get(agent) else None
        for agent in ours.pins | theirs.pins
    }
    agreed = ours.accepted & theirs.accepted
    return Earlier(
        hashes=ours.hashes if ours.hashes == theirs.hashes else None,
        pins=pins,
        accepted=agreed,
        disputed=(ours.accepted | theirs.accepted) - agreed,
        source=_DAMAGE if sides.ours == sides.theirs else _CONFLICT,
    )


def sides_of(text: str) -> Sides:
    """The text with each conflict resolved for one side, and for the other. A common ancestor is left out."""
    ours, theirs = list[str](), list[str]()
    after_marker = {"<": [ours], "|": [], "=": [theirs], ">": [ours, theirs]}
    current = [ours, theirs]
    for line in text.split("\n"):
        if marker := re.match(r"([<|=>])\1{6,}(?: |$)", line):
            current = after_marker[marker[1]]
        else:
            for side in current:
                side.append(line)
    return Sides("\n".join(ours), "\n".join(theirs))


def _readable_parts(text: str) -> Earlier:
    head, *blocks = re.split(r"(?m)^\[\[pin\]\][ \t]*$", text)
    choices = {one.hashes for line in re.findall(r"(?m)^hashes *=.*", head) if (one := _parsed(line, _Hashes))}
    rows = (_parsed(f"version = 1\nbaseline = [{row}]", Lock) for row in re.findall(r"(?m)^[ \t]*\{.*", head))
    accepted: list[Accepted] = [entry for row in rows if row for entry in row.baseline]
    pins: dict[str, tuple[Pin, ...] | None] = {}
    for block in blocks:
        if pin := _parsed(block, Pin):
            before = pins.get(pin.agent, ())
            pins[pin.agent] = None if before is None else (*before, pin)
        else:
            pins |= dict.fromkeys(re.findall(r'(?m)^agent *= *"([\w-]+)"', block))
    return Earlier(hashes=choices.pop() if len(choices) == 1 else None, pins=pins, accepted=counts_of(accepted))


def _completed(found: Earlier, committed: Earlier | None) -> Earlier:
    """What the damage took is taken from git."""
    if committed is None:
        return found
    return Earlier(
        hashes=committed.hashes if found.hashes is None else found.hashes,
        pins=committed.pins | found.pins,
        accepted=found.accepted | committed.accepted,
        source=f"{found.source}, and from {committed.source}",
    )


def _from_git(world: World) -> Earlier | None:
    for place, text in _texts_in_git(world):
        if _is_newer(text):
            raise InputError(f"{LOCK_FILE} as it is in {place} needs a newer heeded")
        if (lock := _parsed(text, Lock)) and lock.pin:
            return replace(_of(lock), source=f"the lock in {place}")
    return None


def _texts_in_git(world: World) -> Iterator[tuple[str, str]]:
    """The versions of the lock, newest first, each with its place."""
    if not git.is_checkout(world.disk, world.root):
        return
    try:
        if staged := git.output(git.start(world.root, world.env, "cat-file", "blob", f":{LOCK_FILE}")):
            yield "git's index", decode_saved(staged)
        for commit in commits_with_lock(world):
            if git.ask(world.root, world.env, "ls-tree", commit, LOCK_FILE):
                content = git.ask(world.root, world.env, "cat-file", "blob", f"{commit}:{LOCK_FILE}")
                yield f"commit {commit[:12]}", decode_saved(content)
    except git.GitError as error:
        raise git.GitError(f"what an earlier {LOCK_FILE} held is unknown: {error}") from None


def _of(lock: Lock) -> Earlier:
    agents = dict.fromkeys(pin.agent for pin in lock.pin)
    pins = {agent: tuple(pin for pin in lock.pin if pin.agent == agent) for agent in agents}
    return Earlier(hashes=lock.hashes, pins={**pins}, accepted=counts_of(lock.baseline))


def _is_newer(text: str) -> bool:
    return any(int(number) > LOCK_VERSION for number in re.findall(r"(?m)^version *= *(\d{1,9})", text))


def _parsed(text: str, shape: type[T]) -> T | None:
    try:
        return convert(parse_toml(text), shape, LOCK_FILE)
    except (SettingsError, InputError):
        return None
