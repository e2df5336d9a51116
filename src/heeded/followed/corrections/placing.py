"""Where a new line belongs: in a file that the agents in use really get, under a heading that fits."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from heeded.followed.audit.targets import AuditScope
from heeded.followed.corrections.results import LinePlace
from heeded.loaded.survey import View, view_of
from heeded.on_disk.files import is_personal_file
from heeded.project.setup import edited
from heeded.system.paths import join
from heeded.text.outline import blocks
from heeded.text.secrets import redact

_ANY_RULES = r"^\W*(?:(?:general|key|core|project|important|agent) )?(?:rules|conventions|guidelines|principles)"
_NEW_TEXT = b"A rule.\n"


class Placer:
    def __init__(self, scope: AuditScope, agents: Sequence[str]) -> None:
        project = scope.project
        self._scope, self._world = scope, scope.world
        self._views = [view for view in project.every_view if view.name in agents] or project.every_view
        files = (file for file in scope.targets.files if file.kind in ("instructions", "import", "rule"))
        shared = [file for file in files if not is_personal_file(file.path) and not project.git_ignores(file.path)]
        # A file that only imports another is short, and the main one has no hidden folder.
        self._files = sorted(shared, key=lambda file: ("/" in file.path, -len(self._world.readable(file.path))))

    def places(self, folder: str, section: str) -> tuple[LinePlace, ...]:
        """Return the fewest files that reach all the agents. A line about a folder goes there, if all get it."""
        if folder and (nested := self._nested(folder)):
            return (self._place(nested, section, self._views),)
        places, left = [], self._views
        existing = [file.path for file in self._files if not file.scope]
        while left:
            reach = {path: [view for view in left if self._gets_all_of(view, path)] for path in existing}
            if not any(reach.values()):
                reach = {name: [view for view in left if self._would_get(view, name)] for name in self._names()}
            path = max(reach, key=lambda path: len(reach[path]), default=None)
            if path is None or not reach[path]:
                break
            places.append(self._place(path, section, reach[path]))
            left = [view for view in left if view not in reach[path]]
        return tuple(places)

    def _nested(self, folder: str) -> str | None:
        if not self._world.disk.is_folder(join(self._world.root, folder)):
            return None
        above = [file for file in self._files if file.scope and f"{folder}/".startswith(f"{file.scope}/")]
        for file in sorted(above, key=lambda file: -len(file.scope)):
            if file.kind == "instructions" and all(view.gets(file.path) for view in self._views):
                return file.path
        new = (posixpath.join(folder, name) for name in self._names())
        return next((path for path in new if all(self._would_get(view, path) for view in self._views)), None)

    def _names(self) -> Iterator[str]:
        """Yield the names that a new file could have."""
        names = (name for name in sorted(self._world.places.names) if re.fullmatch(r"[a-z]+\.md", name))
        return (f"{name[:-3].upper()}.md" for name in names if name != "skill.md")

    def _gets_all_of(self, view: View, path: str) -> bool:
        """Return whether a file is sent uncut at start-up, under its own name or through a link."""
        world = self._world
        loads = (load for load in view.loads.values() if load.status == "loaded" and not load.path.startswith("<"))
        return any(world.shown(world.disk.real(world.absolute(load.path))) == path for load in loads)

    def _would_get(self, view: View, path: str) -> bool:
        """Return whether an agent would get a new file, and lose none for it."""
        if self._world.disk.is_file(absolute := join(self._world.root, path)):
            return False
        after = view_of(view.agent, edited(view.world, {absolute: _NEW_TEXT}), None)
        sent = (each for each, load in view.loads.items() if load.status == "loaded")
        return after.gets(path) and all(map(after.gets, sent))

    def _place(self, path: str, section: str, views: Sequence[View]) -> LinePlace:
        is_new = not self._world.disk.is_file(join(self._world.root, path))
        titles = [] if is_new else [block.title for block in blocks(self._world.readable(path))[1:] if block.title]
        # The shortest is the most general.
        titles.sort(key=len)
        fitting = (title for pattern in (section, _ANY_RULES) for title in titles if re.search(pattern, title.lower()))
        title = next(fitting, None)
        return LinePlace(
            file=path,
            section=title and redact(title, self._world.to_mask)[:100],
            agents=tuple(view.name for view in views),
            is_new=is_new,
        )
