"""Turning what an answer proposes into rules, or into the reasons for refusing it."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import fields, replace

from heeded.followed.authoring.answers import Proposal
from heeded.followed.rules.examples import faults
from heeded.followed.rules.outdated import anchor_for, part_at, wording_at
from heeded.followed.rules.written import as_meant, expressions_of, real_path, validate_check
from heeded.model.errors import InputError
from heeded.model.rules import Rule, RuleKind, SessionCondition
from heeded.on_disk.anchors import holders, line_of
from heeded.on_disk.files import home_folder, is_outside
from heeded.project.wording import listed
from heeded.system.world import World
from heeded.text import patterns, settings
from heeded.text.lines import split
from heeded.text.secrets import MASK, redact_all
from heeded.text.words import plain

_MAX_CHECK_LENGTH, _MAX_EXAMPLES, _MAX_QUOTED = 8000, 20, 200
_STRESS_LENGTH = 3000
_REMARKS = ("id", "replaces", "wording", "answer", "why", "reason", "note", "comment", "description")
"""Keys that assistants add, and that cannot change what a check means."""
_LISTS = {field.name for shape in (Rule, SessionCondition) for field in fields(shape) if field.default == ()}
_SUBJECTS = ("instead_of", "tools", "document", "branches", "commands", "packages", "code", "forbid", "paths")
_ON_FILES = (
    "order",
    "require_command",
    "content_pattern",
    "code_pattern",
    "file_location",
    "change_together",
    "file_length",
)

_FORMAT = ("forbid", "require", "max_lines")
_SOME_RUNS = ("part", "require", "forbid")
KIND_FIELDS: dict[RuleKind, tuple[str, ...]] = {
    "forbid_command": ("commands", "by_hand"),
    "prefer_command": ("commands", "instead_of"),
    "require_flag": ("commands", "flags"),
    "ask_first": ("commands", "paths", "words", *_SOME_RUNS),
    "protect_branch": ("branches", "commands"),
    "order": ("commands", "before", "paths", *_SOME_RUNS),
    "require_command": ("commands", "paths", *_SOME_RUNS),
    "run_first": ("commands", "before", "paths", "each_time", *_SOME_RUNS),
    "run_after": ("commands", "after", *_SOME_RUNS),
    "command_format": ("commands", "part", *_FORMAT),
    "branch_format": ("forbid", "require"),
    "claim_evidence": ("commands", "claim", "paths"),
    "read_document": ("document", "paths", "commands", "words"),
    "use_tool": ("tools", "paths", "commands", "words", "first"),
    "forbid_tool": ("tools",),
    "protect_path": ("paths", "reading", "existing", "by_hand"),
    "change_together": ("paths", "also", "any_one"),
    "file_location": ("paths", "within", "require"),
    "file_length": ("paths", "max_lines"),
    "new_dependency": ("packages", "paths"),
    "code_pattern": ("language", "code", "paths", "require", "above", "max_lines", "inside", "outside"),
    "content_pattern": ("forbid", "require", "paths"),
    "commit_format": _FORMAT,
    "reply_format": _FORMAT,
}
"""The fields that each kind heeds. Any other would promise a scope that the check does not have."""
_FOR_ANY_KIND = ("kind", "when", "unless", "breaks", "keeps")
_NOTING_WORDS = (
    "forbid_command",
    "prefer_command",
    "protect_path",
    "protect_branch",
    "file_location",
    "new_dependency",
    "command_format",
    "forbid_tool",
)
"""For these, `words` only tell whether the user asked."""


class Refusal(Struct, frozen=True, kw_only=True):
    """A part of an answer that was not taken, and why."""

    file: str = ""
    line: int | None = None
    text: str = ""
    kind: str = ""
    why: str


class Vetted(NamedTuple):
    """A proposal whose instruction was found, with its rule if it is a check."""

    proposal: Proposal
    rule: Rule | None


def vet(world: World, files: Collection[str], proposal: Proposal) -> Vetted | Refusal:
    """Return a proposal with its true place and its rule, or why it is refused. `files` may be quoted."""
    try:
        located = _located(world, files, proposal)
        if located.answer == "none":
            raise InputError('it needs "checks", or an "answer" of "judgement" or "not_a_rule"')
        return Vetted(located, _rule(world, located) if located.answer == "check" else None)
    except InputError as error:
        return refusal_of(world, proposal, str(error))


def refusal_of(world: World, proposal: Proposal, why: str) -> Refusal:
    kind = proposal.check.get("kind")
    whole = Refusal(
        file=proposal.file, line=proposal.line, text=proposal.text, kind=kind if isinstance(kind, str) else "", why=why
    )
    # Masked before it is cut, since a cut could hide what shows a secret to be one.
    one: Refusal = redact_all(whole, world.to_mask)
    return replace(one, file=one.file[:_MAX_QUOTED], text=one.text[:80], kind=one.kind[:40], why=one.why[:1000])


def _located(world: World, files: Collection[str], proposal: Proposal) -> Proposal:
    """Return the proposal with the file, line and words by which its instruction is found again."""
    file = proposal.file.replace("\\", "/").removeprefix("./")
    if file not in files and file.isprintable() and len(file) < _MAX_QUOTED:
        file = real_path(world, file)
    if file not in files:
        raise InputError(f'"file" is no instruction file of the brief; those are {listed(sorted(files), 5)}')
    text, quote = world.readable(file), " ".join(proposal.text.split())
    first = line_of(text, quote) if plain(quote) else None
    if first is None:
        raise InputError(f'"text" quotes no instruction of {file}; copy a few words in a row from one, without {MASK}')
    found = holders(text, quote)
    lines = split(text)
    is_in_file = proposal.line is not None and 1 <= proposal.line <= len(lines)
    named = part_at(text, proposal.line or 0) if is_in_file else None
    if named and plain(quote) in plain(f"{named.text} {named.code}"):
        line = named.lines[0][0]
    elif len(found) > 1:
        raise InputError('"text" stands in several instructions, but not in that "line"; quote more, or give its line')
    else:
        line = first
    if part_at(text, first) != part_at(text, line) or len(quote) > _MAX_QUOTED:
        quote = anchor_for(text, line)
    if redact_all(quote, world.to_mask) != quote:
        raise InputError('"text" holds a secret; quote other words of the instruction')
    return proposal._replace(file=file, line=line_of(text, quote) or line, text=quote)


def _rule(world: World, proposal: Proposal) -> Rule:
    given = _tidied({key: value for key, value in proposal.check.items() if key not in _REMARKS})
    if len(str(given)) > _MAX_CHECK_LENGTH:
        raise InputError(f"the check is over {_MAX_CHECK_LENGTH:,} characters long; shorten it")
    settings.require_known("kind", str(given.get("kind")), KIND_FIELDS, "the check")
    kind = given["kind"]
    allowed = (*KIND_FIELDS[kind], *_FOR_ANY_KIND, *(("words",) if kind in _NOTING_WORDS else ()))
    if stray := next((key for key in given if key not in allowed), None):
        hint = (
            f'; for a condition, use "when": {{"{stray}": […]}}' if stray in SessionCondition.__struct_fields__ else ""
        )
        raise InputError(f'{kind} has no field "{stray[:40]}"; it takes {", ".join(KIND_FIELDS[kind])}{hint}')
    own = {"id": "", "file": proposal.file, "text": proposal.text}
    rule = settings.convert(given | own, Rule, "the check")
    rule = replace(rule, id=_name(rule), wording=wording_at(world.readable(rule.file), proposal.line or 1))
    validate_check(rule, "the check")
    rule = as_meant(world, rule)
    if redact_all(rule, world.to_mask) != rule:
        raise InputError("the check or an example holds what looks like a secret; use other words")
    if why := next(_objections(world, rule), None):
        raise InputError(why)
    if found := list(faults(rule)):
        raise InputError("; ".join(map(_with_hint, found[:3])))
    return rule


def _with_hint(fault: str) -> str:
    if fault.endswith("comes out not applicable"):
        return f'{fault}: none of its actions matches the check\'s "commands" and "paths", or "when" is not met'
    return fault.removesuffix(".")


def folder_of(world: World, file: str) -> str:
    """Return the folder for which alone a file's name and place make it hold; empty for the whole project."""
    is_named_so = not is_outside(file) and world.places.kind_of(world.absolute(file))
    return home_folder(file) if is_named_so else ""


def _tidied(table: dict[str, Any]) -> dict[str, Any]:
    """Return a check without its empty fields, and with a lone string as a list where one is due."""
    tidy = {}
    for key, value in table.items():
        if isinstance(value, dict):
            value = _tidied(value)
        if key in _LISTS and value and isinstance(value, str):
            value = [value]
        if key in ("breaks", "keeps") and isinstance(value, list) and value and all(isinstance(x, str) for x in value):
            value = [value]
        if value not in (None, "", [], {}) and value is not False:
            tidy[key] = value
    return tidy


def _name(rule: Rule) -> str:
    subject = next((value for key in _SUBJECTS if (value := getattr(rule, key))), "")
    words = subject if isinstance(subject, str) else subject[0]
    words = re.sub(r"\\[a-zA-Z]|\(\?[a-z]+\)|\[[^]]*\]", " ", words)
    return "-".join(re.findall(r"[a-z0-9]{1,20}", f"{rule.kind.partition('_')[0]} {words}".lower())[:4])


def _objections(world: World, rule: Rule) -> Iterator[str]:
    """Yield what is wrong with a check, short of running its examples."""
    conditions = [each for each in (rule.when, rule.unless) if each]
    for command in (
        *rule.commands,
        *rule.instead_of,
        *rule.before,
        *rule.after,
        *(x for one in conditions for x in one.commands),
    ):
        may_chain = rule.kind in ("order", "require_command", "claim_evidence") and command in rule.commands
        if re.search(r"\|\||\s[|;>]|;\s|<[\w -]+>", command) or ("&&" in command and not may_chain):
            yield f"{command!r} is not one plain command; drop placeholders, and write a check for each command"
    for pattern in (
        *rule.paths,
        *rule.also,
        *rule.within,
        *(x for one in conditions for x in (*one.paths, *one.creates)),
    ):
        if re.search(r"\{.*,.*\}|<[\w -]+>", pattern):
            yield f"the path {pattern!r} matches no file; list each choice apart, and write * for a placeholder"
    if (rule.require or rule.forbid) and any("&&" in each for each in rule.commands):
        yield '"require" and "forbid" would hold for each command of the chain; write a check for each command'
    if rule.each_time and not rule.before:
        yield '"each_time" needs "before"'
    if len(rule.breaks) + len(rule.keeps) > _MAX_EXAMPLES:
        yield f"it has over {_MAX_EXAMPLES} examples; keep the few that tell most"
    if (
        rule.kind in _ON_FILES
        and (folder := folder_of(world, rule.file))
        and not (rule.when and (rule.when.paths or rule.when.creates))
    ):
        anywhere = [each for each in rule.paths if "/" not in each.removeprefix("**/").rstrip("/")]
        if not rule.paths or any(each[0] != "!" and each.rstrip("/") != folder for each in anywhere):
            yield f'{rule.file} holds for {folder}/ alone, so give "paths" within it, such as "{folder}/**/*.ext"'
    if rule.document and (is_outside(rule.document) or not world.disk.is_file(world.absolute(rule.document))):
        yield '"document" is no file of the project; give its path from the root, or answer "judgement"'
    for pattern in expressions_of(rule):
        for text in _stress_texts(pattern):
            patterns.search(pattern, text, multiline=True)


def _stress_texts(pattern: str) -> Iterator[str]:
    """Yield long near-matches, on which a pattern that backtracks badly runs out of time."""
    words = re.findall(r"\w+", re.sub(r"\\.", " ", pattern))[:8]
    start = "".join(words[:1])
    for unit in dict.fromkeys(("a", "0", " ", "a ", *words, *re.findall(r"[^\\()\[\]{}|?*+^$]", pattern)[:20])):
        run = unit * (_STRESS_LENGTH // len(unit))
        yield f"{run}\0"
        yield f"{start}{run}\0{''.join(words[1:])}"
