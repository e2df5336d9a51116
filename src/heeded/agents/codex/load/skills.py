"""Finding skills, and which of them the settings leave on."""

import os
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from heeded.agents.codex.load.config import Config, system_folder
from heeded.agents.codex.load.plugins import Plugin, namespace, plugins
from heeded.agents.codex.load.skill_header import NOT_UTF8, POLICY_FILE, policy_reason, read_header
from heeded.agents.shared.ledger import Ledger
from heeded.model.errors import OverLimit
from heeded.system.disk import MAX_WALK_ENTRIES, Disk
from heeded.system.paths import join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World
from heeded.text.settings import lookup

BUNDLED_FOLDER = os.path.join("skills", ".system")
DEEPEST = 6
# The skills that Codex installs for itself take their share of the listing: name, and length of the description.
_BUNDLED = (("imagegen", 570), ("openai-docs", 624), ("skill-creator", 106), ("skill-installer", 225))


class Rank(IntEnum):
    """The order of the listing."""

    BUNDLED = 0
    SYSTEM = 1
    PROJECT = 2
    USER = 3


class Root(Struct, frozen=True):
    folder: str
    rank: Rank
    plugin: Plugin | None = None


class Skill(NamedTuple):
    rank: Rank
    name: str
    real_path: str
    """As Codex spells it, so not below a stand-in for the system's root."""
    path: str
    description: str
    root: Root
    by_name_only: bool = False
    on_disk: bool = True
    """False for one of Codex's own before its first run, which takes room in the listing and has no load."""


def skill_roots(world: World, config: Config) -> list[Root]:
    """In the order searched: a skill that several lead to belongs to the first."""
    in_projects = [layer.folder for layer in reversed(config.layers) if layer.source == "project"]
    roots = [Root(os.path.join(folder, "skills"), Rank.PROJECT) for folder in in_projects]
    roots += [
        Root(os.path.join(config.home, "skills"), Rank.USER),
        Root(os.path.join(world.home, ".agents", "skills"), Rank.USER),
        Root(os.path.join(config.home, BUNDLED_FOLDER), Rank.BUNDLED),
        Root(world.system(f"{system_folder(world)}/skills"), Rank.SYSTEM),
    ]
    roots += [Root(folder, Rank.USER, plugin) for plugin in plugins(world, config) for folder in plugin.skill_folders]
    return roots + [Root(os.path.join(folder, ".agents", "skills"), Rank.PROJECT) for folder in config.walk]


def enabled_skills(world: World, config: Config, ledger: Ledger, roots: list[Root]) -> list[Skill]:
    """In the order of the listing. Every other SKILL.md that the search finds gets its reason."""
    skills: dict[str, Skill] = {}
    for root in roots:
        found = _bundled(world, config, ledger, root) if root.rank == Rank.BUNDLED else _in_root(world, ledger, root)
        for skill in found:
            skills.setdefault(skill.real_path, skill)
    rules = list(_rules(world, config))
    enabled = []
    for skill in sorted(skills.values(), key=lambda skill: skill[:3]):
        verdicts = [(on, by) for target, on, by in rules if target in (("name", skill.name), ("path", skill.real_path))]
        if not verdicts or verdicts[-1][0]:
            enabled.append(skill)
        else:
            ledger.skip(skill.path, "skill", "skill_override", by=verdicts[-1][1])
    return enabled


def send_named(world: World, ledger: Ledger, skills: list[Skill], prompt: str) -> None:
    """`$name` in the prompt sends the whole file, unless two skills have that name."""
    wanted = set(re.findall(r"\$([\w:-]+)", prompt, re.ASCII))
    names = [skill.name for skill in skills if skill.name in wanted]
    for skill in sorted(skills, key=lambda skill: skill.rank < Rank.PROJECT):
        if names.count(skill.name) == 1 and skill.on_disk:
            ledger.send(skill.path, "skill", world.disk.text(skill.path))
            for path in world.disk.walk(os.path.dirname(skill.path), depth=DEEPEST):
                if path.endswith(".md") and os.path.basename(path) != SKILL_FILE:
                    ledger.skip(path, "document", "link_only", via=skill.path)


def spelled(world: World, root: Root) -> str:
    """A root as the listing writes it: with links followed, and without a stand-in for the system's root."""
    real = world.disk.real(root.folder)
    return f"{system_folder(world)}/skills" if root.rank == Rank.SYSTEM and real == root.folder else real


def _bundled(world: World, config: Config, ledger: Ledger, root: Root) -> Iterator[Skill]:
    """Codex writes this folder at its first start, and writes it anew whenever it is another release's."""
    present = {skill.path: skill for skill in _in_root(world, ledger, root)}
    if not config.get("skills", "bundled", "enabled", default=True):
        for path in present:
            ledger.skip(path, "skill", "skill_override", by=config.set_by("skills", "bundled", "enabled"))
        return
    for name, length in _BUNDLED:
        path = os.path.join(root.folder, name, SKILL_FILE)
        absent = Skill(Rank.BUNDLED, name, world.disk.real(path), path, "x" * length, root, on_disk=False)
        yield present.pop(path, absent)
    for skill in present.values():
        if skill.by_name_only:
            yield skill
        else:
            ledger.unknown(skill.path, "skill", "bundled_folder")


def _in_root(world: World, ledger: Ledger, root: Root) -> Iterator[Skill]:
    disk = world.disk
    for path in disk.memo(_skill_files, root.folder):
        if root.plugin and not root.plugin.enabled:
            ledger.skip(path, "skill", "plugin_disabled")
            continue
        if ledger.text_of(path, "skill") is None:
            continue
        real = disk.real(path)
        header = disk.memo(read_header, real)
        if header.error == NOT_UTF8:
            ledger.skip(path, "skill", "not_utf8")
            continue
        if header.error:
            ledger.skip(path, "skill", "invalid_front_matter", detail=header.error)
            continue
        if header.forgiven_line and not world.loads_only:
            message = f"Codex reads the front matter of {world.shown(real)}, though it is not valid YAML."
            ledger.notice("front-matter-fragile", path, header.forgiven_line, message, "Put the value in quotes.")
        folder = os.path.dirname(real)
        policy_file = os.path.join(folder, POLICY_FILE)
        policy = disk.memo(policy_reason, policy_file)
        if policy == "other_product":
            ledger.skip(path, "skill", policy, by=policy_file)
            continue
        prefix = root.plugin.name if root.plugin else disk.memo(namespace, folder)
        name = f"{prefix}:{header.name}" if prefix else header.name
        identity = join(spelled(world, root), relative(path, root.folder)) if real == path else real
        yield Skill(root.rank, name, identity, path, header.description, root, policy is not None)


def _skill_files(disk: Disk, root: str) -> list[str]:
    """Level by level, which decides under which name a folder with two is found."""
    found = []
    entered = {disk.real(root)}
    folders = [(root, 0)]
    for folder, depth in folders:
        for name in disk.names(folder):
            path = os.path.join(folder, name)
            if not disk.is_folder(path):
                if name == SKILL_FILE and not disk.is_link(path):
                    found.append(path)
            elif depth < DEEPEST and name[0] != "." and disk.real(path) not in entered:
                entered.add(disk.real(path))
                folders.append((path, depth + 1))
        if len(folders) > MAX_WALK_ENTRIES:
            raise OverLimit(f"it has over {MAX_WALK_ENTRIES:,} folders", file=root)
    return found


def _rules(world: World, config: Config) -> Iterator[tuple[tuple[str, str], bool, str]]:
    """What each `[[skills.config]]` names, whether it turns that on, and its file. The last one wins."""
    for layer in config.active:
        entries = lookup(layer.values, "skills", "config")
        if layer.source not in ("user", "flags") or not isinstance(entries, list):
            continue
        for entry in entries:
            name, path, on = (lookup(entry, key) for key in ("name", "path", "enabled"))
            if isinstance(name, str) and path is None:
                yield ("name", name.strip()), on is not False, layer.path
            elif isinstance(path, str) and name is None:
                yield ("path", world.disk.real(world.expand(path, config.base_of(layer)))), on is not False, layer.path
