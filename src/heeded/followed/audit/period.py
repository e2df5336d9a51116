"""The project's files between two changes, made ready once for all sessions of that time."""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache

from heeded.followed.audit.targets import AuditScope, digest_of
from heeded.followed.rules.suggest import drafts_of
from heeded.model.instructions import Instruction
from heeded.model.rules import Rule
from heeded.on_disk.anchors import holders, line_of
from heeded.on_disk.files import is_outside
from heeded.on_disk.history import UNTRACKED
from heeded.read.context import Sought
from heeded.read.reads import Read, ReadFinder, text_sha
from heeded.system.paths import inside, join
from heeded.text.words import cached_plain, plain

_EDGE_LENGTH = 80
_ELSEWHERE = "the session ran in another folder, perhaps on another machine"


class FilesAtTime:
    def __init__(self, scope: AuditScope, time: float | None) -> None:
        history = scope.history
        self.time = time
        self.finder = ReadFinder([*scope.targets.searched, *history.former], history, time, self.real)
        self.doubts = {path: doubt for path in history.versions if (doubt := history.doubt(path, time))}
        self.doubts_elsewhere = {path: doubt for path, doubt in self.doubts.items() if doubt != UNTRACKED}
        """For a session that ran in another folder. When a file was written here says nothing of that."""
        self.doubts_nearby = self.doubts_elsewhere | {
            path: self.doubts[path] for path in self.doubts if is_outside(path)
        }
        """For one in another folder of this machine, which had the same personal files."""
        self.doubts_elsewhere |= dict.fromkeys(filter(is_outside, history.versions), _ELSEWHERE)
        self._scope = scope
        self._sources = [*scope.targets.sources, *history.former]
        self._ids_by_lines = cache(
            lambda path, text: {lines: each.id for each, lines, _ in scope.instructions.in_version(path, text)}
        )
        self.of_rule = cache(self._of_rule)
        self.loaded_lines = lru_cache(maxsize=64)(self._loaded_lines)

    def real(self, path: str) -> str:
        """Return a path from the project's root with its links followed, as records spell it."""
        world = self._scope.world
        return world.shown(world.disk.real(join(world.root, path)))

    @cached_property
    def digest(self) -> str:
        """Return a digest of the files' texts then. A later edit leaves it the same."""
        history = self._scope.history
        texts = ((path, history.text_at(path, self.time)) for path in history.versions)
        return digest_of([(path, text and text_sha(text)) for path, text in texts])

    @cached_property
    def rules(self) -> dict[str, Sought]:
        """Return what to look for in a context, for each rule."""
        return {rule.id: self.of_rule(rule) for rule in self._scope.targets.rules}

    def _of_rule(self, rule: Rule) -> Sought:
        scope = self._scope
        draft = rule if rule.id in scope.targets.drafted else None
        return self.sought(rule.file, rule.text, scope.instruction_of(rule), draft)

    def sought(self, file: str, text: str, instruction: Instruction | None, draft: Rule | None = None) -> Sought:
        """Return what to look for in a context, for some words of an instruction."""
        line = line_of(self._scope.history.text_at(file, self.time) or "", text)
        are_others = [*self._holders_are_others(file, text, instruction, draft)] if instruction else []
        return Sought(file, plain(text), line, only_in_others=bool(are_others) and all(are_others))

    def _holders_are_others(self, file: str, text: str, instruction: Instruction, draft: Rule | None) -> Iterator[bool]:
        """Yield for each instruction that held the words then whether it said something else.

        So "Never run `git push`", written today, is not found in last week's "Never run `git push --force`".
        """
        scope, words = self._scope, plain(text)
        for path in dict.fromkeys([file, *self._sources]):
            then = scope.history.text_at(path, self.time) or ""
            if words not in cached_plain(then):
                continue
            today = self._ids_by_lines(path, then)
            for part in holders(then, text):
                if path in self.doubts and today.get(part.lines) == instruction.id:
                    # This is a later text, which stands in for the unknown one.
                    continue
                # Other drafts need their headings or their project, which `drafts_of` does not see.
                if draft and _is_drafted_from(instruction.text, draft):
                    yield not _is_drafted_from(part.text, draft)
                else:
                    yield today.get(part.lines, instruction.id) != instruction.id

    @cached_property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """Return each file with the start and the end of its words. Some logs hold no file names, so these stand in."""
        versions = ((path, self._scope.history.likely_texts(path, self.time)) for path in self._sources)
        texts = ((path, cached_plain(text)) for path, each in versions for text in each)
        ends = ((path, edge) for path, text in texts if text for edge in (text[:_EDGE_LENGTH], text[-_EDGE_LENGTH:]))
        return tuple(dict.fromkeys(ends))

    def _loaded_lines(self, path: str | None, text: str, folder: str) -> list[Read]:
        """Return the lines in a text that an agent loaded. `path` is its file, as a record spells it, if known."""
        if path is not None and (path in self._scope.history.versions):
            return self.finder.in_loaded([path], text)
        words, files = cached_plain(text), self._scope.instructions
        by_edge: dict[str, list[str]] = {}
        for each, edge in self.edges:
            if edge in words:
                by_edge.setdefault(edge, []).append(each)
        found: list[str] = []
        for alike in by_edge.values():
            # Of files with the same text, the agent has loaded those on its way to the start folder.
            found += [each for each in alike if inside(f"/{folder}", f"/{files.file(each).scope}")] or alike
        return self.finder.in_loaded(dict.fromkeys(found), text)


@lru_cache(maxsize=4096)
def _is_drafted_from(text: str, draft: Rule) -> bool:
    return any(_acts(other.rule) == _acts(draft) for other in drafts_of(draft.file, 0, text))


def _acts(rule: Rule) -> object:
    """Return what a draft checks, apart from the paths, which depend on where it stands."""
    return rule.kind, rule.commands, rule.instead_of, rule.before, rule.require, rule.forbid
