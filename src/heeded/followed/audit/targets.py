"""What an audit looks for: the project's instructions, documents, skills and rules."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct, msgpack
from msgspec.structs import replace

from heeded.followed.audit.orders import Order, orders_in
from heeded.followed.audit.prescribed import Prescribed, prescribed_commands
from heeded.followed.rules.current import current_rules
from heeded.followed.rules.drafts import Suggestions, drafts_for
from heeded.followed.rules.inventory import rule_inventory
from heeded.followed.rules.kinds import needs_edited_text
from heeded.followed.rules.written import path_patterns, real_path
from heeded.loaded.instruction_files import instruction_files, pointing_files, skills_among
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.model.instructions import Instruction
from heeded.model.inventory import RuleInventory
from heeded.model.record import Kind
from heeded.model.rules import Rule, bare
from heeded.on_disk.anchors import line_of
from heeded.on_disk.files import InstructionFile
from heeded.on_disk.history import History, history_of
from heeded.on_disk.instructions import InstructionSet
from heeded.on_disk.pointers import Pointer, graph
from heeded.project.config import Document
from heeded.project.setup import from_folder
from heeded.project.tasks import TaskFile, task_files_of
from heeded.system.paths import StrPath
from heeded.system.world import World

MAX_DRAFTED = 500
_LOADED_KINDS: tuple[Kind, ...] = ("instructions", "import", "rule")
UNLOGGED_KINDS: tuple[Kind, ...] = ("subagent", "command")


def digest_of(value: object) -> str:
    """Return a short text that changes when the value does."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


class Targets(Struct, frozen=True, kw_only=True):
    files: tuple[InstructionFile, ...]
    sources: tuple[str, ...]
    """The files that an agent may load by itself."""
    searched: tuple[str, ...]
    """The files whose lines are looked for in the logs."""
    pointers: tuple[Pointer, ...]
    orders: tuple[Order, ...]
    documents: tuple[Document, ...]
    skills: dict[str, str]
    """Each of the project's skills, with the name of its folder."""
    rules: tuple[Rule, ...]
    rule_lines: dict[str, int | None]
    """Where each rule's words stand today."""
    tasks: tuple[TaskFile, ...]
    prescribed: tuple[Prescribed, ...]
    drafted: tuple[str, ...]
    """The ids of the rules that are drafts."""
    left_out: tuple[str, ...] = ()
    """Why some rules are not checked."""


class AuditScope:
    """An audit's targets, with their past and their instructions."""

    def __init__(self, project: Project, documents: Sequence[StrPath] = (), also_searched: Sequence[str] = ()) -> None:
        """Find the targets. `documents` count as pointed to; of `also_searched`, only lines are sought."""
        self.project = project
        self.world = world = project.world
        files = instruction_files(project)
        self._drafted = drafts_for(world, InstructionSet(world, files))
        self.targets = targets = _targets(project, files, self._drafted, documents, also_searched)
        with_past = (file.path for file in targets.files if file.kind != "memory")
        self.history: History = history_of(world, [*targets.searched, *with_past])
        self.instructions = InstructionSet(world, targets.files, self.history)

    def inventory(self) -> RuleInventory:
        in_force = {rule: self.targets.rule_lines[rule.id] for rule in self.targets.rules}
        return rule_inventory(self.world, self.instructions, in_force, self._drafted)

    @cached_property
    def needs_edited_text(self) -> bool:
        return any(map(needs_edited_text, self.targets.rules))

    @cached_property
    def checks(self) -> list[str]:
        """Return for each rule a digest of all that its verdicts depend on, beside the session and the documents."""
        targets = self.targets
        described = (
            (
                bare(rule),
                rule.id in targets.drafted,
                self.needs_edited_text,
            )
            for rule in targets.rules
        )
        return [*map(digest_of, described)]

    @cached_property
    def documents(self) -> str:
        """Return a digest of the documents, today's and the past ones, and of what is sought in them."""
        versions = [hashlib.sha256(msgpack.encode(each)).digest() for each in self.history.versions.values()]
        return digest_of([replace(self.targets, rules=(), rule_lines={}, drafted=(), left_out=()), versions])

    def instruction_of(self, rule: Rule) -> Instruction | None:
        return self.instructions.at(rule.file, self.targets.rule_lines[rule.id])


def _targets(
    project: Project,
    files: Sequence[InstructionFile],
    drafted: Suggestions,
    extra_documents: Sequence[StrPath],
    also_searched: Sequence[str],
) -> Targets:
    world = project.world
    pointers = tuple(graph(world, pointing_files(files)))
    pointing = {pointer.source for pointer in pointers if pointer.hops == 1}
    current = current_rules(world, files, drafted)
    drafts = dict(islice(current.drafts.items(), MAX_DRAFTED))
    rules: dict[Rule, int | None] = {**dict.fromkeys(current.written), **drafts}
    left_out = [f"{mistake.sentence} It is not checked." for mistake in current.broken]
    if len(current.drafts) > MAX_DRAFTED:
        left_out.append(
            f"Only {MAX_DRAFTED} of {len(current.drafts):,} drafts are checked. The rules of heeded.toml all are."
        )
    wanted = [*(pointer.target for pointer in pointers), *skills_among(files)]
    wanted += [rule.document for rule in rules if rule.document]
    wanted += [_document_path(world, name) for name in extra_documents]
    documents = {path: Document(path=path) for path in wanted}
    documents |= {
        real_path(world, each.path): replace(each, path=real_path(world, each.path), paths=path_patterns(each.paths))
        for each in project.config.document
    }
    sources = [*(file.path for file in files if file.kind in _LOADED_KINDS), *(rule.file for rule in rules)]
    # An agent's memory changes all the time, and each change would make the next audit start afresh.
    others = [*(file.path for file in files if file.kind != "memory"), *map(world.shown, also_searched)]
    unlogged = {file.path for file in files if file.kind in UNLOGGED_KINDS}
    searched = [*documents, *sources, *(path for path in others if path not in unlogged)]
    return Targets(
        searched=tuple(dict.fromkeys(searched)),
        files=tuple(files),
        sources=tuple(dict.fromkeys(sources)),
        pointers=pointers,
        orders=tuple(orders_in(world, [file for file in files if file.path in pointing])),
        documents=tuple(documents.values()),
        skills={path: path.split("/")[-2] for path in documents if path.endswith("/SKILL.md")},
        rules=tuple(rules),
        rule_lines={rule.id: line_of(world.ungarbled(rule.file), rule.text, line) for rule, line in rules.items()},
        tasks=tuple(task_files_of(world)),
        prescribed=prescribed_commands(world, files),
        drafted=tuple(rule.id for rule in drafts),
        left_out=tuple(left_out),
    )


def _document_path(world: World, name: StrPath) -> str:
    path = from_folder(world, name)
    if world.disk.problem(path):
        raise InputError(f"{os.fspath(name)}: no such document")
    return world.shown(world.disk.real(path))
