"""Putting a proxy between Gemini CLI and its endpoint."""

from heeded.agents.gemini.load.settings import Settings
from heeded.agents.shared.recording import ProxyTarget, by_variable, is_transport_variable
from heeded.model.errors import MeasureError
from heeded.system.world import World

_ENDPOINTS = {
    "gemini-api-key": ("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
    "gateway": ("GOOGLE_GEMINI_BASE_URL", None),
    "oauth-personal": ("CODE_ASSIST_ENDPOINT", "https://cloudcode-pa.googleapis.com"),
    "compute-default-credentials": ("CODE_ASSIST_ENDPOINT", "https://cloudcode-pa.googleapis.com"),
    "vertex-ai": ("GOOGLE_VERTEX_BASE_URL", None),
}


def endpoint(world: World) -> ProxyTarget:
    settings = Settings(world)
    env = settings.env
    # With no login chosen, setting a base URL would itself choose one.
    login = settings.get("security", "auth", "selectedType") or ("gateway" if env.get("GOOGLE_GEMINI_BASE_URL") else "")
    variable, default = _ENDPOINTS.get(str(login), ("", None))
    url = env.get(variable) or default
    if not url:
        raise MeasureError("its endpoint is not known: choose a login in its settings, and for Vertex set the base URL")
    # The variable decides if it is set, also against the settings and arguments.
    variable_says = env.get("GEMINI_SANDBOX", "").strip().lower()
    is_asked = settings.get("tools", "sandbox") or {"-s", "--sandbox"} & {*world.args}
    if variable_says not in ("0", "false") and (variable_says or is_asked):
        raise MeasureError("its sandbox cannot reach a proxy on loopback")
    from_file = [name for name in env if name not in world.env and (name == variable or is_transport_variable(name))]
    if from_file and settings.trust != "trusted":
        raise MeasureError(f"a .env file sets {from_file[0]}, which counts only once the folder is trusted")
    return ProxyTarget(url=url, env=env, redirect=by_variable(world, variable))
