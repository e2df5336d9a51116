"""One question to a model through an agent's own CLI, in an empty project and home."""

from collections.abc import Mapping

from msgspec import Struct

from heeded.agents.shared.trials import Tokens
from heeded.experiment.design import Limits, Runner
from heeded.experiment.records import Cell, Ending
from heeded.experiment.specs import Spec, Surroundings
from heeded.experiment.trials.trial import run_trial


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    ending: Ending
    detail: str
    cost: float | None
    tokens: Tokens | None
    models: tuple[str, ...]
    contamination: tuple[str, ...] = ()
    """Such as instructions that loaded from a folder above the temporary one."""


def ask(
    runner: Runner,
    model: str | None,
    prompt: str,
    env: Mapping[str, str],
    *,
    seconds: float = 300,
    surroundings: Surroundings | None = None,
) -> Reply:
    cell = Cell(arm="", task="", phrasing="", agent=runner.name, model=model)
    limits, around = Limits(turns=3, seconds=seconds), surroundings or Surroundings()
    spec = Spec(id="", cell=cell, prompts=(prompt,), runner=runner, limits=limits, surroundings=around)
    trial = run_trial(spec, env).trial
    return Reply(
        text=trial.answer,
        ending=trial.ending,
        detail=trial.detail,
        cost=trial.cost,
        tokens=trial.tokens,
        models=trial.models,
        contamination=trial.contamination,
    )
