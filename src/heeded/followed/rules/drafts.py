"""A project's drafted rules: one for each sentence, with an id of its own and with paths from the root."""

import hashlib
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.drafting.directives import is_directive
from heeded.followed.drafting.statements import Statement, statements
from heeded.followed.drafting.vocabulary import Vocabulary
from heeded.followed.rules.placing import Placement, globs_in
from heeded.followed.rules.suggest import Draft, Unchecked, drafts_in
from heeded.model.inventory import RuleInventory
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule, RuleKind, bare
from heeded.on_disk.files import STANDING_KINDS, InstructionFile, home_folder, is_personal_file
from heeded.on_disk.instructions import InstructionSet
from heeded.project.tasks import task_files_of
from heeded.system.world import World
from heeded.text.secrets import redact_all
from heeded.text.words import plain

_ID_PREFIXES = "|".join(kind.partition("_")[0] for kind in get_args(RuleKind))
_SUFFIXED_ID = rf"((?:{_ID_PREFIXES})-.+)-(?:\d\d?|[0-9a-f]{{6}})"


class Suggestions(Struct, frozen=True, kw_only=True):
    """Checks drafted from instruction files, and the rules that get none."""

    schema: int = SCHEMA
    drafts: tuple[Draft, ...]
    unchecked: tuple[Unchecked, ...]
    known: int = 0
    """How many drafts are left out because `heeded.toml` has their rule."""
    personal: tuple[str, ...] = ()
    """The user's own files among those of the rules. `toml` has nothing from them."""
    toml: str = ""
    """The text to add to `heeded.toml`. What is not confident is commented out, or left out."""
    unlisted: int = 0
    """How many comments `toml` leaves out for their number."""
    inventory: RuleInventory = RuleInventory()


def drafts_for(
    world: World, instructions: InstructionSet, paths: Iterable[str] | None = None, about: re.Pattern[str] | None = None
) -> Suggestions:
    """Draft checks from some of the files, by default from all that hold for any work in their folder.

    With `about`, only from the instructions in which that is found.
    """
    if paths is None:
        paths = (path for path, file in instructions.files.items() if file.kind in STANDING_KINDS)
    vocabulary = Vocabulary(lambda: world.inventory.files, cache(lambda: task_files_of(world)), world.readable)
    vocabulary.tools = {_tool_name(file) for file in instructions.files.values() if file.kind in ("skill", "subagent")}
    drafts: dict[tuple[str, str, Rule], Draft] = {}
    unchecked: dict[str, Unchecked] = {}
    for path in paths:
        # The user's own files hold for the whole of every project.
        folder, text = instructions.files[path].scope.removeprefix("~"), world.ungarbled(path)
        vocabulary.read(own := list(statements(text)))
        place = Placement(world, vocabulary, folder, globs_in(text))
        for whole, said in _by_instruction(instructions, path, own):
            if about and not any(about.search("\n".join((each.text, *each.items, *each.code))) for each in said):
                continue
            found = [placed for each in said for draft in drafts_in(path, each, vocabulary) if (placed := place(draft))]
            if not found and any(map(is_directive, said)):
                unchecked.setdefault(whole.instruction or f"{folder} {plain(whole.text)}", whole)
            for draft in found:
                # Copies of a file for one folder give one rule.
                key = (folder, plain(draft.rule.text), check_of(draft.rule))
                if key not in drafts or (draft.confident and not drafts[key].confident):
                    drafts[key] = replace(draft, instruction=whole.instruction)
    # The project's ids are the same on every machine, so the user's own rules take what is left.
    shared = _with_own_ids([draft for draft in drafts.values() if not is_personal_file(draft.rule.file)])
    personal = _with_own_ids([draft for draft in drafts.values() if is_personal_file(draft.rule.file)], shared)
    return Suggestions(drafts=shared + personal, unchecked=tuple(unchecked.values()))


def _by_instruction(
    instructions: InstructionSet, path: str, own: list[Statement]
) -> Iterator[tuple[Unchecked, list[Statement]]]:
    """Yield each instruction of a file with its statements, and each heading that gives an order itself."""
    wholes = {line: (each.text, each.id) for each, line in instructions.in_file(path)}
    wholes |= {each.line: (each.text, "") for each in own if each.is_heading}
    for line, said in groupby(own, key=lambda each: each.line):
        if line in wholes:
            yield Unchecked(path, line, wholes[line][0][:200], wholes[line][1]), list(said)


def confident_drafts(
    world: World, files: Sequence[InstructionFile], about: re.Pattern[str] | None = None
) -> list[Draft]:
    """Return the drafts that stand in for rules. It asks nothing of git, so their `instruction` is not for showing."""
    return [draft for draft in drafts_for(world, InstructionSet(world, files), about=about).drafts if draft.confident]


def check_of(rule: Rule) -> Rule:
    """Return what a rule checks, whatever it is called and wherever it stands."""
    words = rule.words if rule.kind in ("use_tool", "read_document") else ()
    return replace(bare(rule), id="", file="", text="", words=words)


def free_id(rule: Rule, taken: Container[str]) -> str:
    """Return the rule's id with a suffix that depends on what it checks, not on the order of sentences."""
    fields: tuple[object, ...]
    fields = (rule.commands, rule.instead_of, rule.before, rule.paths, rule.document, rule.require, rule.forbid)
    fields += tuple(filter(None, (rule.also, rule.tools, rule.flags, rule.branches, rule.within, rule.code)))
    digest = hashlib.sha256(ascii((home_folder(rule.file), fields)).encode())
    while (identity := f"{rule.id}-{digest.hexdigest()[:6]}") in taken:
        digest.update(plain(rule.text).encode())
    return identity


def id_stem(identity: str) -> str:
    """Return a drafted id without the suffix that tells similar drafts apart."""
    found = re.fullmatch(_SUFFIXED_ID, identity)
    return found[1] if found else identity


def _with_own_ids(drafts: list[Draft], others: Sequence[Draft] = ()) -> tuple[Draft, ...]:
    """Give each draft an id of its own. None keeps a shared id by mere order, so no id passes to another rule."""
    namesakes: dict[str, list[Draft]] = {}
    for draft in drafts:
        namesakes.setdefault(draft.rule.id, []).append(draft)
    ids: dict[Draft, str] = {}
    reserved = {draft.rule.id for draft in others}
    taken = {*namesakes, *reserved}
    for identity, group in namesakes.items():
        leading = [draft for draft in group if draft.confident] or group
        if len({plain(draft.rule.text) for draft in leading}) == 1 and identity not in reserved:
            ids[leading[0]] = identity
        for draft in sorted(group, key=lambda draft: (not draft.confident, plain(draft.rule.text))):
            if draft not in ids:
                ids[draft] = free_id(draft.rule, taken)
                taken.add(ids[draft])
    return tuple(replace(draft, rule=replace(draft.rule, id=ids[draft])) for draft in drafts)


def masked(world: World, suggestions: Suggestions) -> Suggestions:
    """Mask secrets. A draft that holds one gets no check: masked, it would match neither sentence nor command."""
    env = world.to_mask
    drafts, unchecked = [], list(suggestions.unchecked)
    for draft in suggestions.drafts:
        if redact_all(draft, env) == draft:
            drafts.append(draft)
        else:
            unchecked.append(Unchecked(draft.rule.file, draft.line, draft.rule.text, draft.instruction))
    return Suggestions(drafts=tuple(drafts), unchecked=redact_all(tuple(unchecked), env))


def _tool_name(file: InstructionFile) -> str:
    folder, name = os.path.split(file.path)
    return os.path.basename(folder) if file.kind == "skill" else name.partition(".")[0]
