"""Finding Codex's skills and plugins, reading their front matter, and which of them the settings leave on."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from heeded.agents.codex.config import Settings, system_folder
from heeded.agents.shared import definitions
from heeded.agents.shared.causes import lacks, not_yaml
from heeded.agents.shared.definitions import Definition, FileHeader, SourceFolder
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import json_object, tables
from heeded.model.errors import OverLimit
from heeded.system.disk import MAX_WALK_ENTRIES, Disk
from heeded.system.paths import inside, join, relative
from heeded.system.places import SKILL_FILE
from heeded.system.world import World, version_key
from heeded.text.front_matter import Parsed, excess, parse_yaml
from heeded.text.lines import BOM
from heeded.text.settings import lookup, strings

MANIFEST = os.path.join(".codex-plugin", "plugin.json")
_MANIFESTS = (MANIFEST, os.path.join(".claude-plugin", "plugin.json"), os.path.join(".cursor-plugin", "plugin.json"))

BUNDLED_FOLDER = os.path.join("skills", ".system")
DEEPEST = 6
# The skills that Codex installs for itself take their share of the listing: name, and length of the description.
_BUNDLED = (("imagegen", 570), ("openai-docs", 624), ("skill-creator", 106), ("skill-installer", 225))
_LISTING_ORDER = ("bundled", "system", "project", "user")

POLICY_FILE = os.path.join("agents", "openai.yaml")
_LONGEST_NAME = 64
_KNOWN_KEYS = ("name", "description", "metadata")
_HEADER = re.compile(r"[^\S\n]*+---[^\S\n]*+\n(.*?)^[^\S\n]*+---[^\S\n]*+$", re.DOTALL | re.MULTILINE)
_BARE_VALUE = r"([^:]+:\s+)([^\s'\"|>#].*)"
_OPENS_BLOCK = r"[^:]+:\s+[|>]"


class Plugin(Struct, frozen=True):
    name: str
    folder: str
    skill_folders: tuple[str, ...]
    enabled: bool
    key: str
    """`NAME@MARKETPLACE`, as the settings have it."""


def plugins(world: World, config: Settings) -> Iterator[Plugin]:
    """Yield each `[plugins."NAME@MARKETPLACE"]` that is in the cache, in its `local` or else its newest version."""
    disk = world.disk
    for key, entry in sorted(config.get("plugins", default={}).items()):
        name, _, marketplace = key.rpartition("@")
        cache = os.path.join(config.home, "plugins", "cache")
        base = join(cache, marketplace, name)
        versions = [each for each in disk.names(base) if disk.is_folder(os.path.join(base, each))]
        if not (name and versions and inside(base, cache)):
            continue
        folder = os.path.join(base, max(versions, key=lambda each: (each == "local", version_key(each), each)))
        manifest = disk.memo(read_manifest, folder)
        if manifest is not None:
            named = [join(folder, path) for path in strings(manifest.get("skills")) if path.startswith("./")]
            folders = [path for path in named if inside(path, folder)] or [os.path.join(folder, "skills")]
            enabled = lookup(entry, "enabled") is not False and config.feature("plugins", True)
            yield Plugin(_plugin_name(manifest, folder), folder, tuple(folders), enabled, key)


def namespace(disk: Disk, folder: str) -> str | None:
    """Return the name in the nearest manifest at or above a folder, whether or not that plugin is installed."""
    manifest = disk.memo(read_manifest, folder)
    if manifest is not None:
        return _plugin_name(manifest, folder)
    parent = os.path.dirname(folder)
    return disk.memo(namespace, parent) if parent != folder else None


def _plugin_name(manifest: dict[str, Any], folder: str) -> str:
    name = manifest.get("name")
    return name if isinstance(name, str) and name.strip() else os.path.basename(folder)


def read_manifest(disk: Disk, folder: str) -> dict[str, Any] | None:
    path = next(filter(disk.is_file, (os.path.join(folder, name) for name in _MANIFESTS)), None)
    manifest = json_object(disk.text_or_empty(path)) if path else None
    return manifest if isinstance(manifest, dict) else None


def skill_roots(world: World, config: Settings) -> list[SourceFolder]:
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


def enabled_skills(world: World, config: Settings, ledger: Ledger, roots: list[SourceFolder]) -> list[Definition]:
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


def _bundled(config: Settings, ledger: Ledger, root: SourceFolder) -> Iterator[Definition]:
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
    for skill in definitions.read_definitions(ledger, [root], read_header, _skill_files):
        definitions.notice_fragile(ledger, skill.path, skill.header, "repairs it")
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


def _rules(world: World, config: Settings) -> Iterator[tuple[tuple[str, str], bool, str]]:
    """Yield what each `[[skills.config]]` names, whether it turns that on, and its file. The last one wins."""
    for layer in config.active:
        entries = lookup(layer.values, "skills", "config") if layer.source in ("user", "flags") else None
        for entry in tables(entries):
            name, path, on = (lookup(entry, key) for key in ("name", "path", "enabled"))
            if isinstance(name, str) and path is None:
                yield ("name", name.strip()), on is not False, layer.path
            elif isinstance(path, str) and name is None:
                yield ("path", world.disk.real(world.expand(path, config.base_of(layer)))), on is not False, layer.path


def read_header(disk: Disk, path: str) -> FileHeader:
    real_path = disk.real(path)
    try:
        text = disk.read(real_path).decode()
    except UnicodeDecodeError:
        return definitions.invalid(None, "not_utf8")
    match = _HEADER.match(text)
    if match is None:
        if text.startswith(BOM):
            return definitions.invalid("A byte order mark stands before its ---.", fix="Save it as UTF-8 without one.")
        return definitions.invalid("It does not start with a closed --- block.")
    yaml = match[1].replace("\r\n", "\n")
    strict = parse_yaml(yaml, old_breaks=True)
    parsed = _without_repeats(yaml)
    if parsed.error and not excess(yaml):
        parsed = _without_repeats(_quote_prose(yaml))
    if parsed.error or not isinstance(fields := parsed.value, dict):
        return FileHeader(rejected=not_yaml(strict))
    metadata = fields.get("metadata")
    texts = (fields.get("name"), fields.get("description"), lookup(metadata, "short-description"))
    if any(isinstance(value, list | dict) for value in texts) or not isinstance(metadata, dict | None):
        return definitions.invalid(
            "Its name and description must be text, and its metadata a mapping.",
            fix="Put the value in quotes, or remove the key.",
        )
    name = _as_written(yaml, "name", texts[0]) or " ".join(os.path.basename(os.path.dirname(real_path)).split())
    description = _as_written(yaml, "description", texts[1])
    if len(name) > _LONGEST_NAME:
        return definitions.invalid(f"Its name is longer than {_LONGEST_NAME} characters.", fix="Shorten the name.")
    if not description:
        return FileHeader(rejected=lacks("description"))
    return FileHeader(fields, name=name, description=description, error=strict if strict.error else None)


def policy_reason(disk: Disk, policy_file: str) -> str | None:
    """Return why the file keeps its skill out of the listing. A value of the wrong type voids the whole file."""
    if not disk.is_file(policy_file):
        return None
    policy = lookup(parse_yaml(disk.text_or_empty(policy_file)).value, "policy")
    implicit, products = lookup(policy, "allow_implicit_invocation"), lookup(policy, "products")
    names = {product.lower() for product in strings(products)}
    if not (isinstance(implicit, bool | None) and isinstance(products, list | None)):
        return None
    if not names <= {"codex", "chatgpt", "atlas"}:
        return None
    if names and "codex" not in names:
        return "other_product"
    return "model_invocation_disabled" if implicit is False else None


def _as_written(yaml: str, key: str, value: Any) -> str:
    """Return a value as one line of text. A number or boolean counts as the text that spells it."""
    if not isinstance(value, str | None):
        spelled = re.search(rf"^{key}:\s+(\S+)", yaml, re.MULTILINE)
        value = spelled[1] if spelled else str(value)
    return " ".join((value or "").split())


def _without_repeats(yaml: str) -> Parsed:
    """Parse YAML in which only the keys that Codex reads must be unique."""
    parsed = parse_yaml(yaml, old_breaks=True)
    if "duplicate key" not in (parsed.error or ""):
        return parsed
    unique = re.sub(r"(?m)^[\w-]+(?=:)", lambda key: key[0] if key[0] in _KNOWN_KEYS else f"k{key.start()}", yaml)
    return parse_yaml(unique, old_breaks=True)


def _quote_prose(yaml: str) -> str:
    """Quote the one-line values that hold a colon, or that start like YAML syntax and are none."""
    lines = []
    block_indent = None
    for line in yaml.split("\n"):
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is None or (line.strip() and indent <= block_indent):
            block_indent = indent if re.match(_OPENS_BLOCK, line) else None
            entry = re.fullmatch(_BARE_VALUE, line)
            if entry and _is_prose(value := re.split(r"\s#", entry[2], maxsplit=1)[0].rstrip()):
                line = "{}'{}'".format(entry[1], value.replace("'", "''"))
        lines.append(line)
    return "\n".join(lines)


def _is_prose(value: str) -> bool:
    return re.search(r":\s", value) is not None or (value[0] in "[{@`" and parse_yaml(value).error is not None)
