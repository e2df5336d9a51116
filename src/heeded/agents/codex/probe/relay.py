"""Putting a proxy between Codex and its endpoint."""

import json
import re
from collections.abc import Mapping
from functools import partial
from itertools import takewhile

from heeded.agents.codex.load.config import Config, load_config
from heeded.agents.shared import arguments
from heeded.agents.shared.dotenv import dotenv
from heeded.agents.shared.recording import ProxyTarget, is_transport_variable
from heeded.model.errors import MeasureError
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import lookup
from heeded.wire.exchange import Request, parse_body, string

_METADATA = "x-codex-turn-metadata"
_API = "https://api.openai.com/v1"
_CHATGPT = "https://chatgpt.com/backend-api/codex"


def endpoint(world: World) -> ProxyTarget:
    config = load_config(world)
    provider = config.get("model_provider", default="openai")
    keys = ("openai_base_url",) if provider == "openai" else ("model_providers", provider, "base_url")
    url = config.get(*keys) or (_default_url(world, config) if provider == "openai" else None)
    if not isinstance(url, str) or "--oss" in world.args or not re.fullmatch(r"[\w-]+", provider):
        raise MeasureError("heeded does not know the endpoint of its model provider")
    if (origin := config.origin(*keys)) and origin.source == "managed":
        raise MeasureError("managed settings fix its endpoint, so the run would bypass a proxy")

    def redirect(local: str, exempt: Mapping[str, str], _: str) -> tuple[tuple[str, ...], Mapping[str, str]]:
        # The last -c wins, and those after a sub-command replace those before it.
        place = 0
        for index, argument in enumerate(takewhile("--".__ne__, world.args)):
            if argument.startswith(("-c", "--config=")) or argument == "--config":
                place = index + (2 if argument in ("-c", "--config") else 1)
        return (*world.args[:place], "-c", f"{'.'.join(keys)}={json.dumps(local)}", *world.args[place:]), exempt

    env_file = join(config.home, ".env")
    own = {
        name: value
        for name, value in dotenv(world.disk.text_or_empty(env_file)).items()
        if not name.upper().startswith("CODEX_")
    }
    if unclear := [name for name, value in own.items() if is_transport_variable(name) and "$" in value]:
        raise MeasureError(f"{unclear[0]} in {world.shown(env_file)} refers to another variable; write its value out")
    fixed_by = world.shown(env_file) if "NO_PROXY" in own else None
    custom = "Codex took the proxy for a custom endpoint, which may change its list of models and their defaults."
    changed = () if config.get(*keys) else (custom,)
    return ProxyTarget(
        url=url,
        env=_in_effect({**world.env, **own}),
        redirect=redirect,
        changed=changed,
        no_proxy_fixed_by=fixed_by,
        is_side_request=partial(_is_side_request, arguments.last(world.args, "--thread-source")),
    )


def _is_side_request(own_source: str | None, request: Request) -> bool:
    """Return whether it is for a title, a memory or a review. A WebSocket's headers are old, so the body decides."""
    given = string(lookup(request.body, "client_metadata", _METADATA)) or request.headers.get(_METADATA, "")
    metadata = parse_body(given.encode(errors="replace"))
    is_the_users = metadata.get("thread_source") in (None, "user", "subagent", own_source)
    return not is_the_users or metadata.get("request_kind") == "memory"


def _in_effect(env: dict[str, str]) -> dict[str, str]:
    """Return the variables as Codex uses them: of a proxy variable's two spellings, it takes the one in capitals."""
    capitals = {name.lower(): value for name, value in env.items() if name.endswith("_PROXY") and value}
    return env | capitals | ({"SSL_CERT_FILE": path} if (path := env.get("CODEX_CA_CERTIFICATE")) else {})


def _default_url(world: World, config: Config) -> str:
    """Return the endpoint for the kind of login. Only that kind is read from the login's file."""
    if world.env.get("CODEX_API_KEY") and {"exec", "e"} & {*world.args}:
        return _API
    kind = re.search(r'"auth_mode"\s*:\s*"(\w+)"', world.disk.text_or_empty(join(config.home, "auth.json")))
    if kind is None:
        raise MeasureError("its login's kind, and so its endpoint, is not known; set openai_base_url to say")
    return _CHATGPT if kind[1].startswith("chatgpt") else _API
