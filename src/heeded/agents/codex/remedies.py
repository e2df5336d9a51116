"""Changes to what Codex finds: the edits that bring it a lost file, and how teammates' machines differ."""

import os
from collections.abc import Iterator
from typing import Any

from heeded.agents.codex.config import CONFIG_FILE, Settings, codex_home, read_toml
from heeded.agents.codex.instructions import BUDGET_KEY, DEFAULT_BUDGET, MAIN, OVERRIDE, file_names
from heeded.agents.protocol import MachineCondition
from heeded.agents.shared import edits
from heeded.model.findings import Edit, Remedy
from heeded.model.record import Load
from heeded.system.disk import Disk
from heeded.system.paths import ancestors
from heeded.system.world import World
from heeded.text.lines import BOM
from heeded.text.settings import SettingsError


def remedies(world: World, load: Load) -> Iterator[Remedy]:
    """Yield settings and links."""
    path = world.absolute(load.link or load.path)
    if load.kind != "instructions":
        return
    if load.reason in ("truncated", "doc_budget_spent") and Settings(world).takes_project_settings:
        yield from _set(world, (BUDGET_KEY,), _budget_for(world, path))
    elif load.reason == "shadowed_by_override" and load.by:
        if not world.disk.text_or_empty(override := world.absolute(load.by)).strip():
            yield Remedy(f"Remove the empty {load.by}", (Edit(world.disk.located(override), None),))
    elif load.reason in ("unknown_name", "invalid_fallback_name"):
        folder = os.path.dirname(path)
        if os.path.basename(folder) in world.places.config_folders:
            folder = os.path.dirname(folder)
        yield from edits.link(world, os.path.join(folder, MAIN), path)


def _budget_for(world: World, path: str) -> int:
    """Return a budget that is enough for every start folder, as a multiple of the default."""
    names = file_names(Settings(world))
    sizes: dict[str, int] = {}
    for candidate in (path, *world.candidates):
        folder, name = os.path.split(candidate)
        if name in names:
            sizes[folder] = max(sizes.get(folder, 0), world.disk.size(candidate))
    needed = max((sum(sizes.get(each, 0) for each in ancestors(folder, world.root)) for folder in sizes), default=0)
    return (needed // DEFAULT_BUDGET + 1) * DEFAULT_BUDGET


def _set(world: World, keys: tuple[str, ...], value: Any) -> Iterator[Remedy]:
    path = world.disk.real(os.path.join(world.root, ".codex", CONFIG_FILE))
    content = _with_setting(world.disk, path, keys, value)
    if content is not None:
        summary = f"Set {'.'.join(keys)} = {str(value).lower()} in {world.shown(path)}"
        yield Remedy(summary, (Edit(path, content),))


def _with_setting(disk: Disk, path: str, keys: tuple[str, ...], value: Any) -> bytes | None:
    """Return a settings file with one value set and all else as it was; None if that cannot be done."""
    import tomlkit

    if isinstance(read_toml(disk, path), SettingsError):
        return None
    before = disk.text_or_empty(path)
    text = before.removeprefix(BOM)
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document
    for key in keys[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            return None
    table[keys[-1]] = value
    after = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    return (before[: len(before) - len(text)] + after).encode()


def conditions(world: World) -> Iterator[MachineCondition]:
    settings = world.disk.real(os.path.join(codex_home(world), CONFIG_FILE))
    for level in ("trusted", "untrusted"):
        content = _with_setting(world.disk, settings, ("projects", world.root, "trust_level"), level)
        if content is not None:
            yield MachineCondition(name=level, about=f"the project is marked as {level}", files={settings: content})
    override = os.path.join(world.root, OVERRIDE)
    if not world.disk.exists(override):
        about = f"a personal {OVERRIDE} lies at the root"
        yield MachineCondition(name="local override", about=about, files={override: b"Personal notes.\n"})
