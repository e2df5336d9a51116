"""Which rules a guard holds to today, whatever has been edited since it was set up."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from heeded.followed.guards.state import WARN_SUFFIX, EndChecks, GuardState, plain_ids
from heeded.followed.rules.current import CurrentRules, Drafter, current_rules
from heeded.followed.rules.drafts import check_of, confident_drafts, id_stem
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.model.rules import MENDABLE_KINDS, Rule, SessionCondition
from heeded.on_disk.files import is_personal_file
from heeded.project.config import CONFIG_FILE
from heeded.shell.matching import pattern_words
from heeded.system.world import World

# What can be judged from one call, before it runs.
_REFUSING_KINDS = (
    *("forbid_command", "prefer_command", "protect_path", "content_pattern", "commit_format"),
    *("protect_branch", "require_flag", "file_location", "code_pattern"),
    *("command_format", "branch_format", "file_length"),
)


class Guarded(NamedTuple):
    rules: list[Rule]
    """Those that are known from the record alone have no text."""
    lost: list[str]
    """A sentence on each guard that has lost its rule."""
    unreadable: list[str]
    """A sentence on each rule or file that cannot be read."""


def hook_action(rule: Rule) -> Literal["refuse", "ask"] | None:
    """Return what the hook does with a call that goes against a rule; None if one call cannot decide that."""
    # Of a condition, only the branch is known without the rest of the session.
    if any(replace(each, branches=()) != SessionCondition() for each in (rule.when, rule.unless) if each):
        return None
    if rule.kind in _REFUSING_KINDS or (rule.kind == "new_dependency" and rule.packages):
        return "refuse"
    return "ask" if rule.kind in ("ask_first", "new_dependency") else None


def mendable_part(rule: Rule) -> Rule | None:
    """Return as much of a rule as the agent can still make up for at the end of its turn, if there is any."""
    if rule.kind in MENDABLE_KINDS:
        return rule
    match rule.kind:
        case "order":
            # A commit can be amended. A push or a release cannot be taken back.
            commits = tuple(each for each in rule.before if pattern_words(each)[:2] == ("git", "commit"))
            return replace(rule, before=commits) if commits or not rule.before else None
        case "read_document" | "use_tool" if not rule.first and (rule.paths or rule.words or not rule.commands):
            # Edits can be gone over again, and a command that has run cannot.
            return replace(rule, commands=())
    return None


def only_warns(rule: Rule, state: GuardState | None, ids: Sequence[str]) -> bool:
    """Return whether a rule's guard lets the call run. `ids` are those in the hook's command."""
    stored, check = state.rules if state else (), check_of(rule)
    # A draft is known by its check, as its id may change. A written rule keeps its id when its check is edited.
    known = [each for each in stored if check_of(each) == check] or [each for each in stored if each.id == rule.id]
    if state and known:
        return min(known, key=lambda each: each.id != rule.id).id in state.warn
    if named := [each for each in ids if named_by([rule], [each])]:
        return min(named, key=lambda each: plain_ids([each]) != [rule.id]).endswith(WARN_SUFFIX)
    return bool(state and state.warn_by_default)


def chosen_rules(current: CurrentRules, before: GuardState | EndChecks | None, all_rules: bool) -> list[Rule]:
    """Return the rules that a record stands for today. A typo in a rule does not lift its guard."""
    stored = before.rules if before else ()
    rules = current.rules if all_rules else [rule for each in stored for rule in current.successors(each)]
    return [*rules, *(each for each in stored if current.is_broken(each.id))]


def checked_at_end(current: CurrentRules, checks: EndChecks | None, ids: Sequence[str]) -> Guarded:
    """Return the rules for the end of a turn. One that is gone is not checked, as there is no instruction to quote."""
    chosen = [*chosen_rules(current, checks, bool(checks and checks.all_rules)), *named_by(current.rules, ids)]
    gone = [each for each in (checks.rules if checks else ()) if not current.successors(each)]
    lost = [_gone(each, current) for each in gone if not current.is_broken(each.id)]
    lost += [f"The rule {each} is gone or reworded" for each in ids if not named_by(current.rules, [each])]
    return Guarded(
        [rule for rule in dict.fromkeys(chosen) if rule.text and mendable_part(rule)],
        [f"{sentence}. It is not checked at the end of a turn." for sentence in lost],
        [mistake.sentence for mistake in current.broken],
    )


def drafted_rules(world: World) -> list[Rule]:
    return [draft.rule for draft in confident_drafts(world, instruction_files(Project(world)))]


def named_by(rules: Sequence[Rule], ids: Sequence[str]) -> list[Rule]:
    """Return the rules that a hook's ids may mean. Similar drafts can swap ids, so an id stands for all of them."""
    stems = set(map(id_stem, plain_ids(ids)))
    return [rule for rule in rules if id_stem(rule.id) in stems]


def guarded_rules(
    world: World, state: GuardState | None, ids: Sequence[str], drafter: Drafter = confident_drafts
) -> Guarded:
    """Return the rules of the record, and those that the hook's command names. With neither, all rules."""
    try:
        current = current_rules(world, drafter=drafter)
    except InputError as error:
        kept = list(state.rules) if state else []
        if ids or not state:
            drafts = drafted_rules(world)
            kept += named_by(drafts, ids) if ids else drafts
        return Guarded(kept, [], [f"{error}."])
    is_for_all = state.all_rules if state else not ids
    rules = list(current.rules) if is_for_all else named_by(current.rules, ids)
    lost = []
    for stored in state.rules if state else ():
        successors = current.successors(stored)
        rules += successors or [stored]
        if not successors and not current.is_broken(stored.id):
            lost.append(f"{_gone(stored, current)}. Its guard still holds.")
    found = Counter(id_stem(rule.id) for rule in current.rules)
    for stem in Counter(map(id_stem, set(plain_ids(ids)))) - found:
        drafts = [] if current.drafted else named_by(drafted_rules(world), [stem])
        rules += drafts
        if drafts:
            lost.append(f"{_gone(drafts[0], current)}. Its guard still holds.")
        elif not current.is_broken(stem):
            lost.append(f"The rule {stem} is gone or reworded, so the hook does not guard it.")
    return Guarded(list(dict.fromkeys(rules)), lost, [mistake.sentence for mistake in current.broken])


def _gone(rule: Rule, current: CurrentRules) -> str:
    if current.drafted or is_personal_file(rule.file):
        return f"The rule {rule.id} is gone from {rule.file}, or reworded"
    return f"The rule {rule.id} is not in {CONFIG_FILE}, whose rules take the place of all drafts"
