"""The subagents that Claude Code offers to the model."""

import re

from msgspec.structs import replace

from heeded.agents.claude.config import Permissions, Settings
from heeded.agents.claude.definitions import documents_in, plugin_folders, source_folders
from heeded.agents.claude.listing import unusable, users_words
from heeded.agents.shared import arguments
from heeded.agents.shared.definitions import Definition, FileHeader, SourceFolder, list_definition
from heeded.agents.shared.ledger import Ledger
from heeded.agents.shared.reasons import Skip
from heeded.agents.shared.settings import json_object

FROM_ARGUMENTS = "<--agents>"
_SUBAGENT_STRENGTH = ("plugin", "user", "added", "project", "flag", "managed")


def find_subagents(config: Settings) -> list[Definition]:
    """Return the subagents, weakest first, each under the name in its front matter."""
    sources = [*plugin_folders(config, "agents"), *reversed(source_folders(config, "agents"))]
    found = [_named(each) for source in sources for each in documents_in(config, source)]
    return sorted(found + _from_arguments(config), key=lambda each: _SUBAGENT_STRENGTH.index(each.source.origin))


def list_subagents(
    config: Settings, permissions: Permissions, ledger: Ledger, found: list[Definition], usable: dict[str, Definition]
) -> None:
    """List or skip each subagent. `usable` holds the strongest definition of each name."""
    for each in found:
        cause = config.stripped or each.off or permissions.withholds("Agent", each.name)
        if cause is None and usable[each.name] is not each:
            cause = Skip("shadowed_by_same_name", usable[each.name].path)
        header = FileHeader(description=users_words(_subagent_description(each)))
        list_definition(ledger, replace(each, header=header), cause)


def _subagent_description(subagent: Definition) -> str:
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
    skip = found.header.rejected or (
        Skip("unknown_name") if is_readme else unusable(found.header, "name", "description")
    )
    return replace(found, header=replace(found.header, rejected=skip))


def _from_arguments(config: Settings) -> list[Definition]:
    given = json_object(arguments.last(config.world.args, "--agents") or "{}")
    source = SourceFolder("", "flag", "subagent")
    return [
        Definition(name, FROM_ARGUMENTS, source, FileHeader(each, str(each.get("prompt", ""))))
        for name, each in (given.items() if isinstance(given, dict) else ())
        if isinstance(each, dict)
    ]
