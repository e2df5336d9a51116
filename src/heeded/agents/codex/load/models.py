"""What the chosen model changes: the size of the skill listing, and whether custom agents are described."""

from heeded.agents.codex.load.config import Config
from heeded.agents.shared import arguments
from heeded.system.world import World
from heeded.text.settings import SettingsError, lookup, parse_json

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


def model_name(world: World, config: Config) -> str:
    return arguments.last(world.args, "-m", "--model") or config.get("model", default=_DEFAULT_MODEL)


def context_window(world: World, config: Config) -> int:
    window, largest, _ = _entry(world, config)
    chosen: int = config.get("model_context_window", default=window)
    return min(chosen, largest)


def subagent_tools(world: World, config: Config) -> str | None:
    """Return the kind of tools: `v2` and `direct` describe custom agents at start-up; `v1` must be searched for."""
    if config.feature("multi_agent_v2", False):
        return "v2"
    generation = _entry(world, config)[2]
    if config.get("agents", "enabled") is False or (generation != "v2" and not config.feature("multi_agent", True)):
        return None
    return generation


def _entry(world: World, config: Config) -> tuple[int, int, str]:
    """Return the entry of the longest known name that the model's starts with, also after a provider's prefix."""
    name = model_name(world, config).rpartition("/")[2]
    catalog = _own_catalog(world, config) or _CATALOG
    return catalog.get(max(filter(name.startswith, catalog), key=len, default=""), _UNLISTED)


def _own_catalog(world: World, config: Config) -> dict[str, tuple[int, int, str]]:
    layer = config.origin("model_catalog_json")
    if layer is None:
        return {}
    path = world.expand(str(layer.values["model_catalog_json"]), config.base_of(layer))
    try:
        models = lookup(parse_json(world.disk.text_or_empty(path)), "models")
    except SettingsError:
        return {}
    catalog = {}
    for model in models if isinstance(models, list) else ():
        name, window, largest = (lookup(model, key) for key in ("slug", "context_window", "max_context_window"))
        if isinstance(name, str) and isinstance(window, int):
            generation = "v2" if model.get("multi_agent_version") == "v2" else "v1"
            catalog[name] = (window, largest if isinstance(largest, int) else window, generation)
    return catalog
