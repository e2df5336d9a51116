"""The commands behind the project's own names for them, such as `npm run check` and `make ship`."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import islice, pairwise

from msgspec.structs import replace

from heeded.project.tasks import TaskFile, TaskRunner
from heeded.shell.argv import PACKAGE_MANAGERS, Words, unwrapped, usual_spelling
from heeded.shell.commands import UNKNOWN, Command, parse
from heeded.shell.matching import telling_words, written_words
from heeded.text.task_files import DEFAULT

RUNNERS: dict[str, TaskRunner] = {
    **dict.fromkeys((*PACKAGE_MANAGERS, "turbo"), "npm"),
    "make": "make",
    "just": "just",
    "mise": "mise",
}
_MAX_DEPTH, _MAX_COMMANDS = 8, 500
_FOLDER_OPTIONS = ("-C", "--prefix", "--dir", "--cwd", "--directory", "--cd")
_PACKAGE_OPTIONS = ("--filter", "-F", "--workspace", "workspace")
_ALL_PACKAGES = ("turbo", "-r", "--recursive", "--workspaces", "-ws")
_OWN_COMMANDS = {"bun": ("test", "build"), "mise": ("install", "use", "exec", "fmt")}


class Aliases:
    def __init__(self, files: Callable[[], Sequence[TaskFile]] = tuple) -> None:
        self._find = files
        self._names: dict[tuple[str, ...], frozenset[str]] = {}
        self._commands: dict[tuple[Words, str], list[Command]] = {}
        self.spelt_out = cache(self._spelt_out)

    @cached_property
    def _files(self) -> Sequence[TaskFile]:
        return self._find()

    def names_for(self, patterns: Sequence[str]) -> frozenset[str]:
        """Return words of which a line must hold one, to run such a command through a task."""
        if (key := tuple(patterns)) not in self._names:
            texts = {
                (name or file.runner, "\n".join(lines)) for file in self._files for name, lines in file.scripts.items()
            }
            words = set(map(telling_words, patterns))
            found: set[str] = set()
            new = {name for name, text in texts if any(program in text and last in text for program, last in words)}
            for _ in range(_MAX_DEPTH):
                found |= new
                new = {name for name, text in texts if name not in found and not new.isdisjoint(text.split())}
            self._names[key] = frozenset(found)
        return self._names[key]

    def behind(self, command: Command, folder: str) -> Iterator[Command]:
        """Yield what a command runs, if it names a task. `folder` is where it runs, from the root."""
        words = unwrapped(command.words)[-1] if command.words else ("",)
        if words[0] not in RUNNERS:
            return
        if (words, folder) not in self._commands:
            self._commands[words, folder] = list(islice(self._expanded(words, folder, ()), _MAX_COMMANDS))
        for inner in self._commands[words, folder]:
            yield replace(
                command,
                words=inner.words,
                feed=inner.feed,
                decides_success=command.decides_success and inner.decides_success,
                conditional=command.conditional or inner.conditional,
            )

    def _spelt_out(self, pattern: str) -> Words | None:
        """Return the one command that a task stands for at the root, if it runs no other."""
        inner = [each.words for each in self.behind(Command(words=written_words(pattern)), "") if each.words]
        return inner[0] if len(inner) == 1 and UNKNOWN not in "".join(inner[0]) else None

    def _expanded(self, words: Words, folder: str, above: tuple[tuple[str, str], ...]) -> Iterator[Command]:
        names, arguments = _tasks_named(words)
        for file in self._files_for(words, folder):
            for name in names:
                if (file.folder, name) in above or len(above) > _MAX_DEPTH:
                    continue
                for line in file.scripts.get(name, ()):
                    commands = parse(line).commands
                    for each in filter(lambda each: each.words, commands):
                        own = replace(each, words=(*each.words, *arguments)) if each is commands[-1] else each
                        yield own
                        yield from self._within(own, file.folder, (*above, (file.folder, name)))

    def _within(self, command: Command, folder: str, above: tuple[tuple[str, str], ...]) -> Iterator[Command]:
        if (words := unwrapped(command.words)[-1])[0] in RUNNERS:
            for inner in self._expanded(words, _joined(folder, command.folder), above):
                yield replace(
                    inner,
                    decides_success=command.decides_success and inner.decides_success,
                    conditional=command.conditional or inner.conditional,
                )

    def _files_for(self, words: Words, folder: str) -> list[TaskFile]:
        runner = RUNNERS[words[0]]
        files = [file for file in self._files if file.runner == runner]
        own = words[: words.index("--")] if "--" in words else words
        options = list(pairwise(part for word in own for part in word.split("=", 1)))
        if runner == "npm":
            names = (*_PACKAGE_OPTIONS, "-w") if words[0] == "npm" else _PACKAGE_OPTIONS
            if chosen := [value.strip("./") for option, value in options if option in names]:
                return [file for file in files if any(_is_package(file, each) for each in chosen)]
            if not set(own).isdisjoint(_ALL_PACKAGES):
                return [file for file in files if file.folder]
        for option, value in options:
            if option in ("-f", "--file", "--justfile") and runner in ("make", "just"):
                return []
            folder = _joined(folder, value) if option in _FOLDER_OPTIONS else folder
        # All but make look in the folders above, too.
        above = [file for file in files if file.folder in ("", folder) or folder.startswith(f"{file.folder}/")]
        if runner == "mise":
            return above
        nearest = folder if runner == "make" else max((file.folder for file in above), key=len, default="")
        return [file for file in above if file.folder == nearest][:1]


def _joined(folder: str, path: str) -> str:
    joined = os.path.normpath(os.path.join(folder, path))
    return "" if joined == "." else joined


def _is_package(file: TaskFile, wanted: str) -> bool:
    return any(fnmatchcase(name, wanted) for name in (file.package, file.package.rpartition("/")[2], file.folder))


def _tasks_named(words: Words) -> tuple[list[str], Words]:
    """Return the tasks that a command names, and the arguments that it passes on to their last command."""
    program, *rest = usual_spelling(words)
    if rest[:1] == ["run"]:
        del rest[0]
    elif rest and rest[0] in _OWN_COMMANDS.get(program, ()):
        return [], ()
    if program in PACKAGE_MANAGERS:
        return rest[:1], tuple(word for word in rest[1:] if word != "--")
    if not {"-n", "--dry-run", "--list", "--help"}.isdisjoint(words):
        return [], ()
    names = [word for word in rest if not word.startswith("-") and "=" not in word]
    return (names[:1] if program == "mise" and ":::" not in names else names) or [DEFAULT], ()
