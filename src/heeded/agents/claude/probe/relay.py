"""Putting a proxy between Claude Code and its endpoint."""

import json
import re
from collections.abc import Mapping

from heeded.agents.claude.load.config import Config
from heeded.agents.shared import arguments
from heeded.agents.shared.recording import ProxyTarget, is_transport_variable
from heeded.agents.shared.temp_home import write_private
from heeded.model.errors import MeasureError
from heeded.system.paths import join
from heeded.system.world import World
from heeded.text.settings import merged
from heeded.wire.exchange import Request, objects
from heeded.wire.messages import texts

_SIDE_REQUESTS = ("[SUGGESTION MODE: ", "<system-reminder>This is a side question from the user.")
_DIRECT = "https://api.anthropic.com"
_VERTEX_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
_SECOND_REGION = "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"
_CHOOSES_THE_URL = r"ANTHROPIC_(?:\w+_)?BASE_URL|CLAUDE_CODE_USE_\w+|\w+_REGION"
_OWN_TRANSPORT = ("CLAUDE_CODE_CLIENT_CERT", "ANTHROPIC_UNIX_SOCKET")


def endpoint(world: World) -> ProxyTarget:
    config = Config(world)
    _refuse_if_untrusted(config)
    variable, default = _base_url(config)
    if config.setter("env", variable, sources=("managed",)):
        raise MeasureError(f"managed settings fix {variable}, so the run would bypass a proxy")
    if transport := next(filter(config.env.get, _OWN_TRANSPORT), None):
        raise MeasureError(f"a proxy cannot stand in for {transport}")
    given = next((layer for layer in config.layers if layer.source == "flag"), None)
    if given and given.problem:
        raise MeasureError("its --settings cannot be read")

    def redirect(url: str, exempt: Mapping[str, str], scratch: str) -> tuple[tuple[str, ...], Mapping[str, str]]:
        env = {variable: url, **exempt}
        if config.settings_env.keys().isdisjoint(env):
            return world.args, env
        # Settings beat variables, and only --settings beats settings. A second one would replace the user's.
        path = join(scratch, "settings.json")
        write_private(path, json.dumps(merged(given.values if given else {}, {"env": env})))
        return ("--settings", path, *arguments.without(world.args, "--settings")), env

    url = config.env.get(variable) or default
    custom = (
        "Claude Code took the proxy for a gateway, for which it may withhold features and not refresh remote flags."
    )
    is_fixed = any(config.setter("env", name, sources=("managed",)) for name in ("NO_PROXY", "no_proxy"))
    return ProxyTarget(
        url=url,
        env=config.env,
        redirect=redirect,
        changed=(custom,) if url == _DIRECT else (),
        no_proxy_fixed_by="the managed settings" if is_fixed else None,
        is_side_request=_is_side_request,
    )


def _is_side_request(request: Request) -> bool:
    """Return whether it is a web search, a suggested prompt or a /btw question, which have tools but are no turns."""
    if [tool.get("name") for tool in objects(request.body.get("tools"))] == ["web_search"]:
        return True
    said = [message for message in objects(request.body.get("messages")) if message.get("role") == "user"]
    return any(text.startswith(_SIDE_REQUESTS) for message in said[-1:] for text in texts(message.get("content")))


def _refuse_if_untrusted(config: Config) -> None:
    """Refuse a project's endpoint variables in a terminal session, where they count only once the user trusts it."""
    folders = (config.project, config.world.cwd)
    if {"-p", "--print"} & {*config.world.args} or any(
        config.state_of(folder, "hasTrustDialogAccepted") for folder in folders
    ):
        return
    for name in config.settings_env:
        steers = is_transport_variable(name) or re.fullmatch(_CHOOSES_THE_URL, name)
        if steers and config.setter("env", name, sources=("project", "local")):
            raise MeasureError(f"the project's settings set {name}, which counts only once the folder is trusted")


def _base_url(config: Config) -> tuple[str, str]:
    env = config.env
    if config.provider is None:
        return "ANTHROPIC_BASE_URL", _DIRECT
    if config.provider.endswith("VERTEX"):
        region = env.get("CLOUD_ML_REGION") or "us-east5"
        if any(name.startswith("VERTEX_REGION_") for name in env) and not env.get("ANTHROPIC_VERTEX_BASE_URL"):
            raise MeasureError("its models are in several Vertex regions, and a proxy has one upstream")
        host = _VERTEX_HOSTS.get(region, f"{region}-aiplatform")
        return "ANTHROPIC_VERTEX_BASE_URL", f"https://{host}.googleapis.com/v1"
    if config.provider.endswith("BEDROCK"):
        if not (config.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH") or env.get("AWS_BEARER_TOKEN_BEDROCK")):
            raise MeasureError("Bedrock requests are signed for their host, which a proxy changes")
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or ""
        if not env.get("ANTHROPIC_BEDROCK_BASE_URL") and (not region or env.get(_SECOND_REGION, region) != region):
            raise MeasureError("its one Bedrock region is not known; set AWS_REGION, and no other")
        if env.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME") and not env.get("ANTHROPIC_BEDROCK_BASE_URL"):
            raise MeasureError("its endpoint is not certain; set ANTHROPIC_BEDROCK_BASE_URL to say")
        return "ANTHROPIC_BEDROCK_BASE_URL", f"https://bedrock-runtime.{region}.amazonaws.com"
    raise MeasureError(f"heeded does not know the endpoint for {config.provider}")
