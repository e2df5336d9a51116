"""Putting a proxy between Copilot CLI and its endpoint."""

from heeded.agents.copilot.load.layout import find_layout
from heeded.agents.shared.recording import ProxyTarget, by_variable
from heeded.model.errors import MeasureError
from heeded.system.world import World

_VARIABLE = "COPILOT_PROVIDER_BASE_URL"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")


def endpoint(world: World) -> ProxyTarget:
    url = world.env.get(_VARIABLE)
    if not url:
        raise MeasureError(f"signed in to GitHub, it is told its endpoint at run time; only {_VARIABLE} can be relayed")
    layout = find_layout(world)
    env, proxy = dict(world.env), layout.settings.get("proxyUrl")
    if isinstance(proxy, str) and not any(value for name, value in env.items() if name.upper() in _PROXIES):
        env |= dict.fromkeys(_PROXIES, proxy)
    return ProxyTarget(url=url, env=env, redirect=by_variable(world, _VARIABLE))
