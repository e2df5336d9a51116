"""A project's drafted rules: one for each sentence, with an id of its own and with paths from the root."""

import os
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from heeded.auditing.rules.suggest import Draft, Unchecked, suggest
from heeded.documents.secrets import redact_all
from heeded.documents.words import plain
from heeded.machine.paths import in_work_tree, join
from heeded.machine.world import World
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule


class Suggestions(Struct, frozen=True, kw_only=True):
    """Checks drafted from instruction files, and the rules that get none."""

    schema: int = SCHEMA
    drafts: tuple[Draft, ...]
    unchecked: tuple[Unchecked, ...]


def drafts_for(world: World, sources: Sequence[str]) -> Suggestions:
    drafts: dict[str, Draft] = {}
    unchecked: list[Unchecked] = []
    seen: set[str] = set()
    namesakes: Counter[str] = Counter()
    for source in sources:
        found, left = suggest(source, world.ungarbled(source))
        unchecked += left
        for draft in found:
            rule = _located(world, draft.rule)
            # Copies of one file give one rule.
            if rule is None or plain(rule.text) in seen:
                continue
            seen.add(plain(rule.text))
            identity = rule.id
            while identity in drafts:
                namesakes[rule.id] += 1
                identity = f"{rule.id}-{namesakes[rule.id] + 1}"
            drafts[identity] = replace(draft, rule=replace(rule, id=identity))
    return Suggestions(drafts=tuple(drafts.values()), unchecked=tuple(unchecked))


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
    is_nested = folder and not folder.startswith(".")
    return replace(rule, paths=(f"{folder}/**",)) if is_nested and is_about_files and not rule.paths else rule
