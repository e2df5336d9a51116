"""What an audit looks for: the project's documents, skills and rules. No resolver runs, so that a repeat is quick."""

import os
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.rules.drafts import drafts_for
from heeded.followed.rules.written import path_patterns, real_path, written_rules
from heeded.loaded.survey import Project, is_outside
from heeded.model.errors import InputError
from heeded.model.rules import Rule
from heeded.on_disk.pointers import Pointer, graph, named
from heeded.project.config import Config, Document, read_config
from heeded.project.setup import from_folder
from heeded.system.paths import StrPath, inside
from heeded.system.world import World

MAX_DRAFTED = 500


class Subject(Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...]
    """The instruction files, and what they import."""
    pointers: tuple[Pointer, ...]
    documents: tuple[Document, ...]
    skills: dict[str, str]
    """Each skill's file, with the name of its folder."""
    rules: tuple[Rule, ...]
    drafted: bool
    left_out: tuple[str, ...] = ()
    """Why some rules are not checked."""

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*(each.path for each in self.documents), *self.sources]))


def instruction_files(world: World) -> tuple[list[str], list[str]]:
    """The project's instruction files with their imports, and its skills."""
    project = Project(world, Config(), [])
    real = dict.fromkeys(world.disk.real(path) for path in world.candidates if inside(path, world.root))
    kinds = {world.shown(path): world.places.kind_of(path) for path in real if world.disk.problem(path) is None}
    meant = {path: kind for path, kind in kinds.items() if project.is_meant(path) and not is_outside(path)}
    sources = [path for path, kind in meant.items() if kind in ("instructions", "rule", None)]
    for source in sources:
        imports = (
            world.shown(path) for mention, path in named(world, source) if path and mention.target.startswith("@")
        )
        sources += [path for path in dict.fromkeys(imports) if path not in sources]
    return sources, [path for path in meant if path.endswith("/SKILL.md") and "/." in f"/{path}"]


def drafted_rules(world: World, sources: Sequence[str] | None = None) -> list[Rule]:
    """The confident drafts, by default of all instruction files."""
    drafts = drafts_for(world, instruction_files(world)[0] if sources is None else sources).drafts
    return [draft.rule for draft in drafts if draft.confident]


def subject_of(world: World, extra: Sequence[StrPath] = ()) -> Subject:
    config = read_config(world)
    sources, skills = instruction_files(world)
    pointers = tuple(graph(world, [*sources, *skills]))
    written = written_rules(world)
    rules = list(written.rules.values())
    left_out = [f"{mistake.sentence} It is not checked." for mistake in written.mistakes if mistake.disables]
    if drafted := not (rules or written.mistakes):
        rules = drafted_rules(world, sources)
        if len(rules) > MAX_DRAFTED:
            left_out.append(
                f"Only {MAX_DRAFTED} of {len(rules):,} drafts are checked. The rules of heeded.toml all are."
            )
            del rules[MAX_DRAFTED:]
    wanted = [*(pointer.target for pointer in pointers), *skills, *(rule.document for rule in rules if rule.document)]
    documents = {path: Document(path=path) for path in wanted}
    for name in extra:
        path = from_folder(world, name)
        if world.disk.problem(path):
            raise InputError(f"{os.fspath(name)}: no such document")
        documents.setdefault(shown := world.shown(world.disk.real(path)), Document(path=shown))
    documents |= {
        real_path(world, each.path): replace(each, path=real_path(world, each.path), paths=path_patterns(each.paths))
        for each in config.document
    }
    sources += [rule.file for rule in rules if rule.file not in sources]
    return Subject(
        sources=tuple(dict.fromkeys(sources)),
        pointers=pointers,
        documents=tuple(documents.values()),
        skills={path: path.split("/")[-2] for path in documents if path.endswith("/SKILL.md")},
        rules=tuple(rules),
        drafted=drafted,
        left_out=tuple(left_out),
    )
