"""Codex's execution rules, which match the start of a command."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from heeded.agents.guards import Act
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.findings import Edit
from heeded.model.scenario import ToolCall
from heeded.shell.matching import pattern_words

NOTE = "Codex applies a project's rules only where the user has trusted the project. A probe takes it as trusted."
_FOLDER = ".codex/rules"
_FORBIDDEN = r"prefix_rule\(\s*pattern\s*=\s*\[([^\[\]]*)\]\s*,\s*decision\s*=\s*[\"']forbidden"


def denials(world: World, acts: Sequence[Act]) -> tuple[list[Edit], list[Act]]:
    path = join(world.root, _FOLDER, "heeded.rules")
    text = world.disk.text_or_empty(path)
    able = [act for act in acts if act.kind == "run" and "*" not in act.target]
    for act in able:
        decision = "prompt" if act.unless_approved else "forbidden"
        line = f'prefix_rule(pattern = {json.dumps(pattern_words(act.target))}, decision = "{decision}")\n'
        text += "" if line in text.replace("\r\n", "\n") else line
    return [Edit(path, text.encode())] if text else [], [act for act in acts if act not in able]


def hook(world: World, command: str) -> Edit | None:
    return None


def attempt(payload: dict[str, Any]) -> ToolCall:
    return ToolCall(payload["tool_name"], payload["tool_input"])


def denied_acts(world: World) -> Iterator[Act]:
    for path in world.disk.walk(join(world.root, _FOLDER), depth=0):
        for words in re.findall(_FORBIDDEN, world.disk.text_or_empty(path)):
            yield Act("run", " ".join(re.findall(r"[\"']([^\"']*)[\"']", words)), world.shown(path))


def unhindered(world: World) -> tuple[str, ...]:
    return ("-s", "danger-full-access", "-c", f'projects={{{json.dumps(world.root)}={{trust_level="trusted"}}}}')


def file_tools(act: Act, path: str, text: str) -> Iterator[tuple[str, ToolCall]]:
    return iter(())
