"""The secrets that users keep in their agents' settings, where no variable of this process shows them."""

import contextlib

from msgspec.structs import replace

from heeded.agents import all_agents
from heeded.model.errors import InputError
from heeded.project.worlds import for_agent
from heeded.system.world import World
from heeded.text.lines import BOM
from heeded.text.secrets import as_variables, redact, secrets_of
from heeded.text.settings import SUFFIXES, SettingsError, parse_json, parse_toml

MAX_SECRETS = 500
"""Each is sought in every quotation."""


class SettingsSecrets:
    """Finds the secrets of all agents, since one can print another's settings. Each start folder is searched once."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}

    def __call__(self, world: World) -> tuple[str, ...]:
        start = (world.cwd, world.args)
        if start not in self._found:
            self._found[start] = _find(world)
        return self._found[start]


def _find(world: World) -> tuple[str, ...]:
    found: set[str] = set()
    for agent in all_agents():
        # Arguments can add settings, and can turn a file's off.
        for args in {world.args, ()}:
            # The scan reports settings that cannot be read.
            with contextlib.suppress(InputError):
                found.update(secrets_of(agent.find_secret_sources(for_agent(replace(world, args=args), agent))))
        if len(found) > MAX_SECRETS:
            raise InputError(f"with those of {agent.spec.title}, the agents' settings hold over {MAX_SECRETS} secrets")
    return tuple(sorted(found))


def masked_file(path: str, text: str, variables: dict[str, str]) -> str:
    """Mask a file's whole text, line for line. A settings file shows its own secrets, whether or not it is in force."""
    own: list[str] = []
    if path.endswith(SUFFIXES):
        with contextlib.suppress(SettingsError, InputError):
            plain = text.removeprefix(BOM)
            is_toml = path.endswith(".toml")
            values = parse_toml(plain) if is_toml else parse_json(plain, comments=True, trailing_commas=True)
            own = sorted(set(secrets_of(values)))[:MAX_SECRETS]
    return redact(text, variables | as_variables(own, "FILE"))
