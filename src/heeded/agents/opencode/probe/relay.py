"""Putting a proxy between OpenCode and its endpoint."""

import json
import re
from collections.abc import Mapping
from typing import Any

from heeded.agents.opencode.load.config import Config
from heeded.agents.shared import arguments
from heeded.agents.shared.recording import ProxyTarget
from heeded.model.errors import MeasureError
from heeded.system.world import World
from heeded.text.settings import lookup, merged, parse_json

_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_BUILT_IN = {
    "anthropic": "https://api.anthropic.com/v1",
    "google": "https://generativelanguage.googleapis.com/v1beta",
    "openrouter": "https://openrouter.ai/api/v1",
    "opencode": "https://opencode.ai/zen/v1",
}


def endpoint(world: World) -> ProxyTarget:
    values = Config(world).values
    model = arguments.last(world.args, "-m", "--model") or values.get("model")
    if not isinstance(model, str):
        raise MeasureError("its provider is not known before it starts; name a model with -m")
    provider = model.partition("/")[0]
    url = _url(provider, lookup(values, "provider", provider), world.env)

    def redirect(local: str, exempt: Mapping[str, str], _: str) -> tuple[tuple[str, ...], Mapping[str, str]]:
        given = parse_json(world.env.get(_VARIABLE) or "{}", comments=True, trailing_commas=True)
        content = merged(given, {"provider": {provider: {"options": {"baseURL": local}}}})
        return world.args, {_VARIABLE: json.dumps(content), **exempt}

    changed = (f"Only requests to the provider {provider} were seen.",)
    return ProxyTarget(url=url, env=world.env, redirect=redirect, changed=changed)


def _url(provider: str, settings: Any, env: Mapping[str, str]) -> str:
    url = lookup(settings, "options", "baseURL")
    models = lookup(settings, "models")
    own = [lookup(model, "provider", "api") for model in models.values()] if isinstance(models, dict) else []
    # An `api` holds for some of the provider's models only, and a proxy would take them all.
    if not url and not any((lookup(settings, "api"), *own)):
        url = (env.get("ANTHROPIC_BASE_URL") if provider == "anthropic" else None) or _BUILT_IN.get(provider)
    if isinstance(url, str):
        url = re.sub(r"\$\{([^${}]+)\}", lambda found: env.get(found[1], found[0]), url)
    if not isinstance(url, str) or "${" in url:
        raise MeasureError(f"heeded does not know the endpoint of {provider}; set its options.baseURL")
    return url
