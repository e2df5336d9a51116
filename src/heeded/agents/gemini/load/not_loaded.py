"""Reasons for the files that Gemini CLI does not load at start-up, and notices on settings that do nothing."""

import os
from collections.abc import Iterator, Sequence

from heeded.agents.gemini import SPEC
from heeded.agents.gemini.load.extensions import Extension
from heeded.agents.gemini.load.imports import references
from heeded.agents.gemini.load.listing import SKILL_PLACES
from heeded.agents.gemini.load.settings import HOME_VARIABLE, OWN_FOLDER, Settings, context_names, read_layer
from heeded.agents.shared.definitions import (
    SourceFolder,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.not_loaded import SearchArea, right_spelling
from heeded.agents.shared.reasons import Skip
from heeded.system.paths import ancestors, inside, join
from heeded.text.settings import lookup, strings

_INCLUDED_DEPTH = 3
_LARGE_NESTED_BYTES = 32 * 1024
SHARED_LIMIT = "Nested files share 64 KiB with the result of the tool that brings them, and are not sent again."


def _is_source_folder(path: str) -> bool:
    return not os.path.basename(path).startswith((".", "node_modules"))


class NotLoaded:
    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        extensions: Sequence[Extension],
        workspace: Sequence[str],
        skill_folders: Sequence[SourceFolder],
    ) -> None:
        self._settings, self._ledger = settings, ledger
        self._world, self._disk = settings.world, settings.world.disk
        self._names, self._memory = settings.file_names(), settings.memory_folder()
        self._extensions, self._workspace = extensions, workspace
        self._area = SearchArea(
            world=self._world,
            skill_folders=skill_folders,
            skill_places=SKILL_PLACES,
            moved=[join(self._world.home, name) for name in (OWN_FOLDER, ".agents")],
            moved_by=HOME_VARIABLE if settings.home != self._world.home else None,
            allows_notes=False,
        )

    def defer_nested(self) -> None:
        world = self._world
        known = {name.lower() for name in self._names} - world.places.names
        others = [join(world.root, file) for file in world.inventory.named(map(os.path.basename, known))]
        for folder in self._workspace:
            if not inside(folder, world.root):
                others += self._disk.walk(folder, depth=_INCLUDED_DEPTH, links=False, enter=_is_source_folder)
        for path in (*world.candidates, *others):
            holder = self._holder(path, self._names)
            in_workspace = holder and any(inside(holder, folder) for folder in self._workspace)
            if in_workspace and self._disk.is_file(path) and not self._ledger.status(path):
                detail = SHARED_LIMIT if self._disk.size(path) > _LARGE_NESTED_BYTES else None
                self._ledger.defer(path, "instructions", "nested_on_demand", detail=detail)

    def check_settings(self) -> None:
        world, settings = self._world, self._settings
        for layer in settings.layers:
            old = strings(layer.values.get("contextFileName"))
            if not set(old) <= set(self._names):
                message = f"{SPEC.title} ignores the key contextFileName in {world.shown(layer.path)}."
                self._ledger.notice_at(
                    "ignored-setting", layer.path, "contextFileName", message, "Move the value to context.fileName."
                )
        for path in settings.insecure:
            message = f"{SPEC.title} ignores {world.shown(path)}, because someone other than root can change it."
            self._ledger.notice_at(
                "ignored-setting", path, "{", message, "Let root alone write to it and to each folder above it."
            )
        top = join(world.root, OWN_FOLDER, "settings.json")
        wanted = context_names(lookup(self._disk.memo(read_layer, top, True).values, "context", "fileName"))
        if world.root not in (world.cwd, settings.home) and not set(wanted) <= set(self._names):
            self._ledger.note(f"{world.shown(top)} does not apply: only the start folder's own settings do.")

    def sweep(self) -> None:
        self._explain_extensions_off()
        self._ledger.sweep(self._explain, self._other_files())

    def _explain_extensions_off(self) -> None:
        """Skip the subagents and imports of extensions that are off. A linked extension's are no candidates."""
        for extension in () if self._world.loads_only else self._extensions:
            if extension.reason is None:
                continue
            for path in self._disk.walk(join(extension.folder, "agents"), depth=0):
                if path.endswith(".md"):
                    self._ledger.skip(path, "subagent", extension.reason, by=extension.by)
            for path in extension.context_files:
                for reference in self._disk.memo(references, path):
                    target = join(os.path.dirname(path), reference.target)
                    if not reference.obstacle and self._disk.is_file(target):
                        self._ledger.skip(target, "import", extension.reason, via=path, by=extension.by)

    def _other_files(self) -> Iterator[str]:
        """Yield the files that are candidates for this agent alone."""
        world, settings = self._world, self._settings
        bases = {settings.home, world.home, *self._workspace}
        for base in sorted(bases):
            yield from world.places.survey(self._disk, base)
            yield from self._disk.walk(join(base, OWN_FOLDER, "commands"), depth=4)
        stores = [join(base, OWN_FOLDER, "extensions") for base in sorted(bases)]
        folders = [join(store, name) for store in stores for name in self._disk.names(store)]
        for folder in (*folders, *(extension.folder for extension in self._extensions)):
            yield from world.places.survey_config(self._disk, folder)
        yield from (path for extension in self._extensions for path in extension.context_files)
        yield from world.places.survey_config(self._disk, os.path.dirname(settings.system.path))
        yield from (path for path in self._disk.walk(self._memory, depth=1) if path.endswith(".md"))
        yield from (join(folder, OWN_FOLDER, "system.md") for folder in ancestors(world.cwd, world.root))
        for layer in (settings.defaults, settings.user, settings.project):
            for name in context_names(lookup(layer.values, "context", "fileName")):
                yield from (join(folder, name) for folder in (settings.folder, *ancestors(world.cwd, world.root)))

    def _explain(self, path: str) -> Skip | None:
        kind = self._world.places.kind_of(path)
        name = os.path.basename(path)
        for extension in self._extensions:
            is_part = path in extension.context_files or kind in ("skill", "subagent") or "/agents/" in path
            if extension.reason and inside(path, extension.folder) and is_part:
                return Skip(extension.reason, extension.by)
        if moved := self._area.config_moved(path):
            return moved
        if inside(path, self._memory):
            self._ledger.skip(path, "memory", "memory_on_demand")
        elif path.endswith(join(f"/{OWN_FOLDER}/system.md")):
            return Skip("system_md_not_enabled")
        elif join(f"/{OWN_FOLDER}/commands") + os.sep in path and name.endswith(".toml"):
            self._ledger.skip(path, "command", "command_on_demand")
        elif kind == "skill":
            return self._area.of_skill(path)
        elif kind == "subagent":
            elsewhere = path.endswith(join(f"/{OWN_FOLDER}/agents", name)) and name.endswith(".md") and name[0] != "_"
            return Skip("outside_walk") if elsewhere else None
        elif self._holder(path, self._names):
            return Skip("outside_walk")
        elif skip := self._of_name(path):
            self._ledger.skip_for(path, kind or "instructions", skip)
        return None

    def _holder(self, path: str, names: Sequence[str]) -> str | None:
        """Return the folder in which the path is one of the names. A settings folder does not count."""
        for name in names:
            if path.endswith(os.sep + name):
                holder = path[: -len(name) - 1]
                return None if OWN_FOLDER in self._world.shown(holder).split("/") else holder
        return None

    def _of_name(self, path: str) -> Skip | None:
        """Explain a file that is misspelt, or whose name stands in settings that do not apply."""
        settings, name = self._settings, os.path.basename(path)
        if right := right_spelling(name, self._names):
            return Skip("wrong_case", right)
        if settings.trust == "skipped":
            wanted = context_names(lookup(settings.project.values, "context", "fileName"))
            if self._holder(path, wanted) or (name in wanted[:-1] and os.path.dirname(path) == settings.folder):
                return Skip("untrusted_settings", settings.project.path)
        elif source := settings.source("context", "fileName"):
            weaker = (lookup(layer.values, "context", "fileName") for layer in settings.layers if layer is not source)
            if any(name in strings(names) for names in weaker):
                return Skip("unknown_name", source.path)
        return None
