"""The skills and custom agents that Codex offers to the model, both of which depend on the model chosen.

The skill listing's budget counts four bytes as a token, line by line.
"""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from heeded.agents.codex.config import Layer, Settings, read_toml
from heeded.agents.codex.skills import listed_path, spelled
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import Definition, SourceFolder
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.settings import json_object, tables
from heeded.system.paths import inside, join, relative
from heeded.system.world import World
from heeded.text.encodings import is_utf8
from heeded.text.settings import SettingsError, lookup

LONGEST_DESCRIPTION = 1024
ELLIPSIS = "..."
_LARGEST_SETTING = 10_000
_PERCENT_OF_WINDOW = 2
# Bytes of fixed wording in a listing with full paths, and in one with a table of roots. Only the excess is charged.
_WORDING = {"with descriptions": (451, 310), "names only": (437, 296)}

BUILT_IN = ("default", "explorer", "worker")
# An agent's file may hold any key of config.toml. These are the ones that such files are known to use.
_VALID_KEYS = {
    *("name", "description", "nickname_candidates", "developer_instructions", "instructions", "personality"),
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "model_reasoning_summary"),
    *("model_verbosity", "model_context_window", "model_auto_compact_token_limit", "model_instructions_file"),
    *("sandbox_mode", "sandbox_workspace_write", "approval_policy", "default_permissions", "permissions"),
    *("mcp_servers", "skills", "features", "agents", "hooks", "web_search", "service_tier"),
    *("project_doc_max_bytes", "project_doc_fallback_filenames", "shell_environment_policy"),
}

_DEFAULT_MODEL = "gpt-6.3-astra"
_USUAL = (272_000, 872_000, "v2")
_LARGE = (500_000, 872_000, "v2")
_UNLISTED = (272_000, 272_000, "direct")
# Window, largest window, and the generation of the tools that start subagents.
_CATALOG = {
    **dict.fromkeys(("gpt-6.3-astra", "gpt-6.2-astra", "gpt-6-astra", "gpt-6-sol", "gpt-6-luna"), _USUAL),
    **dict.fromkeys(("gpt-5.6-sol", "gpt-5.6-terra", "gpt-daybreak-blue-latest"), _USUAL),
    **dict.fromkeys(("gpt-6.2-sol", "gpt-6.1-sol", "gpt-6.1-terra"), _LARGE),
    "gpt-daybreak-red-latest": (372_000, 372_000, "v2"),
    "gpt-5.6-luna": (272_000, 872_000, "v1"),
    "gpt-5.5": (272_000, 272_000, "v1"),
}


class _Fit(NamedTuple):
    """How well one way of writing the listing fits. Codex chooses the one that compares as less."""

    omitted: int
    characters_lost: int
    tokens: int
    kept: tuple[int | None, ...]
    """For each skill, how many characters of its description stay; None if it is left out."""


def list_skills(
    world: World, config: Settings, ledger: Ledger, roots: list[SourceFolder], enabled: list[Definition]
) -> None:
    skills = []
    for skill in enabled:
        if skill.header.by_name_only:
            ledger.skip(skill.path, "skill", "model_invocation_disabled")
        elif config.get("skills", "include_instructions", default=True):
            skills.append(skill)
        else:
            ledger.skip(skill.path, "skill", "skill_listing_off", by=config.set_by("skills", "include_instructions"))
    if not any(skill.on_disk for skill in skills):
        return
    names_only = config.feature("omit_skill_descriptions", True)
    descriptions = ["" if names_only else _capped(skill.header.description) for skill in skills]
    limit = _limit(world, config)
    forms = _forms(world, roots, skills, names_only)
    fit = min(_fit(sizes, descriptions, table, limit) for sizes, table in forms if table < limit)
    first_loser = None
    over = f"The listing may take {limit:,} tokens (skills.max_context_tokens)."
    bare = "Only its name is listed; features.omit_skill_descriptions = false adds the description."
    for skill, description, kept in zip(skills, descriptions, fit.kept, strict=True):
        if not skill.on_disk:
            continue
        if kept != len(description) and skill.source.origin != "bundled":
            first_loser = first_loser or skill.path
        if kept is None:
            ledger.skip(skill.path, "skill", "skill_listing_budget", detail=over)
            continue
        reason, detail = "skill_body_on_demand", bare if names_only else None
        if kept < len(description):
            reason, detail = "skill_listing_budget", over
        elif description and description != skill.header.description:
            reason, detail = "truncated", f"A description is cut at {LONGEST_DESCRIPTION:,} characters."
        ledger.list_entry(skill.path, "skill", skill.name, description[:kept], reason, detail=detail)
    asked = min(table + sum(map(_line_tokens, sizes, descriptions)) for sizes, table in forms)
    ledger.budget("skill listing", asked, limit, "tokens", first_loser)


def _limit(world: World, config: Settings) -> int:
    chosen: int = config.get("skills", "max_context_tokens", default=0)
    if chosen > 0:
        return min(chosen, _LARGEST_SETTING)
    return max(1, context_window(world, config) * _PERCENT_OF_WINDOW // 100)


def _capped(description: str) -> str:
    if len(description) <= LONGEST_DESCRIPTION:
        return description
    return description[: LONGEST_DESCRIPTION - len(ELLIPSIS)] + ELLIPSIS


def _forms(
    world: World, roots: list[SourceFolder], skills: list[Definition], names_only: bool
) -> list[tuple[list[int], int]]:
    """Return, for full and for short paths, the bytes of each line less its description and the table's tokens."""
    disk = world.disk
    used = Counter(skill.source for skill in skills)
    in_plugin = Counter(skill.source.plugin_folder for skill in skills)
    folders = [
        disk.real(join(root.plugin_folder, "..", ".."))  # Its marketplace.
        if root.plugin and in_plugin[root.plugin_folder] == 1
        else spelled(world, root)
        for root in roots
        if used[root]
    ]
    aliases = {folder: f"r{number}" for number, folder in enumerate(dict.fromkeys(folders))}
    longest_first = sorted(aliases, key=len, reverse=True)

    def shortened(path: str) -> str:
        folder = next((each for each in longest_first if inside(path, each)), None)
        return f"{aliases[folder]}/{relative(path, folder)}" if folder else path

    def sizes(paths: list[str]) -> list[int]:
        return [_size(f"- {skill.name}: (file: {path})\n") for skill, path in zip(skills, paths, strict=True)]

    plain, with_table = _WORDING["names only" if names_only else "with descriptions"]
    table = with_table + sum(_size(f"- `{alias}` = `{folder}`\n") for folder, alias in aliases.items())
    paths = [listed_path(world, skill) for skill in skills]
    return [(sizes(paths), 0), (sizes([*map(shortened, paths)]), max(0, _tokens(table) - _tokens(plain)))]


def _fit(sizes: list[int], descriptions: list[str], table: int, limit: int) -> _Fit:
    room = limit - table
    kept: list[int | None] = []
    if sum(map(_line_tokens, sizes, descriptions)) <= room:
        kept += map(len, descriptions)
    elif sum(map(_tokens, sizes)) <= room:
        kept += _share(sizes, descriptions, room - sum(map(_tokens, sizes)))
    else:
        for tokens in map(_tokens, sizes):
            kept.append(0 if tokens <= room else None)
            room -= tokens if tokens <= room else 0
    lines = [(size, text[: length or 0]) for size, text, length in zip(sizes, descriptions, kept, strict=True)]
    tokens = sum(_line_tokens(*line) for line, length in zip(lines, kept, strict=True) if length is not None)
    lost = sum(map(len, descriptions)) - sum(len(text) for _, text in lines)
    return _Fit(kept.count(None), lost, table + tokens, tuple(kept))


def _share(sizes: list[int], descriptions: list[str], spare: int) -> list[int]:
    """Return the characters kept of each description: each gains one in turn while there are spare tokens."""
    kept = [0] * len(sizes)
    sizes = list(sizes)
    growing = [index for index, text in enumerate(descriptions) if text]
    while growing:
        still = []
        for index in growing:
            grown = sizes[index] + _size(descriptions[index][kept[index]]) + (0 if kept[index] else len(" "))
            price = _tokens(grown) - _tokens(sizes[index])
            if price <= spare:
                spare -= price
                sizes[index] = grown
                kept[index] += 1
                if kept[index] < len(descriptions[index]):
                    still.append(index)
        growing = still
    return kept


def _line_tokens(size: int, description: str) -> int:
    return _tokens(size + (_size(f"{description} ") if description else 0))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _tokens(size: int) -> int:
    return (size + 3) // 4


class Subagent(NamedTuple):
    """A custom agent, from an `[agents.NAME]` table or a file in `agents/**/*.toml`."""

    name: str
    description: str
    described_in: str
    file: str | None
    settings: dict[str, Any]


def subagents(world: World, config: Settings, ledger: Ledger) -> dict[str, Subagent]:
    """Return the agents by name. A higher layer wins; within a layer the first file does, described or not."""
    found: dict[str, Subagent] = {}
    for layer in config.layers:
        if layer.off == "project_not_trusted":
            for path in _agent_files(world, layer):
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


def list_subagents(world: World, config: Settings, ledger: Ledger, agents: dict[str, Subagent]) -> None:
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


def _agent_files(world: World, layer: Layer) -> list[str]:
    if layer.source in ("flags", "managed"):
        return []
    return sorted(path for path in world.disk.walk(os.path.join(layer.folder, "agents")) if path.endswith(".toml"))


def _in_layer(world: World, config: Settings, ledger: Ledger, layer: Layer) -> Iterator[Subagent]:
    declarations = None if layer.off else layer.values.get("agents")
    declared = set()
    for name, table in sorted(declarations.items()) if isinstance(declarations, dict) else ():
        if isinstance(table, dict):
            agent = Subagent(name, _text(table, "description"), layer.path, None, {})
            if file := _text(table, "config_file"):
                declared.add(path := world.expand(file, config.base_of(layer)))
                yield from _read_agent(world, ledger, path, agent)
            else:
                yield agent
    for path in _agent_files(world, layer):
        if path not in declared:
            yield from _read_agent(world, ledger, path, None)


def _read_agent(world: World, ledger: Ledger, path: str, declared: Subagent | None) -> Iterator[Subagent]:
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


def model_name(world: World, config: Settings) -> str:
    return arguments.last(world.args, "-m", "--model") or config.get("model", default=_DEFAULT_MODEL)


def context_window(world: World, config: Settings) -> int:
    window, largest, _ = _model_entry(world, config)
    chosen: int = config.get("model_context_window", default=window)
    return min(chosen, largest)


def subagent_tools(world: World, config: Settings) -> str | None:
    """Return the kind of tools: `v2` and `direct` describe custom agents at start-up; `v1` must be searched for."""
    if config.feature("multi_agent_v2", False):
        return "v2"
    generation = _model_entry(world, config)[2]
    if config.get("agents", "enabled") is False or (generation != "v2" and not config.feature("multi_agent", True)):
        return None
    return generation


def _model_entry(world: World, config: Settings) -> tuple[int, int, str]:
    """Return the entry of the longest known name that the model's starts with, also after a provider's prefix."""
    name = model_name(world, config).rpartition("/")[2]
    catalog = _own_catalog(world, config) or _CATALOG
    return catalog.get(max(filter(name.startswith, catalog), key=len, default=""), _UNLISTED)


def _own_catalog(world: World, config: Settings) -> dict[str, tuple[int, int, str]]:
    layer = config.origin("model_catalog_json")
    if layer is None:
        return {}
    path = world.expand(str(layer.values["model_catalog_json"]), config.base_of(layer))
    models = lookup(json_object(world.disk.text_or_empty(path)), "models")
    catalog = {}
    for model in tables(models):
        name, window, largest = (lookup(model, key) for key in ("slug", "context_window", "max_context_window"))
        if isinstance(name, str) and isinstance(window, int):
            generation = "v2" if model.get("multi_agent_version") == "v2" else "v1"
            catalog[name] = (window, largest if isinstance(largest, int) else window, generation)
    return catalog
