"""Which subagents are offered to the model."""

from heeded.agents import arguments
from heeded.agents.claude.config import Cause, Config
from heeded.agents.claude.definitions import Definition, Shelf, documents_on, plugin_shelves, shelves
from heeded.agents.claude.headers import Header
from heeded.agents.claude.permissions import Permissions
from heeded.agents.ledger import Ledger
from heeded.documents.settings import SettingsError, parse_json

FROM_ARGUMENTS = "<--agents>"
_STRENGTH = ("plugin", "user", "added", "project", "flag", "managed")


def find_subagents(config: Config) -> list[Definition]:
    """Weakest first, each under the name in its front matter."""
    all_shelves = [*plugin_shelves(config, "agents"), *reversed(shelves(config, "agents"))]
    found = [_named(each) for shelf in all_shelves for each in documents_on(config, shelf, "subagent")]
    return sorted(found + _from_arguments(config), key=lambda each: _STRENGTH.index(each.shelf.source))


def resolve_subagents(config: Config, permissions: Permissions, ledger: Ledger) -> dict[str, Definition]:
    """Returns those that can be started, by name."""
    found = find_subagents(config)
    usable = {each.name: each for each in found if not (each.off or config.stripped)}
    for each in found:
        cause = config.stripped or each.off or permissions.withholds("Agent", each.name)
        if cause is None and usable[each.name] is not each:
            cause = Cause("shadowed_by_same_name", usable[each.name].path)
        if cause:
            ledger.skip(each.path, "subagent", cause.reason, by=cause.by)
        else:
            ledger.list_entry(each.path, "subagent", each.name, _description(each), "subagent_body_on_demand")
    return usable


def _description(subagent: Definition) -> str:
    text = subagent.header.text("description")
    if plugin := subagent.shelf.plugin:
        return text.strip() or subagent.header.text("when_to_use") or f"Agent from {plugin.name} plugin"
    return text.replace("\\n", "\n")


def _named(found: Definition) -> Definition:
    name, description = found.header.fields.get("name"), found.header.fields.get("description")
    if found.shelf.plugin:
        return found._replace(name=f"{found.name.rpartition(':')[0]}:{name}") if name else found
    if (
        isinstance(name, str)
        and isinstance(description, str)
        and description
        and name[:1] not in "-"
        and ":" not in name
    ):
        return found._replace(name=name)
    # A file that does not even try to define one, such as a README, is no loss.
    tries = found.header.present or "description:" in found.header.body
    return found._replace(
        off=found.off or Cause("invalid_front_matter" if tries or not _is_readme(found) else "unknown_name")
    )


def _is_readme(found: Definition) -> bool:
    return found.name.rpartition(":")[2].lower() == "readme"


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
