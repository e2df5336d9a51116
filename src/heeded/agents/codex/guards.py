"""Codex's execution rules, which match the start of a command."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

from heeded.agents.guards import Act
from heeded.machine.paths import join
from heeded.machine.world import World
from heeded.model.errors import InputError
from heeded.model.events import Call
from heeded.model.findings import Edit
from heeded.model.scenario import ToolCall
from heeded.shell.matching import written_words

NOTE = "Codex applies a project's rules only where the user has trusted the project. A probe takes it as trusted."
_FOLDER = ".codex/rules"
_FORBIDDEN = r"decision\s*=\s*[\"']forbidden"
_PATTERN = r"pattern\s*=\s*\[((?:[^][]++|\[[^][]*+\])*+)\]"
_MAX_ALTERNATIVES = 20


def denials(world: World, acts: Sequence[Act]) -> tuple[list[Edit], list[Act]]:
    path = join(world.root, _FOLDER, "heeded.rules")
    text = world.disk.text_or_empty(path)
    able = [act for act in acts if act.kind == "run" and "*" not in act.target]
    for act in able:
        decision = "prompt" if act.unless_approved else "forbidden"
        words = json.dumps(written_words(act.target), ensure_ascii=False)
        if (line := f'prefix_rule(pattern = {words}, decision = "{decision}")') not in text.splitlines():
            text += "\n" * (text[-1:] not in ("", "\n")) + f"{line}\n"
    return [Edit(path, text.encode())] if text else [], [act for act in acts if act not in able]


def hook(world: World, command: str) -> Edit | None:
    return None


def hook_caveats(world: World) -> Iterator[str]:
    return iter(())


def attempt(payload: dict[str, Any], env: Mapping[str, str]) -> tuple[Call, list[str]]:
    raise InputError("heeded installs no hook for Codex")


def denied_acts(world: World) -> Iterator[Act]:
    for path in world.disk.walk(join(world.root, _FOLDER), depth=0):
        text = re.sub(r"(?m)^[ \t]*#.*", "", world.disk.text_or_empty(path)) if path.endswith(".rules") else ""
        for rule in text.split("prefix_rule(")[1:]:
            if re.search(_FORBIDDEN, rule) and (pattern := re.search(_PATTERN, rule)):
                # A list in the place of a word holds alternatives.
                parts = re.findall(r"\[[^][]*\]|\"[^\"]*\"|'[^']*'", pattern[1])
                choices = [re.findall(r"[\"']([^\"']*)[\"']", part) for part in parts]
                commands = islice(product(*choices), _MAX_ALTERNATIVES)
                yield from (Act("run", " ".join(words), world.shown(path)) for words in commands if words)


def unhindered(world: World) -> tuple[str, ...]:
    return ("-s", "danger-full-access", "-c", f'projects={{{json.dumps(world.root)}={{trust_level="trusted"}}}}')


def file_tools(act: Act, path: str, text: str) -> Iterator[tuple[str, ToolCall]]:
    return iter(())
