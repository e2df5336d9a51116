"""The always-loaded files, and the parts of them that get advice."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from heeded.followed.audit.prescribed import commands_in
from heeded.followed.drafting.statements import Statement, statements
from heeded.loaded.survey import Project, View
from heeded.model.errors import InputError
from heeded.model.record import Ranges, tokens
from heeded.on_disk.files import STANDING_KINDS, InstructionFile, ParsedInstruction, is_outside, parts_of
from heeded.shell.argv import Words
from heeded.text.lines import numbers, split
from heeded.text.sections import MAX_SECTIONS, TextSection, sections, with_subsections
from heeded.trim.subjects import NamedPath, ProjectPaths

_BLOCK_MARK = re.compile(r"(?i)\s*<!--.{0,200}?-->\s*")
_OPENS, _CLOSES = re.compile(r"(?i)\b(?:begin|start)\b"), re.compile(r"(?i)\bend\b|<!-- ?/")


class StandingFile:
    """A file that some agent in use gets at start-up."""

    def __init__(self, project: Project, file: InstructionFile, readers: Sequence[View], paths: ProjectPaths) -> None:
        self.path, self.kind, self.folder = file
        self.readers, self.paths = readers, paths
        self.has_an_agents_name = self.path.rpartition("/")[2].lower() in project.world.places.names
        self.text = project.world.ungarbled(file.path)
        self.lines = split(self.text)
        self.sent = {view.name: numbers(view.loads[file.path].lines) for view in readers}
        if len(every := sections(self.text)) > MAX_SECTIONS:
            raise InputError(f"{self.path} has over {MAX_SECTIONS:,} sections, which is more than heeded can trim")
        self.sections = [FilePart(self, [each]) for each in every]
        self._by_line = {each.first: each for each in self.sections}
        self.trees = [FilePart(self, with_subsections(every, index)) for index in range(len(every))]
        """For each section, it and those under it."""

    def sections_of(self, part: "FilePart") -> list["FilePart"]:
        return [self._by_line[each.first] for each in part.sections]

    @property
    def is_the_projects(self) -> bool:
        return not is_outside(self.path) and self.kind != "memory"

    @property
    def is_a_document(self) -> bool:
        """Return whether it is imported, and written for people too."""
        return self.kind == "import" and not self.has_an_agents_name and "/." not in f"/{self.path}"

    @cached_property
    def lines_of_tools(self) -> set[int]:
        """Return the lines between two comments by which a tool finds the text that it writes."""
        found: set[int] = set()
        opened = None
        for number, line in enumerate(self.lines, 1):
            if not _BLOCK_MARK.fullmatch(line):
                continue
            if not _CLOSES.search(line):
                opened = number if _OPENS.search(line) or opened is None else opened
            elif opened:
                found.update(range(opened, number + 1))
                opened = None
        return found


class FilePart:
    """A section, alone or with those under it."""

    def __init__(self, file: StandingFile, covered: Sequence[TextSection]) -> None:
        self.file, self.sections = file, covered
        self.first, _, self.level, self.heading, self.above = covered[0]
        self.last = covered[-1].last

    @property
    def lines(self) -> Ranges:
        return ((self.first, self.last),)

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.first}"

    def holds(self, line: int | None) -> bool:
        return line is not None and self.first <= line <= self.last

    @cached_property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.file.lines[self.first - 1 : self.last])

    @cached_property
    def agents(self) -> tuple[str, ...]:
        return tuple(name for name, sent in self.file.sent.items() if not sent.isdisjoint(numbers(self.lines)))

    @cached_property
    def tokens(self) -> int:
        """Return those of the agent that gets most of it. Of a part that is cut off for all, those on disk."""
        sizes = {
            number: len(self.file.lines[number - 1].encode(errors="replace")) + 1 for number in numbers(self.lines)
        }
        sent = (sum(sizes[number] for number in sizes if number in own) for own in self.file.sent.values())
        return tokens(max(sent) or (sum(sizes.values()) if self.instructions else 0))

    @cached_property
    def instructions(self) -> list[ParsedInstruction]:
        """Return them with the file's line numbers."""
        shift = self.first - 1
        return [
            each._replace(lines=tuple((first + shift, last + shift) for first, last in each.lines))
            for each in parts_of(self.file.path, self.text)
        ]

    @cached_property
    def statements(self) -> list[Statement]:
        return [each._replace(line=each.line + self.first - 1) for each in statements(self.text)]

    @cached_property
    def named(self) -> list[NamedPath]:
        """Return the project's files and folders that it names."""
        found = self.file.paths.named_in(self.text, self.file.folder)
        return [each._replace(line=each.line + self.first - 1) for each in found]

    @cached_property
    def commands(self) -> list[Words]:
        found = (words for _, words in commands_in(self.text))
        return [words for words in dict.fromkeys(found) if len(words) > 1 or words[0].startswith("./")]


def standing_files(project: Project, files: Sequence[InstructionFile]) -> Iterator[StandingFile]:
    """Yield the files that are sent at start-up, in the order sent."""
    known, paths = {file.path: file for file in files if file.kind in STANDING_KINDS}, ProjectPaths(project)
    readers: dict[str, list[View]] = {}
    for view in project.checked:
        for load in view.loads.values():
            if load.status in ("loaded", "truncated") and load.path in known:
                readers.setdefault(load.path, []).append(view)
    for path, views in readers.items():
        yield StandingFile(project, known[path], views, paths)
