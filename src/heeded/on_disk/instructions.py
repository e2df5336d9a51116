"""A project's instructions, each with its id and its places."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from heeded.model.instructions import Instruction, Place
from heeded.model.record import Ranges
from heeded.on_disk.files import InstructionFile, home_folder, worded, wordings
from heeded.on_disk.history import History
from heeded.on_disk.ids import Change, assign_ids
from heeded.system.world import World


class InstructionSet:
    """Without a history, the ids hold for this call alone, and must not be shown."""

    def __init__(self, world: World, files: Sequence[InstructionFile], history: History | None = None) -> None:
        self._world = world
        self.files = {file.path: file for file in files}
        self._today = today = {file.path: worded(file, world.ungarbled(file.path)) for file in files}
        gone = dict.fromkeys(history.former if history else (), ())
        self._ids = assign_ids([*(self._changes(history) if history else ()), {**gone, **today}])
        self.by_id: dict[str, Instruction] = {}
        self._by_line: dict[str, dict[int, str]] = {}
        for file in files:
            by_line = self._by_line[file.path] = {}
            for wording, (form, lines, heading, text, _) in today[file.path].items():
                identity = self._ids[wording]
                by_line.update((line, identity) for first, last in lines for line in range(first, last + 1))
                if first := self.by_id.get(identity):
                    self.by_id[identity] = replace(first, copies=(*first.copies, Place(file.path, lines)))
                else:
                    self.by_id[identity] = Instruction(
                        id=identity,
                        path=file.path,
                        lines=lines,
                        form=form,
                        heading=heading,
                        scope=file.scope,
                        text=text,
                    )
        self._todays = {wording for own in today.values() for wording in own}

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.by_id.values())

    def at(self, path: str, line: int | None) -> Instruction | None:
        """Return the instruction that a line is a part of. Headings, comments and blank lines are in none."""
        return self.by_id.get(self._by_line.get(path, {}).get(line or 0, ""))

    def below(self, path: str, line: int) -> Instruction | None:
        """Return the instruction that follows a heading, with which a judge is asked about it."""
        return self.at(path, line + 1) or self.at(path, line + 2)

    def in_file(self, path: str) -> Iterator[tuple[Instruction, int]]:
        """Yield a file's instructions in order, each with its first line and its text as they are in that file."""
        for wording, part in self._today.get(path, {}).items():
            yield replace(self.by_id[self._ids[wording]], form=part.form, text=part.text), part.lines[0][0]

    def in_version(self, path: str, text: str) -> Iterator[tuple[Instruction, Ranges, bool]]:
        """Yield today's instructions that a version of a file holds, with their lines, and whether worded as today."""
        for wording, part in worded(self.file(path), text).items():
            if instruction := self.by_id.get(self._ids.get(wording, "")):
                yield instruction, part.lines, wording in self._todays

    def file(self, path: str) -> InstructionFile:
        """Return an instruction file. One that is gone is known by its path alone."""
        kind = self._world.places.kind_of(self._world.absolute(path)) or "document"
        return self.files.get(path) or InstructionFile(path, kind, home_folder(path))

    def _changes(self, history: History) -> Iterator[Change]:
        for commit in history.commits():
            known = (path for path in commit if path in self.files or path in history.former)
            yield {path: wordings(self.file(path), commit[path]) for path in known}
