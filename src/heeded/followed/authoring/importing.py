"""Importing an answer to the brief: its checks are vetted, tried on past sessions, and added to `heeded.toml`."""

import hashlib
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from heeded.followed.audit.results import RuleSummary
from heeded.followed.audit.run import Progress, audit_of
from heeded.followed.audit.targets import AuditScope
from heeded.followed.authoring.answers import Proposal, read_answer
from heeded.followed.authoring.brief import quotable_files
from heeded.followed.authoring.vetting import Refusal, Vetted, refusal_of, vet
from heeded.followed.rules.adding import instructions_with, not_yet_written, rule_table
from heeded.followed.rules.current import current_rules
from heeded.followed.rules.drafts import check_of, drafts_for, free_id, masked
from heeded.followed.rules.inventory import PlaceKey, current_inventory, place_key, set_aside
from heeded.followed.rules.suggest import Draft
from heeded.followed.rules.tables import config_path, config_with, table_lines
from heeded.followed.rules.wording import in_words
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.model.inventory import RuleInventory
from heeded.model.record import SCHEMA
from heeded.model.rules import Rule
from heeded.on_disk.instructions import InstructionSet
from heeded.project.config import CONFIG_FILE, NoCheck, read_config, rule_tables
from heeded.project.setup import DEFAULT, Setup, edited
from heeded.system.paths import StrPath
from heeded.system.world import World
from heeded.system.writing import locked_files, write_atomically
from heeded.text.patterns import PatternTooSlow

_SUBJECTS = ("instead_of", "flags", "tools", "code", "also", "branches", "packages", "commands", "paths")
"""Of these fields, the first that a check has says what it is about."""


class AcceptedCheck(Struct, frozen=True, kw_only=True):
    """A check that passed its examples."""

    rule: Rule
    line: int
    in_words: str
    hits: RuleSummary | None = None
    """Its verdicts on past sessions; None if none was read."""


class ImportedRules(Struct, frozen=True, kw_only=True):
    """What an answer adds to `heeded.toml`, and what of it is refused."""

    schema: int = SCHEMA
    accepted: tuple[AcceptedCheck, ...]
    refused: tuple[Refusal, ...]
    known: int
    """The checks and other answers that the project has already."""
    judgement: int
    not_rules: int
    drafts: tuple[str, ...]
    """The ids of the confident drafts that are added too, since a first `[[rule]]` turns drafts off."""
    replaced: tuple[str, ...]
    """The ids of the drafts that an accepted check corrects. It takes their place."""
    sessions: int
    toml: str
    inventory: RuleInventory
    """With `toml` added."""
    written: bool = False
    settings: str = ""
    """A digest of the `heeded.toml` that `toml` was made for."""


class _NewTables(NamedTuple):
    checks: list[Draft]
    drafts: list[Draft]
    replaced: list[str]
    no_checks: list[NoCheck]
    known: int

    @property
    def toml(self) -> str:
        others = ("\n".join(table_lines("no_check", table)) + "\n\n" for table in self.no_checks)
        return "".join([*map(rule_table, [*self.drafts, *self.checks]), *others])


def import_rules(
    answer: str | bytes,
    folder: StrPath = ".",
    setup: Setup = DEFAULT,
    *,
    files: Sequence[StrPath] = (),
    sessions: bool = True,
    logs: Sequence[StrPath] = (),
    source: str = "the answer",
    progress: Progress | None = None,
) -> ImportedRules:
    """Vet an assistant's answer to `rules_brief`, and try its checks on past `sessions`, or on `logs`.

    `files` are those that were named for the brief, and `source` names the answer in errors. Nothing is written.
    """
    world = setup.open(folder)
    parsed = read_answer(answer, source)
    if not parsed.proposals:
        cause = f": {parsed.damage[0]}" if parsed.damage else "; `heeded rules suggest --brief` gives their form"
        raise InputError(f'{source} holds no JSON entries with a "file" and a "text"{cause}')
    instructions, named = instructions_with(world, files)
    quotable = quotable_files(world, instructions, named)
    results = [vet(world, quotable, proposal) for proposal in parsed.proposals]
    vetted = [one for one in results if isinstance(one, Vetted)]
    refused = [*(Refusal(why=why) for why in parsed.damage), *(one for one in results if isinstance(one, Refusal))]
    hits: dict[str, RuleSummary] = {}
    count = 0
    while (addition := _addition(world, instructions, named, vetted)).checks and sessions:
        trial = _with_added(world, addition)
        try:
            audit = audit_of(
                AuditScope(Project(trial, read_config(trial))), setup, logs, progress=progress, logs_alone=True
            )
        except PatternTooSlow as error:
            if not (slow := [one for one in vetted if one.rule and _is_quoted_in(error, one.rule)]):
                raise
            refused += [refusal_of(world, one.proposal, str(error)) for one in slow]
            vetted = [one for one in vetted if one not in slow]
        else:
            count = len(audit.conversations)
            hits = {rule.id: rule for rule in audit.rules if count}
            break
    return ImportedRules(
        accepted=tuple(
            AcceptedCheck(rule=one.rule, line=one.line, in_words=in_words(one.rule), hits=hits.get(one.rule.id))
            for one in addition.checks
        ),
        refused=tuple(refused),
        known=addition.known,
        judgement=sum(len(table.judgement) for table in addition.no_checks),
        not_rules=sum(len(table.not_a_rule) for table in addition.no_checks),
        drafts=tuple(draft.rule.id for draft in addition.drafts),
        replaced=tuple(addition.replaced),
        sessions=count,
        toml=addition.toml,
        inventory=current_inventory(_with_added(world, addition), instructions, named),
        settings=_settings_digest(world),
    )


def write_imported(imported: ImportedRules, folder: StrPath = ".", setup: Setup = DEFAULT) -> ImportedRules:
    """Add what `import_rules` accepted to `heeded.toml`, unless that file has changed since."""
    world = setup.open(folder)
    if not imported.toml:
        return imported
    with locked_files([config_path(world)]):
        world = edited(world, {})
        if _settings_digest(world) != imported.settings:
            raise InputError(f"{CONFIG_FILE} has changed meanwhile; import the answer again. Nothing was written")
        write_atomically(config_path(world), config_with(world, imported.toml))
    return replace(imported, written=True)


def _settings_digest(world: World) -> str:
    return hashlib.sha256(world.readable(CONFIG_FILE).encode(errors="replace")).hexdigest()[:12]


def _is_quoted_in(error: PatternTooSlow, rule: Rule) -> bool:
    return any(f"`{each[:80]}" in str(error) for each in (rule.require, rule.forbid, rule.claim) if each)


def _with_added(world: World, addition: _NewTables) -> World:
    return edited(world, {config_path(world): config_with(world, addition.toml)}) if addition.toml else world


def _addition(world: World, instructions: InstructionSet, named: Sequence[str], vetted: Sequence[Vetted]) -> _NewTables:
    """Return what the project lacks of the vetted proposals."""
    found = drafts_for(world, instructions)
    current = current_rules(world, list(instructions.files.values()), found)
    by_id = {rule.id: rule for rule in current.rules}
    in_force = {
        place_key(instructions, entry.file, entry.line): [by_id[each] for each in entry.checks]
        for entry in current_inventory(world, instructions, named).directives
    }
    present = {(place, check_of(rule)) for place, rules in in_force.items() for rule in rules}
    # A check that the user has edited since an earlier import is still known by its words and examples.
    imported = {(rule.file, rule.text, rule.breaks, rule.keeps) for rule in current.written}
    taken = {*(str(table.get("id")) for table in rule_tables(world)), *by_id}
    checks: list[Draft] = []
    replaced: list[Rule] = []
    for proposal, rule in vetted:
        place = place_key(instructions, proposal.file, proposal.line or 0)
        if (
            not rule
            or (place, check_of(rule)) in present
            or (rule.file, rule.text, rule.breaks, rule.keeps) in imported
        ):
            continue
        present.add((place, check_of(rule)))
        drafts = (each for each in in_force.get(place, ()) if each in current.drafts and each not in replaced)
        if draft := next((each for each in drafts if _corrects(rule, each, proposal)), None):
            # Under the draft's id its guard stays, and with the draft's words it is not drafted again.
            replaced.append(draft)
            rule = replace(rule, id=draft.id, text=draft.text)
        elif rule.id in taken:
            rule = replace(rule, id=free_id(rule, taken))
        taken.add(rule.id)
        checks.append(Draft(rule, proposal.line or 1, True))
    # The drafts that the new checks would turn off: all of the project's, and those of a personal file that gets one.
    files = {check.rule.file for check in checks}
    ending = {rule for rule in current.drafts if checks and (not current.is_personal(rule) or rule.file in files)}
    wanted = {(rule.file, check_of(rule)) for rule in ending.difference(replaced)}
    unwritten = not_yet_written(world, masked(world, found), files).drafts if wanted else ()
    kept = [draft for draft in unwritten if draft.confident and (draft.rule.file, check_of(draft.rule)) in wanted]
    answered = {place for place, _ in present}
    others = [
        one for one, rule in vetted if not rule and place_key(instructions, one.file, one.line or 0) not in answered
    ]
    no_checks = list(_no_checks(world, instructions, others, in_force))
    new = len(checks) + sum(len(table.judgement) + len(table.not_a_rule) for table in no_checks)
    return _NewTables(checks, kept, [rule.id for rule in replaced], no_checks, len(vetted) - new)


def _corrects(rule: Rule, draft: Rule, proposal: Proposal) -> bool:
    """Return whether a check names a draft as wrong, or is of its kind and subject and so differs only in its scope."""
    if "replaces" in proposal.check:
        return bool(proposal.check["replaces"] == draft.id)
    if (rule.kind, rule.file, rule.document) != (draft.kind, draft.file, draft.document):
        return False
    if rule.kind == "order" and not set(draft.before) <= set(rule.before):
        return False
    if (rule.forbid, rule.require, rule.within) != (draft.forbid, draft.require, draft.within):
        return False
    name = next((name for name in _SUBJECTS if getattr(draft, name)), None)
    return name is not None and set(getattr(draft, name)) <= set(getattr(rule, name))


def _no_checks(
    world: World, instructions: InstructionSet, proposals: Iterable[Proposal], listed: Container[PlaceKey]
) -> Iterator[NoCheck]:
    seen = {place_key(instructions, file, line) for file, line, _, _ in set_aside(world)}
    by_file: dict[str, list[Proposal]] = {}
    for one in proposals:
        place = place_key(instructions, one.file, one.line or 0)
        # What heeded never took for a rule needs no line in its settings.
        if place not in seen and (one.answer == "judgement" or place in listed):
            seen.add(place)
            by_file.setdefault(one.file, []).append(one)
    for file, own in by_file.items():
        yield NoCheck(
            file=file,
            judgement=tuple(one.text for one in own if one.answer == "judgement"),
            not_a_rule=tuple(one.text for one in own if one.answer == "not_a_rule"),
        )
