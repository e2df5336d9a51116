"""The program that an `[[agent]]` stands for."""

import os
from collections.abc import Mapping

from heeded.agents import get_agent
from heeded.agents.shared.installation import installed_version
from heeded.experiment.design import Runner
from heeded.loaded.probe.programs import locate
from heeded.model.errors import Announce, MeasureError


def program_for(runner: Runner, env: Mapping[str, str], announce: Announce | None = None) -> tuple[str, str | None]:
    """Its path and version. A pinned version that is not installed is fetched."""
    spec = get_agent(runner.name).spec
    try:
        program = locate(spec, env, program=runner.program, version=runner.version, announce=announce)
    except MeasureError as error:
        raise MeasureError(str(error).replace("with --bin", "with `program` or `version` under [[agent]]")) from None
    version = installed_version(spec, program)
    if runner.version and version not in (None, runner.version):
        raise MeasureError(f"{program} is version {version}, and the experiment pins {runner.version}")
    return os.path.realpath(program), version or runner.version
