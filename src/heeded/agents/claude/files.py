"""Reading instruction files with their imports, and folders of rules, in a steady order."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from heeded.agents.claude import Since, markup
from heeded.agents.claude.config import Permissions, Settings
from heeded.agents.claude.markup import read_header, scope_patterns
from heeded.agents.shared.reasons import Skip
from heeded.model.record import Kind
from heeded.system.paths import inside
from heeded.system.world import World
from heeded.text.lines import trim

CLAUDE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
AGENTS_NAMES = ("AGENTS.md", ".claude/AGENTS.md")
MAX_BYTES = 4 * 1024 * 1024
MAX_HOPS = 4
_TEXT_EXTENSIONS = """
    adoc asciidoc astro bash bat c cc cfg cjs clj cljc cljs cmake cmd conf config cpp cs css csv cts cxx dart diff edn
    ejs elm env erb erl ex exs f f90 f95 fish for go gql gradle graphql h hbs hpp hrl hs htm html hxx ini jade java js
    json jsx kt kts latex less lhs lock log lua make makefile md mjs ml mli mts org patch php pl pm properties proto
    ps1 pug py pyi pyw r rake rb rs rst sass sbt scala scss sh sql svelte swift tex text toml ts tsx txt vue xml yaml
    yml zsh
"""
_IMPORTABLE = frozenset({"", *(f".{extension}" for extension in _TEXT_EXTENSIONS.split())})

_FIXED_NAMES = frozenset({*CLAUDE_NAMES, *AGENTS_NAMES, "MEMORY.md"})
_SCOPE_RANK = {"managed": 0, "user": 1, "external": 2}
T = TypeVar("T")
Owner = Literal["managed", "user", "project", "local"]


class SentFile(Struct, frozen=True):
    path: str
    kind: Kind
    owner: Owner
    text: str
    stripped: str | None = None
    """The reason for what was taken out of it."""
    patterns: tuple[str, ...] = ()
    via: str | None = None


class Loss(Struct, frozen=True):
    path: str
    kind: Kind
    cause: Skip
    via: str | None = None


def sent_text(world: World, path: str) -> str:
    return markup.without_comments(read_header(world, path).body, not world.at_least(Since.NEWEST_RULES))


def imports_of(world: World, path: str) -> list[tuple[markup.Import, str]]:
    """Return each import in a file, with the path that it names. A link's imports start from its target's folder."""
    if "@" not in world.disk.text_or_empty(path):
        return []
    found = markup.imports(read_header(world, path).body, world.at_least(Since.IMPORTS_FORGIVE_PUNCTUATION))
    folder = os.path.dirname(world.disk.real(path))
    return [(mention, world.expand(mention.target, folder)) for mention in found]


class FileReader:
    """One pass over the disk, in which no file is taken twice. What it leaves out is added to `losses`."""

    def __init__(self, config: Settings, permissions: Permissions, losses: list[Loss], *, external: bool) -> None:
        self.taken: set[str] = set()
        self._world = config.world
        self._permissions = permissions
        self._losses = losses
        self._external = external

    def file(self, path: str, owner: Owner, kind: Kind = "instructions") -> list[SentFile]:
        return list(self._read(path, owner, kind, None, 0))

    def rules(self, folder: str, owner: Owner) -> list[SentFile]:
        """Return a folder's rules, scoped or not. They go by real paths, and may not link out of the start folder."""
        disk = self._world.disk
        found: list[SentFile] = []
        for path in disk.walk(folder):
            if not path.endswith(".md"):
                continue
            real = disk.real(path)
            if cause := self._barred(path, owner):
                self._losses.append(Loss(path, "rule", cause))
            elif disk.is_file(path) and self._links_out(path, folder, owner):
                self._losses.append(Loss(path, "rule", Skip("symlink_external_unapproved")))
            else:
                found += self._read(real if disk.is_file(real) else path, owner, "rule", None, 0)
        return found

    def _links_out(self, path: str, top: str, owner: Owner) -> bool:
        """Return whether a link on the way leads out of reach. One at `.claude` counts too, unless below the start."""
        disk, cwd = self._world.disk, self._world.cwd
        holder = os.path.dirname(os.path.dirname(top))
        if owner == "project" and (holder == cwd or not inside(holder, cwd)):
            top = os.path.dirname(top)
        while len(path) >= len(top):
            if disk.is_link(path) and not self._may_reach(disk.real(path), owner):
                return True
            path = os.path.dirname(path)
        return False

    def _may_reach(self, path: str, owner: Owner) -> bool:
        return self._external or owner == "user" or inside(path, self._world.cwd)

    def _read(self, path: str, owner: Owner, kind: Kind, via: str | None, hops: int) -> Iterator[SentFile]:
        disk = self._world.disk
        if not disk.exists(path) or (via and disk.is_folder(path)):
            return
        real = disk.real(path)
        if path in self.taken or real in self.taken:
            return
        cause = self._refused(path, owner, hops)
        if cause is None:
            self.taken |= {path, real}
            cause = self._unreadable(path)
        if cause:
            self._losses.append(Loss(path, kind, cause, via))
            return
        header = read_header(self._world, path)
        text = sent_text(self._world, path)
        stripped = "front_matter" if header.present else None
        if text.count("<!--") < header.body.count("<!--"):
            stripped = "html_comment"
        if not trim(text):
            self._losses.append(Loss(path, kind, Skip(stripped or "empty"), via))
            return
        yield SentFile(path, kind, owner, text, stripped, scope_patterns(header), via)
        for _, target in imports_of(self._world, path):
            yield from self._read(target, owner, "import", path, hops + 1)

    def _refused(self, path: str, owner: Owner, hops: int) -> Skip | None:
        if hops > MAX_HOPS:
            return Skip("import_too_deep")
        if cause := self._barred(path, owner):
            return cause
        if hops and not (self._may_reach(path, owner) and self._may_reach(self._world.disk.real(path), owner)):
            return Skip("import_external_unapproved")
        return None

    def _barred(self, path: str, owner: Owner) -> Skip | None:
        if owner == "managed":
            return None
        deniable = owner != "user" and self._world.at_least(Since.DENY_RULES_BLOCK_LOADS)
        return self._permissions.excludes(path) or (self._permissions.denies_read(path) if deniable else None)

    def _unreadable(self, path: str) -> Skip | None:
        disk = self._world.disk
        if os.path.splitext(path)[1].lower() not in _IMPORTABLE:
            return Skip("import_not_text")
        if disk.size(path) > MAX_BYTES:
            return Skip("too_large")
        disk.require_whole(path)
        return Skip(problem) if (problem := disk.problem(path)) else None


def settled(world: World, items: Sequence[T], path_of: Callable[[T], str]) -> list[T]:
    """Sort each run of files between those with fixed names, which stay in place with their imports.

    Claude Code does not sort a folder of rules, so two checkouts of one commit send them in different orders.
    Prediction and probe both put them in name order, each followed by its imports, so that a digest holds everywhere.
    """
    result: list[T] = []
    loose: dict[str, list[T]] = {}
    expected: set[str] = set()
    for item in _agents_md_after_linked_rules(world, items, path_of):
        path = path_of(item)
        real = world.disk.real(path)
        fixed = os.path.basename(path) in _FIXED_NAMES and not any(real in _imported(world, each) for each in loose)
        if fixed or (real in expected and not loose):
            result += [*_sorted(world, loose), item]
            expected.update(_imported(world, real))
        else:
            loose.setdefault(real, []).append(item)
    return result + _sorted(world, loose)


def _agents_md_after_linked_rules(world: World, items: Sequence[T], path_of: Callable[[T], str]) -> list[T]:
    """Move an AGENTS.md behind the rules that link into a deeper folder, which the file system may put anywhere."""
    result: list[T] = []
    waiting: list[T] = []
    imported: set[str] = set()
    passing = False
    for item in items:
        path = path_of(item)
        real, name = world.disk.real(path), os.path.basename(path)
        if (name == AGENTS_NAMES[0] and not passing) or (real in imported and not passing):
            waiting.append(item)
            imported.update(_imported(world, real))
            continue
        passing = bool(waiting) and name not in _FIXED_NAMES and (passing or f"{os.sep}.claude{os.sep}" not in real)
        if not passing:
            result, waiting, imported = result + waiting, [], set()
        result.append(item)
    return result + waiting


def _imported(world: World, path: str) -> list[str]:
    return [world.disk.real(target) for _, target in imports_of(world, path)]


def _sorted(world: World, loose: dict[str, list[T]]) -> list[T]:
    """Return the items of `loose` in order, each file before its imports, and empty it."""
    imported = {target for path in loose for target in _imported(world, path)}

    def rank(path: str) -> tuple[bool, int, int, str]:
        shown = world.shown(path)
        return path in imported, _SCOPE_RANK.get(world.scope(path), 3), shown.find(".claude/rules/"), shown

    result: list[T] = []
    pending = sorted(loose, key=rank, reverse=True)
    while pending:
        if (path := pending.pop()) in loose:
            result += loose.pop(path)
            pending += reversed(_imported(world, path))
    return result
