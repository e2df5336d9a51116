"""Which rules are guarded, and in which mode, once a request of `rules enforce` is added to what was set up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from heeded.agents.shared.guards import Entries
from heeded.followed.guards.guarded import chosen_rules, hook_action, mendable_part, named_by, only_warns
from heeded.followed.guards.state import WARN_SUFFIX, EndChecks, GuardMode, GuardState, option_of
from heeded.followed.rules.current import CurrentRules
from heeded.model.errors import InputError
from heeded.model.rules import Rule, bare
from heeded.project.wording import listed

_MAX_NAMED = 8


class GuardRequest(NamedTuple):
    """What the user asks of `rules enforce`."""

    ids: Sequence[str]
    mode: GuardMode | None
    hook: bool | None
    remove: bool

    @property
    def removes_all(self) -> bool:
        return self.remove and not (self.ids or self.mode)

    @property
    def needs_hook(self) -> bool:
        return self.mode in ("warn", "at_end") and not self.remove

    def covers(self, rule: Rule) -> bool:
        return not self.ids or rule.id in self.ids


class HookRules(NamedTuple):
    """The rules of one hook: that before a call, or that at the end of a turn."""

    wanted: list[Rule]
    rules: list[Rule]
    """Those of `wanted` that this hook can judge."""
    all_rules: bool
    warned: list[Rule]
    warn_by_default: bool = False


NO_RULES = HookRules([], [], False, [])


def require_fit(current: CurrentRules, request: GuardRequest) -> None:
    """Raise InputError if a rule that is named cannot have the mode, or if none can."""
    if request.remove or not (mode := request.mode):
        return
    fits = mendable_part if mode == "at_end" else hook_action
    for rule in (rule for rule in current.rules if rule.id in request.ids and not fits(rule)):
        other = "--block or --warn" if hook_action(rule) else "--at-end" if mendable_part(rule) else None
        advice = f"use {other}" if other else "no guard can, and `heeded audit` checks it"
        raise InputError(f"{option_of(mode)} cannot hold the rule {rule.id}, of the kind {rule.kind}; {advice}")


def for_calls(current: CurrentRules, before: GuardState | None, ids: Sequence[str], request: GuardRequest) -> HookRules:
    """Return the rules that are judged before a call. `ids` are those in the present hook's command."""
    all_rules, by_default = bool(before and before.all_rules), bool(before and before.warn_by_default)
    is_meant = request.mode != "at_end"
    adds = is_meant and not request.remove
    if adds and not request.ids:
        all_rules, by_default = True, request.mode == "warn" if request.mode else by_default
    wanted = [*chosen_rules(current, before, all_rules), *named_by(current.rules, ids)]
    wanted += filter(request.covers, current.rules) if adds else ()

    def mode_of(rule: Rule) -> GuardMode:
        if adds and request.mode and request.covers(rule):
            return request.mode
        return "warn" if only_warns(rule, before, ids) else "block"

    if is_meant and request.remove:
        gone = [rule for rule in wanted if request.covers(rule) and request.mode in (None, mode_of(rule))]
        wanted = [rule for rule in wanted if rule not in gone]
        all_rules = all_rules and not (request.removes_all or any(map(hook_action, gone)))
    wanted = list(dict.fromkeys(wanted))
    rules = [rule for rule in wanted if hook_action(rule)]
    warned = [rule for rule in rules if mode_of(rule) == "warn"]
    return HookRules(wanted, rules, all_rules and bool(rules), warned, by_default and bool(rules))


def for_turn_ends(
    current: CurrentRules, before: GuardState | None, ids: Sequence[str], request: GuardRequest
) -> HookRules:
    checks = before.at_end if before else None
    adds = request.mode == "at_end" and not request.remove
    all_rules = bool(checks and checks.all_rules) or (adds and not request.ids)
    wanted = [*chosen_rules(current, checks, all_rules), *named_by(current.rules, ids)]
    wanted += filter(request.covers, current.rules) if adds else ()
    rules = [rule for rule in dict.fromkeys(wanted) if mendable_part(rule)]
    if request.remove and request.mode in (None, "at_end"):
        kept = [rule for rule in rules if not request.covers(rule)]
        rules, all_rules = kept, all_rules and kept == rules
    return HookRules(rules, rules, all_rules, [])


def record_of(current: CurrentRules, calls: HookRules, ends: HookRules, hook: bool, entries: Entries) -> GuardState:
    def stored(rules: Sequence[Rule]) -> tuple[Rule, ...]:
        return tuple(replace(bare(rule), text="") for rule in rules if not current.is_personal(rule))

    return GuardState(
        all_rules=calls.all_rules,
        hook=hook,
        rules=stored(calls.rules),
        entries=entries,
        warn=tuple(rule.id for rule in stored(calls.warned)),
        warn_by_default=calls.warn_by_default,
        at_end=EndChecks(all_rules=ends.all_rules, rules=stored(ends.rules)) if ends.rules else None,
    )


def personal_ids(current: CurrentRules, selection: HookRules) -> list[str]:
    """Return the ids that go into the hook's command, since the record is shared."""
    personal = filter(current.is_personal, selection.rules)
    return [rule.id + (WARN_SUFFIX if rule in selection.warned else "") for rule in personal]


def on_modes(calls: HookRules, ends: HookRules, request: GuardRequest) -> Iterator[str]:
    """Yield a note on each mode that is in use, or that could hold more rules."""

    def named(rules: Sequence[Rule]) -> str:
        return listed([rule.id for rule in rules], _MAX_NAMED)

    if calls.warned:
        yield f"A call that goes against {named(calls.warned)} runs, and the model is told the instruction."
    elif request.mode == "warn":
        yield "No rule can be judged from one call, so there is nothing to warn of."
    if ends.rules:
        yield f"A turn that ends without what is required by {named(ends.rules)} is sent back once."
    elif request.mode == "at_end":
        yield "No rule requires something that the agent could still do at the end of a turn."
    if left := [rule for rule in calls.wanted if mendable_part(rule) and rule not in ends.rules]:
        yield f"There is no guard yet for {named(left)}. `heeded rules enforce --at-end` checks that after each turn."
