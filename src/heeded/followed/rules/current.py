"""The rules that are in force, for the audit and for the guards."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from heeded.followed.rules.drafts import Suggestions, check_of, confident_drafts, free_id
from heeded.followed.rules.suggest import Draft
from heeded.followed.rules.written import Mistake, written_rules
from heeded.loaded.instruction_files import instruction_files
from heeded.loaded.survey import Project
from heeded.model.rules import Rule
from heeded.on_disk.files import InstructionFile, is_personal_file
from heeded.system.world import World

Drafter = Callable[[World, Sequence[InstructionFile]], list[Draft]]


class CurrentRules(NamedTuple):
    written: list[Rule]
    drafts: dict[Rule, int]
    """Each with the first line of its instruction."""
    mistakes: list[Mistake]

    @property
    def rules(self) -> list[Rule]:
        return [*self.written, *self.drafts]

    @property
    def drafted(self) -> bool:
        """Return whether the project's rules are drafts, since `heeded.toml` has none."""
        return not (self.written or self.mistakes)

    @property
    def broken(self) -> list[Mistake]:
        return [mistake for mistake in self.mistakes if mistake.disables]

    def successors(self, stored: Rule) -> list[Rule]:
        """Return the rules that a stored one has become. A draft is known by its check, as its id may change."""
        same_id = [rule for rule in self.written if rule.id == stored.id]
        shared = (rule for rule in self.rules if not self.is_personal(rule))
        return same_id or [rule for rule in shared if check_of(rule) == check_of(stored)]

    def is_broken(self, identity: str) -> bool:
        return any(mistake.id == identity for mistake in self.broken)

    def is_personal(self, rule: Rule) -> bool:
        """Return whether it is drafted from a file that is not shared, and so belongs in no file that is."""
        return rule in self.drafts and is_personal_file(rule.file)


def current_rules(
    world: World,
    files: Sequence[InstructionFile] | None = None,
    drafted: Suggestions | None = None,
    drafter: Drafter = confident_drafts,
) -> CurrentRules:
    """Return the rules of `heeded.toml`, or the confident drafts while it has none.

    Personal files have no place in it, so their drafts stay in force unless it has a rule of that file. `drafted` is
    what `drafts_for` gives for the files, if the caller has that already.
    """
    written, mistakes = written_rules(world)
    current = CurrentRules(list(written.values()), {}, mistakes)
    files = instruction_files(Project(world)) if files is None else files
    if not current.drafted:
        with_rules = {rule.file for rule in current.written}
        files = [file for file in files if is_personal_file(file.path) and file.path not in with_rules]
    taken = {rule.id for rule in current.written}
    found = drafted.drafts if drafted and current.drafted else drafter(world, files)
    for draft in (draft for draft in found if draft.confident):
        rule = replace(draft.rule, id=free_id(draft.rule, taken)) if draft.rule.id in taken else draft.rule
        current.drafts[rule] = draft.line
    return current
