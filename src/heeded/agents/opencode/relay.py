"""Putting a proxy between OpenCode and its endpoint."""

import json
from collections.abc import Mapping

from heeded.agents import arguments
from heeded.agents.opencode.config import Config
from heeded.agents.recording import Endpoint
from heeded.documents.settings import lookup, merged, parse_json
from heeded.machine.world import World
from heeded.model.errors import MeasureError

_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_BUILT_IN = {
    "anthropic": "https://api.anthropic.com/v1",
    "google": "https://generativelanguage.googleapis.com/v1beta",
    "openrouter": "https://openrouter.ai/api/v1",
    "opencode": "https://opencode.ai/zen/v1",
}


def endpoint(world: World) -> Endpoint:
    values = Config(world).values
    model = arguments.last(world.args, "-m", "--model") or values.get("model")
    if not isinstance(model, str):
        raise MeasureError("its provider is not known before it starts; name a model with -m")
    provider = model.partition("/")[0]
    url = lookup(values, "provider", provider, "options", "baseURL") or _BUILT_IN.get(provider)
    if not isinstance(url, str):
        raise MeasureError(f"heeded does not know the endpoint of {provider}; set its options.baseURL")

    def redirect(local: str, exempt: Mapping[str, str], _: str) -> tuple[tuple[str, ...], Mapping[str, str]]:
        given = parse_json(world.env.get(_VARIABLE) or "{}", comments=True, trailing_commas=True)
        content = merged(given, {"provider": {provider: {"options": {"baseURL": local}}}})
        return world.args, {_VARIABLE: json.dumps(content), **exempt}

    changed = (f"Only requests to the provider {provider} were seen.",)
    return Endpoint(url=url, env=world.env, redirect=redirect, changed=changed)
