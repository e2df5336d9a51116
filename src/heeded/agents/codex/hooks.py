"""Codex's hooks, and the part of its session log that shows what it loaded."""

from collections.abc import Iterable, Iterator
from typing import Any

from heeded.agents.codex.config import codex_home
from heeded.agents.recording import HookEvents
from heeded.documents.settings import lookup
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.wire.exchange import Request

EVENTS = HookEvents(
    end_seconds=3,
    takes_bom=False,
    after_install="Codex skips a hook until you have reviewed it: start Codex and approve it under /hooks.",
    unseen=("The session log does not show what subagents got.",),
)


def settings_file(world: World, in_project: bool) -> str:
    return join(join(world.root, ".codex") if in_project else codex_home(world), "hooks.json")


def logged_requests(rows: Iterable[dict[str, Any]]) -> Iterator[tuple[Request, str | None]]:
    items: list[Any] = []
    version = model = None
    for row in rows:
        payload = row.get("payload")
        version = lookup(payload, "cli_version") or version
        model = lookup(payload, "model") if row.get("type") == "turn_context" else model
        if row.get("type") != "response_item":
            continue
        if lookup(payload, "role") in ("user", "developer") or str(lookup(payload, "type")).endswith("_output"):
            items.append(payload)
        elif items:
            yield Request("POST", "", {}, {"model": model, "input": items}), version
            items = []
