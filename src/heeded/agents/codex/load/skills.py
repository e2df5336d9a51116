"""Finding skills, and which of them the settings leave on."""

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from heeded.agents.codex.load.config import Config, system_folder
from heeded.agents.codex.load.headers import POLICY_FILE, policy_reason, read_header
from heeded.agents.codex.load.plugins import namespace, plugins
from heeded.agents.shared.definitions import (
    Definition,
    FileHeader,
    SourceFolder,
    notice_fragile,
    read_definitions,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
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
_LISTING_ORDER = ("bundled", "system", "project", "user")


def skill_roots(world: World, config: Config) -> list[SourceFolder]:
    """Return the folders in the order searched: a skill that several lead to belongs to the first."""
    in_projects = [layer.folder for layer in reversed(config.layers) if layer.source == "project"]
    roots = [SourceFolder(os.path.join(folder, "skills"), "project") for folder in in_projects]
    roots += [
        SourceFolder(os.path.join(config.home, "skills"), "user"),
        SourceFolder(os.path.join(world.home, ".agents", "skills"), "user"),
        SourceFolder(os.path.join(config.home, BUNDLED_FOLDER), "bundled"),
        SourceFolder(world.system(f"{system_folder(world)}/skills"), "system"),
    ]
    for plugin in plugins(world, config):
        off = None if plugin.enabled else Skip("plugin_disabled")
        source = SourceFolder("", "user", off=off, plugin=plugin.name, plugin_folder=plugin.folder)
        roots += [replace(source, path=folder) for folder in plugin.skill_folders]
    return roots + [SourceFolder(os.path.join(folder, ".agents", "skills"), "project") for folder in config.walk]


def enabled_skills(world: World, config: Config, ledger: Ledger, roots: list[SourceFolder]) -> list[Definition]:
    """Return the skills in the order of the listing, and skip every other SKILL.md that the search finds."""
    by_path: dict[str, Definition] = {}
    for root in roots:
        for skill in _bundled(config, ledger, root) if root.origin == "bundled" else _in_root(ledger, root):
            by_path.setdefault(_identity(world, skill), skill)
    rules = list(_rules(world, config))
    enabled = []
    ranked = sorted((_LISTING_ORDER.index(skill.source.origin), skill.name, path) for path, skill in by_path.items())
    for _, _, path in ranked:
        skill = by_path[path]
        verdicts = [(on, by) for target, on, by in rules if target in (("name", skill.name), ("path", path))]
        if not verdicts or verdicts[-1][0]:
            enabled.append(skill)
        else:
            ledger.skip(skill.path, "skill", "skill_override", by=verdicts[-1][1])
    return enabled


def send_named(world: World, ledger: Ledger, skills: list[Definition], prompt: str) -> None:
    """Send the whole file of each skill that the prompt names as `$name`, unless two skills have that name."""
    wanted = set(re.findall(r"\$([\w:-]+)", prompt, re.ASCII))
    names = [skill.name for skill in skills if skill.name in wanted]
    for skill in sorted(skills, key=lambda skill: skill.source.origin in ("bundled", "system")):
        if names.count(skill.name) == 1 and skill.on_disk:
            ledger.send(skill.path, "skill", world.disk.text(skill.path))
            for path in world.disk.walk(skill.folder, depth=DEEPEST):
                if path.endswith(".md") and os.path.basename(path) != SKILL_FILE:
                    ledger.skip(path, "document", "link_only", via=skill.path)


def spelled(world: World, root: SourceFolder) -> str:
    """Return a root as the listing writes it: with links followed, and without a stand-in for the system's root."""
    real = world.disk.real(root.path)
    return f"{system_folder(world)}/skills" if root.origin == "system" and real == root.path else real


def listed_path(world: World, skill: Definition) -> str:
    return join(spelled(world, skill.source), relative(skill.path, skill.source.path))


def _identity(world: World, skill: Definition) -> str:
    """Return the real path as Codex spells it, so not below a stand-in for the system's root."""
    real = world.disk.real(skill.path)
    return listed_path(world, skill) if real == skill.path else real


def _bundled(config: Config, ledger: Ledger, root: SourceFolder) -> Iterator[Definition]:
    """Yield Codex's own skills. It writes their folder at its first start, and anew if it is another release's."""
    present = {skill.path: skill for skill in _in_root(ledger, root)}
    if not config.get("skills", "bundled", "enabled", default=True):
        for path in present:
            ledger.skip(path, "skill", "skill_override", by=config.set_by("skills", "bundled", "enabled"))
        return
    for name, length in _BUNDLED:
        path = os.path.join(root.path, name, SKILL_FILE)
        yield present.pop(path, Definition(name, path, root, FileHeader(description="x" * length), on_disk=False))
    for skill in present.values():
        if skill.header.by_name_only:
            yield skill
        else:
            ledger.unknown(skill.path, "skill", "bundled_folder")


def _in_root(ledger: Ledger, root: SourceFolder) -> Iterator[Definition]:
    disk = ledger.world.disk
    for skill in read_definitions(ledger, [root], read_header, _skill_files):
        notice_fragile(ledger, skill.path, skill.header, "repairs it")
        folder = os.path.dirname(disk.real(skill.path))
        policy_file = os.path.join(folder, POLICY_FILE)
        policy = disk.memo(policy_reason, policy_file)
        if policy == "other_product":
            ledger.skip(skill.path, "skill", policy, by=policy_file)
            continue
        prefix = root.plugin or disk.memo(namespace, folder)
        name = f"{prefix}:{skill.name}" if prefix else skill.name
        yield replace(skill, name=name, header=replace(skill.header, by_name_only=policy is not None))


def _skill_files(disk: Disk, root: SourceFolder) -> list[str]:
    """Search level by level, which decides under which name a folder with two is found."""
    found = []
    entered = {disk.real(root.path)}
    folders = [(root.path, 0)]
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
            raise OverLimit(f"it has over {MAX_WALK_ENTRIES:,} folders", file=root.path)
    return found


def _rules(world: World, config: Config) -> Iterator[tuple[tuple[str, str], bool, str]]:
    """Yield what each `[[skills.config]]` names, whether it turns that on, and its file. The last one wins."""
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
