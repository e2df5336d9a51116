"""Which subagents are offered to the model."""

import re

from msgspec.structs import replace

from heeded.agents.claude.load.config import Config
from heeded.agents.claude.load.definitions import documents_in, plugin_folders, source_folders
from heeded.agents.claude.load.listing import users_words
from heeded.agents.claude.load.permissions import Permissions
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import (
    Definition,
    FileHeader,
    SourceFolder,
    list_definition,
)
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.text.settings import SettingsError, parse_json

FROM_ARGUMENTS = "<--agents>"
_STRENGTH = ("plugin", "user", "added", "project", "flag", "managed")


def find_subagents(config: Config) -> list[Definition]:
    """Return the subagents, weakest first, each under the name in its front matter."""
    sources = [*plugin_folders(config, "agents"), *reversed(source_folders(config, "agents"))]
    found = [_named(each) for source in sources for each in documents_in(config, source)]
    return sorted(found + _from_arguments(config), key=lambda each: _STRENGTH.index(each.source.origin))


def list_subagents(
    config: Config, permissions: Permissions, ledger: Ledger, found: list[Definition], usable: dict[str, Definition]
) -> None:
    """List or skip each subagent. `usable` holds the strongest definition of each name."""
    for each in found:
        cause = config.stripped or each.off or permissions.withholds("Agent", each.name)
        if cause is None and usable[each.name] is not each:
            cause = Skip("shadowed_by_same_name", usable[each.name].path)
        list_definition(ledger, replace(each, header=FileHeader(description=users_words(_description(each)))), cause)


def _description(subagent: Definition) -> str:
    text = subagent.header.text("description")
    if plugin := subagent.source.plugin:
        return text.strip() or subagent.header.text("when_to_use") or f"Agent from {plugin} plugin"
    return text.replace("\\n", "\n")


def _named(found: Definition) -> Definition:
    name, description = found.header.fields.get("name"), found.header.fields.get("description")
    if found.source.plugin:
        return replace(found, name=f"{found.name.rpartition(':')[0]}:{name}") if name else found
    if isinstance(name, str) and re.fullmatch(r"[^-:][^:]*", name) and isinstance(description, str) and description:
        return replace(found, name=name)
    is_readme = found.name.lower().endswith("readme") and not found.header.present
    skip = found.header.rejected or Skip("unknown_name" if is_readme else "invalid_front_matter")
    return replace(found, header=replace(found.header, rejected=skip))


def _from_arguments(config: Config) -> list[Definition]:
    try:
        given = parse_json(arguments.last(config.world.args, "--agents") or "{}")
    except SettingsError:
        return []
    source = SourceFolder("", "flag", "subagent")
    return [
        Definition(name, FROM_ARGUMENTS, source, FileHeader(each, str(each.get("prompt", ""))))
        for name, each in (given.items() if isinstance(given, dict) else ())
        if isinstance(each, dict)
    ]
