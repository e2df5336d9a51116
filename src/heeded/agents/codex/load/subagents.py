"""Custom agents: `[agents.NAME]` tables and `agents/**/*.toml`, layer by layer."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from heeded.agents.codex.load.config import Config, Layer, read_toml
from heeded.agents.codex.load.models import model_name, subagent_tools
from heeded.agents.shared.ledger import Ledger
from heeded.system.world import World
from heeded.text.encodings import is_utf8
from heeded.text.settings import SettingsError, lookup

BUILT_IN = ("default", "explorer", "worker")
# An agent's file may hold any key of config.toml. These are the ones that such files are known to use.
_VALID_KEYS = frozenset(
    {
        *("name", "description", "nickname_candidates", "developer_instructions", "instructions", "personality"),
        *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_reasoning_summary"),
        *("model_verbosity", "model_context_window", "model_auto_compact_token_limit", "model_instructions_file"),
        *("sandbox_mode", "sandbox_workspace_write", "approval_policy", "default_permissions", "permissions"),
        *("mcp_servers", "skills", "features", "agents", "hooks", "web_search", "service_tier"),
        *("project_doc_max_bytes", "project_doc_fallback_filenames", "shell_environment_policy"),
    }
)


class Subagent(NamedTuple):
    name: str
    description: str
    described_in: str
    file: str | None
    settings: dict[str, Any]


def subagents(world: World, config: Config, ledger: Ledger) -> dict[str, Subagent]:
    """Return the agents by name. A higher layer wins; within a layer the first file does, described or not."""
    found: dict[str, Subagent] = {}
    for layer in config.layers:
        if layer.off == "project_not_trusted":
            for path in _files(world, layer):
                ledger.skip(path, "subagent", layer.off)
            continue
        first: dict[str, Subagent] = {}
        for agent in _in_layer(world, config, ledger, layer):
            lower = found.get(agent.name)
            if first.setdefault(agent.name, agent) is not agent:
                _shadow(ledger, agent, first[agent.name])
            elif agent.description:
                found[agent.name] = agent
                if lower:
                    _shadow(ledger, lower, agent)
            elif lower:
                found[agent.name] = agent._replace(description=lower.description, described_in=lower.described_in)
            elif agent.file:
                ledger.skip(agent.file, "subagent", "invalid_subagent", detail="It has no description.")
    return found


def list_subagents(world: World, config: Config, ledger: Ledger, agents: dict[str, Subagent]) -> None:
    tools = subagent_tools(world, config) if agents else None
    for agent in agents.values():
        if tools in ("v2", "direct"):
            ledger.list_entry(agent.described_in, "subagent", agent.name, agent.description, "subagent_body_on_demand")
            if agent.file:
                ledger.defer(agent.file, "subagent", "subagent_body_on_demand")
        elif agent.file:
            cause = f"the model {model_name(world, config)}" if tools else "subagents off"
            ledger.skip(agent.file, "subagent", "subagent_not_listed", by=cause)


def _shadow(ledger: Ledger, loser: Subagent, winner: Subagent) -> None:
    if loser.file and loser.file != winner.file:
        ledger.skip(loser.file, "subagent", "shadowed_by_same_name", by=winner.described_in)


def _files(world: World, layer: Layer) -> list[str]:
    if layer.source in ("flags", "managed"):
        return []
    return sorted(path for path in world.disk.walk(os.path.join(layer.folder, "agents")) if path.endswith(".toml"))


def _in_layer(world: World, config: Config, ledger: Ledger, layer: Layer) -> Iterator[Subagent]:
    tables = None if layer.off else layer.values.get("agents")
    declared = set()
    for name, table in sorted(tables.items()) if isinstance(tables, dict) else ():
        if isinstance(table, dict):
            agent = Subagent(name, _text(table, "description"), layer.path, None, {})
            if file := _text(table, "config_file"):
                declared.add(path := world.expand(file, config.base_of(layer)))
                yield from _read(world, ledger, path, agent)
            else:
                yield agent
    for path in _files(world, layer):
        if path not in declared:
            yield from _read(world, ledger, path, None)


def _read(world: World, ledger: Ledger, path: str, declared: Subagent | None) -> Iterator[Subagent]:
    if ledger.text_of(path, "subagent") is None:
        return
    if not is_utf8(world.disk.read(path)):
        ledger.skip(path, "subagent", "not_utf8")
        return
    values = read_toml(world.disk, path)
    if isinstance(values, SettingsError):
        ledger.skip(path, "subagent", "invalid_subagent", detail=f"It is {values}.")
        return
    required = () if declared else ("name", "developer_instructions")
    checked = [*required, *(key for key in ("description", "developer_instructions") if key in values)]
    if missing := next((key for key in checked if not _text(values, key)), None):
        ledger.skip(path, "subagent", "invalid_subagent", detail=f"It has no text under {missing}.")
    elif strange := sorted(values.keys() - _VALID_KEYS):
        ledger.unknown(path, "subagent", "unknown_key", detail=f"The key is {strange[0]}.")
    else:
        agent = (declared or Subagent("", "", path, None, {}))._replace(file=path, settings=values)
        if description := _text(values, "description"):
            agent = agent._replace(description=description, described_in=path)
        yield agent._replace(name=_text(values, "name") or agent.name)


def _text(table: dict[str, Any], key: str) -> str:
    value = lookup(table, key)
    return value.strip() if isinstance(value, str) else ""
