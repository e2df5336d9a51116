"""A project's drafted rules: one for each sentence, with an id of its own and with paths from the root."""

import hashlib
import os
import re
from collections.abc import Container, Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.rules.suggest import Draft, Unchecked, suggest
from heeded.loaded.survey import home_folder
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule
from heeded.system.paths import in_work_tree, join
from heeded.system.world import World
from heeded.text.secrets import redact_all
from heeded.text.words import plain

_SUFFIXED_ID = r"((?:forbid|require|prefer|order|ask|read|protect|content|commit)-.+)-(?:\d\d?|[0-9a-f]{6})"


class Suggestions(Struct, frozen=True, kw_only=True):
    """Checks drafted from instruction files, and the rules that get none."""

    schema: int = SCHEMA
    drafts: tuple[Draft, ...]
    unchecked: tuple[Unchecked, ...]
    known: int = 0
    """How many drafts are left out because `heeded.toml` has their rule."""
    toml: str = ""
    """The text to add to `heeded.toml`. What is not confident is commented out."""


def drafts_for(world: World, sources: Sequence[str]) -> Suggestions:
    drafts: dict[tuple[str, str, Rule], Draft] = {}
    unchecked: list[Unchecked] = []
    for source in sources:
        found, left = suggest(source, world.ungarbled(source))
        unchecked += left
        for draft in found:
            if rule := _located(world, draft.rule):
                # Copies of a file for one folder give one rule.
                key = (home_folder(rule.file), plain(rule.text), check_of(rule))
                if key not in drafts or (draft.confident and not drafts[key].confident):
                    drafts[key] = replace(draft, rule=rule)
    return Suggestions(drafts=_with_own_ids(list(drafts.values())), unchecked=tuple(unchecked))


def check_of(rule: Rule) -> Rule:
    """What a rule checks, whatever it is called and wherever it stands."""
    return replace(rule, id="", file="", text="", words=())


def free_id(rule: Rule, taken: Container[str]) -> str:
    """The rule's id with a suffix that depends on what it checks, and not on the order of the sentences."""
    fields = (rule.commands, rule.instead_of, rule.before, rule.paths, rule.document, rule.require, rule.forbid)
    digest = hashlib.sha256(ascii((home_folder(rule.file), fields)).encode())
    while (identity := f"{rule.id}-{digest.hexdigest()[:6]}") in taken:
        digest.update(plain(rule.text).encode())
    return identity


def id_stem(identity: str) -> str:
    """A drafted id without the suffix that tells similar drafts apart."""
    found = re.fullmatch(_SUFFIXED_ID, identity)
    return found[1] if found else identity


def _with_own_ids(drafts: list[Draft]) -> tuple[Draft, ...]:
    """Of drafts with one id, none keeps it if their order would have to decide. So no id passes to another rule."""
    namesakes: dict[str, list[Draft]] = {}
    for draft in drafts:
        namesakes.setdefault(draft.rule.id, []).append(draft)
    ids: dict[Draft, str] = {}
    taken = set(namesakes)
    for identity, group in namesakes.items():
        leading = [draft for draft in group if draft.confident] or group
        if len({plain(draft.rule.text) for draft in leading}) == 1:
            ids[leading[0]] = identity
        for draft in sorted(group, key=lambda draft: (not draft.confident, plain(draft.rule.text))):
            if draft not in ids:
                ids[draft] = free_id(draft.rule, taken)
                taken.add(ids[draft])
    return tuple(replace(draft, rule=replace(draft.rule, id=ids[draft])) for draft in drafts)


def masked(world: World, suggestions: Suggestions) -> Suggestions:
    """A draft that holds a secret gets no check: masked, it would no longer match its sentence or its command."""
    env = world.to_mask
    drafts, unchecked = [], list(suggestions.unchecked)
    for draft in suggestions.drafts:
        if redact_all(draft, env) == draft:
            drafts.append(draft)
        else:
            unchecked.append(Unchecked(draft.rule.file, draft.line, draft.rule.text))
    return Suggestions(drafts=tuple(drafts), unchecked=redact_all(tuple(unchecked), env))


def _located(world: World, rule: Rule) -> Rule | None:
    """With paths from the root, where the sentence gave them from its own folder."""
    folder = os.path.dirname(rule.file)
    if rule.document:
        options = (join(world.root, base, rule.document) for base in (folder, ""))
        path = next(
            (each for each in options if world.disk.is_file(each) and in_work_tree(world.disk.real(each), world.root)),
            None,
        )
        if path is None:
            return None
        rule = replace(rule, document=world.shown(world.disk.real(path)))
    is_about_files = rule.kind in ("order", "require_command", "content_pattern") or (
        rule.document and not rule.commands
    )
    home = home_folder(rule.file)
    if home and rule.kind == "protect_path" and world.places.kind_of(rule.file):
        return replace(rule, paths=tuple(_below(world, home, path) for path in rule.paths))
    return replace(rule, paths=(f"{home}/**",)) if home and is_about_files and not rule.paths else rule


def _below(world: World, folder: str, pattern: str) -> str:
    """A pattern of a package's instructions, from the root. One that names a file of the root alone stays."""
    start = re.split(r"[^/]*[*?\[]", pattern)[0].strip("/")
    at_root, in_folder = (world.disk.exists(join(world.root, base, start)) for base in ("", folder))
    if pattern.startswith(("/", f"{folder}/")) or ".." in pattern or (start and at_root and not in_folder):
        return pattern
    return f"{folder}/{pattern}" if "/" in pattern.rstrip("/") else f"{folder}/**/{pattern}"
