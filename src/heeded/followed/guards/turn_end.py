"""The hook at the end of a turn: the session so far, judged as the audit would judge it."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from heeded.agents.protocol import Agent
from heeded.agents.shared.guards import TurnEnd
from heeded.followed.audit.analyse import Analyser
from heeded.followed.audit.targets import AuditScope, digest_of
from heeded.followed.guards.guarded import checked_at_end, mendable_part
from heeded.followed.guards.hook import quoted, warning_of
from heeded.followed.guards.kept_drafts import kept_drafts
from heeded.followed.guards.lapses import EndingTurn
from heeded.followed.guards.reminders import Reminders, reminders_of
from heeded.followed.guards.state import guards_of, state_in_force
from heeded.followed.rules.current import current_rules
from heeded.followed.rules.drafts import check_of
from heeded.loaded.survey import Project
from heeded.model.errors import HeededError, InputError
from heeded.model.rules import Rule
from heeded.project.config import read_config
from heeded.project.setup import Setup
from heeded.read.discovery import SessionLogs, find_logs
from heeded.read.index import Index
from heeded.system.world import World

MAX_LOG_BYTES = 256 * 1024 * 1024
_MAX_QUOTED = 5
SENT_BACK = "heeded: this turn ends without what the project's instructions require."
_WHAT_TO_DO = (
    "Do that now, and fix what it shows. If it cannot be done, or the user told you to leave it out, say so and "
    "finish. You will not be sent back for it again."
)


class EndAnswer(NamedTuple):
    reminder: str | None = None
    """Why the agent is sent back, for the model."""
    warning: str | None = None
    """What is wrong with the check, for the user."""


class _Standing(NamedTuple):
    """How a session stands with the rules, each of which is known by a digest of its check."""

    turn: int
    lapses: dict[str, str]
    """Each with what to tell the model."""
    met: set[str]


def end_answer(setup: Setup, ids: Sequence[str], payload: dict[str, Any]) -> EndAnswer:
    agent = setup.single()
    end = guards_of(agent).turn_end(payload, setup.variables)
    if not end.log:
        # The user has turned the session's log off.
        return EndAnswer()
    world, standing = setup.open(end.folder), None
    try:
        rules, troubles = _rules(world, agent, ids)
        standing = _standing(world, agent, end, rules) if rules else None
    except HeededError as error:
        troubles = [f"The end of the turn was not checked: {error}."]
    if not (standing or troubles):
        return EndAnswer()
    # The answer leaves only once it is on record. Without a record, the agent could be sent back for ever.
    with reminders_of(world, end.log) as reminders:
        troubles = [each for each in troubles if digest_of(each) not in reminders.warned]
        reminders.warned += map(digest_of, troubles)
        reminder = _reminder(standing, reminders, end.may_send_back) if standing else None
    return EndAnswer(reminder, warning_of(troubles))


def _rules(world: World, agent: Agent, ids: Sequence[str]) -> tuple[list[Rule], list[str]]:
    guards = guards_of(agent)
    if (state := state_in_force(world, guards)) is None and not ids:
        raise InputError(f"{guards.STATE_FILE} is missing")
    guarded = checked_at_end(current_rules(world, drafter=kept_drafts), state.at_end if state else None, ids)
    return guarded.rules, [*guarded.unreadable, *guarded.lost]


def _standing(world: World, agent: Agent, end: TurnEnd, rules: Sequence[Rule]) -> _Standing | None:
    if not (logs := _session_logs(world, agent, end)):
        return None
    scope = AuditScope(Project(world, read_config(world)))
    session = Analyser(scope).read([log.path for log in logs], logs[0].header.started)
    rules = [rule for rule in rules if rule in scope.targets.rules]
    sought = {rule.id: session.period.of_rule(rule) for rule in rules}
    context = session.context(sought, {rule.id: scope.instruction_of(rule) for rule in rules})
    turn = EndingTurn(session.timeline, context, world.to_mask)
    standing, is_finished = _Standing(len(session.timeline.prompts), {}, set()), turn.is_finished
    for rule in rules:
        key, part = digest_of(check_of(rule)), mendable_part(rule) or rule
        if is_finished and (verdict := turn.lapse(part)):
            standing.lapses[key] = f"The log shows: {verdict.why}. That goes against {quoted(world, rule)}"
        elif not session.timeline.ends_in_mid_turn and turn.has_met(part):
            standing.met.add(key)
    return standing


def _session_logs(world: World, agent: Agent, end: TurnEnd) -> SessionLogs | None:
    """Return the session's log and its subagents'; None if it is itself a subagent, whose parent may do the rest."""
    own = os.path.abspath(end.log or "")
    paths = [own, *filter(os.path.isdir, end.related_logs)]
    with Index(world, enabled=False) as index:
        found = find_logs(world, paths, [agent.spec.name], index)
    logs = next((family for family in found.families if family[0].path == own and not family[0].header.parent), None)
    if logs and sum(log.size for log in logs) > MAX_LOG_BYTES:
        raise InputError(f"the session's logs are over {MAX_LOG_BYTES >> 20} MiB")
    return logs


def _reminder(standing: _Standing, reminders: Reminders, may_send_back: bool) -> str | None:
    """Return what is new to say, and put it on record. A lapse stays the same one until the rule has been met."""
    reminders.open = [key for key in reminders.open if key not in standing.met]
    new = [key for key in standing.lapses if key not in reminders.open][:_MAX_QUOTED]
    if not (new and may_send_back) or reminders.turn == standing.turn:
        return None
    reminders.open += new
    reminders.turn = standing.turn
    return "\n\n".join([SENT_BACK, *(standing.lapses[key] for key in new), _WHAT_TO_DO])
