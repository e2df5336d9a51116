"""The guard hook: one call, judged by the audit's own rules before it runs."""

from collections.abc import Sequence
from typing import Any

from heeded.auditing.rules.judge import judge
from heeded.auditing.subject import subject_of
from heeded.auditing.timeline import Entry, Timeline
from heeded.documents.secrets import redact
from heeded.guarding.enforce import HOOKED_KINDS, guards_of
from heeded.scanning.setup import Setup


def objection(setup: Setup, ids: Sequence[str], payload: dict[str, Any]) -> str | None:
    """Why the call must not run. A command that cannot be made out is let through."""
    call, folders = guards_of(setup.single()).attempt(payload, setup.variables)
    worlds = [setup.open(folder) for folder in dict.fromkeys(folders)]
    for world in {world.root: world for world in worlds}.values():
        timeline = Timeline([Entry(call, "")], world.root, worlds[0].cwd)
        for rule in subject_of(world).rules:
            is_guarded = rule.kind in HOOKED_KINDS and (not ids or rule.id in ids)
            if is_guarded and judge(rule, timeline, world.env, in_context=True).outcome == "violated":
                return redact(f'Blocked by the rule "{rule.text}" in {rule.file}.', world.env)
    return None
