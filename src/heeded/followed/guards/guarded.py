"""Which rules a guard holds to today, whatever has been edited since it was set up."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from heeded.followed.guards.state import GuardState
from heeded.followed.rules.current import CurrentRules, Drafter, current_rules
from heeded.followed.rules.drafts import confident_drafts, id_stem
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project
from heeded.model.errors import InputError
from heeded.model.rules import Rule, SessionCondition
from heeded.on_disk.files import is_personal_file
from heeded.project.config import CONFIG_FILE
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


def drafted_rules(world: World) -> list[Rule]:
    return [draft.rule for draft in confident_drafts(world, instruction_files(Project(world)))]


def named_by(rules: Sequence[Rule], ids: Sequence[str]) -> list[Rule]:
    """Return the rules that a hook's ids may mean. Similar drafts can swap ids, so an id stands for all of them."""
    stems = set(map(id_stem, ids))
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
    for stem in Counter(map(id_stem, set(ids))) - found:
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
