"""The login of a trial: a key or token from a variable. A stored login is never read or copied."""

from collections.abc import Mapping
from typing import cast

from heeded.agents import agent_names, get_agent
from heeded.agents.trials import Trialist
from heeded.experiment.design import Runner
from heeded.model.errors import InputError, MeasureError

NO_LOGIN = ("PLACEHOLDER", "not-a-key")


def trialist(agent: str) -> Trialist:
    return cast(Trialist, get_agent(agent).part("trial"))


def is_subscription(variable: str, value: str) -> bool:
    """Whether it is any vendor's subscription token, which only that vendor's own CLI may get."""
    return _owner(variable, value) is not None


def login_for(runner: Runner, env: Mapping[str, str]) -> tuple[str, str]:
    """The variable and its value. An endpoint of the user's own gets a key only if `login` names one."""
    if runner.base_url and not runner.login:
        return NO_LOGIN
    names = (runner.login,) if runner.login else trialist(runner.name).LOGINS
    variable = next((name for name in names if env.get(name, "").strip()), None)
    if variable is None:
        raise MeasureError(
            f"{get_agent(runner.name).spec.title} needs a login in {' or '.join(names)}. A stored login is never used. "
            "`heeded exp run --rehearse` needs none."
        )
    value = env[variable].strip()
    if (owner := _owner(variable, value)) and (runner.base_url or owner != runner.name):
        raise InputError(f"{variable} holds a subscription's token, which goes to its vendor alone; use an API key")
    return variable, value


def _owner(variable: str, value: str) -> str | None:
    parts = ((name, trialist(name)) for name in agent_names() if get_agent(name).has("trial"))
    return next(
        (name for name, part in parts if variable in part.TOKENS or value.startswith(part.TOKEN_PREFIXES)), None
    )
