"""The program and the login of an agent. A login is a key or token from a variable; a stored one is never read."""

import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from heeded.agents import get_agent
from heeded.agents.shared.installation import installed_version
from heeded.agents.shared.trials import runnable_agents, trial_driver
from heeded.loaded.probe.programs import locate
from heeded.model.errors import Announce, InputError, MeasureError
from heeded.runner.specs import Runner

NO_LOGIN = ("PLACEHOLDER", "not-a-key")


def is_subscription(variable: str, value: str) -> bool:
    """Return whether it is any vendor's subscription token, which only that vendor's own CLI may get."""
    return _owner(variable, value) is not None


def check_access(login: str | None, base_url: str | None, login_key: str, url_key: str) -> None:
    """Refuse a login or an address that holds a secret, since messages and records repeat both."""
    if login is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", login):
        raise InputError(f"{login_key} must be the name of a variable, such as MY_KEY, and never the key itself")
    if base_url is not None and not _is_plain_url(base_url):
        raise InputError(f"{url_key} must look like http://127.0.0.1:8080, without a password")


def login_for(runner: Runner, env: Mapping[str, str]) -> tuple[str, str]:
    """Return the variable and its value. An endpoint of the user's own gets a key only if `login` names one."""
    if runner.base_url and not runner.login:
        return NO_LOGIN
    names = (runner.login,) if runner.login else trial_driver(runner.name).LOGINS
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


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
    return has_host and url.scheme in ("http", "https") and re.fullmatch(r"[!-~]+", text) is not None


def _owner(variable: str, value: str) -> str | None:
    parts = ((name, trial_driver(name)) for name in runnable_agents())
    return next(
        (name for name, part in parts if variable in part.TOKENS or value.startswith(part.TOKEN_PREFIXES)), None
    )


def program_for(runner: Runner, env: Mapping[str, str], announce: Announce | None = None) -> tuple[str, str | None]:
    """Return the agent's path and version. A pinned version that is not installed is fetched."""
    spec = get_agent(runner.name).spec
    try:
        program = locate(spec, env, program=runner.program, version=runner.version, announce=announce)
    except MeasureError as error:
        raise MeasureError(str(error).replace("with --bin", "with `program` or `version` under [[agent]]")) from None
    version = installed_version(spec, program)
    if runner.version and version not in (None, runner.version):
        raise MeasureError(f"{program} is version {version}, and the experiment pins {runner.version}")
    return os.path.realpath(program), version or runner.version
