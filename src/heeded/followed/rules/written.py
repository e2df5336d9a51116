"""The rules of `heeded.toml`, read one by one, so that a mistake in one leaves the others in force."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import astuple, replace

from heeded.followed.rules.drafts import free_id
from heeded.model.errors import InputError
from heeded.model.rules import Rule, RuleKind, SessionCondition
from heeded.project.config import CONFIG_FILE, rule_tables
from heeded.read.command_parts import PARTS
from heeded.system.world import World
from heeded.text import patterns
from heeded.text.settings import convert
from heeded.text.words import plain

_NEEDS: dict[RuleKind, tuple[tuple[str, ...], ...]] = {
    "prefer_command": (("commands",), ("instead_of",)),
    "ask_first": (("commands", "paths"),),
    "read_document": (("document",),),
    "protect_path": (("paths",),),
    "content_pattern": (("require", "forbid"),),
    "commit_format": (("require", "forbid", "max_lines"),),
    "reply_format": (("require", "forbid", "max_lines"),),
    "change_together": (("paths",), ("also",)),
    "use_tool": (("tools",),),
    "require_flag": (("commands",), ("flags",)),
    "protect_branch": (("branches",),),
    "file_location": (("paths", "within", "require"),),
    "new_dependency": (),
    "claim_evidence": (),
    "code_pattern": (("language",), ("code",)),
    "command_format": (("commands",), ("require", "forbid", "max_lines")),
    "branch_format": (("require", "forbid"),),
    "run_after": (("commands",), ("after",)),
    "forbid_tool": (("tools",),),
    "file_length": (("max_lines",),),
}
_LISTS = (
    *("commands", "instead_of", "before", "paths", "words", "also", "tools", "flags", "branches", "within"),
    *("packages", "code", "after", "inside", "outside"),
)


class Mistake(NamedTuple):
    place: int
    """The index of its `[[rule]]` in the file."""
    id: str
    message: str
    disables: bool
    """Whether the rule is left out for it."""

    @property
    def sentence(self) -> str:
        return self.message if self.message.endswith("?") else f"{self.message}."


class WrittenRules(NamedTuple):
    rules: dict[int, Rule]
    """By the index of their `[[rule]]`."""
    mistakes: list[Mistake]


def written_rules(world: World) -> WrittenRules:
    """Return the rules and their mistakes. Only a file that cannot be read at all raises `InputError`."""
    rules: dict[int, Rule] = {}
    by_id: dict[str, Rule] = {}
    mistakes = []
    for index, table in enumerate(rule_tables(world)):
        identity = str(table.get("id", ""))[:100]
        try:
            rule = convert(table, Rule, f"{CONFIG_FILE}: the rule {repr(identity) if identity else index + 1}")
            validate([rule], CONFIG_FILE)
            rule = as_meant(world, rule)
        except InputError as error:
            mistakes.append(Mistake(index, identity, str(error), True))
            continue
        if rule.id in by_id:
            mistakes.append(Mistake(index, identity, f"{CONFIG_FILE}: two rules have the id {identity!r}", False))
            if by_id[rule.id] == rule:
                continue
            rule = replace(rule, id=free_id(rule, by_id))
        rules[index] = by_id[rule.id] = rule
    return WrittenRules(rules, mistakes)


def as_meant(world: World, rule: Rule) -> Rule:
    """Return a rule with its files and patterns spelt as the engine takes them."""
    document = rule.document and real_path(world, rule.document)
    return with_path_patterns(replace(rule, file=real_path(world, rule.file), document=document))


def with_path_patterns(rule: Rule) -> Rule:
    """Return a rule with `path_patterns` applied to each of its fields that has paths."""
    when, unless = (
        each and replace(each, paths=path_patterns(each.paths), creates=path_patterns(each.creates))
        for each in (rule.when, rule.unless)
    )
    paths, also, within = map(path_patterns, (rule.paths, rule.also, rule.within))
    return replace(rule, paths=paths, also=also, within=within, when=when, unless=unless)


def path_patterns(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Return the patterns as lines of .gitignore. People write `./gen` and `src\\gen`, which match nothing."""
    slashed = (re.sub(r"\\(?![][ !#?])", "/", path) for path in paths)
    return tuple(path[1:] if path.startswith("./") else path for path in slashed)


def real_path(world: World, path: str) -> str:
    return world.shown(world.disk.real(world.absolute(path.replace("\\", "/"))))


def validate(rules: Sequence[Rule], source: str) -> None:
    ids = Counter(rule.id for rule in rules)
    for rule in rules:
        if ids[rule.id] > 1:
            raise InputError(f"{source}: two rules have the id {rule.id!r}")
        if not plain(rule.text):
            raise InputError(f"{source}: the text of the rule {rule.id!r} needs some words of its line")
        validate_check(rule, source)


def expressions_of(rule: Rule) -> list[str]:
    """Return a rule's regular expressions."""
    added = (pattern for each in (rule.when, rule.unless) if each for pattern in each.adds)
    return [*filter(None, (rule.require, rule.forbid, rule.claim, rule.above)), *added]


def validate_check(rule: Rule, source: str) -> None:
    for choices in _NEEDS.get(rule.kind, (("commands",),)):
        if not any(getattr(rule, key) for key in choices):
            raise InputError(f"{source}: the rule {rule.id!r} needs {' or '.join(choices)}")
    conditions = [each for each in (rule.when, rule.unless) if each is not None]
    if SessionCondition() in conditions:
        raise InputError(
            f"{source}: a condition of the rule {rule.id!r} needs paths, commands, words, branches, creates or adds"
        )
    lists = [*(getattr(rule, name) for name in _LISTS), *(values for each in conditions for values in astuple(each))]
    if not all(each.strip() for values in lists for each in values):
        raise InputError(f"{source}: the rule {rule.id!r} lists an empty command, path or word")
    if rule.kind == "ask_first" and not (rule.commands or rule.words):
        raise InputError(f"{source}: the rule {rule.id!r} needs words, by which the user asks for such a change")
    if rule.part is not None and rule.part not in PARTS and not rule.part.startswith("-"):
        raise InputError(f"{source}: the part of the rule {rule.id!r} must be {', '.join(PARTS)} or an option")
    if rule.part and not (rule.require or rule.forbid or rule.max_lines):
        raise InputError(f"{source}: the rule {rule.id!r} has a part, and so needs require or forbid")
    try:
        for pattern in expressions_of(rule):
            patterns.check(pattern)
        if rule.kind == "code_pattern":
            from heeded.text import code_patterns

            for pattern in (*rule.code, *rule.inside, *rule.outside):
                code_patterns.check(rule.language or "", pattern)
    except InputError as error:
        raise InputError(f"{source}: in the rule {rule.id!r}, {error}") from None
