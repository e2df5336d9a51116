"""Which subagents are offered to the model."""

import re

from heeded.agents.claude.load.config import Cause, Config
from heeded.agents.claude.load.definitions import Definition, Shelf, documents_on, plugin_shelves, shelves
from heeded.agents.claude.load.headers import Header
from heeded.agents.claude.load.listing import users_words
from heeded.agents.claude.load.permissions import Permissions
from heeded.agents.shared import arguments
from heeded.agents.shared.ledger import Ledger
from heeded.text.settings import SettingsError, parse_json

FROM_ARGUMENTS = "<--agents>"
_STRENGTH = ("plugin", "user", "added", "project", "flag", "managed")


def find_subagents(config: Config) -> list[Definition]:
    """Weakest first, each under the name in its front matter."""
    all_shelves = [*plugin_shelves(config, "agents"), *reversed(shelves(config, "agents"))]
    found = [_named(each) for shelf in all_shelves for each in documents_on(config, shelf, "subagent")]
    return sorted(found + _from_arguments(config), key=lambda each: _STRENGTH.index(each.shelf.source))


def list_subagents(
    config: Config, permissions: Permissions, ledger: Ledger, found: list[Definition], usable: dict[str, Definition]
) -> None:
    """`usable` holds the strongest definition of each name."""
    for each in found:
        cause = config.stripped or each.off or permissions.withholds("Agent", each.name)
        if cause is None and usable[each.name] is not each:
            cause = Cause("shadowed_by_same_name", usable[each.name].path)
        if cause:
            ledger.skip(each.path, "subagent", cause.reason, by=cause.by)
        else:
            ledger.list_entry(
                each.path, "subagent", each.name, users_words(_description(each)), "subagent_body_on_demand"
            )


def _description(subagent: Definition) -> str:
    text = subagent.header.text("description")
    if plugin := subagent.shelf.plugin:
        return text.strip() or subagent.header.text("when_to_use") or f"Agent from {plugin.name} plugin"
    return text.replace("\\n", "\n")


def _named(found: Definition) -> Definition:
    name, description = found.header.fields.get("name"), found.header.fields.get("description")
    if found.shelf.plugin:
        return found._replace(name=f"{found.name.rpartition(':')[0]}:{name}") if name else found
    if isinstance(name, str) and re.fullmatch(r"[^-:][^:]*", name) and isinstance(description, str) and description:
        return found._replace(name=name)
    is_readme = found.name.lower().endswith("readme") and not found.header.present
    return found._replace(off=found.off or Cause("unknown_name" if is_readme else "invalid_front_matter"))


def _from_arguments(config: Config) -> list[Definition]:
    try:
        given = parse_json(arguments.last(config.world.args, "--agents") or "{}")
    except SettingsError:
        return []
    return [
        Definition(name, FROM_ARGUMENTS, "subagent", Shelf("", "flag"), Header(each, str(each.get("prompt", ""))), None)
        for name, each in (given.items() if isinstance(given, dict) else ())
        if isinstance(each, dict)
    ]
