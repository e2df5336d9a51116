"""The guard hook: one call, judged by the audit's own rules before it runs."""

from collections.abc import Sequence
from typing import Any

from heeded.agents.protocol import Agent
from heeded.auditing.rules.judge import judge
from heeded.auditing.timeline import Entry, Timeline
from heeded.guarding.enforce import HOOKED_KINDS, guards_of
from heeded.machine.world import World
from heeded.model.events import Call, CallKind
from heeded.model.rules import Rule

_KINDS: dict[str, CallKind] = {"read": "read", "write": "edit", "shell": "shell"}


def objection(world: World, agent: Agent, rules: Sequence[Rule], payload: dict[str, Any]) -> str | None:
    """Why the call must not run. A command that cannot be made out is let through."""
    asked = guards_of(agent).attempt(payload)
    step = agent.launcher.step(world, asked)
    written = str(asked.input.get("new_string") or asked.input.get("content") or "")
    call = Call(
        line=0,
        id="",
        tool=asked.name,
        kind=_KINDS.get(step.kind, "other"),
        input=asked.input,
        target=step.target,
        changes=((step.target, written),) if step.kind == "write" else (),
        replaced=str(asked.input.get("old_string") or ""),
    )
    timeline = Timeline([Entry(call, "")], world.root, world.cwd)
    for rule in (rule for rule in rules if rule.kind in HOOKED_KINDS):
        verdict = judge(rule, timeline, world.env, in_context=True)
        if verdict.outcome == "violated":
            return f'Blocked by the rule "{rule.text}" in {rule.file}.'
    return None
