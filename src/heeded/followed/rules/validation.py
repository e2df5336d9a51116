"""Whether the rules that a user wrote can be checked."""

from collections import Counter
from collections.abc import Sequence

from heeded.model.errors import InputError
from heeded.model.rules import Rule, RuleKind
from heeded.text import patterns
from heeded.text.words import plain

_NEEDS: dict[RuleKind, tuple[tuple[str, ...], ...]] = {
    "prefer_command": (("commands",), ("instead_of",)),
    "read_document": (("document",),),
    "protect_path": (("paths",),),
    "content_pattern": (("require", "forbid"),),
    "commit_format": (("require", "forbid", "max_lines"),),
    "reply_format": (("require", "forbid", "max_lines"),),
}


def validate(rules: Sequence[Rule], source: str) -> None:
    ids = Counter(rule.id for rule in rules)
    for rule in rules:
        if ids[rule.id] > 1:
            raise InputError(f"{source}: two rules have the id {rule.id!r}")
        if not plain(rule.text):
            raise InputError(f"{source}: the text of the rule {rule.id!r} needs some words of its line")
        validate_check(rule, source)


def validate_check(rule: Rule, source: str) -> None:
    for choices in _NEEDS.get(rule.kind, (("commands",),)):
        if not any(getattr(rule, key) for key in choices):
            raise InputError(f"{source}: the rule {rule.id!r} needs {' or '.join(choices)}")
    if not all(each.strip() for each in (*rule.commands, *rule.instead_of, *rule.before, *rule.paths, *rule.words)):
        raise InputError(f"{source}: the rule {rule.id!r} lists an empty command, path or word")
    for pattern in filter(None, (rule.require, rule.forbid)):
        try:
            patterns.check(pattern)
        except patterns.PatternError as error:
            raise InputError(f"{source}: in the rule {rule.id!r}, {error}") from None
