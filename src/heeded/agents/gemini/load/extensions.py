"""The user's installed extensions."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from heeded.agents.gemini.load.settings import MAIN_FILE, Settings, read_layer
from heeded.agents.shared.settings import Fault
from heeded.system.paths import join
from heeded.text import patterns
from heeded.text.globs import fits_stars
from heeded.text.settings import lookup, strings

MANIFEST = "gemini-extension.json"


class Extension(Struct, frozen=True):
    name: str
    folder: str
    context_files: tuple[str, ...]
    reason: str | None
    """Why it is not in use."""
    by: str


def installed(settings: Settings) -> list[Extension]:
    found = list(_read_all(settings))
    names = [extension.name for extension in found if extension.name]
    for extension in found:
        if names.count(extension.name) > 1:
            cause = f"two extensions are named {extension.name}"
            settings.faults.append(Fault(join(extension.folder, MANIFEST), None, cause))
            break
    return found


def _read_all(settings: Settings) -> Iterator[Extension]:
    disk, store = settings.world.disk, join(settings.folder, "extensions")
    for entry in disk.names(store):
        folder = join(store, entry)
        if not disk.is_folder(folder):
            continue
        origin = _read(settings, join(folder, ".gemini-extension-install.json"))
        if origin.get("type") == "link" and isinstance(origin.get("source"), str):
            folder = join(settings.world.cwd, origin["source"])
        manifest = _read(settings, join(folder, MANIFEST))
        name = str(manifest.get("name") or "")
        given = strings(manifest["contextFileName"]) if manifest.get("contextFileName") else [MAIN_FILE]
        files = tuple(join(folder, each) for each in given if ".." not in each and not os.path.isabs(each))
        if blocker := _blocking_setting(settings, origin):
            yield Extension("", folder, files, "plugin_disabled", blocker)
        elif not re.fullmatch(r"[A-Za-z0-9-]+", name) or not manifest.get("version"):
            yield Extension("", folder, files, "invalid_manifest", join(folder, MANIFEST))
        else:
            yield Extension(name, folder, files, *_switch(settings, name, join(store, "extension-enablement.json")))


def _read(settings: Settings, path: str) -> dict[str, Any]:
    return settings.world.disk.memo(read_layer, path, False).values


def _blocking_setting(settings: Settings, origin: dict[str, Any]) -> str | None:
    if allowed := strings(settings.get("security", "allowedExtensions")):
        source = origin.get("source")
        fits = isinstance(source, str) and any(_search(pattern, source) for pattern in allowed)
        return None if fits else "security.allowedExtensions"
    from_git = origin.get("type") in ("git", "github-release")
    return "security.blockGitExtensions" if from_git and settings.get("security", "blockGitExtensions") else None


def _search(pattern: str, text: str) -> bool:
    try:
        return patterns.search(pattern, text) is not None
    except patterns.PatternError:
        return False


def _switch(settings: Settings, name: str, rules_file: str) -> tuple[str | None, str]:
    if chosen := [each.lower() for each in settings.listed_arguments("-e", "--extensions")]:
        return None if name.lower() in chosen and chosen != ["none"] else "disabled_by_flag", "--extensions"
    here = settings.world.cwd.replace(os.sep, "/").rstrip("/") + "/"
    rules = strings(lookup(_read(settings, rules_file), name, "overrides"))
    covering = [rule for rule in rules if fits_stars(rule.lstrip("!"), here)]
    return "plugin_disabled" if covering and covering[-1].startswith("!") else None, rules_file
