"""Putting a proxy between Copilot CLI and its endpoint."""

from collections.abc import Mapping

from heeded.agents.recording import Endpoint
from heeded.machine.world import World
from heeded.model.errors import MeasureError

_VARIABLE = "COPILOT_PROVIDER_BASE_URL"


def endpoint(world: World) -> Endpoint:
    url = world.env.get(_VARIABLE)
    if not url:
        raise MeasureError(f"signed in to GitHub, it is told its endpoint at run time; only {_VARIABLE} can be relayed")

    def redirect(local: str, exempt: Mapping[str, str], _: str) -> tuple[tuple[str, ...], Mapping[str, str]]:
        return world.args, {_VARIABLE: local, **exempt}

    return Endpoint(url=url, env=world.env, redirect=redirect)
