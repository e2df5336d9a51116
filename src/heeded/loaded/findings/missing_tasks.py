"""Whether a package script, or a task of make, just or mise, that the instructions name is defined."""

import posixpath
import re
from functools import cache, cached_property

from heeded.loaded.survey import Project
from heeded.on_disk.files import home_folder
from heeded.project.tasks import FILE_NAMES, TaskRunner, scripts_in
from heeded.text.references import PACKAGE_MANAGERS, WrittenReference

_OWN_COMMANDS = frozenset(
    "add approve-builds audit bin cache catalog ci config create dedupe deploy dlx doctor env exec explain fetch "  # noqa: SIM905
    "global help i import info init install licenses link list login ls node npm outdated pack patch patch-commit "
    "plugin pm prune publish rebuild remove repl rm root self-update set setup store uninstall unlink up update "
    "upgrade upgrade-interactive version view why workspaces x tsc".split()
)
_OTHER_FILES: dict[TaskRunner, tuple[str, ...]] = {
    "npm": (),
    "make": ("*.mk", "*.make", "*Makefile.*"),
    "just": ("*.just",),
    "mise": ("*mise*.toml", "*tasks*.toml"),
}
# With these, a file defines tasks that it does not spell out.
_OPEN_ENDED = r"(?m)^(?:-?include |import\b|mod\b|set fallback|includes *=|\.DEFAULT *:|[^\s:=#]*[%$][^:=\n]*:(?!=))"


class Tasks:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.defined_in = cache(lambda path: scripts_in(path, project.text(path) and project.world.readable(path)))
        self._files = cache(lambda runner: project.world.inventory.named(FILE_NAMES[runner]))
        self._all_text = cache(self._read_all)

    def lacking(self, source: str, task: WrittenReference) -> list[str]:
        """Return the files that should define the task, the likeliest first; none if it may be defined."""
        program, _, run = task.runner.partition(" ")
        runner: TaskRunner = next((each for each in FILE_NAMES if each == program), "npm")
        is_own = task.target in _OWN_COMMANDS or (program == "bun" and task.target in ("test", "build"))
        if is_own and program in PACKAGE_MANAGERS and not run:
            return []
        home = home_folder(source)
        files = self._files(runner)
        above = [path for path in files if f"{home}/".startswith(_folder(path))]
        near = sorted(above, key=lambda path: -len(_folder(path)))
        chosen = self._chosen(files, home, task)
        if (task.package and not chosen) or any(task.target in self.defined_in(path) for path in chosen or near):
            return []
        # The text may be about another package; and package managers also run the programs of dependencies.
        name = re.escape(task.target)
        if chosen and runner == "npm":
            text = "".join(map(self._project.text, chosen))
            is_program = program != "npm" and re.search(rf'[/" ]{name}["/ ]', text + self._root_text(task))
            return [] if is_program else chosen
        if task.target in (text := self._all_text(runner)):
            as_program = rf'|"{name} |/{name}["/]|"@{name}' if program != "npm" else ""
            defined = rf'"{name}"\s*:{as_program}' if runner == "npm" else rf"(?m)^(?![\t#]).*(?<![\w-]){name}(?![\w-])"
            if re.search(defined, text):
                return []
        return [] if runner == "mise" and task.target in self._task_scripts else chosen or near

    def _root_text(self, task: WrittenReference) -> str:
        """Return the root's dependencies, whose programs every package can run."""
        return "" if task.target in self.defined_in("package.json") else self._project.text("package.json")

    def _chosen(self, files: list[str], home: str, task: WrittenReference) -> list[str]:
        if task.package:
            named = re.compile(rf'"name"\s*:\s*"(?:@[^/"]*/)?{re.escape(task.package)}"')
            in_folder = f"{task.package.strip('./')}/"
            return [path for path in files if _folder(path) == in_folder or named.search(self._project.text(path))]
        folders = {posixpath.normpath(posixpath.join(base, task.folder)) + "/" for base in (home, "")}
        # After a `cd` on an earlier line, people often mean the root again.
        is_above = any(task.target in self.defined_in(path) for path in files if not _folder(path))
        return [path for path in files if _folder(path) in folders] if task.folder and not is_above else []

    def _read_all(self, runner: TaskRunner) -> str:
        others = self._project.world.inventory.may_match(_OTHER_FILES[runner])
        paths = [
            *self._files(runner),
            *(path for path in others if re.search(r"\.(?:mk|make|just|toml)$|Makefile", path)),
        ]
        return "\n".join(map(self._project.text, paths))

    @cached_property
    def _task_scripts(self) -> set[str]:
        """Return the names of the files in folders of tasks, as mise spells them."""
        paths = (path.partition("tasks/")[2] for path in self._project.world.inventory.may_match(["*tasks/*"]))
        return {posixpath.splitext(path)[0].removesuffix("/_default").replace("/", ":") for path in paths}

    def is_closed(self, path: str) -> bool:
        """Return whether a file has tasks, and spells out all of them."""
        return bool(self.defined_in(path)) and not re.search(_OPEN_ENDED, self._project.text(path))


def _folder(path: str) -> str:
    return path[: path.rfind("/") + 1]
